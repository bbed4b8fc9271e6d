//! The open target: it stamps rows, sends them ahead and awaits the acknowledgements.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use scylla::statement::Consistency;
use scylla::statement::unprepared::Statement;
use sprag_core::runtime::{block_on, handle};
use sprag_core::{
    Batch, Classify, ErrorKind, Opening, RecordBatch, Refusal, Result, Sink, State, from_state, to_state,
};
use tokio::task::JoinHandle;

use super::Nulls;
use super::clock::{self, Schedule};
use super::encode::{Encoded, Target};
use super::send::{Sender, Stamped};
use crate::connection::Connection;
use crate::cql::quote;

pub struct CassandraSink {
    target: Arc<Target>,
    sender: Arc<Sender>,
    schedule: Schedule,
    /// The records before this one were handed to the sender.
    sent_before: u64,
    /// Only while the table holds nothing but what this sink wrote.
    written_keys: Option<KeyFilter>,
    /// The batches under way, oldest first, each with its number of requests.
    under_way: VecDeque<(usize, JoinHandle<Result<Vec<Refusal>>>)>,
}

impl CassandraSink {
    /// `is_alone` says that no other partition or output of the step writes to the table.
    pub async fn open(
        connection: Connection,
        target: Arc<Target>,
        opening: Opening<'_>,
        is_alone: bool,
    ) -> Result<Self> {
        let mut schedule: Schedule = opening.saved.map(from_state).transpose()?.unwrap_or_default();
        if target.writes_list {
            // The window is replayed whole and in order, so the later record still wins.
            schedule.forget_before(u64::MAX);
        }
        // After a crash, requests of the earlier attempt may still be on their way.
        let starts_empty = target.writer.nulls == Nulls::Delete
            && target.writer.table.is_some()
            && is_alone
            && opening.replay_before == 0
            && is_empty(&connection, &target).await;
        Ok(Self {
            sender: Arc::new(Sender::new(connection, Arc::clone(&target)).await?),
            target,
            schedule,
            sent_before: 0,
            written_keys: starts_empty.then(KeyFilter::new),
            under_way: VecDeque::new(),
        })
    }

    /// Awaits the oldest batches until at most this many requests are left.
    fn settle(&mut self, requests: usize) -> Result<()> {
        while self.under_way.iter().map(|(count, _)| count).sum::<usize>() > requests {
            let Some((_, sent)) = self.under_way.pop_front() else { break };
            if let Some(refusal) = block_on(sent).or_fatal()??.into_iter().next() {
                return Err(refusal.error);
            }
        }
        Ok(())
    }
}

impl Sink<RecordBatch, Encoded> for CassandraSink {
    fn announce(&mut self, batch: &Batch<'_>, _payload: &Encoded) -> Result<()> {
        self.schedule.plan(batch, clock::now());
        Ok(())
    }

    fn write(&mut self, batch: &Batch<'_>, encoded: Encoded) -> Result<Vec<Refusal>> {
        self.schedule.plan(batch, clock::now());
        let timestamps = self.schedule.timestamps(batch);
        let Some(last) = timestamps.last() else { return Ok(Vec::new()) };
        clock::wait_for(*last)?;
        self.sent_before = batch.ordinal(timestamps.len() - 1) + 1;
        let unset_nulls = match &mut self.written_keys {
            Some(written) => encoded.keys.iter().map(|key| written.insert(*key)).collect(),
            None => vec![self.target.writer.nulls == Nulls::Unset; timestamps.len()],
        };
        let requests = encoded.requests.len();
        let sending = Arc::clone(&self.sender).send(Stamped { encoded, timestamps, unset_nulls });
        if !batch.careful {
            self.settle(16 * usize::from(self.target.writer.concurrency.get()))?;
            self.under_way.push_back((requests, handle().spawn(sending)));
            return Ok(Vec::new());
        }
        self.settle(0)?;
        let refused = block_on(handle().spawn(sending)).or_fatal()??;
        let has_siblings = |row: usize| {
            let same = |other: usize| batch.records.get(other) == Some(&batch.records[row]);
            same(row + 1) || same(row.wrapping_sub(1))
        };
        match refused.iter().find(|refusal| has_siblings(refusal.row)) {
            None => Ok(refused),
            Some(Refusal { row, error }) => Err((error.clone().with_kind(ErrorKind::Fatal))
                .about(format!("record {} has other rows that are written already", batch.ordinal(*row) + 1))),
        }
    }

    fn flush(&mut self) -> Result<State> {
        self.settle(0)?;
        self.schedule.forget_before(self.sent_before);
        to_state(&self.schedule)
    }

    fn seal(&mut self) -> Result<State> {
        let state = self.flush()?;
        // Servers and most drivers stamp in whole milliseconds, and their next write must come out later.
        std::thread::sleep(Duration::from_millis(1));
        Ok(state)
    }
}

impl Drop for CassandraSink {
    fn drop(&mut self) {
        self.under_way.iter().for_each(|(_, sent)| sent.abort());
    }
}

/// Whether the table is known to have no rows. If that cannot be learnt soon, it costs only tombstones.
async fn is_empty(connection: &Connection, target: &Target) -> bool {
    let Some(column) = target.table.columns.first() else { return false };
    let mut query = Statement::new(format!("SELECT {} FROM {} LIMIT 1", quote(&column.name), target.table.quoted()));
    query.set_consistency(Consistency::Quorum);
    query.set_request_timeout(Some(Duration::from_secs(5)));
    let result = connection.session.query_unpaged(query, ()).await;
    result.is_ok_and(|result| result.into_rows_result().is_ok_and(|rows| rows.rows_num() == 0))
}

/// A Bloom filter of 8 MiB, with each key's bits in one word. It errs only by taking a new key for a known one.
struct KeyFilter(Vec<u64>);

impl KeyFilter {
    const WORD_BITS: u32 = 20;

    fn new() -> Self {
        Self(vec![0; 1 << Self::WORD_BITS])
    }

    /// Adds a key's hash, and says whether it is certainly new.
    fn insert(&mut self, hash: u64) -> bool {
        let bits = (0..4).fold(0, |bits, index| bits | 1 << (hash >> (6 * index) & 63));
        let word = &mut self.0[(hash >> (64 - Self::WORD_BITS)) as usize];
        let is_new = *word & bits != bits;
        *word |= bits;
        is_new
    }
}
