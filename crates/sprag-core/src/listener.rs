//! Hooks into a running job. An error from any of them fails its step or job.

use std::any::Any;

use crate::{Context, Error, Reject, Result, Stage, State, StepExecution};

/// Hears of a job or a step, depending on where it is added. It does not slow the step down.
#[allow(unused_variables, reason = "the names document the defaults")]
pub trait Listener: Send + Sync + 'static {
    /// Before the job's first element, or before the step's work. Once for a partitioned step.
    fn before(&self, cx: &Context) -> Result<()> {
        Ok(())
    }

    /// After the job or step, also after a failure. `cx.job` or `cx.step` has the status and the error.
    fn after(&self, cx: &Context) -> Result<()> {
        Ok(())
    }

    /// Before a chunk is written. Its records may have been read already.
    fn before_chunk(&self, cx: &Context) -> Result<()> {
        Ok(())
    }

    /// After a chunk is written, before it is committed.
    fn after_chunk(&self, cx: &Context) -> Result<()> {
        Ok(())
    }

    /// In place of `after_chunk`, before the chunk is rolled back.
    fn chunk_failed(&self, cx: &Context, error: &Error) -> Result<()> {
        Ok(())
    }

    /// A record is set aside. If its chunk is then rolled back, it is reported again.
    fn skipped(&self, cx: &Context, reject: &Reject) -> Result<()> {
        Ok(())
    }

    /// The step is about to try again.
    fn retrying(&self, cx: &Context, error: &Error) -> Result<()> {
        Ok(())
    }
}

/// Hears of every record. Its step reads and processes one record at a time, on one thread.
///
/// `rows` is what the step carries at that point: a `RecordBatch`, or a `Vec` of the user's values.
/// It holds one record while reading and processing, and the whole chunk while writing.
#[allow(unused_variables, reason = "the names document the defaults")]
pub trait ItemListener: Send + Sync + 'static {
    /// Before a stage. There are no rows before a read.
    fn before(&self, cx: &Context, stage: Stage, rows: Option<&dyn Any>) -> Result<()> {
        Ok(())
    }

    /// After a stage. There are no rows at the end of the input, or for a filtered record.
    fn after(&self, cx: &Context, stage: Stage, rows: Option<&dyn Any>) -> Result<()> {
        Ok(())
    }

    /// After an error in a stage, before the record is skipped or retried, or the step fails.
    fn failed(&self, cx: &Context, error: &Error) -> Result<()> {
        Ok(())
    }
}

/// The collector, analyzer and reducer of a partitioned step. All but `collect` run on the step's own thread.
#[allow(unused_variables, reason = "the names document the defaults")]
pub trait PartitionListener: Send + Sync + 'static {
    /// Before the partitions are planned.
    fn begin(&self, cx: &Context) -> Result<()> {
        Ok(())
    }

    /// In a partition, after each commit of records and at its end. What it gives goes to `collected`.
    fn collect(&self, cx: &Context) -> Result<Option<State>> {
        Ok(None)
    }

    /// Receives what a partition collected.
    fn collected(&self, cx: &Context, data: &State) -> Result<()> {
        Ok(())
    }

    /// A partition has ended, after all that it collected.
    fn partition_ended(&self, cx: &Context, partition: &StepExecution) -> Result<()> {
        Ok(())
    }

    /// All partitions have completed.
    fn before_completion(&self, cx: &Context) -> Result<()> {
        Ok(())
    }

    /// A partition failed or stopped, or a hook failed. What the partitions committed stays.
    fn rollback(&self, cx: &Context) -> Result<()> {
        Ok(())
    }

    /// Last of all.
    fn after_completion(&self, cx: &Context, completed: bool) -> Result<()> {
        Ok(())
    }
}
