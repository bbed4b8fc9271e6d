//! Steps that do one thing instead of moving records.

use crate::{Context, Durability, Endpoint, Result, State};

/// A step's whole work, such as running SQL statements.
pub trait Task: Send + Sync + 'static {
    /// What it acts on.
    fn endpoint(&self) -> Endpoint;

    /// Checks the settings without touching a file or a server.
    fn check(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    /// How its work survives a crash. By default it runs again.
    fn durability(&self, _cx: &Context) -> Result<Durability> {
        Ok(Durability::AtLeastOnce)
    }

    /// Does the work, and may give the step's exit status. It runs again after a passing error.
    ///
    /// A transactional task leaves its transaction open: the engine commits it with the step's completion.
    fn run(&self, cx: &Context, progress: &mut dyn Progress) -> Result<Option<String>>;

    /// Called from another thread if the job is asked to stop during `run`. A task that watches `cx.stop` needs none.
    fn stop(&self) {}
}

impl Task for Box<dyn Task> {
    fn endpoint(&self) -> Endpoint {
        (**self).endpoint()
    }

    fn check(&self, cx: &Context) -> Result<()> {
        (**self).check(cx)
    }

    fn durability(&self, cx: &Context) -> Result<Durability> {
        (**self).durability(cx)
    }

    fn run(&self, cx: &Context, progress: &mut dyn Progress) -> Result<Option<String>> {
        (**self).run(cx, progress)
    }

    fn stop(&self) {
        (**self).stop();
    }
}

/// Lets a task of several parts resume after the last finished one.
pub trait Progress {
    /// What an earlier attempt saved last.
    fn saved(&self) -> Option<&State>;

    /// Commits `state`, together with a transactional task's open transaction.
    fn save(&mut self, state: State) -> Result<()>;
}
