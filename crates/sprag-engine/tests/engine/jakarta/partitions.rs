//! Partitions, and their collector, analyzer and reducer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use sprag_core::column::Scalar;
use sprag_core::{Context, Error, Params, Partitioner, Result};
use sprag_engine::{RunOptions, Step};
use sprag_testkit::Harness;

use super::steps;
use crate::script::{Log, task};
use crate::{job, part, parts, wait_until};

/// Plans one partition for each letter, which it gets as `letter`.
struct Letters(Log, &'static str);

impl Partitioner for Letters {
    fn example(&self, _: &Context) -> Result<Params> {
        Ok([("letter".to_owned(), Scalar::text(""))].into())
    }

    fn plan(&self, _: &Context) -> Result<Vec<Params>> {
        self.0.note("plan")?;
        Ok(self.1.chars().map(|letter| [("letter".to_owned(), Scalar::text(&letter.to_string()))].into()).collect())
    }
}

/// A task that notes its letter and exits with it, one partition at a time.
fn lettered(log: &Log, letters: &'static str) -> Step {
    let own = log.clone();
    let step = task("work", move |cx| {
        let letter = cx.params["letter"].to_string();
        own.note(&letter).map(|()| Some(letter))
    });
    step.partitioned(Letters(log.clone(), letters)).threads(1).listener(log.shared()).partition_listener(log.shared())
}

/// The calls on the step's own thread.
const OWN: &[&str] = &["before", "begin", "plan", "got", "end", "complet", "undo", "after"];

// R81, R91
#[test]
fn only_unfinished_partitions_run_again_each_from_its_own_checkpoint() {
    let (harness, logs) = (Harness::new(), [(); 3].map(|()| Log::default()));
    logs[1].fail_once("p3");
    let own = logs.clone();
    let step = Step::deferred("copy", move |cx| Ok(own[part(cx) as usize].copy(3, 2)));
    let job = job(step.partitioned(parts(3)).threads(1));
    for expected in [["open-reader", "open-reader", ""], ["", "open-reader@2", "open-reader"]] {
        harness.run(&job);
        assert_eq!(logs.each_ref().map(|log| log.take_only(&["open-reader"])), expected);
    }
    assert!(logs.iter().all(|log| log.rows() == [1, 2, 3]));
}

// R84, R85, R87, R88, R90
#[test]
fn the_reducer_surrounds_the_partitions_and_only_the_analyzer_gets_their_statuses() {
    let log = Log::default();
    let report = Harness::new().complete(&job(lettered(&log, "XY")));
    assert_eq!(log.take_only(OWN), "before begin plan got:0 end0:X got:0 end1:Y completing completed:true after");
    assert_eq!(steps(&report), ["work COMPLETED COMPLETED"]);
}

// R85, R86
#[test]
fn a_collector_runs_after_each_chunk_and_at_the_end_unless_the_partition_fails() {
    for (call, expected) in [("nothing", "got:10 got:20 got:30 got:30"), ("p15", "got:10")] {
        for lockstep in [true, false] {
            let log = Log::default();
            let step = Step::from(log.fail_once(call).copy(30, 10).lockstep(lockstep));
            Harness::new().run(&job(step.partitioned(parts(1)).partition_listener(log.shared())));
            assert_eq!(log.take_only(&["got"]), expected);
        }
    }
}

// R86, R89, R90
#[test]
fn a_failure_in_a_partition_or_a_hook_rolls_the_reducer_back_and_fails_the_step() {
    for (call, heard) in [
        ("begin", "begin"),
        ("plan", "begin plan"),
        ("X", "begin plan got:0 end0:FAILED"),
        ("collect", "begin plan end0:FAILED"),
        ("got:0", "begin plan got:0 end0:X"),
        ("end0:X", "begin plan got:0 end0:X"),
    ] {
        let log = Log::default();
        let report = Harness::new().run(&job(lettered(log.fail_once(call), "X")));
        assert_eq!(log.take_only(&OWN[1..7]), format!("{heard} undo completed:false"));
        assert_eq!(steps(&report), ["work FAILED FAILED"]);
    }
}

// R89
#[test]
fn a_running_partition_finishes_after_another_has_failed() {
    let (log, has_failed) = (Log::default(), Arc::new(AtomicBool::new(false)));
    let step = task("work", move |cx| {
        if part(cx) == 0 {
            has_failed.store(true, Ordering::SeqCst);
            return Err(Error::fatal("no"));
        }
        wait_until(|| has_failed.load(Ordering::SeqCst));
        Ok(None)
    });
    Harness::new().run(&job(step.partitioned(parts(2)).threads(2).partition_listener(log.shared())));
    assert_eq!(log.take_only(&["end1", "undo"]), "end1:COMPLETED undo");
}

// R89
#[test]
fn a_stopped_partition_rolls_the_reducer_back_and_stops_the_step() {
    let log = Log::default();
    let step = task("work", |cx| {
        cx.stop.request();
        Ok(None)
    });
    let job = job(step.partitioned(parts(2)).partition_listener(log.shared()));
    assert_eq!(steps(&Harness::new().run_with(&job, &RunOptions::default().workers(1))), ["work STOPPED STOPPED"]);
    assert_eq!(log.take_only(OWN), "begin got:0 end0:STOPPED undo completed:false");
}

// R91, R92, R93. The mapper is not asked again, and there is no override.
#[test]
fn a_restart_keeps_the_first_plan_and_rolls_nothing_back() {
    let (harness, log) = (Harness::new(), Log::default());
    harness.run(&job(lettered(log.fail_once("Y"), "XY")));
    log.take();
    harness.complete(&job(lettered(&log, "ABC")));
    assert_eq!(log.take_only(OWN), "before begin got:0 end1:Y completing completed:true after");
}

// R94
#[test]
fn a_completed_step_that_reruns_is_planned_anew_and_runs_all_its_partitions() {
    let (harness, log) = (Harness::new(), Log::default());
    let job = |letters| job(lettered(&log, letters).reruns(true)).step(log.task("last"));
    log.fail_once("last");
    harness.run(&job("XYZ"));
    let report = harness.complete(&job("AB"));
    assert_eq!(log.take_only(&["end"]), "end0:X end1:Y end2:Z end0:A end1:B");
    assert_eq!(report.partitions.len(), 2);
}
