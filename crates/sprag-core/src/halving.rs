//! Finding the guilty rows of a batch that a target refuses.

use std::ops::Range;

use crate::{ErrorKind, Refusal, Result};

/// Writes all the rows that the target takes, in order, and returns those that it refuses.
///
/// `records` is [`Batch::records`](crate::Batch::records); no attempt splits a source record.
/// `attempt` writes a range of rows completely or not at all. If it fails with a bad-record error,
/// the refusal's `row` may give the server's report of the guilty row: any row outside the range
/// means "unknown", and the range is halved. Any other error ends the search.
pub fn write_sifting(
    records: &[u32],
    mut attempt: impl FnMut(Range<usize>) -> Result<(), Refusal>,
) -> Result<Vec<Refusal>> {
    let record_start = |row: usize| records.partition_point(|other| *other < records[row]);
    let record_end = |row: usize| records.partition_point(|other| *other <= records[row]);
    let mut refusals = Vec::new();
    let mut pending = Vec::new();
    pending.push(0..records.len());
    while let Some(range) = pending.pop() {
        if range.is_empty() {
            continue;
        }
        let Err(Refusal { row, error }) = attempt(range.clone()) else { continue };
        if error.kind() != ErrorKind::BadRecord {
            return Err(error);
        }
        let reported = range.contains(&row);
        let first_end = record_end(range.start);
        // Only a record with nothing unwritten before it is judged: an earlier row may be the real cause.
        if first_end == range.end || (reported && row < first_end) {
            refusals.push(Refusal { row: if reported { row } else { range.start }, error });
            pending.push(first_end..range.end);
        } else {
            let suspect = if reported { row } else { range.start.midpoint(range.end) };
            let split = record_start(suspect).max(first_end);
            if reported {
                pending.extend([record_end(row)..range.end, split..record_end(row)]);
            } else {
                pending.push(split..range.end);
            }
            pending.push(range.start..split);
        }
    }
    Ok(refusals)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    /// Returns the written rows, the refused rows and the number of attempts.
    fn sift(records: &[u32], bad: &[usize], reports: bool) -> (Vec<usize>, Vec<usize>, usize) {
        let (mut written, mut attempts) = (Vec::new(), 0);
        let refusals = write_sifting(records, |range| {
            attempts += 1;
            match bad.iter().find(|row| range.contains(row)) {
                Some(row) => {
                    Err(Refusal { row: if reports { *row } else { usize::MAX }, error: Error::bad_record("no") })
                }
                None => {
                    written.extend(range);
                    Ok(())
                }
            }
        });
        (written, refusals.unwrap().iter().map(|refusal| refusal.row).collect(), attempts)
    }

    #[test]
    fn one_bad_row_in_100_000_takes_few_attempts() {
        let records: Vec<u32> = (0..100_000).collect();
        for (reports, most) in [(false, 35), (true, 4)] {
            let (written, refused, attempts) = sift(&records, &[61_803], reports);
            assert_eq!(refused, [61_803]);
            assert!(written.iter().copied().eq((0..100_000).filter(|row| *row != 61_803)));
            assert!(attempts <= most, "{attempts} attempts");
        }
    }

    #[test]
    fn a_record_of_several_rows_is_never_split() {
        for reports in [false, true] {
            let (written, refused, _) = sift(&[0, 1, 1, 1, 2, 3, 3], &[2, 6], reports);
            assert_eq!(written, [0, 4]);
            assert_eq!(refused.len(), 2);
        }
    }
}
