//! The rules of Jakarta Batch for retries that repeat one call of an item reader, processor or writer.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use sprag::{
    Classes, Commit, Context, Error, ItemReader, ItemSink, Items, Job, Processor, Rejects, Report, Result, Retry, Step,
    step,
};
use sprag_testkit::Harness;

/// Notes every call, and fails the one of this name so many times.
#[derive(Clone)]
struct Calls(Arc<Mutex<Vec<String>>>, &'static str, Error, usize);

impl Calls {
    fn note(&self, call: String) -> Result<()> {
        let mut calls = self.0.lock().unwrap();
        let fails = call == self.1 && calls.iter().filter(|earlier| **earlier == call).count() < self.3;
        calls.push(call);
        if fails { Err(self.2.clone()) } else { Ok(()) }
    }
}

struct TwoItems(Calls, u8);

impl ItemReader for TwoItems {
    type Item = u8;
    type State = u8;

    fn read(&mut self) -> Result<Option<u8>> {
        if self.1 == 2 {
            return Ok(None);
        }
        self.0.note(format!("r{}", self.1 + 1))?;
        self.1 += 1;
        Ok(Some(self.1))
    }

    fn state(&self) -> u8 {
        self.1
    }
}

impl Processor for Calls {
    type In = u8;
    type Out = u8;

    fn process(&self, _: &Context, item: &u8) -> Result<Option<u8>> {
        self.note(format!("p{item}")).map(|()| Some(*item))
    }
}

/// Copies two items in one chunk, retrying the class `retried` up to twice, and gives the calls.
fn copy(failing: &'static str, error: Error, times: usize, retried: &str) -> (String, Report) {
    let calls = Calls(Arc::default(), failing, error, times);
    let (reads, writes) = (calls.clone(), calls.clone());
    let open = move |_: &Context, done: Option<u8>| {
        reads.note("open".to_owned()).map(|()| TwoItems(reads.clone(), done.unwrap_or(0)))
    };
    let writer = ItemSink::from_fn("calls", move |items: &[u8]| writes.note(format!("w{items:?}")));
    let copy = step("copy").read(Items::new("two", open)).processor(calls.clone()).write(writer);
    let (classes, no_rollback) = (Classes::of([retried]), Classes::of(["any"]));
    let retry = Retry { classes, no_rollback, total: Some(2), delay: Duration::ZERO, ..Retry::default() };
    let copy = Step::from(copy.commit(Commit::rows(5)).lockstep(true).rejects(Rejects::limit(1))).retry(retry);
    let report = Harness::new().run(&Job::new("job").step(copy));
    (calls.0.lock().unwrap().join(" "), report)
}

// R73
#[test]
fn only_the_failed_call_is_repeated_and_nothing_reopens() {
    for call in ["r2", "p2", "w[1, 2]"] {
        let (calls, report) = copy(call, Error::passing("later"), 1, "passing");
        assert_eq!(calls, "open r1 p1 r2 p2 w[1, 2]".replace(call, &format!("{call} {call}")));
        let metrics = &report.steps[0].metrics;
        assert_eq!((metrics.counts.written, metrics.retries, metrics.rollbacks), (2, 1, 0));
    }
}

// R73
#[test]
fn an_error_that_is_not_retried_gains_nothing_from_no_rollback() {
    let (calls, report) = copy("p2", Error::passing("later"), 1, "other");
    assert_eq!((&*calls, report.error.unwrap().cause()), ("open r1 p1 r2 p2", "later"));
}

// R67, R73
#[test]
fn a_call_that_keeps_failing_ends_the_step_when_the_retries_are_spent() {
    let (calls, report) = copy("p2", Error::passing("later"), 9, "passing");
    assert_eq!(calls, "open r1 p1 r2 p2 p2 p2");
    assert!(report.error.unwrap().to_string().contains("gave up after 3 tries"));
}

// R75
#[test]
fn a_bad_record_is_repeated_until_the_retries_are_spent_and_then_skipped() {
    let (calls, report) = copy("p2", Error::bad_record("no"), 9, "bad_record");
    assert_eq!((&*calls, report.steps[0].metrics.skips.process), ("open r1 p1 r2 p2 p2 p2 w[1]", 1));
}
