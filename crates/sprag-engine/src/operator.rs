//! Starting jobs, and saying how they ended.

use std::sync::Arc;

use serde::Serialize;
use sprag_core::{Error, Result, Stop};
use sprag_repository::{Launch, Launched, NewExecution};

use crate::events::Observer;
use crate::execution::JobRun;
use crate::inspect::off_the_runtime;
use crate::{Event, Execution, Job, Repository, Start, Status, StepExecution};

/// How to run a job this time. None of it changes what is written.
#[derive(Clone, Default)]
pub struct RunOptions {
    again: bool,
    workers: Option<usize>,
    stop: Stop,
    observer: Option<Observer>,
}

impl RunOptions {
    /// Runs the job even if this instance was completed before. An unfinished one is still resumed.
    #[must_use]
    pub fn again(self, again: bool) -> Self {
        Self { again, ..self }
    }

    /// Sets the number of threads that decode, transform and encode; by default one a core, up to 8.
    #[must_use]
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: Some(workers.max(1)), ..self }
    }

    /// Stops the job at a checkpoint once `stop` is requested.
    #[must_use]
    pub fn stop_on(self, stop: Stop) -> Self {
        Self { stop, ..self }
    }

    /// Tells `observer` what happens. It is called on the job's threads, and should be quick.
    #[must_use]
    pub fn observe(self, observer: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }
}

/// What came of asking for a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It ran to its end.
    Completed,
    /// It failed, and can be resumed.
    Failed,
    /// It stopped at a checkpoint, and can be resumed.
    Stopped,
    /// Nothing ran, as the instance was completed before.
    AlreadyComplete,
    /// Nothing ran, as another process is running the instance.
    AlreadyRunning,
}

/// An execution with its steps. As JSON it is what `sprag status --json` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The execution.
    #[serde(flatten)]
    pub execution: Execution,
    /// The latest try at each step so far, in this execution or an earlier one of its instance.
    pub steps: Vec<StepExecution>,
    /// What came of the request.
    #[serde(skip)]
    pub outcome: Outcome,
    /// The error that failed it, with its full place, if it ran in this process.
    #[serde(skip)]
    pub error: Option<Error>,
}

impl Report {
    /// The report itself if the job's work is done, now or before; otherwise the reason why not.
    pub fn into_result(self) -> Result<Self> {
        let id = self.execution.id;
        match self.outcome {
            Outcome::Completed | Outcome::AlreadyComplete => Ok(self),
            Outcome::Failed => Err(self.error.unwrap_or_else(|| Error::fatal(format!("execution {id} failed")))),
            Outcome::Stopped => {
                Err(Error::fatal(format!("execution {id} was stopped")).with_cure("run the job again to resume"))
            }
            Outcome::AlreadyRunning => Err(Error::fatal(format!("the job is already running as execution {id}"))),
        }
    }
}

impl Job {
    /// Runs the job on the default repository, and returns an error unless its work is then done.
    ///
    /// It blocks, also inside tokio; [`run_async`](Self::run_async) does not. [`Operator`] offers more control.
    pub fn run(&self) -> Result<Report> {
        Operator::new(Repository::open_default()?).run(self, &RunOptions::default())?.into_result()
    }

    /// Like [`run`](Self::run), for async code. Dropping the future stops the job at a checkpoint.
    pub async fn run_async(&self) -> Result<Report> {
        Operator::new(Repository::open_default()?).start(self, &RunOptions::default()).await?.into_result()
    }
}

/// Runs jobs on one repository.
#[derive(Clone)]
pub struct Operator {
    repository: Repository,
}

impl Operator {
    /// An operator on this repository.
    pub fn new(repository: Repository) -> Self {
        Self { repository }
    }

    /// The repository, for queries, `stop`, `abandon` and `prune`.
    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    /// Starts the job's instance, or resumes it if it is unfinished, and waits for its end.
    ///
    /// A job that ran and failed is a [`Report`] too; an error means that nothing was started.
    pub fn run(&self, job: &Job, options: &RunOptions) -> Result<Report> {
        off_the_runtime(|| {
            job.check()?;
            let routes = job.steps.iter().map(|step| Ok(step.body(&job.context(&step.name))?.route().to_string()));
            let routes = routes.collect::<Result<Vec<_>>>()?;
            let launch = self.repository.launch(&NewExecution {
                job: &job.name,
                identity: &job.identity(),
                params: &crate::params::masked(&job.params),
                job_file: job.file.as_deref(),
                again: options.again || job.repeatable,
                restartable: job.restartable,
                routes: &routes,
            })?;
            match launch {
                Launch::Launched(launched) => self.execute(job, options, *launched),
                Launch::AlreadyRunning(id) => Ok(Report { outcome: Outcome::AlreadyRunning, ..self.report(id)? }),
                Launch::AlreadyComplete(id) => Ok(Report { outcome: Outcome::AlreadyComplete, ..self.report(id)? }),
            }
        })
    }

    /// Like [`run`](Self::run), on a thread of its own. Dropping the future stops the job at a checkpoint.
    pub fn start(&self, job: &Job, options: &RunOptions) -> impl Future<Output = Result<Report>> + use<> {
        struct StopOnDrop(Option<Stop>);

        impl Drop for StopOnDrop {
            fn drop(&mut self) {
                self.0.iter().for_each(Stop::request);
            }
        }

        let mut unfinished = StopOnDrop(Some(options.stop.clone()));
        let (sender, ended) = futures::channel::oneshot::channel();
        let (operator, job, options) = (self.clone(), job.clone(), options.clone());
        std::thread::spawn(move || drop(sender.send(operator.run(&job, &options))));
        async move {
            let report = ended.await.map_err(Error::fatal);
            let StopOnDrop(stop) = &mut unfinished;
            *stop = None;
            report?
        }
    }

    fn execute(&self, job: &Job, options: &RunOptions, launched: Launched) -> Result<Report> {
        let Launched { running, instance, previous } = launched;
        let id = running.id();
        let run = JobRun {
            job: Arc::new(job.clone()),
            repository: self.repository.clone(),
            running: Arc::new(running),
            instance,
            workers: options
                .workers
                .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8))),
            stop: options.stop.clone(),
            observer: options.observer.clone(),
        };
        let ended = run.execute(previous.map_or(Start::New, |previous| Start::Resumes(previous.id)))?;
        let report = self.report(id)?;
        Ok(Report {
            outcome: if ended.was_complete { Outcome::AlreadyComplete } else { report.outcome },
            error: ended.error,
            ..report
        })
    }

    /// The state of any execution.
    pub fn report(&self, execution: i64) -> Result<Report> {
        let execution = self.repository.execution(execution)?;
        let mut steps: Vec<StepExecution> = Vec::new();
        for step in self.repository.steps_until(execution.id)? {
            match steps.iter_mut().find(|earlier| earlier.name == step.name) {
                Some(earlier) => *earlier = step,
                None => steps.push(step),
            }
        }
        let outcome = match execution.status {
            Status::Completed => Outcome::Completed,
            Status::Stopped => Outcome::Stopped,
            Status::Failed | Status::Abandoned => Outcome::Failed,
            Status::Starting | Status::Started | Status::Stopping => Outcome::AlreadyRunning,
        };
        Ok(Report { execution, steps, outcome, error: None })
    }
}
