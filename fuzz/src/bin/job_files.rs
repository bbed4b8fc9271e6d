//! Job files, and the small languages inside them. A job is loaded and checked, never run.
#![no_main]

use std::sync::{Arc, LazyLock};

use sprag_fuzz::{choose, file, spell};

const WORDS: &str = "${|}|:p|#{jobParameters['p']}|?:|;|\n  |- |: |name|steps|read|csv|path|&a |*a|<step id=\"s\">|</step>\
    |<flow id=\"f\">|</flow>|<end on=\"*\"/>|round(| AND | IS NULL|CASE WHEN | THEN | END|1.50|SELECT * FROM t| WHERE \
    |INSERT INTO t VALUES (|BEGIN BATCH |$$|/*|--|{\"a\":|{\"$oid\":|ParseInt|Optional,|ParseDate('|postgresql://|é";

/// Steps whose `HOLE` is a text.
const YAML: [&str; 5] = [
    "read: {csv: {path: HOLE}}, write: {csv: {path: o}}",
    "read: {csv: {path: i}}, transform: [filter: HOLE], write: {csv: {path: o}}",
    "read: {sql: {url: 'sqlite:d', query: HOLE, key: a}}, write: {csv: {path: o}}",
    "read: {mongodb: {url: 'mongodb://localhost/d', collection: c, filter: HOLE}}, write: {csv: {path: o}}",
    "task: {cassandra: {url: 'cassandra://localhost/d', statements: HOLE}}",
];

/// An artifact, its property under test, and its other properties.
const XML: [(&str, &str, &[(&str, &str)]); 6] = [
    ("csvItemReader", "resource", &[("beanType", "java.util.Map")]),
    ("csvItemReader", "cellProcessors", &[("resource", "i"), ("beanType", "java.util.Map")]),
    ("mongoItemReader", "criteria", &[("uri", "mongodb://localhost/d.c")]),
    ("jdbcBatchlet", "url", &[("sqls", "DELETE FROM t")]),
    ("jdbcBatchlet", "sqls", &[("url", "jdbc:sqlite:d")]),
    ("osCommandBatchlet", "commandLine", &[]),
];

fn yaml(step: &str, text: &str) -> String {
    let step = step.replace("HOLE", &serde_json::to_string(text).unwrap());
    format!("name: j\nparams: {{p: text}}\nsteps: [{{name: s, {step}}}]")
}

fn xml(body: &str) -> String {
    format!(r#"<job id="j" xmlns="https://jakarta.ee/xml/ns/jakartaee" version="2.0">{body}</job>"#)
}

fn artifact(name: &str, properties: &[(&str, &str)]) -> String {
    let escape = |value: &str| value.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
    let property = |(name, value): &(&str, &str)| format!(r#"<property name="{name}" value="{}"/>"#, escape(value));
    let rest =
        format!(r#"ref="{name}"><properties>{}</properties>"#, String::from_iter(properties.iter().map(property)));
    let writer =
        r#"<writer ref="jsonItemWriter"><properties><property name="resource" value="o"/></properties></writer>"#;
    if name.ends_with("Batchlet") {
        xml(&format!(r#"<step id="s"><batchlet {rest}</batchlet></step>"#))
    } else {
        xml(&format!(r#"<step id="s"><chunk><reader {rest}</reader>{writer}</chunk></step>"#))
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    static REGISTRY: LazyLock<Arc<sprag::Registry>> = LazyLock::new(|| Arc::new(sprag::registry()));
    let (kind, data) = choose(&[0, 1, 2, 2, 2, 3, 3, 3], data);
    let path = match kind {
        0 => file("job.yaml", spell(WORDS, data).as_bytes()),
        1 => file("job.xml", xml(&spell(WORDS, data)).as_bytes()),
        2 => {
            let (step, data) = choose(&YAML, data);
            file("job.yaml", yaml(step, &spell(WORDS, data)).as_bytes())
        }
        _ => {
            let ((name, property, others), data) = choose(&XML, data);
            file("job.xml", artifact(name, &[&[(*property, &*spell(WORDS, data))], *others].concat()).as_bytes())
        }
    };
    let _ = sprag::jobfile::load(&path, &[("p".into(), "1".into())], &REGISTRY).and_then(|job| job.check());
});
