//! How an execution stands or ended.

use indexmap::IndexMap;
use serde::Serialize;
use sprag_core::{Error, Result};

use crate::{Execution, Repository, Status, StepExecution};

/// What came of asking for a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It ran to its end.
    Completed,
    /// It failed, and can be resumed.
    Failed,
    /// It stopped at a checkpoint, and can be resumed.
    Stopped,
    /// Nothing ran, as the instance was completed before.
    AlreadyComplete,
    /// Nothing ran, as another process is running the instance.
    AlreadyRunning,
}

/// An execution with its steps. As JSON it is what `sprag status --json` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The execution.
    #[serde(flatten)]
    pub execution: Execution,
    /// The latest try at each step so far, in this execution or an earlier one of its instance.
    pub steps: Vec<StepExecution>,
    /// Likewise for each partition.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub partitions: Vec<StepExecution>,
    /// What came of the request.
    #[serde(skip)]
    pub outcome: Outcome,
    /// The error that failed it, with its full place, if it ran in this process.
    #[serde(skip)]
    pub error: Option<Error>,
}

impl Report {
    pub(crate) fn of(repository: &Repository, execution: i64) -> Result<Self> {
        let execution = repository.execution(execution)?;
        let mut latest = IndexMap::<_, StepExecution>::new();
        for step in repository.steps_until(execution.id)? {
            let (name, partition) = (step.name.clone(), step.partition);
            let before = latest.insert((name.clone(), partition), step);
            // A step that runs again has a new plan.
            if partition.is_none() && before.is_some_and(|before| before.status == Status::Completed) {
                latest.retain(|(other, partition), _| *other != name || partition.is_none());
            }
        }
        let (steps, mut partitions): (Vec<_>, Vec<_>) = latest.into_values().partition(|step| step.partition.is_none());
        partitions.sort_by(|a, b| (&a.name, a.partition).cmp(&(&b.name, b.partition)));
        let outcome = match execution.status {
            Status::Completed => Outcome::Completed,
            Status::Stopped => Outcome::Stopped,
            Status::Failed | Status::Abandoned => Outcome::Failed,
            Status::Starting | Status::Started | Status::Stopping => Outcome::AlreadyRunning,
        };
        Ok(Self { execution, steps, partitions, outcome, error: None })
    }

    /// The latest try at the step of this name.
    pub fn step(&self, name: &str) -> Option<&StepExecution> {
        self.steps.iter().find(|step| step.name == name)
    }

    /// The report itself if the job's work is done, now or before; otherwise the reason why not.
    pub fn into_result(self) -> Result<Self> {
        let id = self.execution.id;
        match self.outcome {
            Outcome::Completed | Outcome::AlreadyComplete => Ok(self),
            Outcome::Failed => Err(self.error.unwrap_or_else(|| Error::fatal(format!("execution {id} failed")))),
            Outcome::Stopped => {
                Err(Error::fatal(format!("execution {id} was stopped")).with_cure("run the job again to resume"))
            }
            Outcome::AlreadyRunning => Err(Error::fatal(format!("the job is already running as execution {id}"))),
        }
    }
}
