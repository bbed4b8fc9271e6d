//! Write timestamps that rise with the rows and are the same in a replay.
//!
//! Cassandra keeps the cell with the highest timestamp, and of equal ones the higher value. With a
//! timestamp of its own for each row, requests may land in any order and any number of times.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sprag_core::{Batch, Error, Result};

/// A clock that went back by more than this is reported instead of waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// The timestamps, in microseconds, of the records that are not yet known to be written.
#[derive(Default, Serialize, Deserialize)]
pub struct Schedule {
    spans: Vec<Span>,
    /// The highest timestamp given out.
    last: i64,
}

/// The records from `first` to before `end` have `stride` timestamps each, from `start` on.
#[derive(Serialize, Deserialize)]
struct Span {
    first: u64,
    end: u64,
    start: i64,
    stride: u64,
}

impl Span {
    fn timestamp(&self, ordinal: u64, row: u64) -> i64 {
        self.start.saturating_add_unsigned((ordinal - self.first) * self.stride + row)
    }
}

/// Each record's ordinal and number of rows.
fn records<T>(batch: &Batch<'_, T>) -> impl Iterator<Item = (u64, u64)> {
    batch.records.chunk_by(|a, b| a == b).map(|rows| (batch.first_record + u64::from(rows[0]), rows.len() as u64))
}

impl Schedule {
    /// Gives timestamps from `now` on to the records that have none yet.
    pub fn plan<T>(&mut self, batch: &Batch<'_, T>, now: i64) {
        let planned = self.spans.last().map_or(0, |span| span.end);
        let mut rows_in_span = None;
        for (ordinal, rows) in records(batch).filter(|(ordinal, _)| *ordinal >= planned) {
            // One record of many rows must not make all that follow use up as much time.
            let fits =
                |span: &Span, used: u64| rows <= span.stride && (ordinal - span.first) * span.stride <= 4 * used + 4096;
            if !self.spans.last().zip(rows_in_span).is_some_and(|(span, used)| fits(span, used)) {
                let start = now.max(self.last + 1);
                self.spans.push(Span { first: ordinal, end: ordinal, start, stride: rows.next_power_of_two() });
                rows_in_span = Some(0);
            }
            rows_in_span = rows_in_span.map(|used| used + rows);
            if let Some(span) = self.spans.last_mut() {
                span.end = ordinal + 1;
                self.last = span.timestamp(ordinal, rows - 1);
            }
        }
    }

    /// The timestamp of each row of a planned batch.
    pub fn timestamps<T>(&self, batch: &Batch<'_, T>) -> Vec<i64> {
        let mut all = Vec::with_capacity(batch.records.len());
        for (ordinal, rows) in records(batch) {
            let span = &self.spans[self.spans.partition_point(|span| span.end <= ordinal)];
            // A record that had no rows when the window was planned falls just before the next span.
            let timestamp = |row| if ordinal < span.first { span.start - 1 } else { span.timestamp(ordinal, row) };
            all.extend((0..rows).map(timestamp));
        }
        all
    }

    /// Drops what is known of the records before `ordinal`. If they come again, they get new timestamps.
    pub fn forget_before(&mut self, ordinal: u64) {
        self.spans.retain(|span| span.end > ordinal);
    }
}

pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_micros() as i64)
}

/// Waits until a timestamp is in the past. One from the future would shadow later writes and deletes.
pub fn wait_for(timestamp: i64) -> Result<()> {
    let wait = Duration::from_micros(timestamp.saturating_sub(now()).try_into().unwrap_or(0));
    if wait > LONGEST_WAIT {
        return Err(Error::fatal(format!("the clock is {} s behind this step's earlier writes", wait.as_secs()))
            .with_cure("set the clock right or wait, then run the same command again"));
    }
    std::thread::sleep(wait);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plans and stamps records of these many rows, in blocks of `size`.
    fn stamp(schedule: &mut Schedule, rows: &[usize], size: usize, now: i64) -> Vec<i64> {
        let blocks = rows.chunks(size).enumerate().flat_map(|(block, rows)| {
            let records: Vec<u32> = (0..).zip(rows).flat_map(|(record, rows)| vec![record; *rows]).collect();
            let batch = Batch { rows: &(), records: &records, first_record: (block * size) as u64, careful: false };
            schedule.plan(&batch, now);
            schedule.timestamps(&batch)
        });
        blocks.collect()
    }

    #[test]
    fn timestamps_rise_stay_close_and_are_the_same_however_a_replay_is_cut() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..50 {
            let rows: Vec<_> =
                (0..2000).map(|_| [0, 1, 1, 3, 700][random.usize(..2000).min(random.usize(..5))]).collect();
            let mut schedule = Schedule::default();
            let first = stamp(&mut schedule, &rows, random.usize(1..900), 1000);
            assert!(first[0] == 1000 && first.is_sorted_by(|a, b| a < b));
            assert!(schedule.last < 1000 + 10 * first.len() as i64);
            let mut resumed = serde_json::from_value(serde_json::to_value(&schedule).unwrap()).unwrap();
            assert_eq!(stamp(&mut resumed, &rows, random.usize(1..900), 9_000_000), first);
        }
    }

    #[test]
    fn forgotten_records_get_higher_timestamps_even_if_the_clock_went_back() {
        let mut schedule = Schedule::default();
        assert_eq!(stamp(&mut schedule, &[1, 1], 2, 50), [50, 51]);
        schedule.forget_before(u64::MAX);
        assert_eq!(stamp(&mut schedule, &[1, 1], 2, 10), [52, 53]);
    }
}
