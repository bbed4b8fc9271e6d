//! A task under the commit protocol.

use std::time::Duration;

use sprag_core::{Context, Durability, Error, Progress, Result, State, Task};

use crate::commit::{Checkpoint, Ledger, Phase};
use crate::run::{Attempt, Ending, Ruling, polling};
use crate::step::{Body, Route};

pub(crate) struct TaskStep(pub Box<dyn Task>);

impl Body for TaskStep {
    fn route(&self) -> Route {
        Route { source: None, targets: vec![self.0.endpoint()], rejects: None }
    }

    fn check(&self, cx: &Context) -> Result<()> {
        self.0.check(cx)
    }

    fn durability(&self, cx: &Context) -> Result<Vec<Durability>> {
        Ok(vec![self.0.durability(cx)?])
    }

    fn rehearse(&self, _: &Context, _: usize) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn run(&self, attempt: &mut Attempt<'_, '_>) -> Result<Ending> {
        attempt.may_have_written(&self.route())?;
        let (cx, ruling) = (&attempt.cx, attempt.monitor.take_ruling());
        let mut saver = Saver { cx, draft: attempt.ledger.landed().clone(), ledger: attempt.ledger };
        if saver.draft.begun && ruling.is_none() {
            let step = &cx.key.step;
            return Err(Error::fatal(format!(
                "step `{step}` runs at most once, and an earlier attempt began it and did not finish"
            ))
            .with_cure(format!(
                "find out what it did, then run the same command with `--redo {step}` or `--assume-done {step}`"
            )));
        }
        if !(saver.draft.begun && ruling == Some(Ruling::AssumeDone)) {
            if attempt.monitor.step.at_most_once {
                saver.draft.begun = true;
                saver.commit()?;
            }
            let mut told = false;
            let tell_to_stop = || {
                if cx.stop.is_requested() && !std::mem::replace(&mut told, true) {
                    self.0.stop();
                }
            };
            let outcome = polling(Duration::from_millis(20), tell_to_stop, || self.0.run(cx, &mut saver));
            attempt.watch.collect()?;
            // It may have returned early for the stop, so its work cannot be taken for done.
            if cx.stop.is_requested() {
                return Ok(Ending::Stopped);
            }
            if let Some(exit_status) = outcome?.filter(|_| cx.step.exit_status().is_none()) {
                cx.step.set_exit_status(exit_status);
            }
        }
        saver.draft.phase = Phase::Complete;
        saver.commit().map(|()| Ending::Completed)
    }
}

struct Saver<'a> {
    cx: &'a Context,
    ledger: &'a mut Ledger,
    draft: Checkpoint,
}

impl Saver<'_> {
    fn commit(&mut self) -> Result<()> {
        self.draft.metrics.commits += 1;
        self.draft.note(self.cx)?;
        self.ledger.commit(&self.draft)?;
        self.ledger.settle()
    }
}

impl Progress for Saver<'_> {
    fn saved(&self) -> Option<&State> {
        self.draft.position.as_ref()
    }

    fn save(&mut self, state: State) -> Result<()> {
        self.draft.position = Some(state);
        self.commit()
    }
}
