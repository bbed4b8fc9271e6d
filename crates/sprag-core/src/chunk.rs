//! Rows on their way through a step, and the account of every source record behind them.

use serde::{Deserialize, Serialize};

use crate::column::Scalar;
use crate::{Error, Fold, Notes, Place, Result, Rows, Stage};

/// Where a source record came from, and what it held.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// Its file and line, or its key.
    pub place: Place,
    /// The record as read: its text as a JSON string, or an object for a source without text.
    pub record: serde_json::Value,
    /// Its original bytes, where `record` cannot give them back (another encoding, or no text).
    pub bytes: Option<Vec<u8>>,
    /// What else its reader needs to read it again, such as its file's header.
    pub hints: serde_json::Map<String, serde_json::Value>,
}

/// Names the source records of one block. Asked only about records that are rejected, so it may be slow.
pub trait Origins: Send {
    /// The origin of the block's `record`th source record, counted from 0.
    fn origin(&self, record: u32) -> Origin;

    /// The line of that record. A source that offers it as a column makes this fast.
    fn line(&self, record: u32) -> Option<u64> {
        self.origin(record).place.line
    }
}

impl<F: Fn(u32) -> Origin + Send> Origins for F {
    fn origin(&self, record: u32) -> Origin {
        self(record)
    }
}

/// Origins for a source that can only number its records. It holds the number of the block's first.
pub struct Numbered(pub u64);

impl Origins for Numbered {
    fn origin(&self, record: u32) -> Origin {
        Origin { place: Place::key(self.0 + u64::from(record)), ..Origin::default() }
    }
}

/// A row that a transform, an encoder or a target will not take.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// Its index in the rows that were offered.
    pub row: usize,
    /// Why.
    pub error: Error,
}

/// A rejected source record, as it goes to the rejects file.
#[derive(Clone, Debug)]
pub struct Reject {
    /// Why, with the record's place filled in.
    pub error: Error,
    /// What it was.
    pub origin: Origin,
}

/// What became of source records. Always `read = written + filtered + rejected`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Source records read.
    pub read: u64,
    /// Those that reached the output.
    pub written: u64,
    /// Those dropped on purpose.
    pub filtered: u64,
    /// Those that were bad.
    pub rejected: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.read += more.read;
        self.written += more.written;
        self.filtered += more.filtered;
        self.rejected += more.rejected;
    }
}

/// The rows made from one block of source records.
///
/// A source record may yield several rows, which stand together and share its fate. Rows leave
/// only through [`filter`](Self::filter) and [`reject`](Self::reject), so none goes uncounted.
pub struct Chunk<T> {
    rows: T,
    records: Vec<u32>,
    filtered: Vec<u32>,
    rejected: Vec<(u32, Error)>,
    origins: Box<dyn Origins>,
    notes: Notes,
}

impl<T: Rows> Chunk<T> {
    /// A chunk with one row for each source record that is not in `bad`.
    ///
    /// `bad` holds the records that could not be decoded, by ascending index in the block.
    pub fn new(rows: T, bad: Vec<(u32, Error)>, origins: impl Origins + 'static) -> Self {
        let mut skipped = bad.iter().map(|(record, _)| *record).peekable();
        let mut records = Vec::with_capacity(rows.count());
        records.extend((0..).filter(|record| skipped.next_if_eq(record).is_none()).take(rows.count()));
        Self::grouped(rows, records, bad, origins)
    }

    /// A chunk whose `i`th row comes from source record `records[i]`. `records` never descends,
    /// and names no record that is in `bad`.
    pub fn grouped(rows: T, records: Vec<u32>, bad: Vec<(u32, Error)>, origins: impl Origins + 'static) -> Self {
        Self { rows, records, filtered: Vec::new(), rejected: bad, origins: Box::new(origins), notes: Notes::default() }
    }

    /// The rows that remain.
    pub fn rows(&self) -> &T {
        &self.rows
    }

    /// For each row, the index of its source record in the block.
    pub fn records(&self) -> &[u32] {
        &self.records
    }

    /// Where the block's source records came from.
    pub fn origins(&self) -> &dyn Origins {
        &*self.origins
    }

    /// Drops the rows whose flag is not set. A record that loses all its rows counts as filtered.
    pub fn filter(&mut self, keep: &[bool]) -> Result<()> {
        let dropped = self.records.iter().zip(keep).filter(|(_, keep)| !**keep);
        self.filtered.extend(dropped.map(|(record, _)| *record));
        self.retain(keep)
    }

    /// Rejects the source records of these rows, and drops every row of those records.
    pub fn reject(&mut self, refusals: Vec<Refusal>) -> Result<()> {
        if refusals.is_empty() {
            return Ok(());
        }
        let mut keep = vec![true; self.records.len()];
        for Refusal { row, error } in refusals {
            let record = *self.records.get(row).ok_or_else(|| miscounted("refused a row that it was not given"))?;
            if keep[row] {
                let first = self.records.partition_point(|other| *other < record);
                let end = self.records.partition_point(|other| *other <= record);
                keep[first..end].fill(false);
                self.rejected.push((record, error));
            }
        }
        self.rejected.sort_by_key(|(record, _)| *record);
        self.retain(&keep)
    }

    fn retain(&mut self, keep: &[bool]) -> Result<()> {
        if keep.len() != self.records.len() {
            return Err(miscounted("gave the wrong number of flags"));
        }
        if keep.contains(&false) {
            self.rows.retain_flagged(keep)?;
            self.records.retain_flagged(keep)?;
        }
        Ok(())
    }

    /// Replaces the rows by as many others, in the same order.
    pub fn map<U: Rows>(self, change: impl FnOnce(T) -> Result<U>) -> Result<Chunk<U>> {
        let Self { rows, records, filtered, rejected, origins, notes } = self;
        let rows = change(rows)?;
        if rows.count() != records.len() {
            return Err(miscounted("changed the number of rows"));
        }
        Ok(Chunk { rows, records, filtered, rejected, origins, notes })
    }

    /// Replaces the rows by any number of others: the `i`th comes from the present row `parents[i]`.
    ///
    /// `parents` never descends. A record that is left without rows counts as filtered.
    pub fn expand(&mut self, rows: T, parents: &[u32]) -> Result<()> {
        let records: Option<Vec<u32>> =
            parents.iter().map(|parent| self.records.get(*parent as usize).copied()).collect();
        let records = records.filter(|records| records.len() == rows.count() && records.is_sorted());
        self.filtered.append(&mut self.records);
        self.records = records.ok_or_else(|| miscounted("made rows out of order"))?;
        self.rows = rows;
        Ok(())
    }

    /// Adds a named value of these records, which the engine folds into the checkpoint with them.
    ///
    /// The component must have [declared](crate::StepContext::declare) the name.
    pub fn note(&mut self, name: impl Into<String>, fold: Fold, value: Scalar) {
        self.notes.set(name.into(), fold, value);
    }

    /// The values noted so far.
    pub fn notes(&self) -> &Notes {
        &self.notes
    }

    /// Joins the chunks of blocks that follow each other. Each comes with its block's number of records.
    pub fn concat(parts: Vec<(Self, usize)>) -> Result<Self> {
        let (mut rows, mut records, mut filtered, mut rejected, mut origins) = (vec![], vec![], vec![], vec![], vec![]);
        let (mut first, mut notes) = (0, Notes::default());
        for (part, read) in parts {
            notes.add(&part.notes)?;
            rows.push(part.rows);
            records.extend(part.records.iter().map(|record| first + record));
            filtered.extend(part.filtered.iter().map(|record| first + record));
            rejected.extend(part.rejected.into_iter().map(|(record, error)| (first + record, error)));
            origins.push((first, part.origins));
            first += read as u32;
        }
        let origins = move |record| {
            let (first, part) = &origins[origins.partition_point(|(first, _)| *first <= record) - 1];
            part.origin(record - first)
        };
        Ok(Self { rows: T::concat(rows)?, records, filtered, rejected, origins: Box::new(origins), notes })
    }

    /// Notes `stage` on the errors of all rejected records that have none.
    pub fn note_stage(&mut self, stage: Stage) {
        self.rejected.iter_mut().for_each(|(_, error)| error.note_stage(stage));
    }

    /// The rejected records' indexes with their errors, in source order. Cheaper than [`rejects`](Self::rejects).
    pub fn errors(&self) -> &[(u32, Error)] {
        &self.rejected
    }

    /// The number of records rejected so far.
    pub fn reject_count(&self) -> usize {
        self.rejected.len()
    }

    /// The rejected records, in source order.
    pub fn rejects(&self) -> impl Iterator<Item = Reject> {
        self.rejected.iter().map(|(record, error)| {
            let origin = self.origins.origin(*record);
            Reject { error: error.clone().at(origin.place.clone()), origin }
        })
    }

    /// Says what became of the block's `read` source records, and fails if any is unaccounted for.
    pub fn account(&self, read: usize) -> Result<Counts> {
        #[derive(Clone, Copy, PartialEq)]
        enum Fate {
            Lost,
            Filtered,
            Written,
            Rejected,
        }
        let mut fates = vec![Fate::Lost; read];
        // Later marks win: a record with one row filtered and one written counts as written.
        let marks = (self.filtered.iter().map(|record| (*record, Fate::Filtered)))
            .chain(self.records.iter().map(|record| (*record, Fate::Written)))
            .chain(self.rejected.iter().map(|(record, _)| (*record, Fate::Rejected)));
        for (record, fate) in marks {
            match fates.get_mut(record as usize) {
                Some(slot) if fate != Fate::Rejected || matches!(slot, Fate::Lost | Fate::Filtered) => *slot = fate,
                _ => return Err(miscounted("made more records than it read")),
            }
        }
        if fates.contains(&Fate::Lost) || self.rows.count() != self.records.len() {
            return Err(miscounted("lost a record without filtering or rejecting it"));
        }
        let count = |fate| fates.iter().filter(|other| **other == fate).count() as u64;
        Ok(Counts {
            read: read as u64,
            written: count(Fate::Written),
            filtered: count(Fate::Filtered),
            rejected: count(Fate::Rejected),
        })
    }
}

impl<T: Send + 'static> Chunk<Vec<T>> {
    /// Maps each item: `Ok(None)` filters it, a bad-record error rejects it, any other error ends the step.
    pub fn map_items<U: Send + 'static>(self, mut change: impl FnMut(T) -> Result<Option<U>>) -> Result<Chunk<Vec<U>>> {
        let Self { rows, records, mut filtered, mut rejected, origins, notes } = self;
        let mut items = Vec::with_capacity(rows.len());
        let mut kept = Vec::with_capacity(rows.len());
        let mut last_rejected = None;
        for (item, record) in rows.into_iter().zip(records) {
            if last_rejected == Some(record) {
                continue;
            }
            match change(item) {
                Ok(Some(item)) => {
                    items.push(item);
                    kept.push(record);
                }
                Ok(None) => filtered.push(record),
                Err(error) if error.kind() == crate::ErrorKind::BadRecord => {
                    kept.truncate(kept.partition_point(|other| *other < record));
                    items.truncate(kept.len());
                    rejected.push((record, error));
                    last_rejected = Some(record);
                }
                Err(error) => return Err(error.at(origins.origin(record).place)),
            }
        }
        rejected.sort_by_key(|(record, _)| *record);
        Ok(Chunk { rows: items, records: kept, filtered, rejected, origins, notes })
    }
}

fn miscounted(what: &str) -> Error {
    Error::fatal(format!("a component of this step {what}"))
        .with_cure("this is a bug in that component; nothing of the chunk was committed")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(row: usize) -> Refusal {
        Refusal { row, error: Error::bad_record("no") }
    }

    #[test]
    fn a_refused_row_takes_its_whole_record_along() {
        let mut chunk = Chunk::grouped(vec!['a', 'b', 'c', 'd'], vec![0, 1, 1, 2], Vec::new(), Numbered(1));
        chunk.reject(vec![refusal(2), refusal(1)]).unwrap();
        chunk.filter(&[true, false]).unwrap();
        assert_eq!(chunk.rows(), &['a']);
        assert_eq!(chunk.account(3).unwrap(), Counts { read: 3, written: 1, filtered: 1, rejected: 1 });
        assert_eq!(chunk.rejects().next().unwrap().error.to_string(), "key 2: no");
    }

    #[test]
    fn undecoded_records_keep_their_place() {
        let chunk = Chunk::new(vec!['a', 'c'], vec![(1, Error::bad_record("no"))], Numbered(1));
        assert_eq!(chunk.records(), [0, 2]);
    }

    #[test]
    fn a_lost_or_invented_record_fails_the_account() {
        let chunk = Chunk::new(vec!['a', 'b'], Vec::new(), Numbered(1));
        assert!(chunk.account(3).unwrap_err().cause().contains("lost a record"));
        assert!(chunk.account(1).unwrap_err().cause().contains("more records"));
    }
}
