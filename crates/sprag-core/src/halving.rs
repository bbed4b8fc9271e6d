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
    let mut refusals: Vec<Refusal> = Vec::new();
    // Ranges still to write, last first. One may carry the failure that points at it, with the refusals by then.
    let mut pending = vec![(0..records.len(), None::<(Refusal, usize)>)];
    while let Some((mut range, blame)) = pending.pop() {
        if range.is_empty() {
            continue;
        }
        // If all rows before it went in, it would only fail again. But no record is refused on inference alone.
        let is_one_record = record_end(range.start) == range.end;
        let known =
            blame.filter(|(failure, then)| *then == refusals.len() && (!is_one_record || range.contains(&failure.row)));
        // Where bad rows are frequent, what lies far past the next one would only be sent again and again.
        if let (None, [first, .., last]) = (&known, &refusals[..]) {
            let usual_gap = (last.row - first.row) / (refusals.len() - 1);
            let reach = range.start + 2 * usual_gap.max(range.start - last.row);
            if reach < range.end {
                pending.push((record_end(reach)..range.end, None));
                range.end = record_end(reach);
            }
        }
        let outcome = known.map_or_else(|| attempt(range.clone()), |(failure, _)| Err(failure));
        let Err(Refusal { row, error }) = outcome else { continue };
        if error.kind() != ErrorKind::BadRecord {
            return Err(error);
        }
        let reported = range.contains(&row);
        let first_end = record_end(range.start);
        // Only a record with nothing unwritten before it is judged: an earlier row may be the real cause.
        if first_end == range.end || (reported && row < first_end) {
            refusals.push(Refusal { row: if reported { row } else { range.start }, error });
            pending.push((first_end..range.end, None));
        } else {
            let suspect = if reported { row } else { range.start.midpoint(range.end) };
            let split = record_start(suspect).max(first_end);
            let end = if reported { record_end(row) } else { range.end };
            let blame = Some((Refusal { row, error }, refusals.len()));
            pending.extend([(end..range.end, None), (split..end, blame), (range.start..split, None)]);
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
        for (reports, most) in [(false, 30), (true, 3)] {
            let (written, refused, attempts) = sift(&records, &[61_803], reports);
            assert_eq!(refused, [61_803]);
            assert!(written.iter().copied().eq((0..100_000).filter(|row| *row != 61_803)));
            assert!(attempts <= most, "{attempts} attempts");
        }
    }

    #[test]
    fn frequent_bad_rows_do_not_have_the_rest_sent_again_and_again() {
        let records: Vec<u32> = (0..100_000).collect();
        let mut offered = 0;
        let refusals = write_sifting(&records, |range| {
            offered += range.len();
            let bad = range.into_iter().find(|row| row % 100 == 99);
            bad.map_or(Ok(()), |row| Err(Refusal { row, error: Error::bad_record("no") }))
        });
        assert_eq!(refusals.unwrap().len(), 1000);
        assert!(offered < 6 * records.len(), "{offered} rows offered");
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
