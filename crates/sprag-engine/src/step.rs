//! A step, whatever its work and whatever its rows carry.

use std::sync::Arc;

use sprag_core::{Context, Durability, Endpoint, Error, ErrorKind, Place, Reader, Result, Rows, Task, Writer};

use crate::attempt::{Attempt, Ending};
use crate::{ChunkStep, Retry};

type MakeBody = dyn Fn(&Context) -> Result<Arc<dyn Body>> + Send + Sync;

/// One step of a job.
#[derive(Clone)]
pub struct Step {
    pub(crate) name: String,
    make_body: Arc<MakeBody>,
    pub(crate) retry: Retry,
    pub(crate) place: Place,
}

impl Step {
    /// A step that moves records from `reader` to `writer` in checkpointed chunks.
    pub fn chunks<T: Rows>(name: impl Into<String>, reader: impl Reader<T>, writer: impl Writer<T>) -> ChunkStep<T> {
        ChunkStep::new(name.into(), Box::new(reader), Box::new(writer))
    }

    /// A step that runs a task.
    pub fn task(name: impl Into<String>, task: impl Task) -> Self {
        Self::new(name.into(), crate::task::TaskStep(Box::new(task)))
    }

    pub(crate) fn new(name: String, body: impl Body) -> Self {
        let body: Arc<dyn Body> = Arc::new(body);
        Self::with_body(name, Arc::new(move |_| Ok(Arc::clone(&body))))
    }

    /// A step whose components are made when it runs, from what the instance has fixed by then.
    ///
    /// Only the work of the step that `make` returns counts, not its name or other settings.
    pub fn deferred(name: impl Into<String>, make: impl Fn(&Context) -> Result<Step> + Send + Sync + 'static) -> Self {
        Self::with_body(name.into(), Arc::new(move |cx| make(cx)?.body(cx)))
    }

    fn with_body(name: String, make_body: Arc<MakeBody>) -> Self {
        Self { name, make_body, retry: Retry::default(), place: Place::default() }
    }

    pub(crate) fn body(&self, cx: &Context) -> Result<Arc<dyn Body>> {
        (self.make_body)(cx).map_err(|error| self.blame(error))
    }

    /// Sets how it rides out passing errors.
    #[must_use]
    pub fn retry(self, retry: Retry) -> Self {
        Self { retry, ..self }
    }

    /// Notes where a job file defines it, for errors that have no better place.
    #[must_use]
    pub fn at(self, place: Place) -> Self {
        Self { place, ..self }
    }

    pub(crate) fn blame(&self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::BadJob if *error.place() == Place::default() => {
                error.about(format_args!("step `{}`", self.name)).at(self.place.clone())
            }
            _ => error,
        }
    }
}

/// A step's source and targets.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub source: Option<Endpoint>,
    pub targets: Vec<Endpoint>,
}

impl std::fmt::Display for Route {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let targets = self.targets.iter().map(|target| target.name.as_str()).collect::<Vec<_>>().join(" and ");
        write!(f, "{} to {targets}", self.source.as_ref().map_or("a task's work", |source| &source.name))
    }
}

/// The work of a chunk step or a task step.
pub(crate) trait Body: Send + Sync + 'static {
    fn route(&self) -> Route;

    /// Touches no file and no server.
    fn check(&self, cx: &Context) -> Result<()>;

    /// One for each of the route's targets.
    fn durability(&self, cx: &Context) -> Result<Vec<Durability>>;

    /// Fits source and targets together without writing, and shows up to `rows` rows as they would be written.
    fn rehearse(&self, cx: &Context, rows: usize) -> Result<Vec<u8>>;

    /// Works from the attempt's checkpoint to the end, or to a stop.
    fn run(&self, attempt: &mut Attempt<'_>) -> Result<Ending>;
}
