//! Failing, skipping and retrying.

use sprag_core::{Error, ErrorKind, Skips};
use sprag_engine::{Classes, Commit, Outcome, Rejects, Report, Retry, Step};
use sprag_testkit::{Fault, Faulty, Harness};

use crate::database::Database;
use crate::script::Log;
use crate::{counts, failure, job, numbers, patient, processed};

fn bad() -> Error {
    Error::bad_record("bad")
}

fn passing() -> Error {
    Error::passing("later")
}

/// Copies four items in chunks of two.
fn copy(log: &Log, rejects: Rejects, retry: Retry) -> Report {
    Harness::new().run(&job(log.hearing(log.copy(4, 2).rejects(rejects)).retry(retry)))
}

// R59
#[test]
fn an_unhandled_error_is_heard_then_closes_both_ends_and_rolls_the_chunk_back() {
    for (call, stage) in [("r3", "Read"), ("p3", "Process"), ("w3", "Write")] {
        let log = Log::default();
        let report = copy(log.fail_once(call), Rejects::default(), patient());
        let heard = log.take_only(&["!", "close", "chunk-", "}"]);
        assert_eq!(heard, format!("}}chunk !{stage} close-writer close-reader chunk-failed"));
        assert_eq!((counts(&report), report.steps[0].metrics.rollbacks), ([2, 2, 0, 0], 1));
    }
}

// R60, R61
#[test]
fn data_and_checkpoint_commit_together_and_a_failed_commit_is_retried_as_a_write() {
    let (log, database) = (Log::default(), Database::default());
    let writer = Faulty::new(database.clone(), Fault::Commit, 1, ErrorKind::Passing);
    let step = log.hearing(Step::chunks("load", numbers(4), writer).commit(Commit::rows(2)));
    Harness::new().complete(&job(step.retry(patient())));
    assert_eq!((log.take_only(&["!", "retry"]), database.rows()), ("!Write retryWrite".to_owned(), vec![1, 2, 3, 4]));
}

// R61. Unlike there, a passing error in opening is retried: that is how a step reconnects.
#[test]
fn an_error_in_opening_is_never_skipped_but_may_be_retried() {
    for (error, outcome) in [(bad(), Outcome::Failed), (passing(), Outcome::Completed)] {
        assert_eq!(copy(Log::default().fail("open-reader", error, 1), Rejects::limit(9), patient()).outcome, outcome);
    }
}

// R62, R63
#[test]
fn the_nearest_listed_class_decides_and_exclusion_wins_a_tie() {
    let error = bad().with_class("child").with_class("parent");
    let holds = |include: &[&str], exclude: &[&str]| {
        let classes = Classes::of(include.iter().copied()).except(exclude.iter().copied());
        let log = Log::default();
        let skipped = copy(log.fail("p1", error.clone(), 1), Rejects::limit(1).classes(classes.clone()), patient());
        let retried = copy(log.fail("p1", error.clone(), 1), Rejects::default(), Retry { classes, ..patient() });
        assert_eq!(skipped.outcome, retried.outcome);
        skipped.outcome == Outcome::Completed
    };
    assert!(holds(&["any"], &[]) && holds(&["child"], &["parent"]));
    assert!(!holds(&["parent"], &["child"]) && !holds(&["child"], &["child"]) && !holds(&["other"], &[]));
}

// R62. Only an error that blames one record can be skipped.
#[test]
fn a_fatal_error_is_not_skipped_whatever_its_class() {
    let log = Log::default();
    log.fail("p1", Error::fatal("disk").with_class("mine"), 1);
    let error = failure(copy(&log, Rejects::limit(9).classes(Classes::of(["mine", "any"])), patient()));
    assert_eq!(error, "key 1: disk");
}

// R64, R68. The skip is reported once its chunk is written.
#[test]
fn a_skipped_read_or_process_drops_the_item_counts_towards_the_chunk_and_rolls_nothing_back() {
    let log = Log::default();
    let report = copy(log.fail("r1", bad(), 1).fail("p4", bad(), 1), Rejects::limit(2), patient());
    assert_eq!(log.take_only(&["!", "skip", "w"]), "!Read w[2] skipRead:1 !Process w[3] skipProcess:4");
    assert_eq!(report.steps[0].metrics.rollbacks, 0);
}

// R65, R71, R72, R74. The specification drops the whole chunk, or replays it one item at a time.
#[test]
fn a_refused_write_is_halved_and_costs_the_guilty_item_alone() {
    let log = Log::default();
    log.fail("w7", bad(), usize::MAX);
    let report = Harness::new().complete(&job(log.hearing(log.copy(8, 8).rejects(Rejects::limit(1)))));
    assert_eq!(log.take_only(&["!", "skip", "w"]), "w[1,2,3,4,5,6,7,8] w[1,2,3,4] w[5,6] w[7] w[8] !Write skipWrite:7");
    assert_eq!((counts(&report), log.rows()), ([8, 7, 0, 1], vec![1, 2, 3, 4, 5, 6, 8]));
}

// R66, R67. The budget also spans restarts.
#[test]
fn all_stages_share_one_skip_limit() {
    let (harness, log) = (Harness::new(), Log::default());
    ["r1", "p2", "w3"].into_iter().for_each(|call| _ = log.fail(call, bad(), usize::MAX));
    let run = |limit| harness.run(&job(log.copy(4, 2).rejects(Rejects::limit(limit))));
    assert_eq!([0, 2, 2, 3].map(|limit| counts(&run(limit))), [[0; 4], [2, 0, 0, 2], [2, 0, 0, 2], [4, 1, 0, 3]]);
}

// R67
#[test]
fn all_stages_share_one_retry_limit_in_each_execution() {
    let (harness, log) = (Harness::new(), Log::default());
    log.fail("r1", passing(), 1).fail("p2", passing(), 1).fail("w3", passing(), 3);
    let job = job(Step::from(log.copy(4, 2)).retry(Retry { total: Some(2), ..patient() }));
    let run = |()| {
        let report = harness.run(&job);
        (report.outcome, report.steps[0].metrics.retries)
    };
    assert_eq!([(); 2].map(run), [(Outcome::Failed, 2), (Outcome::Completed, 4)]);
}

// R69, R70, R71, R72. The chunk is replayed whole.
#[test]
fn a_retry_is_heard_after_its_error_and_reopens_both_ends_at_the_checkpoint() {
    for (call, heard) in [
        ("p4", "!Process close-writer close-reader retryProcess chunk-failed"),
        ("w4", "w[3,4] !Write retryWrite chunk-failed close-writer close-reader"),
    ] {
        let log = Log::default();
        copy(log.fail(call, passing(), 1), Rejects::default(), patient());
        let replay = "open-reader@2 open-writer@2 w[3,4] close-writer close-reader";
        let expected = format!("open-reader open-writer w[1,2] {heard} {replay}");
        assert_eq!(log.take_only(&["!", "retry", "open", "close", "chunk-", "w"]), expected);
    }
}

// R69
#[test]
fn an_error_in_a_retry_listener_fails_the_job() {
    let log = Log::default();
    log.fail("r1", passing(), 1).fail("retryRead", Error::passing("deaf"), 1);
    assert_eq!(failure(copy(&log, Rejects::default(), patient())), "deaf");
}

// R74
#[test]
fn an_error_that_may_be_retried_and_skipped_is_retried_once_and_then_skipped() {
    for (call, stage) in [("r3", "Read"), ("p3", "Process"), ("w3", "Write")] {
        let log = Log::default();
        let retry = Retry { classes: Classes::of(["bad_record"]), ..patient() };
        copy(log.fail(call, bad(), usize::MAX), Rejects::limit(1), retry);
        assert_eq!(
            (log.take_only(&["retry", "skip"]), log.rows()),
            (format!("retry{stage} skip{stage}:3"), vec![1, 2, 4])
        );
    }
}

// R99, R101. `read` includes unreadable records, so that it is the sum of the other three.
#[test]
fn the_counters_tell_what_is_committed_and_count_no_replay_twice() {
    let log = Log::default();
    log.fail("r1", bad(), 9).fail("w4", bad(), 9).fail("r5", passing(), 1);
    let reader = processed(log.reader(6), |id| if id == 2 { Err(bad()) } else { Ok((id != 3).then_some(id)) });
    let step = Step::chunks("copy", reader, log.clone()).commit(Commit::rows(3)).rejects(Rejects::limit(3));
    let report = Harness::new().complete(&job(Step::from(step).retry(patient())));
    let metrics = &report.steps[0].metrics;
    assert_eq!((counts(&report), metrics.skips), ([6, 2, 1, 3], Skips { read: 1, process: 1, write: 1 }));
    assert_eq!((metrics.commits, metrics.rollbacks), (3, 1));
}
