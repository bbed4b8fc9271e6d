//! Identity: what starts, what resumes, and what is refused.

use sprag_core::column::Scalar;
use sprag_engine::{Commit, Job, Outcome, Param, Query, RunOptions, Step};
use sprag_testkit::{Collect, Harness};

use crate::{failing_at, lines, numbers};

fn job(day: &str, bad: i64) -> Job {
    let step = Step::chunks("copy", failing_at(4, bad), Collect::default()).commit(Commit::rows(2));
    Job::new("copy").param("day", day).step(step)
}

#[test]
fn a_completed_instance_runs_again_only_when_asked() {
    let harness = Harness::new();
    harness.complete(&job("monday", 0));
    assert_eq!(harness.run(&job("monday", 0)).outcome, Outcome::AlreadyComplete);
    assert_eq!(harness.run(&job("tuesday", 0)).outcome, Outcome::Completed);
    assert_eq!(harness.run(&job("monday", 0).repeatable(true)).outcome, Outcome::Completed);
    assert_eq!(harness.run_with(&job("monday", 0), &RunOptions::default().again(true)).outcome, Outcome::Completed);
}

#[test]
fn limits_and_passwords_are_no_part_of_the_identity_and_passwords_are_not_stored() {
    let harness = Harness::new();
    let with = |value: &str, bad| {
        let tuning = Param { identifying: false, ..Scalar::text(value).into() };
        job("monday", bad).param("tuning", tuning).param("db", format!("postgres://ann:pw-{value}@db/x").as_str())
    };
    let failed = harness.run(&with("1", 3));
    let resumed = harness.complete(&with("2", 0));
    assert_eq!(resumed.execution.instance, failed.execution.instance);
    assert_eq!(resumed.execution.params["db"], "postgres://ann:***@db/x");
}

#[test]
fn another_instance_on_the_route_of_an_unfinished_one_is_refused() {
    let harness = Harness::new();
    let failed = harness.run(&job("monday", 3));
    let error = harness.operator().run(&job("tuesday", 0), &RunOptions::default()).unwrap_err();
    assert!(error.cause().contains("execution 1 has other parameters"), "{error}");
    harness.operator().repository().abandon(failed.execution.id).unwrap();
    harness.complete(&job("tuesday", 0));
}

#[test]
fn an_instance_that_wrote_nothing_is_no_obstacle() {
    let harness = Harness::new();
    assert_eq!(harness.run(&job("monday", 1)).outcome, Outcome::Failed);
    harness.complete(&job("tuesday", 0));
}

#[test]
fn a_resume_passes_over_completed_steps() {
    let (harness, first, second) = (Harness::new(), Collect::default(), Collect::default());
    let job = |count, bad| {
        Job::new("two").step(Step::chunks("first", numbers(count), first.clone())).step(Step::chunks(
            "second",
            failing_at(2, bad),
            second.clone(),
        ))
    };
    harness.run(&job(2, 1));
    let report = harness.complete(&job(5, 0));
    assert_eq!((first.lines(), second.lines()), (lines(1..=2), lines(1..=2)));
    assert_eq!(report.steps.iter().map(|step| step.execution).collect::<Vec<_>>(), [1, 2]);
}

#[test]
fn prune_spares_unfinished_instances() {
    let harness = Harness::new();
    harness.complete(&job("monday", 0));
    harness.run(&job("tuesday", 3));
    let repository = harness.operator().repository();
    assert_eq!(repository.prune(None, chrono::Utc::now()).unwrap(), 1);
    assert_eq!(repository.executions(Query::default()).unwrap().len(), 1);
    assert_eq!(harness.complete(&job("tuesday", 1)).steps[0].metrics.counts.read, 4);
}
