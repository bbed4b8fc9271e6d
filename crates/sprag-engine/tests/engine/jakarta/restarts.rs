//! What a restart runs again, and what it passes over.

use sprag_core::{Context, Error, StepExecution};
use sprag_engine::{Action, Element, Job, Routing, RunOptions};
use sprag_testkit::Harness;

use super::{end, ended, fail, to};
use crate::script::{Log, task};
use crate::{failure, job};

/// Runs the job so many times, and gives the calls of each execution.
fn calls<const N: usize>(log: &Log, job: &Job) -> [String; N] {
    let harness = Harness::new();
    std::array::from_fn(|_| {
        harness.run(job);
        log.take()
    })
}

// R36
#[test]
fn a_job_that_is_not_restartable_is_not_resumed() {
    let (harness, log) = (Harness::new(), Log::default());
    let job = job(log.fail_once("a").task("a")).restartable(false);
    harness.run(&job);
    for options in [RunOptions::default(), RunOptions::default().restart(1)] {
        assert!(harness.operator().run(&job, &options).unwrap_err().cause().contains("not restartable"));
    }
}

// R37, R121. The command line lays a restart's parameters over the old ones; in Rust the job brings all of its own.
#[test]
fn a_restart_sees_and_records_the_parameters_that_its_job_has() {
    let harness = Harness::new();
    let step = || task("a", |cx| cx.params.get("new").map(|new| Some(new.to_string())).ok_or(Error::fatal("unset")));
    let first = harness.run(&job(step()).param("old", "1"));
    let second = harness.run_with(&job(step()).param("new", "2"), &RunOptions::default().restart(1));
    assert_eq!((second.execution.instance, second.steps[0].exit_status.as_deref()), (1, Some("2")));
    let params = [first, second].map(|report| format!("{:?}", report.execution.params));
    assert_eq!(params, [r#"{"old": "1"}"#, r#"{"new": "2"}"#]);
}

// R38, R41
#[test]
fn a_transition_matches_a_completed_step_again_until_its_pattern_changes() {
    let (harness, log) = (Harness::new(), Log::default());
    let run = |pattern| ended(&harness.run(&job(log.exiting("a", "X").on(pattern, fail("NO"))).step(log.task("b"))));
    assert_eq!(["X", "X", "Y"].map(run), ["FAILED NO", "FAILED NO", "COMPLETED COMPLETED"]);
    assert_eq!(log.take(), "a b");
}

// R39
#[test]
fn a_restart_position_holds_for_the_next_execution_only_and_must_be_at_the_top() {
    let log = Log::default();
    let restart = |name: &str| Action::Stop { exit_status: None, restart: Some(name.to_owned()) };
    let job = |name| {
        let flow = Element::flow("flow", [log.task("c")]);
        job(log.task("a").reruns(true).on("*", restart(name))).step(log.task("b")).step(flow)
    };
    assert_eq!(calls(log.fail_once("c"), &job("flow")), ["a", "c", "a", "c"]);
    assert!(job("c").check().unwrap_err().cause().contains("at the top of the job"));
}

// R40
#[test]
fn a_completed_step_is_passed_over_and_its_stored_status_leads_on() {
    let (harness, log) = (Harness::new(), Log::default());
    let job = job(log.exiting("a", "X").on("X", to("c"))).step(log.task("b")).step(log.fail_once("c").task("c"));
    harness.run(&job);
    harness.complete(&job);
    let records = harness.operator().repository().steps_until(2).unwrap();
    assert_eq!((log.take(), records.len()), ("a c c".to_owned(), 3));
}

// R42
#[test]
fn a_step_that_reruns_starts_from_the_beginning_and_its_new_status_counts() {
    let log = Log::default();
    let numbered = task("a", |cx| Ok(Some(cx.job.execution.to_string()))).reruns(true);
    let job = job(sprag_engine::Step::from(log.copy(1, 1)).reruns(true));
    let (harness, job) = (Harness::new(), job.step(numbered.on("1", fail("FIRST")).on("2", end("SECOND"))));
    for expected in ["FAILED FIRST", "COMPLETED SECOND"] {
        let report = harness.run(&job);
        assert_eq!((ended(&report), report.steps[0].metrics.counts.read), (expected.to_owned(), 1));
        assert_eq!(log.take_only(&["open", "w"]), "open-reader open-writer w[1]");
    }
}

// R43, R58
#[test]
fn reader_and_writer_reopen_at_the_last_checkpoint_or_with_none() {
    let (harness, log) = (Harness::new(), Log::default());
    log.fail_once("p1").fail_once("p4");
    for expected in ["open-reader open-writer", "open-reader open-writer", "open-reader@2 open-writer@2"] {
        harness.run(&job(log.copy(4, 2)));
        assert_eq!(log.take_only(&["open"]), expected);
    }
    assert_eq!(log.rows(), [1, 2, 3, 4]);
}

// R44, R45
#[test]
fn a_split_is_entered_again_and_its_decision_sees_steps_of_several_executions() {
    let log = Log::default();
    let flows = [Element::flow("one", [log.task("a")]), Element::flow("two", [log.task("b"), log.task("c")])];
    let decided = log.clone();
    let decision = Element::decision("choice", move |_: &Context, steps: &[StepExecution]| {
        decided.note(format!("{:?}", steps.iter().map(|step| step.execution).collect::<Vec<_>>()))?;
        Ok(String::new())
    });
    let job = job(Element::split("split", flows)).step(decision).step(log.task("d"));
    assert_eq!(calls::<3>(log.fail_once("c").fail_once("d"), &job)[1..], ["c [1, 2] d", "[1, 2] d"]);
}

// R46
#[test]
fn the_start_limit_counts_real_starts_only() {
    let (harness, log) = (Harness::new(), Log::default());
    log.fail("b", Error::fatal("no"), 2);
    let job = job(log.task("a").start_limit(1)).step(log.task("b").start_limit(2));
    let errors = [(); 3].map(|()| failure(harness.run(&job)));
    assert!(errors[2].contains("`b` has reached its start limit of 2"), "{errors:?}");
    assert_eq!(harness.operator().repository().steps_until(3).unwrap().len(), 3);
}
