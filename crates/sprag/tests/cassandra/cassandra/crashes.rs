//! Killing the binary, and killing the server.

use std::net::TcpStream;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use sprag_testkit::{Ran, Server};

use super::support::Keyspace;

const SCHEMA: &str = "CREATE TABLE t (p int, c int, v int, l list<int>, PRIMARY KEY (p, c))";
const UNLOAD: &str = "read: {cassandra: {@, table: t, batch_size: 70}}, write: {jsonl: {path: out.jsonl}}";

/// Writes an input that has each key twice, the later time with the lower value, and gives the rows to expect.
fn input(keyspace: &Keyspace, keys: usize, with_list: bool) -> Vec<String> {
    let line = |key: usize, value: usize| {
        let list = if with_list { format!("[{value},7]") } else { "null".to_owned() };
        format!(r#"{{"p":{},"c":{key},"l":{list},"v":{value}}}"#, key % 5)
    };
    let lines = (0..keys).map(|key| format!("{}\n{}\n", line(key, key + 1), line(key, key)));
    keyspace.sprag.file("in.jsonl", lines.collect::<String>());
    sorted((0..keys).map(|key| line(key, key)))
}

/// A statement that leaves the list out has its timestamps kept over a replay; the whole table gets new ones.
fn load(with_list: bool) -> String {
    let target = if with_list { "table: t" } else { "statement: 'INSERT INTO t (p, c, v) VALUES (:p, :c, :v)'" };
    format!("read: {{jsonl: {{path: in.jsonl}}}}, write: {{cassandra: {{@, {target}}}}}")
}

fn sorted(lines: impl Iterator<Item = impl Into<String>>) -> Vec<String> {
    let mut lines: Vec<String> = lines.map(Into::into).collect();
    lines.sort();
    lines
}

#[track_caller]
fn assert_copied(keyspace: &Keyspace, expected: &[String]) {
    assert!(sorted(keyspace.sprag.read("out.jsonl").lines()) == expected, "the rows differ");
    let steps = &keyspace.sprag.status()["steps"];
    assert_eq!([&steps[0]["written"], &steps[1]["written"]], [2 * expected.len(), expected.len()]);
}

#[test]
fn a_crash_at_each_point_of_the_protocol_changes_nothing() {
    let keyspace = Keyspace::new(SCHEMA);
    let expected = input(&keyspace, 40, false);
    let job =
        keyspace.job(&[&format!("{}, commit: {{rows: 7}}", load(false)), &format!("{UNLOAD}, commit: {{rows: 3}}")]);
    for (point, nth) in [("window-recorded", 2), ("written", 2), ("flushed", 4), ("committed", 4), ("step-done", 1)]
        .into_iter()
        .chain([("written", 3), ("flushed", 2), ("committed", 2), ("sealed", 1)])
    {
        assert!(keyspace.sprag.crash_at(point, nth, &job).killed, "{point}");
    }
    keyspace.sprag.run(&job).exits(0);
    assert_copied(&keyspace, &expected);
}

#[test]
fn kills_at_random_moments_change_nothing() {
    let keyspace = Keyspace::new(SCHEMA);
    let expected = input(&keyspace, 6000, true);
    let job =
        keyspace.job(&[&format!("{}, commit: {{rows: 301}}", load(true)), &format!("{UNLOAD}, commit: {{rows: 99}}")]);
    assert!(keyspace.sprag.run_through_kills(4, &job) > 3);
    assert_copied(&keyspace, &expected);
}

#[test]
fn partitions_by_token_range_read_each_row_once_through_a_crash() {
    let keyspace = Keyspace::new(SCHEMA);
    let rows = sorted((0..200).map(|key| format!(r#"{{"p":{key},"c":1,"l":null,"v":{key}}}"#)));
    keyspace.sprag.file("in.jsonl", rows.join("\n"));
    keyspace.run(&[&load(false)]);
    let job = keyspace.job(&["partition: {token_range: 3}, commit: {rows: 20}, \
         read: {cassandra: {@, table: t, token_range: {from: '${from}', to: '${to}'}}}, \
         write: {jsonl: {path: 'out-${partition}'}}"]);
    assert!(keyspace.sprag.crash_at("committed", 6, &job).killed);
    keyspace.sprag.run(&job).exits(0);
    let parts = [0, 1, 2].map(|partition| keyspace.sprag.read(&format!("out-{partition}")));
    assert!(parts.iter().all(|part| !part.is_empty()));
    assert_eq!(sorted(parts.concat().lines()), rows);
}

#[test]
fn a_load_and_a_scan_ride_out_a_server_restart() {
    let server = Server::Cassandra.private();
    let address = server.url().split(['@', '/']).nth(3).unwrap();
    // Two jobs meet the one restart, each in another step.
    let jobs = [1, 0].map(|step| {
        let keyspace = Keyspace::on(server.url(), SCHEMA);
        let expected = input(&keyspace, 6000, false);
        let mut steps = [load(false), UNLOAD.to_owned()];
        // On a busy machine the server may take more than the default minute to start.
        steps[step] += ", commit: {rows: 21}, retry: {limit: 60}";
        let mut child = keyspace.sprag.command(&keyspace.job(&[&steps[0], &steps[1]])).spawn().unwrap();
        while keyspace.sprag.status()["steps"][step]["read"].as_u64().is_none_or(|read| read == 0) {
            assert!(child.try_wait().unwrap().is_none(), "{:?}", child.wait_with_output());
            std::thread::sleep(Duration::from_millis(10));
        }
        // The job is held until the server is down, or it might finish the step first.
        kill_process(Pid::from_child(&child), Signal::STOP).unwrap();
        (child, step, keyspace, expected)
    });
    std::thread::scope(|scope| {
        let restart = scope.spawn(|| server.restart());
        while TcpStream::connect(address).is_ok() && !restart.is_finished() {
            std::thread::sleep(Duration::from_millis(50));
        }
        jobs.iter().for_each(|(child, ..)| kill_process(Pid::from_child(child), Signal::CONT).unwrap());
    });
    for (child, step, keyspace, expected) in jobs {
        Ran::from(child.wait_with_output().unwrap()).exits(0).says(&format!("s{step}: will retry"));
        assert_copied(&keyspace, &expected);
    }
}
