//! `#{...}` in attribute values.

use crate::own::Own;
use crate::*;

/// What a batchlet receives for `value`.
fn resolved(value: &str, params: &[(&str, &str)]) -> String {
    Own::new().complete(&step(&artifact("batchlet", &format!("Probe | say={value}"))), params).remove(0)
}

#[test]
fn a_value_mixes_text_with_all_four_operators() {
    let sprag = sprag();
    let value = "#{jobParameters['a']}-#{jobProperties['b']}-#{systemProperties['C']}-#{partitionPlan['d']}";
    let body = artifact("batchlet", &format!("osCommandBatchlet | commandLine=echo {value}"));
    let plan = format!("<partition><plan>{}</plan></partition>", properties("d=4"));
    sprag.file("job.xml", job(&(properties("b=2") + &step(&(body + &plan)))));
    let ran = Ran::from(sprag.command(&["run", "job.xml", "a=1"]).env("C", "3").output().unwrap());
    assert_eq!(ran.exits(0).stdout, "1-2-3-4\n");
}

#[test]
fn an_unknown_name_gives_nothing() {
    let value = "<#{jobParameters['x']}#{jobProperties['x']}#{systemProperties['no.such']}#{partitionPlan['x']}>";
    assert_eq!(resolved(value, &[]), "<>");
}

#[test]
fn the_separators_of_every_jvm_are_known() {
    assert_eq!(resolved("a#{systemProperties['file.separator']}b", &[]), "a/b");
}

#[test]
fn a_default_stands_in_for_an_empty_value_and_may_hold_expressions() {
    let value = "#{jobParameters['a']}?:(#{jobParameters['b']}?:none;);!";
    assert_eq!(resolved(value, &[("a", "1"), ("b", "2")]), "1!");
    assert_eq!(resolved(value, &[("a", ""), ("b", "2")]), "(2)!");
    assert_eq!(resolved(value, &[]), "(none)!");
}

#[test]
fn a_default_binds_to_the_one_expression_before_it() {
    assert_eq!(resolved("#{jobParameters['a']}?:x;#{jobParameters['b']}?:y;.txt", &[]), "xy.txt");
    assert_eq!(resolved("a?:b;#{c}#", &[]), "a?:b;#{c}#");
}

#[test]
fn a_parameter_is_not_substituted_again() {
    let params = [("a", "#{jobParameters['b']}?:x;"), ("b", "no")];
    assert_eq!(resolved("#{jobParameters['a']}", &params), params[0].1);
}

#[test]
fn job_properties_come_from_the_same_list_then_the_step_then_the_job() {
    let all = "#{jobProperties['a']} #{jobProperties['b']} #{jobProperties['c']}";
    let batchlet = artifact("batchlet", &format!("Probe | a=list | say={all}"));
    let body = properties("a=job | b=job | c=job") + &step(&(properties("a=step | b=step") + &batchlet));
    assert_eq!(Own::new().complete(&body, &[]), ["list step job"]);
}

#[test]
fn a_property_that_is_defined_later_is_unknown() {
    let batchlet = artifact("batchlet", "Probe | say=#{jobProperties['a']}#{jobProperties['c']} | c=3");
    assert_eq!(Own::new().complete(&(properties("a=1#{jobProperties['b']} | b=2") + &step(&batchlet)), &[]), ["1"]);
}

#[test]
fn what_substitution_gives_is_checked_before_the_first_step() {
    let sprag = sprag();
    let first = format!(
        r#"<step id="a" next="step">{}</step>"#,
        artifact("batchlet", "osCommandBatchlet | commandLine=touch ran")
    );
    let body = first
        + &step(&chunk(r##"item-count="#{jobParameters['n']}""##, "arrayItemReader | resource=[1]", "noopWriter", ""));
    run(&sprag, &body, &["n=many"]).exits(2).says("`item-count`: expected a whole number").says("line 2");
    assert!(!sprag.folder().join("ran").exists());
    run(&sprag, &body, &["n=5"]).exits(0);
    assert!(sprag.folder().join("ran").exists());
}

#[test]
fn a_plan_is_visible_in_its_own_step_only() {
    let batchlet = artifact("batchlet", "Probe | say=<#{partitionPlan['x']}#{jobProperties['y']}>");
    let (own, plan) = (properties("y=#{partitionPlan['x']}"), properties("x=1"));
    let first = format!(r#"<step id="a" next="step">{own}{batchlet}<partition><plan>{plan}</plan></partition></step>"#);
    assert_eq!(Own::new().complete(&(first + &step(&batchlet)), &[("x", "parameter")]), ["<11>", "<>"]);
}

#[test]
fn an_artifact_gets_its_own_properties_and_the_contexts_hold_the_others() {
    let body = properties("j=1") + &step(&(properties("s=2") + &artifact("batchlet", "Probe | show=true")));
    assert_eq!(Own::new().complete(&body, &[]), [r#"["show"] {"j": "1"} {"s": "2"}"#]);
}

#[test]
fn values_convert_to_booleans_and_numbers_and_unknown_names_are_ignored() {
    let body = step(&artifact("batchlet", "typed | flag=true | count=-3 | share=0.5 | absent=null | other=1"));
    assert_eq!(Own::new().complete(&body, &[]), [r#"true -3 0.5 Some("null")"#]);
}

#[test]
fn an_empty_property_is_not_set() {
    let body = step(&artifact("batchlet", "typed | flag=false | count=1 | share=2 | absent=#{jobParameters['x']}"));
    assert_eq!(Own::new().complete(&body, &[("x", "")]), ["false 1 2 None"]);
}

#[test]
fn names_that_begin_with_jakarta_batch_are_reserved() {
    let body = properties("jakarta.batch.mine=1") + &step(&artifact("batchlet", "Probe"));
    assert!(Own::new().load(&job(&body), &[]).err().unwrap().cause().contains("reserved"));
}

#[test]
fn a_parameter_is_one_argument_of_a_command() {
    let body =
        step(&artifact("batchlet", r#"osCommandBatchlet | commandLine=printf  "<%s>" 'a b' #{jobParameters['x']}"#));
    assert_eq!(run(&sprag(), &body, &["x=c 'd; e"]).exits(0).stdout, "<a b><c 'd; e>");
}
