//! The conformance suite for readers.

use sprag_core::{Context, ErrorKind, Reader, Resume, State};
use sprag_engine::{Commit, Job, Outcome, RunOptions, Step};

use crate::{Collect, Fault, Faulty, Harness, Shown};

/// Checks a reader on inputs of 0, 1 and 7 source records.
///
/// `fixture(n)` sets up an input of `n` records. It returns a function that makes a reader of that
/// input, and the rows to expect, as [`Shown`] lines. The reader must give them for any block size
/// and worker count, and when it is reopened at any record, once or at every one in turn.
pub fn check_reader<T, R, M>(mut fixture: impl FnMut(usize) -> (M, Vec<String>))
where
    T: Shown,
    R: Reader<T>,
    M: Fn() -> R,
{
    for records in [0, 1, 7] {
        let (make, expected) = fixture(records);
        make().check(&Context::default()).expect("the settings should be valid");
        for limit in [1, 2, 3, usize::MAX >> 1] {
            let whole = read_from(&make(), None, limit, usize::MAX);
            assert_eq!(whole.lines, expected, "{records} records in blocks of {limit}");
            assert_eq!(whole.records, records, "source records counted in blocks of {limit}");
        }
        check_resuming(&make, records, &expected);
        check_in_engine(&make, records, &expected);
    }
}

struct Read {
    lines: Vec<String>,
    records: usize,
    position: Option<State>,
}

/// Reads until `most` records are read, or the input ends.
fn read_from<T: Shown>(reader: &impl Reader<T>, position: Option<&State>, limit: usize, most: usize) -> Read {
    // A position comes back from the checkpoint as text.
    let position: Option<State> = position.map(|position| position.to_string().parse().expect("JSON"));
    let resume = Resume { position: position.as_ref(), sent: None };
    let mut source = reader.open(&Context::default(), resume).expect("the reader should open");
    let mut read = Read { lines: Vec::new(), records: 0, position };
    while read.records < most {
        let limit = limit.min(most - read.records);
        let Some(block) = source.read(limit).expect("the input should be readable") else { break };
        assert!(block.records <= limit, "a block of {} records for a limit of {limit}", block.records);
        let chunk = (block.decode)().expect("the block should decode");
        chunk.account(block.records).expect("every record should be accounted for");
        read.lines.extend(chunk.rows().lines());
        read.records += block.records;
        read.position = block.position;
    }
    read
}

fn check_resuming<T: Shown, R: Reader<T>>(make: &impl Fn() -> R, records: usize, expected: &[String]) {
    for first in 1..=records {
        let head = read_from(&make(), None, usize::MAX, first);
        let Some(position) = head.position else { return };
        for second in 0..=records - first {
            let middle = read_from(&make(), Some(&position), 2, second);
            let tail = read_from(&make(), middle.position.as_ref(), usize::MAX >> 1, usize::MAX);
            let lines = [head.lines.clone(), middle.lines, tail.lines].concat();
            assert_eq!(lines, expected, "reopened after {first} of {records} records, and again after {second} more");
        }
    }
}

fn check_in_engine<T: Shown, R: Reader<T>>(make: &impl Fn() -> R, records: usize, expected: &[String]) {
    let (harness, collected) = (Harness::new(), Collect::default());
    // Each run but the last fails at its second commit, and the next has another worker count.
    for run in 0.. {
        let writer = Faulty::new(collected.clone(), Fault::Flush, if run < records { 2 } else { 0 }, ErrorKind::Fatal);
        let job = Job::new("conformance").step(Step::chunks("read", make(), writer).commit(Commit::rows(2)));
        let report = harness.run_with(&job, &RunOptions::default().workers(1 + run % 4));
        if report.outcome == Outcome::Completed {
            assert_eq!(report.steps[0].metrics.counts.read, records as u64, "records read over all attempts");
            break;
        }
        let error = report.error.expect("a failed run has an error");
        assert!(error.cause().contains("injected fault"), "run {run} over {records} records: {error}");
    }
    assert_eq!(collected.lines(), expected, "{records} records through the engine, with a failure at every commit");
}
