//! The conformance suite for writers.

use std::ops::Range;
use std::time::Duration;

use sprag_core::{Claim, Context, Durability, ErrorKind, Fence, Guarantee, RecordBatch, Rows, StepKey, Stored, Writer};
use sprag_engine::{Commit, Job, Outcome, Retry, RunOptions, Step};

use crate::{Fault, Faulty, Harness, Ids, id_rows};

const RECORDS: i64 = 5;

/// Checks a writer of batches with [`id_rows`]: `id bigint, name text`. See [`check_writer_of`].
pub fn check_writer<W, M, B>(fixture: impl FnMut() -> (M, B))
where
    W: Writer<RecordBatch>,
    M: Fn() -> W,
    B: Fn() -> Vec<i64>,
{
    check_writer_of(&id_rows(0..0).schema(), id_rows, fixture);
}

/// Checks a writer of whatever `rows` makes from ids.
///
/// `fixture` sets up an empty target, some twenty times. It returns a function that makes a writer
/// to that target, and one that reads back the ids in it, in order and with any repeats. The target
/// must end with each id once: for empty input, for any worker count, and after a failure at each
/// boundary, twice over. A writer that only promises "at least once" may repeat ids.
pub fn check_writer_of<T, W, M, B>(shape: &T::Shape, rows: fn(Range<i64>) -> T, mut fixture: impl FnMut() -> (M, B))
where
    T: Rows,
    W: Writer<T>,
    M: Fn() -> W,
    B: Fn() -> Vec<i64>,
{
    let guarantee = check_fencing(&fixture().0());
    let mut scenario = |count: i64, workers: usize, fault: Option<(Fault, u64, ErrorKind)>| {
        let (make, read_back) = fixture();
        let (name, harness) = (unique_name(), Harness::new());
        let mut report = None;
        for faulty in [true, true, false] {
            let (moment, nth, kind) = fault.filter(|_| faulty).unwrap_or((Fault::Write, 0, ErrorKind::Fatal));
            let reader = Ids::of(count, shape.clone(), rows).block(if fault.is_some() { 2 } else { 1 });
            let step = Step::chunks("write", reader, Faulty::new(make(), moment, nth, kind)).commit(Commit::rows(2));
            let retry = Retry { delay: Duration::from_millis(1), ..Retry::default() };
            let job = Job::new(&name).step(Step::from(step).retry(retry));
            let ran = report.insert(harness.run_with(&job, &RunOptions::default().workers(workers)));
            match &ran.error {
                Some(error) => {
                    assert!(kind == ErrorKind::Fatal && error.cause().contains("injected fault"), "{fault:?}: {error}")
                }
                None => break,
            }
        }
        let report = report.expect("it ran");
        assert_eq!(report.outcome, Outcome::Completed, "{fault:?}");
        let counts = report.steps[0].metrics.counts;
        assert_eq!((counts.read, counts.written), (count as u64, count as u64), "counts after {fault:?}");
        let mut ids = read_back();
        if guarantee == Guarantee::AtLeastOnce && fault.is_some() {
            ids.sort_unstable();
            ids.dedup();
        }
        assert_eq!(ids, (1..=count).collect::<Vec<_>>(), "{count} records, {workers} workers, {fault:?}");
    };
    scenario(0, 1, None);
    (1..=4).for_each(|workers| scenario(RECORDS, workers, None));
    let moments: &[(Fault, u64)] = match guarantee {
        Guarantee::Transactional => &[(Fault::Write, 3), (Fault::Commit, 3)],
        // It is also flushed before each window.
        Guarantee::Idempotent => &[(Fault::Write, 3), (Fault::Flush, 6)],
        Guarantee::Rewinds | Guarantee::AtLeastOnce => &[(Fault::Write, 3), (Fault::Flush, 3), (Fault::Publish, 1)],
    };
    for (moment, times) in moments {
        for nth in 1..=*times {
            scenario(RECORDS, 2, Some((*moment, nth, ErrorKind::Fatal)));
            scenario(RECORDS, 2, Some((*moment, nth, ErrorKind::Passing)));
        }
    }
}

/// Checkpoints outlive a run, so each scenario needs an identity of its own.
fn unique_name() -> String {
    format!("conformance-{}", sprag_core::Run::start().id)
}

/// Checks that a transactional writer's store shuts out an earlier owner.
fn check_fencing<T: Rows>(writer: &impl Writer<T>) -> Guarantee {
    let key = StepKey {
        job: "conformance".to_owned(),
        identity: sprag_core::Run::start().id,
        step: "fence".to_owned(),
        partition: 0,
    };
    let connect = || {
        writer
            .durability(&Context::new(key.clone(), std::sync::Arc::default()))
            .expect("the target should be reachable")
    };
    let (mut old, mut new) = match (connect(), connect()) {
        (Durability::Transactional(old), Durability::Transactional(new)) => (old, new),
        (other, _) => return other.guarantee(),
    };
    let (first, second) = ("1".repeat(32), "2".repeat(32));
    let next = |fence: Fence, body: &str| Stored {
        fence: Fence { sequence: fence.sequence + 1, ..fence },
        body: body.to_owned(),
    };
    assert_eq!(old.peek().expect("peek"), None, "a checkpoint before any claim");
    let claimed = old.claim(Claim { owner: &first, renew: false }).expect("the first claim").fence;
    let committed = next(claimed, "{\"a\":1}");
    old.commit(claimed, &committed).and_then(|_| old.settle()).expect("the owner's commit");

    let taken = new.claim(Claim { owner: &second, renew: false }).expect("the second claim");
    assert_eq!(taken.body, committed.body, "a claim reads the last commit");
    assert!(taken.fence.epoch > claimed.epoch, "a claim raises the epoch");
    let late = old.commit(committed.fence, &next(committed.fence, "{\"a\":2}")).and_then(|_| old.settle());
    assert!(late.is_err(), "the earlier owner's commit landed");
    assert!(old.claim(Claim { owner: &first, renew: true }).is_err(), "the earlier owner took the checkpoint back");
    assert_eq!(new.peek().expect("peek"), Some(taken), "the earlier owner changed the checkpoint");
    Guarantee::Transactional
}
