//! A step as a job file spells it.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;
use sprag_core::settings::{Duration, JobPath, Node};
use sprag_core::{Reader, Registry, Result, Transformed};
use sprag_engine::{Commit, Rejects, Retry, Step};
use sprag_files::RejectsFile;

use super::schema::{ReaderChoice, TaskChoice, TransformChoice, WriterChoice};

/// One step: it either reads and writes records, or runs a task.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Step")]
pub(super) struct StepFile {
    /// Its name, which its checkpoint goes by.
    pub name: String,
    /// Where the records come from.
    #[schemars(with = "Option<ReaderChoice>")]
    read: Option<Node>,
    /// What is done to them, in order.
    #[serde(default)]
    #[schemars(with = "Vec<TransformChoice>")]
    transform: Vec<Node>,
    /// Where they go.
    #[schemars(with = "Option<WriterChoice>")]
    write: Option<Node>,
    /// When to commit. By default about once a second, or sooner when 8 MiB are held for a possible replay.
    commit: Option<CommitFile>,
    /// What to do with bad records. Without it, the first one fails the step.
    rejects: Option<RejectsSettings>,
    /// How to ride out passing errors, such as a lost connection.
    retry: Option<RetryFile>,
    /// The step's work, in place of `read` and `write`.
    #[schemars(with = "Option<TaskChoice>")]
    task: Option<Node>,
}

/// A commit comes at whichever limit is reached first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Commit")]
struct CommitFile {
    /// After exactly this many source records.
    rows: Option<NonZeroU64>,
    /// After this much time, such as `10s`.
    every: Option<Duration>,
}

/// Bad records are set aside, up to a limit.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Rejects")]
struct RejectsSettings {
    /// The file that takes them, as JSON Lines. Only its owner can read it.
    path: Option<JobPath>,
    /// How many the step bears over all attempts. One more fails it; the limit can then be raised.
    limit: u64,
}

/// The waits double from `delay` to `max_delay`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Retry")]
struct RetryFile {
    /// How many times in a row to try again; 16 by default.
    limit: Option<u32>,
    /// The first wait; `100ms` by default.
    delay: Option<Duration>,
    /// The longest wait; `5s` by default.
    max_delay: Option<Duration>,
}

impl StepFile {
    pub fn retry(&self) -> Retry {
        let default = Retry::default();
        self.retry.as_ref().map_or(default, |retry| Retry {
            limit: retry.limit.unwrap_or(default.limit),
            delay: retry.delay.map_or(default.delay, Into::into),
            max_delay: retry.max_delay.map_or(default.max_delay, Into::into),
        })
    }

    /// Makes the step's components. `node` is where it stands.
    pub fn work(self, node: &Node, registry: &Registry) -> Result<Step> {
        let moves_records = !self.transform.is_empty() || self.commit.is_some() || self.rejects.is_some();
        let (read, write) = match (&self.read, &self.write, &self.task) {
            (Some(read), Some(write), None) => (read, write),
            (None, None, Some(task)) if !moves_records => {
                return Ok(Step::task(self.name, registry.tasks.build(task)?));
            }
            (.., Some(task)) => {
                return Err(task.error("a step with a `task` moves no records").with_cure("make it two steps"));
            }
            _ => {
                return Err(node.error("a step needs `read` and `write`, or a `task`").with_cure("add what is missing"));
            }
        };
        let mut reader = registry.readers.build(read)?;
        for transform in &self.transform {
            reader = Box::new(Transformed::new(reader, registry.transforms.build(transform)?)) as Box<dyn Reader>;
        }
        let commit = self.commit.filter(|commit| commit.rows.is_some() || commit.every.is_some());
        let commit = commit
            .map_or_else(Commit::default, |commit| Commit { rows: commit.rows, time: commit.every.map(Into::into) });
        let rejects = match self.rejects {
            Some(RejectsSettings { path: Some(path), limit }) => Rejects::limit(limit).to(RejectsFile::new(path)),
            other => Rejects::limit(other.map_or(0, |rejects| rejects.limit)),
        };
        Ok(Step::chunks(self.name, reader, registry.writers.build(write)?).commit(commit).rejects(rejects).into())
    }
}
