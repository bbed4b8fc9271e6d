//! One attempt at a chunk step: open at the checkpoint, then move pieces and decide when to commit.

use std::time::{Duration, Instant};

use sprag_core::{ErrorKind, Fold, Result, Resume, Rows};

use super::lockstep;
use super::pipeline::{Next, Pipeline};
use super::resume::{fresh_start, require_same};
use crate::commit::{Committer, Phase, publish};
use crate::run::{Attempt, Ending};
use crate::step::Body;
use crate::{ChunkStep, Commit};

/// How long a step with nothing to write waits before it looks for a stop.
const TICK: Duration = Duration::from_millis(25);

pub(super) fn run<T: Rows>(step: &ChunkStep<T>, attempt: &mut Attempt<'_, '_>) -> Result<Ending> {
    let guarantees = attempt.guarantees.clone();
    let fresh = fresh_start(step, &guarantees, attempt.ledger.landed())?;
    let start = fresh.as_ref().unwrap_or(attempt.ledger.landed());
    if start.phase == Phase::Sealed {
        return publish(step, &attempt.cx, attempt.ledger).map(|()| Ending::Completed);
    }
    let read = start.metrics.counts.read;
    let sent = start.window.as_ref().and_then(|window| window.position.as_ref());
    let mut source = step.reader.open(&attempt.cx, Resume { position: start.position.as_ref(), sent })?;
    let shape = source.shape();
    let outputs = step.prepare(&attempt.cx, &shape)?;
    let mut columns = T::columns(&shape);
    columns.extend(outputs.iter().flat_map(|output| output.own_columns()).cloned());
    columns.extend(attempt.cx.step.declared().map(|(name, value)| format!("{name} {}", value.ty())));
    match fresh {
        Some(mut fresh) => {
            fresh.columns = columns;
            // A total of no records has its value too.
            attempt.cx.step.declared().for_each(|(name, value)| fresh.metrics.values.set(name, Fold::Last, value));
            attempt.ledger.start_from(fresh)?;
        }
        None => require_same("set of columns", &attempt.ledger.landed().columns, &columns)?,
    }
    attempt.may_have_written(&step.route())?;

    let in_lockstep = step.lockstep || step.policy.is_some() || attempt.watch.watches_items();
    let mut committer = Committer::open(step, &outputs, &guarantees, attempt, in_lockstep)?;
    let ending = if in_lockstep {
        lockstep::pump(step, &mut *source, &mut committer, read)
    } else {
        let mut pipeline = Pipeline::start(source, &outputs, read, step.commit.rows, committer.attempt.cx.workers)?;
        pump(&mut pipeline, &mut committer, step.commit, read)
    };
    let Attempt { cx, ledger, watch, .. } = &mut *committer.attempt;
    // Commits in flight are whole, and the report should count them.
    let ending = ending.inspect_err(|_| drop(ledger.settle()))?;
    // The sinks stay open, and keep their locks, until this is done.
    publish(step, cx, ledger)?;
    watch.collect().map(|()| ending)
}

fn pump<T: Rows>(
    pipeline: &mut Pipeline<T>,
    committer: &mut Committer<'_, '_, '_, T>,
    policy: Commit,
    start: u64,
) -> Result<Ending> {
    let (mut read, mut committed, mut fraction) = (start, start, None);
    let mut since = Instant::now();
    loop {
        let mut due = false;
        match pipeline.next(Instant::now() + TICK) {
            Ok(Next::Piece(piece)) => {
                (read, fraction) = (piece.end(), piece.progress);
                committer.push(piece)?;
                due = policy.rows.is_some_and(|rows| (read - start) % rows == 0)
                    || committer.is_full(policy.rows.is_some());
            }
            Ok(Next::Waiting) => committer.settle()?,
            Ok(Next::End) => return committer.commit(true).map(|()| Ending::Completed),
            Err(error) => {
                // What came before a source's passing error is sound, and need not be read again.
                if error.kind() == ErrorKind::Passing && policy.rows.is_none() && read > committed {
                    committer.commit(false)?;
                }
                committer.settle()?;
                committer.attempt.watch.enter_chunk()?;
                return Err(error);
            }
        }
        let stopping = committer.attempt.cx.stop.is_requested();
        if read > committed && (due || stopping || policy.time.is_some_and(|time| since.elapsed() >= time)) {
            committer.commit(false)?;
            (committed, since) = (read, Instant::now());
        }
        if stopping {
            return committer.settle().map(|()| Ending::Stopped);
        }
        committer.attempt.monitor.progress(committer.attempt.ledger.landed(), read, fraction)?;
    }
}
