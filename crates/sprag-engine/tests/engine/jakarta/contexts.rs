//! What components see of the job and the step, and the data that they keep there.

use std::sync::Arc;

use sprag_core::{Context, Listener, Result, Status};
use sprag_engine::{Element, Step};
use sprag_testkit::Harness;

use super::{ended, steps};
use crate::script::{Log, task};
use crate::{job, part, parts};

// R95
#[test]
fn job_and_step_each_show_their_own_ids_properties_and_transient_data() {
    let first = task("a", |cx| {
        cx.job.set_transient(7);
        cx.step.set_transient(8);
        Ok(None)
    });
    let second = task("b", |cx| {
        assert_eq!((&*cx.key.job, &*cx.key.step, cx.job.instance, cx.job.execution, cx.step.id), ("job", "b", 1, 1, 2));
        assert_eq!(format!("{:?} {:?}", cx.job.properties, cx.step.properties), r#"{"j": "1"} {"s": "2"}"#);
        assert_eq!((cx.job.status(), cx.step.status()), (Status::Started, Status::Started));
        assert_eq!((cx.job.transient::<i32>(), cx.step.transient::<i32>()), (Some(Arc::new(7)), None));
        Ok(None)
    });
    Harness::new().complete(&job(first).step(second.property("s", "2")).property("j", "1"));
}

/// Keeps "own" as the step's user data.
struct Own;

impl Listener for Own {
    fn before(&self, cx: &Context) -> Result<()> {
        cx.step.set_user_data(&"own")
    }
}

// R81, R96, R98
#[test]
fn what_a_partition_or_a_parallel_flow_sets_stays_its_own() {
    let setting = |name| {
        task(name, |cx| {
            assert_eq!((cx.step.user_data::<i64>()?, cx.job.properties.len()), (None, 1));
            cx.job.set_exit_status("INNER");
            cx.step.set_exit_status("INNER");
            cx.step.set_user_data(&part(cx)).map(|()| None)
        })
    };
    let job = job(setting("a").partitioned(parts(2)).listener(Arc::new(Own))).property("j", "1");
    let report = Harness::new().complete(&job.step(Element::split("split", [setting("b")])));
    assert_eq!((&*ended(&report), &*steps(&report)[0]), ("COMPLETED COMPLETED", "a COMPLETED COMPLETED"));
    let records = report.steps.iter().take(1).chain(&report.partitions);
    assert_eq!(
        records.map(|step| step.user_data.as_ref().unwrap().to_string()).collect::<Vec<_>>(),
        ["\"own\"", "0", "1"]
    );
}

/// Adds a letter to the user data at each call.
struct Trail;

fn append(cx: &Context, letter: &str) -> Result<()> {
    cx.step.set_user_data(&(cx.step.user_data::<String>()?.unwrap_or_default() + letter))
}

impl Listener for Trail {
    fn before_chunk(&self, cx: &Context) -> Result<()> {
        append(cx, "c")
    }

    fn after(&self, cx: &Context) -> Result<()> {
        assert_eq!(cx.step.transient::<()>(), None);
        cx.step.set_transient(());
        append(cx, ".")
    }
}

// R47, R97
#[test]
fn user_data_is_saved_after_a_failure_too_and_goes_back_with_a_retried_chunk() {
    let (harness, log) = (Harness::new(), Log::default());
    log.fail("p2", sprag_core::Error::passing("later"), 1).fail_once("p3");
    let job = job(Step::from(log.copy(3, 1)).retry(crate::patient()).listener(Arc::new(Trail)));
    for expected in ["ccc.", "ccc.cc."] {
        assert_eq!(harness.run(&job).steps[0].user_data, Some(expected.into()));
    }
}

// R102
#[test]
fn an_execution_and_its_step_have_their_times_in_order() {
    let before = chrono::SubsecRound::trunc_subsecs(chrono::Utc::now(), 6);
    let report = Harness::new().complete(&job(Log::default().task("a")));
    let (job, step) = (report.execution, &report.steps[0]);
    let (started, ended) = (job.started.unwrap(), job.ended.unwrap());
    assert!([before, job.created, started, step.started, step.ended.unwrap(), ended, job.updated].is_sorted());
}
