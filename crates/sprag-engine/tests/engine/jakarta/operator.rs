//! Instances, executions, and what an operator may do with them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use sprag_core::{Context, Endpoint, Error, Progress, Result, Task};
use sprag_engine::{Job, Outcome, Query, RunOptions, Status, Step};
use sprag_repository::{Launch, NewExecution};
use sprag_testkit::Harness;

use super::{ended, steps};
use crate::script::{Log, task};
use crate::{job, parts, wait_until};

// R1, R2. A start resumes an unfinished instance; after a completed one, only a repeatable job gets a new one.
#[test]
fn a_start_makes_an_instance_unless_one_is_unfinished_and_no_id_is_used_twice() {
    let (harness, log) = (Harness::new(), Log::default());
    let job = job(log.fail_once("a").task("a")).repeatable(true);
    let ids = |()| {
        let report = harness.run(&job);
        [report.execution.instance, report.execution.id, report.steps[0].id]
    };
    assert_eq!([(); 3].map(ids), [[1, 1, 1], [1, 2, 2], [2, 3, 3]]);
    assert_eq!(harness.operator().repository().prune(None, chrono::Utc::now()).unwrap(), 2);
    assert_eq!(ids(()), [3, 4, 4]);
}

// R3, R27, R78, R114, R115, R117, R118
#[test]
fn a_running_execution_can_be_stopped_but_not_doubled_restarted_or_abandoned() {
    let (harness, may_end) = (Harness::new(), Arc::new(AtomicBool::new(false)));
    let (operator, repository, gate) = (harness.operator(), harness.operator().repository(), Arc::clone(&may_end));
    let job = job(task("a", move |cx| {
        wait_until(|| gate.load(Ordering::SeqCst) && cx.stop.is_requested());
        Ok(None)
    }));
    let running = operator.start(&job, &RunOptions::default()).unwrap();
    let report = || operator.report(running.execution()).unwrap();
    wait_until(|| !report().steps.is_empty());
    assert_eq!((&*ended(&report()), &*steps(&report())[0]), ("STARTED -", "a STARTED -"));
    assert_eq!(repository.executions(Query { running: true, ..Query::default() }).unwrap().len(), 1);
    for options in [RunOptions::default().again(true), RunOptions::default().restart(1)] {
        assert_eq!(harness.run_with(&job, &options).outcome, Outcome::AlreadyRunning);
    }
    assert!(repository.abandon(1).unwrap_err().cause().contains("is running"));

    repository.stop(1).unwrap();
    assert_eq!((&*ended(&report()), &*steps(&report())[0]), ("STOPPING -", "a STOPPING -"));
    may_end.store(true, Ordering::SeqCst);
    assert_eq!(ended(&running.wait().unwrap()), "STOPPED STOPPED");
    assert!(repository.stop(1).unwrap_err().cause().contains("is not running"));
}

// R27, R34, R39
#[test]
fn an_execution_whose_owner_died_is_failed_and_keeps_its_restart_position() {
    let harness = Harness::new();
    let repository = harness.operator().repository();
    let (params, routes) = (&BTreeMap::new(), &[]);
    let (job_file, again, restartable, restarts) = (None, false, true, None);
    let new = NewExecution { job: "job", identity: "0", params, job_file, again, restartable, restarts, routes };
    let launch = || match repository.launch(&new).unwrap() {
        Launch::Launched(launched) => launched,
        _ => panic!("it should start"),
    };
    launch().running.finish(Status::Stopped, "STOPPED", None, Some("later")).unwrap();
    let owner = launch();
    assert_eq!(repository.execution(2).unwrap().status, Status::Starting);
    drop(owner);
    let dead = launch().previous.unwrap();
    assert_eq!((dead.id, dead.status, dead.restart_at.as_deref()), (2, Status::Failed, Some("later")));
}

// R79
#[test]
fn a_tasks_stop_hook_is_called_from_another_thread_once_for_each_active_partition() {
    #[derive(Clone, Default)]
    struct Deaf(Arc<[AtomicUsize; 2]>);

    impl Task for Deaf {
        fn endpoint(&self) -> Endpoint {
            Endpoint::named("nothing")
        }

        fn run(&self, cx: &Context, _: &mut dyn Progress) -> Result<Option<String>> {
            if self.0[0].fetch_add(1, Ordering::SeqCst) == 1 {
                cx.stop.request();
            }
            wait_until(|| self.0[1].load(Ordering::SeqCst) >= 2);
            Ok(None)
        }

        fn stop(&self) {
            self.0[1].fetch_add(1, Ordering::SeqCst);
        }
    }

    let deaf = Deaf::default();
    let report = Harness::new().run(&job(Step::task("a", deaf.clone()).partitioned(parts(3)).threads(2)));
    assert_eq!((&*ended(&report), &*steps(&report)[0]), ("STOPPED STOPPED", "a STOPPED STOPPED"));
    assert_eq!(deaf.0.each_ref().map(|calls| calls.load(Ordering::SeqCst)), [2, 2]);
}

// R114
#[test]
fn a_faulty_job_is_refused_by_the_start_and_leaves_no_execution() {
    let harness = Harness::new();
    assert!(harness.operator().run(&Job::new("job"), &RunOptions::default()).unwrap_err().cause().contains("no steps"));
    assert_eq!(harness.operator().repository().executions(Query::default()).unwrap(), []);
}

// R35, R115, R116, R118
#[test]
fn only_the_newest_execution_restarts_and_only_if_it_is_unfinished() {
    let (harness, log) = (Harness::new(), Log::default());
    let job = job(log.fail("a", Error::fatal("no"), 2).task("a")).repeatable(true);
    let restart = |id| match harness.operator().run(&job, &RunOptions::default().restart(id)) {
        Ok(report) => format!("{} {:?}", report.execution.id, report.outcome),
        Err(error) => error.cause().to_owned(),
    };
    let not_newest = |id| format!("only the latest execution can be restarted, and that is {id}");
    harness.run(&job);
    assert_eq!([1, 1, 2].map(restart), ["2 Failed", &not_newest(2), "3 Completed"]);
    assert_eq!([2, 3, 9].map(restart), [&not_newest(3), "3 AlreadyComplete", "there is no execution 9"]);
    harness.operator().repository().abandon(3).unwrap();
    assert_eq!(harness.operator().report(3).unwrap().execution.status, Status::Abandoned);
    assert_eq!(restart(3), "execution 3 is abandoned");
}

// R119, R120. An unknown job or instance gives an empty list.
#[test]
fn queries_list_newest_first_by_job_and_by_instance() {
    let (harness, log) = (Harness::new(), Log::default());
    log.fail_once("a");
    for name in ["y", "y", "x", "y", "y"] {
        harness.run(&Job::new(name).step(log.task("a")).repeatable(true));
    }
    let (repository, all) = (harness.operator().repository(), Query::default());
    let instances = |query| repository.instances(query).unwrap().iter().map(|found| found.id).collect::<Vec<_>>();
    let executions = |query| repository.executions(query).unwrap().iter().map(|found| found.id).collect::<Vec<_>>();
    assert_eq!(repository.job_names().unwrap(), ["x", "y"]);
    assert_eq!(instances(Query { job: Some("y"), ..all }), [4, 3, 1]);
    assert_eq!(instances(Query { job: Some("y"), skip: 1, limit: Some(1), ..all }), [3]);
    assert_eq!(executions(Query { instance: Some(1), ..all }), [2, 1]);
    for query in [Query { job: Some("z"), ..all }, Query { instance: Some(9), ..all }, Query { running: true, ..all }] {
        assert!(instances(query).is_empty() && executions(query).is_empty());
    }
    assert_eq!((repository.execution(3).unwrap().instance, repository.steps_until(3).unwrap().len()), (2, 1));
    assert!(repository.execution(9).is_err() && repository.stop(9).is_err() && repository.abandon(9).is_err());
}
