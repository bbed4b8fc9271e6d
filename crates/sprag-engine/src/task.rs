//! A task under the commit protocol.

use sprag_core::{Context, Durability, Progress, Result, State, Task};

use crate::attempt::{Attempt, Ending};
use crate::commit::{Checkpoint, Ledger, Phase};
use crate::step::{Body, Route};

pub(crate) struct TaskStep(pub Box<dyn Task>);

impl Body for TaskStep {
    fn route(&self) -> Route {
        Route { source: None, targets: vec![self.0.endpoint()] }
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

    fn run(&self, attempt: &mut Attempt<'_>) -> Result<Ending> {
        attempt.monitor.may_have_written(&self.route())?;
        let mut progress = Saver { draft: attempt.ledger.landed().clone(), ledger: attempt.ledger };
        let outcome = self.0.run(&attempt.cx, &mut progress);
        if attempt.cx.stop.is_requested() && outcome.is_err() {
            return Ok(Ending::Stopped);
        }
        progress.draft.exit_status = outcome?;
        progress.draft.phase = Phase::Complete;
        progress.commit().map(|()| Ending::Completed)
    }
}

struct Saver<'a> {
    ledger: &'a mut Ledger,
    draft: Checkpoint,
}

impl Saver<'_> {
    fn commit(&mut self) -> Result<()> {
        self.draft.metrics.commits += 1;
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
