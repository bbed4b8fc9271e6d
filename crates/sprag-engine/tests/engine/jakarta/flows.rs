//! Sequencing and statuses.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use sprag_core::{Context, Error, StepExecution};
use sprag_engine::{Action, Element, Job, Routing};
use sprag_testkit::Harness;

use super::{end, ended, fail, steps, stop, to};
use crate::script::{Log, task};
use crate::{failure, job, wait_until};

fn outcome(job: &Job) -> String {
    ended(&Harness::new().run(job))
}

/// A decision whose result is the names of the steps that it is given.
fn naming(name: &str) -> Element {
    Element::decision(name, |_: &Context, steps: &[StepExecution]| Ok(steps.iter().map(|step| &*step.name).collect()))
}

// R8, R13
#[test]
fn a_job_begins_at_its_first_element_and_follows_next_until_there_is_none() {
    let log = Log::default();
    let job = job(log.task("a").next("c")).step(log.task("b").last()).step(log.task("c").next("b"));
    assert_eq!(outcome(&job.step(log.task("d"))), "COMPLETED COMPLETED");
    assert_eq!(log.take(), "a c b");
}

// R11
#[test]
fn the_first_matching_transition_wins_however_vague() {
    let step = Log::default().exiting("a", "AB").on("B", end("1")).on("A*", end("2")).on("AB", end("3"));
    assert_eq!(outcome(&job(step)), "COMPLETED 2");
}

// R12
#[test]
fn a_pattern_matches_the_whole_status_in_its_case_with_two_wildcards_and_no_escape() {
    let matches = |pattern| outcome(&job(Log::default().exiting("a", "A\\é").on(pattern, end("Y")))) == "COMPLETED Y";
    assert_eq!(["*", "A*é*", "???", "A\\?", "A\\*"].map(matches), [true; 5]);
    assert_eq!(["A", "a*", "??", "????", "A.é", "[A]*"].map(matches), [false; 6]);
}

// R13, R31
#[test]
fn a_failed_step_with_no_matching_transition_fails_the_job() {
    let log = Log::default();
    log.fail_once("a");
    assert_eq!(outcome(&job(log.task("a").on("OTHER", to("b")).next("b")).step(log.task("b"))), "FAILED FAILED");
    assert_eq!(log.take(), "a");
}

// R14
#[test]
fn a_transition_carries_on_after_a_failed_step() {
    for pattern in ["FAILED", "*"] {
        let log = Log::default();
        log.fail_once("a");
        let report = Harness::new().complete(&job(log.task("a").on(pattern, to("b"))).step(log.task("b")));
        assert_eq!(steps(&report), ["a FAILED FAILED", "b COMPLETED COMPLETED"]);
    }
}

// R15, R16
#[test]
fn end_fail_and_stop_finish_the_job_from_any_depth_and_leave_the_step_alone() {
    for (action, expected) in [(end("X"), "COMPLETED X"), (fail("X"), "FAILED X"), (stop("X"), "STOPPED X")] {
        let log = Log::default();
        let inner = Element::split("split", [Element::flow("inner", [log.exiting("a", "OWN").on("*", action)])]);
        let report = Harness::new().run(&job(Element::flow("outer", [inner])).step(log.task("b")));
        assert_eq!((ended(&report), steps(&report)), (expected.to_owned(), vec!["a COMPLETED OWN".to_owned()]));
    }
}

// R16, R28, R29
#[test]
fn the_latest_exit_status_that_is_set_on_the_job_counts_and_no_steps_does() {
    let setting = || {
        task("a", |cx| {
            assert_eq!((cx.job.exit_status(), cx.step.exit_status()), (None, None));
            cx.job.set_exit_status("SET");
            Ok(None)
        })
    };
    assert_eq!(outcome(&job(Log::default().exiting("a", "OWN"))), "COMPLETED COMPLETED");
    assert_eq!(outcome(&job(setting().on("*", Action::Fail { exit_status: None }))), "FAILED SET");
    assert_eq!(outcome(&job(setting()).step(naming("choice"))), "COMPLETED a");
    assert_eq!(outcome(&job(setting()).step(naming("choice").on("a", end("LAST")))), "COMPLETED LAST");
}

// R17
#[test]
fn a_way_back_is_refused_before_anything_runs() {
    let log = Log::default();
    let error = job(log.task("a")).step(log.task("b").on("NEVER", to("a"))).check().unwrap_err();
    assert!(error.cause().contains("cycle"), "{error}");
}

// R18
#[test]
fn a_flow_can_be_neither_left_nor_entered_by_a_transition() {
    let log = Log::default();
    let leaving = job(Element::flow("flow", [log.task("a").next("b")])).step(log.task("b"));
    let entering = job(log.task("a").next("b")).step(Element::flow("flow", [log.task("b")]));
    for job in [leaving, entering] {
        assert!(job.check().unwrap_err().cause().contains("no such step in its flow"));
    }
}

// R13, R18, R19
#[test]
fn the_end_of_a_flow_leads_to_the_flows_own_next() {
    let log = Log::default();
    let flow = Element::flow("flow", [log.task("a").into(), log.task("b").last(), log.task("c").into()]);
    outcome(&job(flow.next("e")).step(log.task("d")).step(log.task("e")));
    assert_eq!(log.take(), "a b e");
}

// R20
#[test]
fn a_flows_transitions_match_the_status_of_its_last_element() {
    let log = Log::default();
    let flow = Element::flow("flow", [log.exiting("a", "A"), log.exiting("b", "B")]);
    assert_eq!(outcome(&job(flow.on("A", end("1")).on("B", end("2")))), "COMPLETED 2");
}

// R21
#[test]
fn the_flows_of_nested_splits_run_together_and_all_end_before_the_job_goes_on() {
    let arrived = Arc::new(AtomicUsize::new(0));
    let meeting = |name: &str| {
        let arrived = Arc::clone(&arrived);
        let meet = move |_: &Context| {
            arrived.fetch_add(1, Ordering::SeqCst);
            wait_until(|| arrived.load(Ordering::SeqCst) == 3);
            Ok(None)
        };
        Element::flow(format!("flow {name}"), [task(name, meet)])
    };
    let inner = Element::flow("flow", [Element::split("inner", [meeting("b"), meeting("c")])]);
    let job = job(Element::split("outer", [meeting("a"), inner])).step(Log::default().task("last"));
    let report = Harness::new().complete(&job);
    let last = report.step("last").unwrap();
    assert_eq!(report.steps.iter().filter(|step| step.ended.unwrap() <= last.started).count(), 3);
}

// R22
#[test]
fn the_other_flows_run_to_their_end_after_one_has_failed() {
    let log = Log::default();
    log.fail_once("a");
    let flows = [Element::flow("one", [log.task("a")]), Element::flow("two", [log.task("b"), log.task("c")])];
    assert_eq!(outcome(&job(Element::split("split", flows)).step(log.task("d"))), "FAILED FAILED");
    assert_eq!(log.take_only(&["b", "c", "d"]), "b c");
}

// R23
#[test]
fn among_flows_failing_beats_stopping_and_stopping_beats_ending() {
    let split = |actions: &[Action]| {
        let flow = |(name, action): (_, &Action)| Log::default().task(name).on("*", action.clone());
        outcome(&job(Element::split("split", ["a", "b", "c"].into_iter().zip(actions).map(flow))))
    };
    assert_eq!(split(&[end("E"), fail("F"), stop("S")]), "FAILED F");
    assert_eq!(split(&[end("E"), stop("S")]), "STOPPED S");
}

// R24
#[test]
fn a_decision_is_matched_on_its_result_and_may_follow_another() {
    let log = Log::default();
    let second = Element::decision("second", |cx: &Context, steps: &[StepExecution]| {
        Ok(format!("{}+{}", cx.job.exit_status().unwrap(), steps[0].name))
    });
    let job = job(log.task("a")).step(naming("first").on("a", to("second"))).step(log.task("b")).step(second);
    assert_eq!((outcome(&job), log.take()), ("COMPLETED a+a".to_owned(), "a".to_owned()));
}

// R25
#[test]
fn a_decider_gets_the_last_step_of_a_flow_and_of_each_flow_of_a_split() {
    let log = Log::default();
    let flow = |name, steps: [&'static str; 2]| Element::flow(name, steps.map(|step| log.task(step)));
    assert_eq!(outcome(&job(flow("one", ["a", "b"])).step(naming("choice"))), "COMPLETED b");
    let split = Element::split("split", [flow("one", ["a", "b"]), flow("two", ["c", "d"])]);
    assert_eq!(outcome(&job(Element::flow("outer", [split])).step(naming("choice"))), "COMPLETED bd");
}

// R26
#[test]
fn an_error_in_a_decider_fails_the_job() {
    let broken = Element::decision("choice", |_: &Context, _: &[StepExecution]| Err(Error::fatal("undecided")));
    assert_eq!(failure(Harness::new().run(&job(Log::default().task("a")).step(broken.on("*", end("X"))))), "undecided");
}

// R30, R76, R77
#[test]
fn a_tasks_result_is_its_exit_status_unless_it_set_one_and_neither_steers_the_step() {
    let both = task("b", |cx| {
        cx.step.set_exit_status("FAILED");
        Ok(Some("RESULT".to_owned()))
    });
    let log = Log::default();
    let report = Harness::new().complete(&job(log.exiting("a", "RESULT")).step(both).step(log.task("c")));
    assert_eq!(steps(&report), ["a COMPLETED RESULT", "b COMPLETED FAILED", "c COMPLETED COMPLETED"]);
    assert_eq!(log.take(), "a c");
}

/// What is called, and how the job ends, when `call` fails.
fn breaking(call: &str, job: impl Fn(&Log) -> Job) -> String {
    let log = Log::default();
    let outcome = outcome(&job(log.fail_once(call)));
    format!("{}: {outcome}", log.take())
}

// R31, R32, R33, R76
#[test]
fn listeners_surround_a_job_or_a_task_also_on_failure_and_can_fail_it() {
    let on_job = |log: &Log| job(log.task("a")).listener(log.shared());
    let on_step = |log: &Log| job(log.hearing(log.task("a")));
    for (call, expected) in [
        ("nothing", "before a after: COMPLETED COMPLETED"),
        ("before", "before after(before broke): FAILED FAILED"),
        ("a", "before a after(a broke): FAILED FAILED"),
        ("after", "before a after: FAILED FAILED"),
    ] {
        assert_eq!([breaking(call, on_job), breaking(call, on_step)], [expected; 2]);
    }
}

// R31
#[test]
fn an_error_from_any_part_of_a_chunk_step_fails_it() {
    for call in
        ["open-reader", "open-writer", "chunk{", "<Read", "r1", ">Read", "p1", ">Process", "w1", "}chunk", "flush"]
    {
        let heard = breaking(call, |log| job(log.hearing(log.copy(1, 1))));
        assert!(heard.ends_with(&format!("after({call} broke): FAILED FAILED")), "{heard}");
    }
}
