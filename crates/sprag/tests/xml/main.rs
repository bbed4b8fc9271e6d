//! Jakarta Batch job XML: through the binary, and through a registry with components of the tests' own.
#![cfg(feature = "cli")]

mod artifacts;
mod faults;
mod files;
mod model;
mod own;
mod resuming;
#[cfg(all(feature = "postgres", feature = "mysql", feature = "mongodb", feature = "cassandra"))]
mod servers;
mod substitution;

use sprag_testkit::{Ran, Sprag};

/// A job whose `body` starts on line 2.
fn job(body: &str) -> String {
    format!("<job id=\"job\" xmlns=\"https://jakarta.ee/xml/ns/jakartaee\" version=\"2.0\">\n{body}\n</job>\n")
}

/// A `<properties>` from `name=value` entries parted by ` | `.
fn properties(entries: &str) -> String {
    let property = |entry: &str| {
        let (name, value) = entry.split_once('=').unwrap();
        let value = value.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
        format!(r#"<property name="{name}" value="{value}"/>"#)
    };
    format!("<properties>{}</properties>", String::from_iter(entries.split_terminator(" | ").map(property)))
}

/// An element from `REF | name=value | ...`.
fn artifact(element: &str, spelled: &str) -> String {
    let (reference, entries) = spelled.split_once(" | ").unwrap_or((spelled, ""));
    format!(r#"<{element} ref="{reference}">{}</{element}>"#, properties(entries))
}

/// A chunk whose reader and writer stand on the two lines after it.
fn chunk(attributes: &str, reader: &str, writer: &str, more: &str) -> String {
    format!("<chunk {attributes}>\n{}\n{}{more}</chunk>", artifact("reader", reader), artifact("writer", writer))
}

fn step(body: &str) -> String {
    format!(r#"<step id="step">{body}</step>"#)
}

fn filter(kind: &str, include: &str, exclude: &str) -> String {
    let list = |tag, classes: &str| {
        String::from_iter(classes.split_whitespace().map(|it| format!(r#"<{tag} class="{it}"/>"#)))
    };
    let (include, exclude) = (list("include", include), list("exclude", exclude));
    format!("<{kind}-exception-classes>{include}{exclude}</{kind}-exception-classes>")
}

fn sprag() -> Sprag {
    Sprag::new(env!("CARGO_BIN_EXE_sprag"))
}

/// Saves the job as `job.xml` and runs it.
fn run(sprag: &Sprag, body: &str, params: &[&str]) -> Ran {
    sprag.file("job.xml", job(body));
    sprag.run(&[&["run", "job.xml"], params].concat())
}

fn copy(sprag: &Sprag, reader: &str, writer: &str) -> Ran {
    run(sprag, &step(&chunk("", reader, writer, "")), &[])
}

fn batchlet(sprag: &Sprag, spelled: &str) -> Ran {
    run(sprag, &step(&artifact("batchlet", spelled)), &[])
}

/// The lines that `mockItemWriter` prints of what the reader gives.
#[track_caller]
fn printed(sprag: &Sprag, reader: &str) -> Vec<String> {
    copy(sprag, reader, "mockItemWriter").exits(0).stdout.lines().map(str::to_owned).collect()
}

/// The names of the files of skipped records in the folder, with their lines.
fn skipped(folder: &std::path::Path) -> Vec<(String, Vec<serde_json::Value>)> {
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let lines = |name: &str| {
        std::fs::read_to_string(folder.join(name)).unwrap().lines().map(|it| it.parse().unwrap()).collect()
    };
    files.filter(|name| name.ends_with(".rejects.jsonl")).map(|name| (name.clone(), lines(&name))).collect()
}
