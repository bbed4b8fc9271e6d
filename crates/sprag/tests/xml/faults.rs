//! A bad job file exits with 2 and its line, before anything runs.

use crate::*;

const WORK: &str = r#"<batchlet ref="osCommandBatchlet"><properties><property name="commandLine" value="touch ran"/></properties></batchlet>"#;

#[track_caller]
fn refused_file(xml: &str, line: u32, cause: &str) {
    let sprag = sprag();
    sprag.file("job.xml", xml.replace("WORK", WORK));
    let ran = sprag.run(&["run", "job.xml"]).exits(2).says(cause);
    assert!([",", "\n"].iter().any(|end| ran.stderr.contains(&format!("job.xml, line {line}{end}"))), "{}", ran.stderr);
    assert!(!sprag.folder().join("ran").exists() && !sprag.folder().join("state").exists());
}

/// `bad` starts on line 3, after a step that would leave a trace.
#[track_caller]
fn refused(bad: &str, line: u32, cause: &str) {
    refused_file(&job(&format!("<step id=\"first\" next=\"step\">WORK</step>\n{bad}")), line, cause);
}

#[test]
fn a_schema_violation_is_refused() {
    for (bad, cause) in [
        (r#"<step id="step" nxt="a">WORK</step>"#, "did you mean `next`?"),
        (r#"<stpe id="step"/>"#, "did you mean `step`?"),
        ("<step>WORK</step>", "lacks the attribute `id`"),
        (r#"<step id="job">WORK</step>"#, "the id `job` stands twice"),
        (r##"<step id="#{jobParameters['a']}">WORK</step>"##, "no XML id"),
        (r#"<step id="step">WORK<properties/></step>"#, "<properties> must come before"),
        (r#"<step id="step"><chunk><reader ref="a"/></chunk></step>"#, "lacks <writer>"),
        (r#"<step id="step">WORK text</step>"#, "holds text"),
        (r#"<step id="step" xmlns="urn:other"/>"#, "not in the job's namespace"),
        (r#"<split id="step"><step id="a"/></split>"#, "<step> cannot stand in <split>"),
    ] {
        refused(bad, 3, cause);
    }
    refused_file(&job(&step("WORK")).replace("2.0", "1.0"), 1, "has the version 2.0");
    refused_file(r#"<job id="a" version="1.0"/>"#, 1, "no Jakarta Batch job");
}

#[test]
fn a_step_holds_a_chunk_or_a_batchlet_and_never_both() {
    refused(&step(&format!("WORK{}", chunk("", "a", "b", ""))), 3, "only one <batchlet> or <chunk>");
}

#[test]
fn a_plan_and_a_mapper_exclude_each_other() {
    refused(&step(r#"WORK<partition><plan/><mapper ref="a"/></partition>"#), 3, "only one <mapper> or <plan>");
}

#[test]
fn nothing_to_run_an_unknown_target_and_a_cycle_are_refused() {
    refused_file(&job(""), 1, "no steps");
    refused(&step(""), 3, "nothing to run");
    refused(&step("WORK\n<next on=\"*\" to=\"frist\"/>"), 4, "did you mean `first`?");
    refused(r#"<step id="step" next="first">WORK</step>"#, 3, "cycle");
    refused(r#"<flow id="step"><step id="in" next="first">WORK</step></flow>"#, 3, "no such step in its flow");
}

#[test]
fn a_job_cannot_begin_with_a_decision() {
    let own = own::Own::new();
    let job = own.load(&job(r#"<decision id="d" ref="Probe"><end on="*"/></decision>"#), &[]).unwrap();
    let error = job.check().unwrap_err();
    assert!(error.cause().contains("is a decision") && error.place().line == Some(2), "{error}");
}

#[test]
fn an_unknown_reference_is_refused_in_every_role() {
    refused(&step(&chunk("", "csvItemReeder", "noopWriter", "")), 4, "did you mean `csvItemReader`?");
    refused(&step(&chunk("", "com.example.CsvItemReader", "noopWriter", "")), 4, "unknown reader");
    refused(&step(&chunk("", "arrayItemReader | resource=[]", "mine", "")), 5, "unknown writer `mine`");
    refused(&step(&chunk("", "flatReader | input=a | lineMapper=mine", "noopWriter", "")), 4, "unknown line mapper");
    refused(&step(r#"<batchlet ref="mine"/>"#), 3, "unknown batchlet `mine`");
    refused(&step(r#"<listeners><listener ref="mine"/></listeners>WORK"#), 3, "unknown listener `mine`");
    refused(&step(r#"WORK<partition><mapper ref="mine"/></partition>"#), 3, "unknown partitioner `mine`");
    refused(r#"<decision id="step" ref="mine"/>"#, 3, "unknown decider `mine`");
}

#[test]
fn malformed_deep_and_expanding_files_are_refused() {
    refused(r#"<step id="step" next="a & b"/>"#, 3, "not well-formed");
    refused(r#"<step id="step">"#, 4, "not well-formed");
    refused_file(job("").trim_end_matches("</job>\n"), 1, "not well-formed");
    refused_file("", 1, "not well-formed");
    refused_file(&format!("\n<!DOCTYPE job [<!ENTITY a \"aa\"><!ENTITY b \"&a;&a;\">]>{}", job("&b;")), 2, "DOCTYPE");
    refused(&("<flow>".repeat(100_000) + &"</flow>".repeat(100_000)), 3, "nested more than 64 deep");
    refused(&format!("<step{}/>", String::from_iter((0..100_000).map(|n| format!(" a{n}=''")))), 3, "a tag may hold");
    let doubling = "a=aaaaaaaa".to_owned() + &" | a=#{jobProperties['a']}#{jobProperties['a']}".repeat(60);
    refused(&step(&(properties(&doubling) + "WORK")), 3, "substitutions make more than");
}

#[test]
fn bad_substitutions_and_values_are_refused() {
    let (reader, plan) =
        ("arrayItemReader | resource=[1] | end=#{partitionPlan['n']}", properties("n=1") + "\n" + &properties("n=x"));
    refused(&step(&(properties("a=#{jobParameter['a']}") + "WORK")), 3, "did you mean `jobParameters`?");
    refused(&step(&(properties("a=#{jobParameters[a]}") + "WORK")), 3, "malformed");
    refused(&step(&chunk(r#"item-count="0""#, reader, "noopWriter", "")), 3, "`item-count`");
    refused(&step(&chunk(r#"checkpoint-policy="custom""#, reader, "noopWriter", "")), 3, "<checkpoint-algorithm>");
    let partition = format!(r#"<partition><plan partitions="2">{plan}</plan></partition>"#);
    refused(&step(&(chunk("", reader, "noopWriter", "") + &partition)), 4, "`end`: expected a whole number");
}

#[test]
fn a_property_that_would_change_the_result_is_refused_by_name() {
    for (reader, cause) in [
        ("csvItemReader", "needs the property `resource`"),
        ("csvItemReader | resource=a | cellProcessors=Unique", "Unique is not supported"),
        ("csvItemReader | resource=a | cellProcessors=StrRegEx('(')", "regex"),
        ("csvItemReader | resource=a | commentMatcher=matches 'x'", "`commentMatcher`"),
        ("csvItemReader | resource=a | charset=klingon", "unknown encoding"),
        ("csvItemReader | resource=a | start=5 | end=2", "`end` is before `start`"),
        ("jsonItemReader | resource=a | customDeserializers=A", "`customDeserializers` is not supported"),
        ("jsonItemReader | resource=a | jsonParserFeatures=ALLOW_COMMENTS=true", "ALLOW_COMMENTS"),
        ("jdbcItemReader | sql=a | dataSourceLookup=java:a", "`dataSourceLookup` is not supported"),
        ("jdbcItemReader | sql=a | url=jdbc:h2:mem:a", "`url` for this database is not supported"),
        ("jdbcItemReader | sql=a | url=jdbc:sqlite:a?date_class=text", "`date_class`"),
    ] {
        refused(&step(&chunk("", reader, "noopWriter", "")), 4, cause);
    }
    for name in ["writeComments", "quoteMode", "encoder", "writeMode"] {
        let writer = format!("csvItemWriter | resource=a | {name}=always");
        refused(&step(&chunk("", "arrayItemReader | resource=[]", &writer, "")), 5, &format!("`{name}`"));
    }
}

#[test]
fn an_error_does_not_show_a_line_with_a_password() {
    for bad in [
        r#"<property name="password" value="s3cret" x=""/>"#,
        "<property name=\"password\"\n value=\"s3cret&\"/>",
        r#"<property name="url" value="jdbc:oracle:thin:ann/s3cret@db"/>"#,
        r#"<property name="url" value="jdbc:postgresql://127.0.0.1/a?password=a&amp;s3cret"/>"#,
    ] {
        let body = format!(
            r#"<batchlet ref="jdbcBatchlet"><properties><property name="sqls" value="a"/>{bad}</properties></batchlet>"#
        );
        let ran = run(&sprag(), &step(&body), &[]).exits(2);
        assert!(!ran.stderr.contains("s3cret"), "{}", ran.stderr);
    }
}
