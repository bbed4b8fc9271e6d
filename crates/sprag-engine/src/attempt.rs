//! Running one step: claiming its checkpoint, trying again after passing errors, and keeping its record.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use chrono::Utc;
use sprag_core::{CheckpointStore, Claim, Context, Durability, Error, ErrorKind, Guarantee, Result, Run, crash};

use crate::commit::{Checkpoint, Ledger, Phase};
use crate::execution::JobRun;
use crate::step::Route;
use crate::{Event, Metrics, Status, Step, StepExecution};

const REPORT_INTERVAL: Duration = Duration::from_millis(100);

/// A server that never answered is more likely misspelled than restarting.
pub(crate) const FIRST_CONTACT_RETRIES: u32 = 5;

type Store = Box<dyn CheckpointStore>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Completed,
    Stopped,
}

/// A step with its checkpoint claimed.
pub(crate) struct Attempt<'r> {
    pub cx: Context,
    /// One for each target.
    pub guarantees: Vec<Guarantee>,
    pub ledger: &'r mut Ledger,
    pub monitor: &'r mut Monitor,
}

/// Runs a step to its end. The record is saved whatever happens; the error is the one that failed it.
pub(crate) fn run_step(
    run: &JobRun,
    step: &Step,
    earlier: Option<&StepExecution>,
) -> Result<(StepExecution, Option<Error>)> {
    let mut monitor = Monitor::new(run.clone(), step.clone(), earlier);
    monitor.save()?;
    let owner = Run::start().id;
    let ending = loop {
        let error = match contain_panic(|| attempt(run, step, &owner, &mut monitor)) {
            Ok(ending) => break Ok(ending),
            Err(error) => error,
        };
        if !std::mem::take(&mut monitor.reads_again)
            && let Err(error) = monitor.forgive(error, monitor.record.metrics.counts.read)
        {
            break if monitor.stopped_waiting { Ok(Ending::Stopped) } else { Err(step.blame(error)) };
        }
    };
    crash::point("step-done");
    monitor.finish(ending)
}

fn attempt(run: &JobRun, step: &Step, owner: &str, monitor: &mut Monitor) -> Result<Ending> {
    let mut cx = run.context(&step.name);
    let body = step.body(&cx)?;
    let (store, guarantees) = deciding_store(body.durability(&cx)?)?;
    let in_target = store.is_some();
    let store = store.unwrap_or_else(|| run.repository.checkpoint_store(&cx.key));
    let is_over = |stored: &Checkpoint| {
        Ok(!in_target
            || (run.instance.again && stored.phase == Phase::Complete)
            || run.repository.has_closed(&cx.key.identity, &stored.run)?)
    };
    let mut ledger = Ledger::claim(store, Claim { owner, renew: monitor.has_claimed }, &cx.run, is_over)?;
    cx.run = ledger.landed().run.clone();
    monitor.mirror(ledger.landed());
    if !std::mem::replace(&mut monitor.has_claimed, true) {
        run.tell(Event::StepStarted(&monitor.record));
    }
    let ending = match ledger.landed().phase {
        Phase::Complete => Ok(Ending::Completed),
        _ => body.run(&mut Attempt { cx, guarantees, ledger: &mut ledger, monitor }),
    };
    monitor.mirror(ledger.landed());
    monitor.has_begun = ledger.landed().has_begun() || ledger.landed().metrics.commits > 0;
    ending
}

/// Takes the one transactional store out of a step's targets.
pub(crate) fn deciding_store(targets: Vec<Durability>) -> Result<(Option<Store>, Vec<Guarantee>)> {
    let guarantees = targets.iter().map(Durability::guarantee).collect();
    let mut stores = targets.into_iter().filter_map(|durability| match durability {
        Durability::Transactional(store) => Some(store),
        _ => None,
    });
    match (stores.next(), stores.next()) {
        (_, Some(_)) => Err(Error::bad_job(
            "two outputs each need a transaction of their own, and only one can hold the checkpoint",
        )
        .with_cure("write them in two steps")),
        (store, None) => Ok((store, guarantees)),
    }
}

/// A panic in a component fails its step like any fatal error.
pub(crate) fn contain_panic<X>(work: impl FnOnce() -> Result<X>) -> Result<X> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
        Err(Error::fatal(format!("a component panicked: {}", text.unwrap_or("no message"))))
    })
}

/// What lasts through all of one execution's attempts at a step.
pub(crate) struct Monitor {
    run: JobRun,
    step: Step,
    record: StepExecution,
    route: Option<String>,
    reported: Instant,
    has_claimed: bool,
    has_begun: bool,
    /// Passing errors in a row, and the count of committed records at which they began.
    failures: (u32, u64),
    /// Records before this count are written carefully.
    careful_before: u64,
    reads_again: bool,
    stopped_waiting: bool,
}

impl Monitor {
    fn new(run: JobRun, step: Step, earlier: Option<&StepExecution>) -> Self {
        let record = StepExecution {
            id: 0,
            execution: run.running.id(),
            name: step.name.clone(),
            partition: None,
            status: Status::Started,
            exit_status: None,
            metrics: earlier.map(|earlier| earlier.metrics.clone()).unwrap_or_default(),
            user_data: None,
            started: Utc::now(),
            ended: None,
            error: None,
        };
        Self {
            run,
            step,
            record,
            route: None,
            reported: Instant::now(),
            has_claimed: false,
            has_begun: false,
            failures: (0, 0),
            careful_before: 0,
            reads_again: false,
            stopped_waiting: false,
        }
    }

    fn save(&mut self) -> Result<()> {
        self.run.running.save_step(&mut self.record, self.route.as_deref())
    }

    fn mirror(&mut self, landed: &Checkpoint) {
        let Metrics { rollbacks, retries, .. } = self.record.metrics;
        self.record.metrics = Metrics { rollbacks, retries, ..landed.metrics.clone() };
        self.record.exit_status.clone_from(&landed.exit_status);
    }

    /// To be called before the first write, so that no other instance takes the same route meanwhile.
    pub fn may_have_written(&mut self, route: &Route) -> Result<()> {
        self.route = Some(route.to_string());
        self.save()
    }

    pub fn progress(&mut self, landed: &Checkpoint, read: u64, fraction: Option<f64>) -> Result<()> {
        if self.reported.elapsed() >= REPORT_INTERVAL {
            self.reported = Instant::now();
            if landed.metrics.commits != self.record.metrics.commits {
                self.mirror(landed);
                self.save()?;
            }
            self.run.tell(Event::Progress { step: &self.record, read, fraction });
        }
        Ok(())
    }

    /// Whether the write that follows `read` records is part of a replay.
    pub fn is_careful(&self, read: u64) -> bool {
        read < self.careful_before
    }

    /// Waits out a passing error, or gives the error back. `committed` counts the records that are safe.
    pub fn forgive(&mut self, error: Error, committed: u64) -> Result<()> {
        if error.kind() != ErrorKind::Passing {
            return Err(error);
        }
        self.failures = (if committed == self.failures.1 { self.failures.0 + 1 } else { 1 }, committed);
        let in_vain = self.route.is_none() && self.failures.0 > FIRST_CONTACT_RETRIES;
        let Some(wait) = self.step.retry.wait(self.failures.0).filter(|_| !in_vain) else {
            let cure = error.cure().unwrap_or("run the same command again when it is back, to resume").to_owned();
            return Err(error
                .with_kind(ErrorKind::Fatal)
                .with_cure(format!("gave up after {} tries; {cure}", self.failures.0)));
        };
        self.record.metrics.retries += 1;
        self.run.tell(Event::Retrying { step: &self.step.name, error: &error, wait });
        self.stopped_waiting = self.run.stop.sleep(wait);
        if self.stopped_waiting { Err(error.with_kind(ErrorKind::Fatal)) } else { Ok(()) }
    }

    /// Like `forgive`, for an error from writing the records up to `read`, which are then replayed carefully.
    ///
    /// A bad record is forgiven once: the careful replay finds it and rejects it.
    pub fn forgive_write(&mut self, error: Error, committed: u64, read: u64) -> Result<()> {
        self.record.metrics.rollbacks += 1;
        let was_careful = read <= self.careful_before;
        self.careful_before = self.careful_before.max(read);
        match error.kind() {
            ErrorKind::BadRecord if !was_careful => Ok(()),
            _ => self.forgive(error, committed),
        }
    }

    /// The error that ends this attempt so that the next reads the records up to `read` again.
    pub fn read_again(&mut self, read: u64) -> Error {
        self.reads_again = true;
        self.careful_before = self.careful_before.max(read);
        Error::passing("the step reads its uncommitted records again")
    }

    fn finish(mut self, ending: Result<Ending>) -> Result<(StepExecution, Option<Error>)> {
        self.record.status = match ending {
            Ok(Ending::Completed) => Status::Completed,
            Ok(Ending::Stopped) => Status::Stopped,
            Err(_) => Status::Failed,
        };
        // After a passing error, a commit may have landed unseen.
        if !self.has_begun && self.failures.0 == 0 {
            self.route = None;
        }
        self.record.exit_status.get_or_insert_with(|| self.record.status.to_string());
        self.record.error = ending.as_ref().err().map(Error::to_string);
        self.record.ended = Some(Utc::now());
        // If the disk is full this fails too, and the first error says more.
        let saved = self.save();
        self.run.tell(Event::StepEnded(&self.record));
        match ending {
            Ok(_) => saved.map(|()| (self.record, None)),
            Err(error) => Ok((self.record, Some(error))),
        }
    }
}
