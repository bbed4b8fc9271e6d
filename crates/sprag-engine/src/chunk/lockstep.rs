//! One record at a time on one thread, for steps in which a hook could tell the difference.

use std::any::Any;
use std::time::Instant;

use sprag_core::{Error, Result, Rows, Source, Stage};

use super::Piece;
use crate::ChunkStep;
use crate::commit::Committer;
use crate::run::{Ending, Watch};

pub(super) fn pump<T: Rows>(
    step: &ChunkStep<T>,
    source: &mut dyn Source<T>,
    committer: &mut Committer<'_, '_, '_, T>,
    mut read: u64,
) -> Result<Ending> {
    let (cx, watch) = (committer.attempt.cx.clone(), committer.attempt.watch);
    loop {
        step.policy.iter().try_for_each(|policy| policy.begin(&cx))?;
        watch.enter_chunk()?;
        let (start, since) = (read, Instant::now());
        let mut parts = Vec::new();
        let has_ended = loop {
            let Some(piece) = read_one(source, read, watch)? else { break true };
            let (is_record, is_bad) = (piece.records > 0, piece.chunk.reject_count() > 0);
            read = piece.end();
            parts.push(piece);
            if is_bad {
                committer.admit(&parts.iter().collect::<Vec<_>>())?;
            }
            let is_due = match &step.policy {
                Some(policy) => is_record && policy.is_ready(&cx)?,
                None => {
                    step.commit.rows.is_some_and(|rows| read - start >= rows.get())
                        || step.commit.time.is_some_and(|time| since.elapsed() >= time)
                        || (step.commit.rows.is_none() && parts.len() >= MOST_RECORDS_HELD)
                }
            };
            if is_due || cx.stop.is_requested() {
                break false;
            }
        };
        let fraction = parts.last().and_then(|piece| piece.progress);
        Piece::join(parts)?.into_iter().try_for_each(|piece| committer.push(Box::new(piece)))?;
        committer.commit(has_ended)?;
        step.policy.iter().try_for_each(|policy| policy.end(&cx))?;
        if has_ended {
            return Ok(Ending::Completed);
        }
        if cx.stop.is_requested() {
            return Ok(Ending::Stopped);
        }
        committer.attempt.monitor.progress(committer.attempt.ledger.landed(), read, fraction)?;
    }
}

/// Each record is a block of its own here, which costs a few kilobytes.
const MOST_RECORDS_HELD: usize = 4096;

fn read_one<T: Rows>(source: &mut dyn Source<T>, read: u64, watch: &Watch) -> Result<Option<Piece<T>>> {
    let failed = |error: &Error| watch.item_listeners(|listener, cx| listener.failed(cx, error));
    watch.item_listeners(|listener, cx| listener.before(cx, Stage::Read, None))?;
    let piece = source.read(1).and_then(|block| block.map(|block| Piece::decode(block, read)).transpose());
    let stage = if watch.take_in_transform() { Stage::Process } else { Stage::Read };
    let piece = piece.map_err(|error| error.during(Stage::Read)).or_else(|error| failed(&error).and(Err(error)))?;
    match piece.as_ref().and_then(|piece| piece.chunk.rejects().next()) {
        Some(reject) => failed(&reject.error)?,
        None => {
            let rows = piece.as_ref().map(|piece| piece.chunk.rows()).filter(|rows| rows.count() > 0);
            watch.item_listeners(|listener, cx| listener.after(cx, stage, rows.map(|rows| rows as &dyn Any)))?;
        }
    }
    Ok(piece)
}
