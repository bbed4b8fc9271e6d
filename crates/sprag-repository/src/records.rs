//! What the repository knows of instances and executions.

use std::collections::BTreeMap;
use std::path::PathBuf;

use chrono::{DateTime, Utc};
use serde::Serialize;
use sprag_core::{Run, Status};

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
