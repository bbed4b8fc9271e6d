//! The order of calls in a chunk step, and when it commits.

use std::time::Duration;

use sprag_core::Stop;
use sprag_engine::{Commit, RunOptions, Step};
use sprag_testkit::Harness;

use super::{ended, steps};
use crate::script::Log;
use crate::{counts, job, processed};

// R47, R48, R49, R50
#[test]
fn a_step_with_an_item_listener_makes_its_calls_in_the_order_of_the_specification() {
    let log = Log::default();
    Harness::new().complete(&job(log.hearing(log.copy(3, 2))));
    let item = |id| format!("<Read r{id} >Read <Process p{id} >Process");
    let first = format!("chunk{{ {} {} <Write w[1,2] >Write }}chunk flush", item(1), item(2));
    let last = format!("chunk{{ {} <Read >Read:none <Write w[3] >Write }}chunk flush", item(3));
    assert_eq!(log.take(), format!("before open-reader open-writer {first} {last} close-writer close-reader after"));
}

// R48, R49. With no item listener, records are read ahead and written a block at a time.
#[test]
fn chunk_listeners_surround_the_writes_of_a_step_that_reads_ahead() {
    let log = Log::default();
    Harness::new().complete(&job(Step::from(log.copy(3, 2).lockstep(false)).listener(log.shared())));
    assert_eq!(log.take_only(&["chunk", "}", "w", "flush"]), "chunk{ w[1] w[2] }chunk flush chunk{ w[3] }chunk flush");
}

// R49, R51, R54, R100
#[test]
fn the_writer_is_called_once_a_chunk_and_not_for_the_empty_last_one_which_still_commits() {
    let log = Log::default();
    let step = Step::chunks("copy", log.reader(9), log.clone()).commit(Commit::rows(3)).lockstep(true);
    assert_eq!(Harness::new().complete(&job(step)).steps[0].metrics.commits, 4);
    assert_eq!(log.take_only(&["w"]), "w[1,2,3] w[4,5,6] w[7,8,9]");
}

// R52, R53
#[test]
fn filtered_items_count_towards_the_chunk_even_if_the_writer_then_gets_none() {
    let log = Log::default();
    let reader = processed(log.reader(4), |id| Ok((id == 2).then_some(id)));
    let step = log.hearing(Step::chunks("copy", reader, log.clone()).commit(Commit::rows(2)));
    assert_eq!(counts(&Harness::new().complete(&job(step))), [4, 1, 3, 0]);
    assert_eq!(log.take_only(&["w", ">Process"]), ">Process:none >Process w[2] >Process:none >Process:none w[]");
}

// R55
#[test]
fn a_time_limit_ends_a_chunk_between_items_unless_the_count_comes_first() {
    for (time, expected) in [(Duration::from_millis(1), "w[1] w[2] w[3]"), (Duration::from_secs(3600), "w[1,2] w[3]")] {
        let log = Log::default();
        let slow = processed(log.reader(3), |id| {
            std::thread::sleep(Duration::from_millis(2));
            Ok(Some(id))
        });
        let commit = Commit { time: Some(time), ..Commit::rows(2) };
        Harness::new().complete(&job(Step::chunks("copy", slow, log.clone()).commit(commit).lockstep(true)));
        assert_eq!(log.take_only(&["w"]), expected);
    }
}

// R56, R57. No time-out is asked for, as transactions have none (R60).
#[test]
fn a_checkpoint_policy_is_asked_after_each_item_and_overrules_the_count() {
    let log = Log::default();
    Harness::new().complete(&job(log.copy(3, 1).checkpoint_policy(Box::new(log.clone()))));
    let expected = "policy{ r1 ready? r2 ready? w[1,2] flush }policy policy{ r3 ready? w[3] flush }policy";
    assert_eq!(log.take_only(&["policy", "}", "r", "w", "flush"]), expected);
}

// R80
#[test]
fn a_stop_lets_the_item_in_hand_finish_and_commits_the_buffer() {
    let (log, stop) = (Log::default(), Stop::default());
    let asked = stop.clone();
    let reader = processed(log.reader(9), move |id| {
        if id == 2 {
            asked.request();
        }
        Ok(Some(id))
    });
    let step = Step::chunks("copy", reader, log.clone()).commit(Commit::rows(5)).lockstep(true);
    let report = Harness::new().run_with(&job(step), &RunOptions::default().stop_on(stop));
    assert_eq!((ended(&report), &*steps(&report)[0]), ("STOPPED STOPPED".to_owned(), "copy STOPPED STOPPED"));
    assert_eq!((log.take_only(&["r", "w", "flush"]), counts(&report)[1]), ("r1 r2 w[1,2] flush".to_owned(), 2));
}
