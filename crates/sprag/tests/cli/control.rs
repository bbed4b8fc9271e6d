//! Flows, partitions and tasks from YAML.

use sprag_testkit::Sprag;

use crate::{RUN, csv, database, ids, wait_until, with_job};

/// A step that appends its name to `log`, and exits with `code`.
fn noting(name: &str, code: &str, more: &str) -> String {
    format!("{{name: {name}, task: {{command: [sh, -c, 'echo {name} >> log; exit $0', '{code}']}}, {more}}}")
}

fn log(sprag: &Sprag) -> String {
    sprag.read("log").split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn conditions_transitions_and_decisions_steer_the_job() {
    let steps = [
        "{name: load, read: {array: {resource: [1, x], type: int}}, write: {jsonl: {path: out}}, rejects: {limit: 1}}".to_owned(),
        noting("clean", "0", "when: steps.load.rejected = 0"),
        noting("warn", "${bad}", "let: {bad: steps.load.rejected + 6}, on: {'?': {next: choose}}"),
        noting("jumped", "0", ""),
        "{name: choose, decide: {expression: \"'W' || steps.warn.exit_status\"}, on: {W7: {stop: PAUSED, restart: last}}}".to_owned(),
        noting("last", "0", ""),
    ];
    let sprag = with_job(&format!("name: job\nsteps: [{}]", steps.join(", ")));
    sprag.run(&RUN).exits(3);
    assert_eq!((log(&sprag), &sprag.status()["exit_status"]), ("warn".to_owned(), &"PAUSED".into()));
    sprag.run(&RUN).exits(0);
    assert_eq!(log(&sprag), "warn last");
}

#[test]
fn on_failure_runs_after_each_failure_with_the_cause() {
    let alert = "{name: alert, task: {command: [sh, -c, 'echo \"$0\" >> log', '${error}']}}";
    let sprag = with_job(&format!("name: job\nsteps: [{}]\non_failure: [{alert}]", noting("work", "2", "")));
    for _ in 0..2 {
        sprag.run(&RUN).exits(1);
    }
    assert_eq!(sprag.read("log").matches("work\n`sh` exited with code 2").count(), 2);
}

#[test]
fn an_at_most_once_task_that_was_cut_off_waits_for_an_operator() {
    let job = "name: job\nsteps: [{name: pay, at_most_once: true, task: {command: [sh, -c, 'echo pay >> log; test -e again || kill -9 $PPID']}}]";
    for (ruling, runs) in [("--redo", "pay pay"), ("--assume-done", "pay")] {
        let sprag = with_job(job);
        assert!(sprag.run(&RUN).killed);
        sprag.file("again", "");
        sprag.run(&RUN).exits(1).says("--assume-done pay");
        sprag.run(&["run", "job.yaml", ruling, "pay"]).exits(0);
        assert_eq!(log(&sprag), runs);
    }
}

#[test]
fn a_task_that_was_cut_off_runs_again_once_its_program_has_gone() {
    let script = "echo start >> log; if test ! -e again; then kill -9 $PPID; until test -e go; do sleep 0.02; done; fi; echo end >> log";
    let sprag = with_job(&format!("name: job\nsteps: [{{name: work, task: {{command: [sh, -c, '{script}']}}}}]"));
    sprag.command(&RUN).stdout(std::process::Stdio::null()).stderr(std::process::Stdio::null()).status().unwrap();
    sprag.file("again", "");
    let errors = std::fs::File::create(sprag.folder().join("errors")).unwrap();
    let mut rerun = sprag.command(&RUN).stderr(errors).spawn().unwrap();
    wait_until(|| sprag.read("errors").contains("waiting for the program"));
    sprag.file("go", "");
    assert!(rerun.wait().unwrap().success());
    assert_eq!(log(&sprag), "start end start end");
}

const SPLIT: &str = "name: job
steps:
  - parallel:
      - name: load
        partition: {files: in-*.csv}
        threads: 2
        read: {csv: {path: '${file}'}}
        write: {sql: {url: 'sqlite:db', table: tx}}
        commit: {rows: 2}
      - name: copy
        partition: {plan: [{part: 0}, {part: 2}]}
        read: {csv: {path: 'in-${part}.csv'}}
        write: {csv: {path: 'out-${partition}'}}
        commit: {rows: 2}
  - name: archive
    task: {move: {from: in-*.csv, into: done}}
";

#[test]
fn a_split_with_partitions_killed_anywhere_resumes_only_what_is_unfinished() {
    for point in ["claimed", "written", "flushed", "committed", "published", "step-done", "file-moved"] {
        for nth in (1..).step_by(2) {
            let sprag = with_job(SPLIT);
            let database = database(&sprag);
            (0..3).for_each(|part| drop(sprag.file(&format!("in-{part}.csv"), csv(part * 3 + 1..=part * 3 + 3))));
            if !sprag.crash_at(point, nth, &RUN).killed {
                assert!(nth > 1, "`{point}` was never reached");
                break;
            }
            let before = sprag.status();
            let has_plan =
                before["partitions"].as_array().is_some_and(|parts| parts.iter().any(|part| part["name"] == "load"));
            if has_plan && before["steps"].as_array().unwrap().len() < 3 {
                sprag.file("in-9.csv", csv([99]));
            }
            sprag.run(&RUN).exits(0);
            assert!(ids(&database).into_iter().eq(1..=9), "{point} {nth}");
            assert_eq!((sprag.read("out-1"), sprag.read("done/in-1.csv")), (csv(7..=9), csv(4..=6)), "{point} {nth}");
            let after = sprag.status();
            for done in
                before["partitions"].as_array().into_iter().flatten().filter(|part| part["status"] == "COMPLETED")
            {
                assert!(after["partitions"].as_array().unwrap().contains(done), "{point} {nth}: {done} ran again");
            }
            let load = after["steps"].as_array().unwrap().iter().find(|step| step["name"] == "load").unwrap();
            assert_eq!(load["read"], 9, "{point} {nth}");
        }
    }
}

#[test]
fn the_reject_limit_holds_over_all_partitions() {
    let sprag = with_job(
        "name: job
params: {limit: {type: int, identifying: false}}
steps:
  - name: load
    partition: {plan: [{bad: a}, {bad: b}, {bad: c}]}
    read: {array: {resource: [1, '${bad}'], type: int}}
    write: {jsonl: {path: 'out-${partition}'}}
    rejects: {path: bad.jsonl, limit: '${limit}'}
",
    );
    for _ in 0..2 {
        sprag.run(&["run", "job.yaml", "limit=2"]).exits(1).says("limit of 2");
    }
    sprag.run(&["run", "job.yaml", "limit=3"]).exits(0);
    assert_eq!(sprag.status()["steps"][0]["rejected"], 3);
    assert_eq!(sprag.read("bad.2.jsonl").lines().count(), 1);
}

#[test]
fn partitions_may_not_share_an_output_file() {
    let sprag = with_job(&SPLIT.replace("out-${partition}", "out"));
    sprag.run(&RUN);
    assert!(sprag.status()["steps"].to_string().contains("would both write"));
}

#[test]
fn the_graph_needs_no_parameter_and_no_component() {
    let job = "name: job
params: {input: path}
steps:
  - {name: 'a \"b\"', read: {mine: {path: '${input}'}}, write: {mine: {}}, on: {FAILED: {fail: BAD}}}
  - {name: c, task: other}
";
    let graph = with_job(job).run(&["graph", "job.yaml"]).exits(0).stdout;
    let lines = [
        "flowchart TD",
        "start([\"job\"])",
        "n0[\"a #34;b#34;\"]",
        "n1[\"c\"]",
        "n0 -->|\"FAILED\"| n0_0([\"fail: BAD\"])",
        "n0 --> n1",
        "start --> n0",
    ];
    assert_eq!(graph.lines().map(str::trim).collect::<Vec<_>>(), lines);
}
