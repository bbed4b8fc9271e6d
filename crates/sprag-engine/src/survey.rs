//! Asking a job's targets about runs that the repository does not know, as in a new container.

use sprag_core::{Error, ErrorKind, Guarantee, Result, Run};

use crate::attempt::deciding_store;
use crate::commit::{Checkpoint, Phase};
use crate::execution::JobRun;
use crate::{Metrics, Step};

/// A run that only the targets remember.
pub(crate) struct LostRun {
    pub run: Run,
    /// The steps that it is known to have completed, with their metrics where a target kept them.
    pub completed: Vec<(String, Metrics)>,
}

#[derive(Default)]
struct Trace {
    checkpoint: Option<Checkpoint>,
    guarantees: Vec<Guarantee>,
}

impl Trace {
    fn of(&self, run: &Run) -> Option<&Checkpoint> {
        self.checkpoint.as_ref().filter(|checkpoint| checkpoint.run.id == run.id)
    }
}

/// Finds the run that this instance has to carry on, if there is one.
pub(crate) fn survey(run: &JobRun) -> Result<Option<LostRun>> {
    let steps = &run.job.steps;
    let traces = steps.iter().map(|step| trace(run, step)).collect::<Result<Vec<_>>>()?;
    let latest = traces.iter().filter_map(|trace| Some(&trace.checkpoint.as_ref()?.run)).max_by_key(|run| run.started);
    let Some(lost) = latest else { return Ok(None) };
    if run.repository.has_closed(&run.instance.identity, lost)? {
        return Ok(None);
    }
    let is_complete = |trace: &Trace| trace.of(lost).is_some_and(|checkpoint| checkpoint.phase == Phase::Complete);
    let mut in_targets = traces.iter().filter(|trace| trace.guarantees.contains(&Guarantee::Transactional));
    if run.instance.again && in_targets.all(is_complete) {
        return Ok(None);
    }

    let reached = traces.iter().rposition(|trace| trace.of(lost).is_some()).unwrap_or(0);
    let done = reached + usize::from(is_complete(&traces[reached]));
    if done > reached {
        // Up to the next step with a target of its own to ask, nothing says what was done.
        let unknown = steps
            .iter()
            .zip(&traces)
            .skip(done)
            .take_while(|(_, trace)| !trace.guarantees.contains(&Guarantee::Transactional));
        for (step, trace) in unknown {
            if trace.guarantees.iter().any(|guarantee| *guarantee != Guarantee::Rewinds) {
                return Err(Error::fatal(format!(
                    "a run that this repository does not know completed step `{}`, and nothing says whether it ran step `{}`",
                    steps[reached].name, step.name
                ))
                .with_cure("use that run's repository; or check the targets, `sprag abandon` this execution, and run with --again"));
            }
        }
    }
    let completed = steps.iter().zip(&traces).take(done).map(|(step, trace)| {
        (step.name.clone(), trace.of(lost).map(|checkpoint| checkpoint.metrics.clone()).unwrap_or_default())
    });
    Ok(Some(LostRun { run: lost.clone(), completed: completed.collect() }))
}

fn trace(run: &JobRun, step: &Step) -> Result<Trace> {
    let peek = || -> Result<Trace> {
        let cx = run.context(&step.name);
        let (store, guarantees) = deciding_store(step.body(&cx)?.durability(&cx)?)?;
        let stored = store.map(|mut store| store.peek()).transpose()?.flatten().unwrap_or_default();
        Ok(Trace { checkpoint: Checkpoint::parse(&stored.body)?, guarantees })
    };
    let mut failures = 0;
    loop {
        let error = match peek() {
            Ok(trace) => return Ok(trace),
            // An earlier step may yet create the target. If not, the step itself will report this.
            Err(error) if error.kind() != ErrorKind::Passing => return Ok(Trace::default()),
            Err(error) => error,
        };
        failures += 1;
        let Some(wait) = step.retry.wait(failures).filter(|_| failures <= crate::attempt::FIRST_CONTACT_RETRIES) else {
            return Err(error.with_kind(ErrorKind::Fatal));
        };
        if run.stop.sleep(wait) {
            return Err(error.with_kind(ErrorKind::Fatal));
        }
    }
}
