//! Each element and attribute reaches the job model.

use std::sync::atomic::Ordering;

use sprag::{Outcome, Report, RunOptions};

use crate::own::Own;
use crate::*;

/// A step that logs its id.
fn probe(id: &str, attributes: &str, settings: &str, more: &str) -> String {
    let batchlet = artifact("batchlet", &format!("Probe | say={id} | {settings}"));
    format!(r#"<step id="{id}" {attributes}>{batchlet}{more}</step>"#)
}

fn partitioned(settings: &str, partition: &str) -> String {
    step(&format!("{}<partition>{partition}</partition>", artifact("batchlet", &format!("Probe | {settings}"))))
}

/// A chunk step over the numbers from 1 to `count`.
fn numbers(count: u32, attributes: &str, processor: &str, more: &str) -> String {
    let reader = artifact("reader", &format!("arrayItemReader | resource={:?}", Vec::from_iter(1..=count)));
    let processor = artifact("processor", &format!("Probe | {processor}"));
    step(&format!(r#"<chunk {attributes}>{reader}{processor}<writer ref="noopWriter"/>{more}</chunk>"#))
}

fn exit_status(report: &Report) -> (Outcome, &str) {
    (report.outcome, report.execution.exit_status.as_deref().unwrap())
}

#[test]
fn a_job_is_found_by_its_document_name_and_known_by_its_id() {
    let sprag = sprag();
    let echo = |word| job(&step(&artifact("batchlet", &format!("osCommandBatchlet | commandLine=echo {word}"))));
    std::fs::create_dir_all(sprag.folder().join("META-INF/batch-jobs")).unwrap();
    sprag.file("META-INF/batch-jobs/nightly.xml", echo("packaged"));
    assert_eq!(sprag.run(&["run", "nightly"]).exits(0).stdout, "packaged\n");
    sprag.file("nightly.xml", echo("here"));
    assert_eq!(sprag.run(&["run", "nightly"]).exits(0).stdout, "here\n");
    assert_eq!(sprag.status()["job"], "job");
    sprag.file("other.txt", format!("\u{feff}\r\n{}", echo("any name")));
    assert_eq!(sprag.run(&["run", "other.txt"]).exits(0).stdout, "any name\n");
}

#[test]
fn each_reference_is_an_object_of_its_own_for_its_whole_scope() {
    let listeners = |names: &[&str]| {
        let listener = |name| artifact("listener", &format!("com.example.Probe | say={name}"));
        format!("<listeners>{}</listeners>", String::from_iter(names.iter().map(listener)))
    };
    let body = listeners(&["job"]) + &step(&(listeners(&["a", "b"]) + &artifact("batchlet", "Probe | say=work")));
    let mut log = Own::new().complete(&body, &[]);
    log[4..6].sort();
    assert_eq!(log, ["job before 1", "a before 1", "b before 1", "work", "a after 2", "b after 2", "job after 2"]);
}

#[test]
fn only_next_and_transitions_lead_on() {
    let body =
        probe("a", r#"next="c""#, "", "") + &probe("b", "", "", "") + &probe("c", "", "", "") + &probe("d", "", "", "");
    assert_eq!(Own::new().complete(&body, &[]), ["a", "c"]);
}

#[test]
fn transitions_keep_their_order_targets_and_exit_statuses() {
    let ways = r##"<next on="go*" to="#{jobParameters['to']}"/><end on="e?" exit-status="early"/>
        <stop on="s" exit-status="paused" restart="c"/><fail on="*" exit-status="wrong"/>"##;
    let body =
        probe("a", "", "exit=#{jobParameters['exit']}", ways) + &probe("b", "", "", "") + &probe("c", "", "", "");
    for (exit, ending, log) in [
        ("gone", (Outcome::Completed, "COMPLETED"), &["a", "b"][..]),
        ("e1", (Outcome::Completed, "early"), &["a"]),
        ("other", (Outcome::Failed, "wrong"), &["a"]),
        ("s", (Outcome::Stopped, "paused"), &["a"]),
    ] {
        let (own, params) = (Own::new(), [("exit", exit), ("to", "b")]);
        assert_eq!(exit_status(&own.run(&body, &params)), ending);
        assert_eq!(own.log(), log);
        if exit == "s" {
            assert_eq!(own.complete(&body, &params), ["c"]);
        }
    }
}

#[test]
fn flows_splits_and_decisions_nest() {
    let branch = |id: &str| format!(r#"<flow id="flow-{id}">{}</flow>"#, probe(id, "", "await=2", ""));
    let body = format!(
        r#"<flow id="first" next="both">{}{}</flow><split id="both" next="choose">{}{}</split>
           <decision id="choose" ref="Probe">{}<next on="steps:2" to="e"/></decision>{}"#,
        probe("a", r#"next="b""#, "", ""),
        probe("b", "", "", ""),
        branch("c"),
        branch("d"),
        properties("say=steps:"),
        probe("e", "", "", ""),
    );
    let own = Own::new();
    assert_eq!(exit_status(&own.run(&body, &[])), (Outcome::Completed, "steps:2"));
    let mut log = own.log();
    log[2..4].sort();
    assert_eq!(log, ["a", "b", "c", "d", "e"]);
    assert_eq!(own.shared.most_running.load(Ordering::SeqCst), 2);
}

#[test]
fn start_limit_and_allow_start_if_complete_govern_a_restart() {
    let body = probe("a", r#"next="b""#, "", "")
        + &probe("b", r#"next="c" allow-start-if-complete="true""#, "", "")
        + &probe("c", r#"start-limit="2""#, "fail=true", "");
    let own = Own::new();
    for log in [&["a", "b", "c"][..], &["b", "c"], &["b"]] {
        assert_eq!(own.run(&body, &[]).outcome, Outcome::Failed);
        assert_eq!(own.log(), log);
    }
}

#[test]
fn a_job_that_is_not_restartable_is_not_resumed() {
    let own = Own::new();
    let xml = job(&probe("a", "", "fail=true", "")).replace("version=", r#"restartable="false" version="#);
    let job = own.load(&xml, &[]).unwrap();
    let failed = own.harness.run(&job).execution.id;
    assert!(own.harness.operator().run(&job, &RunOptions::default().restart(failed)).is_err());
    assert_eq!(own.log(), ["a"]);
}

#[test]
fn item_count_is_ten_unless_given_and_an_algorithm_overrules_it() {
    let algorithm = artifact("checkpoint-algorithm", "Probe | every=20");
    for (attributes, commits) in
        [("", 5), (r#"item-count="7""#, 7), (r#"item-count="7" checkpoint-policy="custom""#, 3)]
    {
        let report = Own::new().run(&numbers(45, attributes, "", &algorithm), &[]);
        assert_eq!((report.steps[0].metrics.counts.written, report.steps[0].metrics.commits), (45, commits));
    }
}

#[test]
fn time_limit_ends_a_chunk_before_it_is_full() {
    let listener = r#"<listeners><listener ref="items"/></listeners><chunk"#;
    let body = numbers(3, r#"time-limit="1""#, "sleep=600", "").replacen("<chunk", listener, 1);
    assert!(Own::new().run(&body, &[]).steps[0].metrics.commits > 1);
}

#[test]
fn an_applications_exception_is_skipped_by_its_full_or_simple_name() {
    for (thrown, include, exclude, limit, outcome) in [
        ("com.example.Bad", "com.example.Bad", "", "", Outcome::Completed),
        ("Bad", "com.example.Outer$Bad", "", "1", Outcome::Completed),
        ("Bad", "java.lang.Exception", "", "", Outcome::Completed),
        ("Bad", "com.example.Bad", "", "0", Outcome::Failed),
        ("Bad", "java.lang.Exception", "com.example.Bad", "", Outcome::Failed),
        ("Bad", "java.sql.SQLException", "", "", Outcome::Failed),
        ("Bad", "", "", "5", Outcome::Failed),
    ] {
        let own = Own::new();
        let folder = properties(&format!("sprag.rejects={}", own.harness.path("").display()));
        let skippable = filter("skippable", include, exclude);
        let body = numbers(3, &format!(r#"skip-limit="{limit}""#), &format!("on=2 | class={thrown}"), &skippable);
        assert_eq!(own.run(&(folder + &body), &[]).outcome, outcome, "{thrown} {include} {exclude} {limit}");
        if outcome == Outcome::Completed {
            assert_eq!(skipped(&own.harness.path(""))[0].1[0]["record"], "2");
        }
    }
}

#[test]
fn retryable_classes_are_retried_within_the_limit_and_passing_errors_always() {
    let retryable = filter("retryable", "com.example.Busy", "java.sql.SQLException");
    for (attributes, class, more, outcome) in [
        ("", "Busy", &*retryable, Outcome::Completed),
        (r#"retry-limit="1""#, "Busy", &retryable, Outcome::Failed),
        ("", "Busy", "", Outcome::Failed),
        ("", "", &retryable, Outcome::Completed),
        ("", "", "", Outcome::Completed),
    ] {
        let body = numbers(3, attributes, &format!("on=2 | times=2 | class={class}"), more);
        assert_eq!(Own::new().run(&body, &[]).outcome, outcome, "{attributes} {class} {more}");
    }
}

#[test]
fn a_no_rollback_class_repeats_only_the_failed_call() {
    let filters = filter("retryable", "com.example.Busy", "") + &filter("no-rollback", "com.example.Busy", "");
    assert_eq!(
        Own::new().complete(&numbers(3, "", "on=2 | times=1 | class=Busy", &filters), &[]),
        ["1", "2", "2", "3"]
    );
}

#[test]
fn a_plan_has_one_partition_unless_it_says_more() {
    for (plan, count) in [("", 1), ("<plan/>", 1), (r#"<plan partitions="3"/>"#, 3)] {
        assert_eq!(Own::new().run(&partitioned("", plan), &[]).partitions.len(), count);
    }
}

#[test]
fn threads_is_a_ceiling_and_defaults_to_the_partition_count() {
    for (threads, most) in [("", 12), ("0", 12), ("3", 3)] {
        let (own, plan) = (Own::new(), format!(r#"<plan partitions="12" threads="{threads}"/>"#));
        own.complete(&partitioned(&format!("await={most}"), &plan), &[]);
        assert_eq!(own.shared.most_running.load(Ordering::SeqCst), most);
    }
}

#[test]
fn numbered_properties_and_a_mappers_sets_feed_their_partitions() {
    let set = |number, part| properties(part).replace("<properties", &format!(r#"<properties partition="{number}""#));
    let plan = format!(
        r#"<plan partitions="3" threads="1">{}{}{}</plan>"#,
        set(2, "part=c"),
        set(0, "part=a"),
        set(7, "part=x")
    );
    let say = "say=#{partitionPlan['part']}?:b;";
    assert_eq!(Own::new().complete(&partitioned(say, &plan), &[]), ["a", "b", "c"]);
    let mut log =
        Own::new().complete(&partitioned(say, &artifact("mapper", "Probe | parts=x,y")), &[("part", "job's")]);
    log.sort();
    assert_eq!(log, ["x", "y"]);
}

#[test]
fn a_restart_keeps_the_first_plan() {
    let own = Own::new();
    let plan =
        format!(r##"<plan partitions="#{{jobParameters['n']}}">{}</plan>"##, properties("bound=#{jobParameters['n']}"));
    let xml = job(&partitioned("say=#{partitionPlan['bound']} | fail=#{jobParameters['fail']}", &plan));
    let failed = own.harness.run(&own.load(&xml, &[("n", "1"), ("fail", "true")]).unwrap()).execution.id;
    own.harness.run_with(&own.load(&xml, &[("n", "5")]).unwrap(), &RunOptions::default().restart(failed));
    assert_eq!(own.log(), ["1", "1"]);
}

#[test]
fn collector_analyzer_and_reducer_each_get_their_own_calls() {
    let roles = ["collector", "analyzer", "reducer"].map(|role| artifact(role, &format!("Probe | say={role}")));
    assert_eq!(
        Own::new().complete(&partitioned("say=work", &roles.concat()), &[]),
        ["reducer begin", "work", r#"analyzer got "collector""#, "reducer completed true"]
    );
}

#[test]
fn item_listeners_see_the_items_and_not_the_writers_columns() {
    let own = Own::new();
    let writer =
        format!("csvItemWriter | resource={} | header=Title | nameMapping=value", own.harness.path("out").display());
    let body = r#"<listeners><listener ref="items"/></listeners>"#.to_owned()
        + &chunk("", "arrayItemReader | resource=[1]", &writer, "");
    let log = own.complete(&step(&body), &[]);
    assert_eq!((log[0].as_str(), log[log.len() - 1].as_str()), ("Read value", "Write value"));
}

#[test]
fn the_graph_needs_no_component_and_no_parameter() {
    let sprag = sprag();
    let ways = r##"<next on="x" to="#{jobParameters['to']}"/><next on="again" to="last"/>"##;
    sprag.file("job.xml", job(&(probe("first", "", "", ways) + &probe("last", "", "", ""))));
    let graph = sprag.run(&["graph", "job.xml"]).exits(0).stdout;
    assert!(["flowchart", "\"first\"", "\"again\"", "\"last\""].iter().all(|part| graph.contains(part)), "{graph}");
}
