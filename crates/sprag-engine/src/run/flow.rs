//! Following a job's transitions.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use sprag_core::{Context, Error, Result};

use super::step::run_step;
use super::{JobRun, contain_panic, thread};
use crate::flow::{Kind, blame};
use crate::{Action, Element, Event, Status, Step, StepExecution};

/// The end of the whole job, at whatever depth it comes.
pub(super) struct Termination {
    pub status: Status,
    pub error: Option<Error>,
    pub restart_at: Option<String>,
}

impl Termination {
    pub fn new(status: Status) -> Self {
        Self { status, error: None, restart_at: None }
    }

    pub fn failed(error: Error) -> Self {
        Self { error: Some(error), ..Self::new(Status::Failed) }
    }
}

/// What an element leaves for the next.
#[derive(Default)]
struct Left {
    exit_status: String,
    /// The steps that ran last, for a decision.
    steps: Vec<StepExecution>,
    /// The step failed, which fails the job unless a transition matches.
    error: Option<Error>,
}

type Flowed = ControlFlow<Termination, Left>;

fn or_fail<X>(result: Result<X>) -> ControlFlow<Termination, X> {
    result.map_or_else(|error| Break(Termination::failed(error)), Continue)
}

/// One thread's way through a job.
#[derive(Clone, Copy)]
pub(super) struct Flow<'a> {
    pub run: &'a JobRun,
    pub cx: &'a Context,
    pub always_rerun: bool,
}

impl Flow<'_> {
    pub fn finish(self, elements: &[Element], first: usize) -> Termination {
        self.sequence(elements, first, Vec::new()).break_value().unwrap_or_else(|| Termination::new(Status::Completed))
    }

    fn sequence(self, elements: &[Element], first: usize, before: Vec<StepExecution>) -> Flowed {
        let mut left = Left { exit_status: Status::Completed.to_string(), steps: before, error: None };
        let mut next = Some(first);
        while let Some(index) = next {
            let element = &elements[index];
            next = Element::default_next(elements, index);
            let blamed = |error| blame(error, &element.name, &element.place);
            let cx = self.current();
            if let Some((_, condition)) = &element.when
                && !or_fail(contain_panic(|| condition(&cx)).map_err(blamed))?
            {
                self.run.tell(Event::NotWanted(&element.name));
                continue;
            }
            left = match &element.kind {
                Kind::Step(step) => self.step(step, &cx)?,
                Kind::Flow(children) => self.sequence(children, 0, left.steps)?,
                Kind::Split(branches) => self.split(branches, &left.steps)?,
                Kind::Decision(decider) => {
                    let exit_status = or_fail(contain_panic(|| decider.decide(&cx, &left.steps)).map_err(blamed))?;
                    cx.job.set_exit_status(&exit_status);
                    Left { exit_status, ..left }
                }
            };
            let (status, exit_status, restart_at) = match (element.action_for(&left.exit_status), &left.error) {
                (Some(Action::Next(name)), _) => {
                    (next, left.error) = (Element::find(elements, name), None);
                    continue;
                }
                (None, None) => continue,
                (None, Some(_)) => (Status::Failed, &None, None),
                (Some(Action::End { exit_status }), _) => (Status::Completed, exit_status, None),
                (Some(Action::Fail { exit_status }), _) => (Status::Failed, exit_status, None),
                (Some(Action::Stop { exit_status, restart }), _) => (Status::Stopped, exit_status, restart.clone()),
            };
            exit_status.iter().for_each(|exit_status| cx.job.set_exit_status(exit_status));
            let by_design = || {
                Error::fatal(format!(
                    "`{}` ended with the exit status {}, on which the job fails",
                    element.name, left.exit_status
                ))
            };
            let error = (status == Status::Failed).then(|| left.error.clone().unwrap_or_else(by_design));
            return Break(Termination { status, error, restart_at });
        }
        Continue(left)
    }

    /// The context, with the results of the steps so far.
    fn current(self) -> Context {
        let mut cx = self.cx.clone();
        let params = Arc::make_mut(&mut cx.params);
        params.retain(|name, _| !name.starts_with("steps."));
        params.extend(self.run.job.values(&self.run.history()));
        cx
    }

    fn step(self, step: &Step, cx: &Context) -> Flowed {
        let is_own = |record: &&StepExecution| record.name == step.name && record.partition.is_none();
        let earlier: Vec<StepExecution> = self.run.history().iter().filter(is_own).cloned().collect();
        let (record, error) = match earlier.last() {
            Some(kept) if kept.status == Status::Completed && !step.reruns && !self.always_rerun => {
                self.run.tell(Event::StepKept(kept));
                (kept.clone(), None)
            }
            _ if cx.stop.is_requested() => return Break(Termination::new(Status::Stopped)),
            _ if step.start_limit > 0 && earlier.len() >= step.start_limit as usize => {
                let error =
                    Error::fatal(format!("step `{}` has reached its start limit of {}", step.name, step.start_limit));
                return Break(Termination::failed(
                    error.with_cure("raise the limit, or `sprag abandon` the execution"),
                ));
            }
            _ => run_step(self.run, step, cx, &earlier),
        };
        if record.status == Status::Stopped {
            return Break(Termination::new(Status::Stopped));
        }
        Continue(Left { exit_status: record.exit_status.clone().unwrap_or_default(), steps: vec![record], error })
    }

    fn split(self, branches: &[Element], before: &[StepExecution]) -> Flowed {
        let run_branch = |branch: &[Element]| {
            let mut cx = self.cx.clone();
            cx.job = Arc::new(self.cx.job.branch());
            (Flow { cx: &cx, ..self }.sequence(branch, 0, before.to_vec()), cx.job.exit_status())
        };
        let outcomes: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> = branches
                .chunks(1)
                .map(|branch| thread("branch").spawn_scoped(scope, move || run_branch(branch)))
                .collect();
            let join = |thread: std::io::Result<std::thread::ScopedJoinHandle<'_, _>>| {
                thread?.join().map_err(|_| Error::fatal("a parallel branch ended abnormally"))
            };
            threads
                .into_iter()
                .map(|thread| join(thread).unwrap_or_else(|error| (Break(Termination::failed(error)), None)))
                .collect()
        });
        let (mut steps, mut ends) = (Vec::new(), Vec::new());
        for (flowed, exit_status) in outcomes {
            match flowed {
                Continue(left) => steps.extend(left.steps),
                Break(end) => ends.push((end, exit_status)),
            }
        }
        let rank =
            |status| [Status::Failed, Status::Stopped, Status::Completed].iter().position(|other| *other == status);
        let Some((end, exit_status)) = ends.into_iter().min_by_key(|(end, _)| rank(end.status)) else {
            return Continue(Left { exit_status: Status::Completed.to_string(), steps, error: None });
        };
        exit_status.into_iter().for_each(|exit_status| self.cx.job.set_exit_status(exit_status));
        Break(end)
    }
}
