//! What the repository knows.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sprag_core::{Counts, Run, State};

/// The batch status of an execution or a step, with the names of Jakarta Batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Status {
    /// Submitted, and not yet at its first step.
    Starting,
    /// Running.
    Started,
    /// Running, and asked to stop.
    Stopping,
    /// Stopped at a checkpoint. It can be resumed.
    Stopped,
    /// Ended by an error, or by the death of its process. It can be resumed.
    Failed,
    /// Done.
    Completed,
    /// Given up by an operator. The next run starts afresh.
    Abandoned,
}

impl Status {
    /// Whether a process is at work on it.
    pub fn is_running(self) -> bool {
        matches!(self, Self::Starting | Self::Started | Self::Stopping)
    }

    /// Whether its instance is over, so that nothing is left to resume.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Abandoned)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_uppercase())
    }
}

/// One run of a job with one set of identifying parameters, over all its executions.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Instance {
    /// Its number in this repository.
    pub id: i64,
    /// The job's name.
    pub job: String,
    /// The hash of the job's name and identifying parameters.
    pub identity: String,
    /// What it fixed at its first start.
    pub run: Run,
    /// It may replace what a completed run of the same identity left in a target.
    pub again: bool,
    /// The status of its latest execution.
    pub status: Status,
}

/// One process's try at an instance.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Execution {
    /// The job's name.
    pub job: String,
    /// Its number in this repository.
    #[serde(rename = "execution")]
    pub id: i64,
    /// Its instance's number.
    pub instance: i64,
    /// Its batch status.
    pub status: Status,
    /// Free text, set when it ends; by default the name of its status.
    pub exit_status: Option<String>,
    /// The parameters that it was given, with passwords masked.
    pub params: BTreeMap<String, String>,
    /// The job file, unless the job was built in Rust.
    pub job_file: Option<PathBuf>,
    /// The folder in which it was launched.
    pub folder: Option<PathBuf>,
    /// When it was submitted.
    pub created: DateTime<Utc>,
    /// When it reached its first step.
    pub started: Option<DateTime<Utc>>,
    /// When it last changed.
    pub updated: DateTime<Utc>,
    /// When it ended.
    pub ended: Option<DateTime<Utc>>,
    /// Why it failed.
    pub error: Option<String>,
    /// The element at which the next execution begins, if a `stop` transition named one.
    pub restart_at: Option<String>,
}

/// One execution's try at a step, or at one partition of it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StepExecution {
    /// Its number in this repository.
    pub id: i64,
    /// Its execution's number.
    pub execution: i64,
    /// The step's name.
    pub name: String,
    /// The partition, unless this stands for the whole step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition: Option<u32>,
    /// Its batch status.
    pub status: Status,
    /// Free text, set when it ends; by default the name of its status.
    pub exit_status: Option<String>,
    /// What is committed, over all attempts.
    #[serde(flatten)]
    pub metrics: Metrics,
    /// The user's persistent data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_data: Option<State>,
    /// When it began.
    pub started: DateTime<Utc>,
    /// When it ended.
    pub ended: Option<DateTime<Utc>>,
    /// Why it failed.
    pub error: Option<String>,
}

/// A step's counters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Metrics {
    /// What became of the source records.
    #[serde(flatten)]
    pub counts: Counts,
    /// Commits, the closing one included.
    pub commits: u64,
    /// Comment lines passed over.
    pub comments: u64,
    /// Times that uncommitted work was undone.
    pub rollbacks: u64,
    /// Passing errors after which the step tried again.
    pub retries: u64,
    /// Each output's own rows.
    pub outputs: Vec<OutputCount>,
}

/// How many rows went to one output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutputCount {
    /// The output's endpoint.
    pub target: String,
    /// Its rows.
    pub rows: u64,
}
