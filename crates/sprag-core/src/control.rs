//! Components that steer a job: decisions, partitions and commits.

use crate::{Context, Params, Result, StepExecution};

/// Chooses the way on from a decision.
pub trait Decider: Send + Sync + 'static {
    /// Gives the job's exit status, which the decision's transitions are matched against.
    ///
    /// `steps` holds the step before the decision, or the last step of each flow of a split.
    fn decide(&self, cx: &Context, steps: &[StepExecution]) -> Result<String>;
}

impl<F: Fn(&Context, &[StepExecution]) -> Result<String> + Send + Sync + 'static> Decider for F {
    fn decide(&self, cx: &Context, steps: &[StepExecution]) -> Result<String> {
        self(cx, steps)
    }
}

/// Divides a step into partitions, each of which runs the step with some more parameters.
pub trait Partitioner: Send + Sync + 'static {
    /// Parameters of the names and types that `plan` gives, found without touching a file or a server.
    ///
    /// The step is checked with them, and its plan is kept in the target that they lead to.
    fn example(&self, cx: &Context) -> Result<Params>;

    /// The parameters of each partition. It is asked once: a resume keeps the first plan.
    fn plan(&self, cx: &Context) -> Result<Vec<Params>>;
}

/// A fixed plan.
impl Partitioner for Vec<Params> {
    fn example(&self, _: &Context) -> Result<Params> {
        Ok(self.first().cloned().unwrap_or_default())
    }

    fn plan(&self, _: &Context) -> Result<Vec<Params>> {
        Ok(self.clone())
    }
}

/// Decides when a step commits. The step then handles one record at a time.
pub trait CheckpointPolicy: Send + Sync + 'static {
    /// Called before each chunk.
    fn begin(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    /// Called after each source record: whether to commit now.
    fn is_ready(&self, cx: &Context) -> Result<bool>;

    /// Called after each commit.
    fn end(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }
}
