//! What a running job tells whoever watches it.

use std::sync::Arc;
use std::time::Duration;

use sprag_core::Error;

use crate::StepExecution;

/// How an execution relates to those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// It starts a new instance.
    New,
    /// It resumes after this execution.
    Resumes(i64),
    /// It resumes a run that this repository does not know, from the checkpoints in its targets.
    ResumesFromTarget,
}

/// News from a running job.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The execution begins.
    Started {
        /// Its number.
        execution: i64,
        /// Whether it resumes.
        start: Start,
    },
    /// A step was completed by an earlier execution, and is passed over.
    StepKept(&'a StepExecution),
    /// An element is passed over, as its condition does not hold.
    NotWanted(&'a str),
    /// A step has claimed its checkpoint. The metrics are those that it resumes with.
    StepStarted(&'a StepExecution),
    /// A step has moved on. Sent some ten times a second.
    Progress {
        /// The step, with what is committed.
        step: &'a StepExecution,
        /// The source records handled, committed or not.
        read: u64,
        /// How much of the input that is, from 0 to 1.
        fraction: Option<f64>,
    },
    /// A passing error is about to be tried again.
    Retrying {
        /// The step's name.
        step: &'a str,
        /// What went wrong.
        error: &'a Error,
        /// How long the step waits first.
        wait: Duration,
    },
    /// A step has ended, well or badly.
    StepEnded(&'a StepExecution),
}

pub(crate) type Observer = Arc<dyn Fn(Event<'_>) + Send + Sync>;
