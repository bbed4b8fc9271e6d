//! The job model, which job files and the Rust builder both make.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use sprag_core::{Context, Error, Result, StepKey};

use crate::{Param, Step};

/// Checkpoint tables index a step's name.
const MAX_NAME_BYTES: usize = 200;

/// A job with its parameters: all that is needed to run it.
#[derive(Clone)]
pub struct Job {
    pub(crate) name: String,
    pub(crate) params: BTreeMap<String, Param>,
    pub(crate) repeatable: bool,
    pub(crate) restartable: bool,
    pub(crate) file: Option<PathBuf>,
    pub(crate) steps: Vec<Step>,
}

impl Job {
    /// A job with no steps yet.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            params: BTreeMap::new(),
            repeatable: false,
            restartable: true,
            file: None,
            steps: Vec::new(),
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Sets a parameter. The name and the identifying parameters together name an instance.
    #[must_use]
    pub fn param(mut self, name: impl Into<String>, param: impl Into<Param>) -> Self {
        self.params.insert(name.into(), param.into());
        self
    }

    /// Lets a completed instance run again without being asked to.
    #[must_use]
    pub fn repeatable(self, repeatable: bool) -> Self {
        Self { repeatable, ..self }
    }

    /// Says whether an unfinished instance may be resumed, as it may by default.
    #[must_use]
    pub fn restartable(self, restartable: bool) -> Self {
        Self { restartable, ..self }
    }

    /// Notes the file that it came from, for the history and for `restart`.
    #[must_use]
    pub fn from_file(self, file: impl Into<PathBuf>) -> Self {
        Self { file: Some(file.into()), ..self }
    }

    /// Adds a step, to run after those added before.
    #[must_use]
    pub fn step(mut self, step: impl Into<Step>) -> Self {
        self.steps.push(step.into());
        self
    }

    pub(crate) fn identity(&self) -> String {
        crate::params::identity(&self.name, &self.params)
    }

    /// A context for one attempt at a step.
    pub(crate) fn context(&self, step: &str) -> Context {
        let key = StepKey { job: self.name.clone(), identity: self.identity(), step: step.to_owned(), partition: 0 };
        Context::new(
            key,
            Arc::new(self.params.iter().map(|(name, param)| (name.clone(), param.value.clone())).collect()),
        )
    }

    /// Finds what is wrong with the job itself, without touching a file or a server.
    pub fn check(&self) -> Result<()> {
        if self.steps.is_empty() {
            return Err(Error::bad_job("the job has no steps").with_cure("add one"));
        }
        let mut names = HashSet::new();
        for step in &self.steps {
            let fault = |cause: &str, cure| Err(step.blame(Error::bad_job(cause).with_cure(cure)));
            if step.name.is_empty() || step.name.len() > MAX_NAME_BYTES {
                return fault("its name is empty or too long", format!("use 1 to {MAX_NAME_BYTES} bytes"));
            }
            if !names.insert(&step.name) {
                return fault("another step has this name", "rename one, as checkpoints go by name".to_owned());
            }
            let cx = self.context(&step.name);
            step.body(&cx)?.check(&cx).map_err(|error| step.blame(error))?;
        }
        Ok(())
    }
}
