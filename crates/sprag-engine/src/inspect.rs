//! Looking at a job without writing anything.

use sprag_core::{Endpoint, Error, Guarantee, Result, did_you_mean};

use crate::attempt::{contain_panic, deciding_store};
use crate::{Job, Step};

/// What `validate` found out about one step.
#[derive(Debug)]
pub struct StepCheck {
    /// The step's name.
    pub name: String,
    /// Each output with its guarantee, as far as it could be reached.
    pub outputs: Vec<(Endpoint, Guarantee)>,
    /// Why source and outputs could not be fitted together. An earlier step may yet remove the cause.
    pub unchecked: Option<Error>,
}

impl Job {
    /// Checks everything that can be checked without writing: settings, inputs, servers and columns.
    pub fn validate(&self) -> Result<Vec<StepCheck>> {
        self.check()?;
        let mut written: Vec<Endpoint> = Vec::new();
        let mut opaque = false;
        let validate = |step: &Step| {
            let cx = self.context(&step.name);
            let body = step.body(&cx)?;
            let route = body.route();
            let mut outputs = Vec::new();
            let fitted = off_the_runtime(|| {
                let (_, guarantees) = deciding_store(body.durability(&cx)?)?;
                outputs = route.targets.iter().cloned().zip(guarantees).collect();
                body.rehearse(&cx, 0)
            });
            // A task or a database write may create anything; a file output creates only itself.
            let may_appear = opaque || route.source.as_ref().is_some_and(|source| written.contains(source));
            opaque |=
                route.source.is_none() || outputs.iter().any(|(_, guarantee)| *guarantee <= Guarantee::Idempotent);
            written.extend(route.targets);
            match fitted {
                Err(error) if !may_appear => Err(step.blame(error)),
                fitted => Ok(StepCheck { name: step.name.clone(), outputs, unchecked: fitted.err() }),
            }
        };
        self.steps.iter().map(validate).collect()
    }

    /// The first `rows` rows of a step, or of the first that moves records, as they would be written.
    pub fn preview(&self, step: Option<&str>, rows: usize) -> Result<Vec<u8>> {
        self.check()?;
        let moves_records =
            |step: &&Step| step.body(&self.context(&step.name)).is_ok_and(|body| body.route().source.is_some());
        let mut chunk_steps = self.steps.iter().filter(moves_records);
        let names: Vec<&str> = chunk_steps.clone().map(|step| step.name.as_str()).collect();
        let step = chunk_steps.find(|candidate| step.is_none_or(|name| name == candidate.name)).ok_or_else(|| {
            Error::bad_job("there is no such step that moves records")
                .with_cure(did_you_mean(step.unwrap_or(""), names))
        })?;
        let cx = self.context(&step.name);
        off_the_runtime(|| step.body(&cx)?.rehearse(&cx, rows)).map_err(|error| step.blame(error))
    }
}

/// Components block, which tokio forbids on its own threads, and the caller may be on one.
pub(crate) fn off_the_runtime<X: Send>(work: impl FnOnce() -> Result<X> + Send) -> Result<X> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("sprag-job".to_owned()).stack_size(8 << 20);
        let joined = thread.spawn_scoped(scope, || contain_panic(work))?.join();
        joined.unwrap_or_else(|_| Err(Error::fatal("the job's thread ended abnormally")))
    })
}
