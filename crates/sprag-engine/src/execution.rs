//! One execution of a job, from its first step to its last.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use sprag_core::{Context, Error, Result, Stop, crash};
use sprag_repository::Running;

use crate::attempt::run_step;
use crate::events::Observer;
use crate::survey::{LostRun, survey};
use crate::{Event, Instance, Job, Repository, Start, Status, StepExecution};

/// How often a running job looks for a stop from another process.
const STOP_POLL: Duration = Duration::from_millis(100);

/// What every step of an execution shares.
#[derive(Clone)]
pub(crate) struct JobRun {
    pub job: Arc<Job>,
    pub repository: Repository,
    pub running: Arc<Running>,
    pub instance: Instance,
    pub workers: usize,
    pub stop: Stop,
    pub observer: Option<Observer>,
}

/// How an execution ended.
pub(crate) struct Ended {
    pub status: Status,
    pub error: Option<Error>,
    /// The targets show that a run which the repository does not know did all the work.
    pub was_complete: bool,
}

impl JobRun {
    pub fn context(&self, step: &str) -> Context {
        let mut cx = self.job.context(step);
        (cx.run, cx.workers, cx.stop) = (self.instance.run.clone(), self.workers, self.stop.clone());
        cx
    }

    pub fn tell(&self, event: Event<'_>) {
        if let Some(observer) = &self.observer {
            observer(event);
        }
    }

    /// Runs the job and records how it ended.
    pub fn execute(mut self, start: Start) -> Result<Ended> {
        let (running, stop) = (Arc::clone(&self.running), self.stop.clone());
        let (done, until_done) = crossbeam_channel::bounded::<()>(0);
        let outcome = std::thread::scope(|scope| {
            scope.spawn(|| {
                while until_done.recv_timeout(STOP_POLL).is_err_and(|error| error.is_timeout()) {
                    if running.is_asked_to_stop().unwrap_or(false) {
                        stop.request();
                    }
                }
            });
            let _done = done;
            self.run_steps(start)
        });
        let ended =
            outcome.unwrap_or_else(|error| Ended { status: Status::Failed, error: Some(error), was_complete: false });
        crash::point("job-done");
        let recorded = self.running.finish(ended.status, &ended.status.to_string(), ended.error.as_ref(), None);
        match ended.error {
            Some(error) if recorded.is_err() => Err(error),
            _ => recorded.map(|()| ended),
        }
    }

    fn run_steps(&mut self, mut start: Start) -> Result<Ended> {
        let execution = self.running.id();
        let mut history = self.repository.steps_until(execution)?;
        if history.is_empty()
            && let Some(lost) = survey(self)?
        {
            history = self.adopt(lost)?;
            if history.len() == self.job.steps.len() {
                return Ok(Ended { status: Status::Completed, error: None, was_complete: true });
            }
            start = Start::ResumesFromTarget;
        }
        self.running.start()?;
        self.tell(Event::Started { execution, start });
        for step in &self.job.steps {
            let earlier = history.iter().rfind(|earlier| earlier.name == step.name);
            if let Some(kept) = earlier.filter(|earlier| earlier.status == Status::Completed) {
                self.tell(Event::StepKept(kept));
                continue;
            }
            if self.stop.is_requested() {
                return Ok(Ended { status: Status::Stopped, error: None, was_complete: false });
            }
            let (record, error) = run_step(self, step, earlier)?;
            if record.status != Status::Completed {
                return Ok(Ended { status: record.status, error, was_complete: false });
            }
        }
        Ok(Ended { status: Status::Completed, error: None, was_complete: false })
    }

    fn adopt(&mut self, lost: LostRun) -> Result<Vec<StepExecution>> {
        self.running.adopt(&lost.run)?;
        (self.instance.run, self.instance.again) = (lost.run, true);
        let record = |(name, metrics)| {
            let mut step = StepExecution {
                id: 0,
                execution: self.running.id(),
                name,
                partition: None,
                status: Status::Completed,
                exit_status: Some(Status::Completed.to_string()),
                metrics,
                user_data: None,
                started: Utc::now(),
                ended: Some(Utc::now()),
                error: None,
            };
            self.running.save_step(&mut step, None).map(|()| step)
        };
        lost.completed.into_iter().map(record).collect()
    }
}
