//! Runs jobs: the job model, the parallel chunk pipeline, the commit protocol and the operator.

mod attempt;
mod chunk;
mod commit;
mod events;
mod execution;
mod inspect;
mod job;
mod operator;
mod params;
mod policy;
mod step;
mod survey;
mod task;

pub use sprag_repository::{Execution, Instance, Metrics, OutputCount, Query, Repository, Status, StepExecution};

pub use chunk::ChunkStep;
pub use commit::CRASH_POINTS;
pub use events::{Event, Start};
pub use inspect::StepCheck;
pub use job::Job;
pub use operator::{Operator, Outcome, Report, RunOptions};
pub use params::Param;
pub use policy::{Commit, Rejects, Retry};
pub use step::Step;
