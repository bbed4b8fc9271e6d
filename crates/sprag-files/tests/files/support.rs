use std::path::Path;

use serde_json::{Value, json};
use sprag_core::settings::Node;
use sprag_core::{Context, Reader, Registry, Reject, Result, Resume, Source, State, Writer};
use sprag_testkit::{Harness, Job, Report, Shown, Step};

fn choice(kind: &str, path: &Path, mut settings: Value) -> (Registry, Node) {
    settings[if kind == "array" { "resource" } else { "path" }] = json!(path);
    let mut registry = Registry::default();
    sprag_files::register(&mut registry);
    (registry, json!({ kind: settings }).into())
}

pub fn reader(kind: &str, path: &Path, settings: Value) -> Box<dyn Reader> {
    let (registry, node) = choice(kind, path, settings);
    registry.readers.build(&node).unwrap()
}

pub fn writer(kind: &str, path: &Path, settings: Value) -> Box<dyn Writer> {
    let (registry, node) = choice(kind, path, settings);
    registry.writers.build(&node).unwrap()
}

#[derive(Debug, Default)]
pub struct Read {
    pub rows: Vec<String>,
    pub rejects: Vec<Reject>,
    pub comments: u64,
    pub blanks: u64,
    pub position: Option<State>,
}

impl Read {
    /// Its one reject, as a message.
    #[track_caller]
    pub fn reject(&self) -> String {
        assert_eq!(self.rejects.len(), 1, "{self:?}");
        self.rejects[0].error.to_string()
    }
}

/// Reads at most `most` records.
pub fn drain<T: Shown>(mut source: Box<dyn Source<T>>, mut most: usize) -> Result<Read> {
    let mut read = Read::default();
    while most > 0
        && let Some(block) = source.read(most)?
    {
        let chunk = (block.decode)()?;
        chunk.account(block.records)?;
        most -= block.records;
        read.rows.extend(chunk.rows().lines());
        read.rejects.extend(chunk.rejects());
        read.blanks += block.blanks;
        (read.comments, read.position) = (read.comments + block.comments, block.position);
    }
    Ok(read)
}

pub fn read_all<T: Shown>(reader: &impl Reader<T>) -> Result<Read> {
    drain(reader.open(&Context::default(), Resume::default())?, usize::MAX)
}

pub fn read(kind: &str, content: impl AsRef<[u8]>, settings: Value) -> Result<Read> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    read_all(&reader(kind, file.path(), settings))
}

/// The rows of an input that has no bad record.
#[track_caller]
pub fn rows(kind: &str, content: impl AsRef<[u8]>, settings: Value) -> Vec<String> {
    let read = read(kind, content, settings).unwrap();
    assert!(read.rejects.is_empty(), "{read:?}");
    read.rows
}

#[track_caller]
pub fn failure(kind: &str, content: impl AsRef<[u8]>, settings: Value) -> String {
    read(kind, content, settings).unwrap_err().to_string()
}

#[track_caller]
pub fn assert_says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "`{part}` is not in: {message}");
    }
}

/// Runs one step from JSON Lines with these columns to the file `out`.
pub fn convert(harness: &Harness, lines: &str, columns: Value, kind: &str, settings: Value) -> Report {
    let input = reader("jsonl", &harness.file("in", lines), json!({ "columns": columns }));
    harness.run(&Job::new("convert").step(Step::chunks("convert", input, writer(kind, &harness.path("out"), settings))))
}

/// What a writer makes of JSON Lines, or why it fails.
pub fn written(lines: &str, columns: Value, kind: &str, settings: Value) -> Result<Vec<u8>, String> {
    let harness = Harness::new();
    match convert(&harness, lines, columns, kind, settings).error {
        Some(error) => Err(error.to_string()),
        None => Ok(std::fs::read(harness.path("out")).unwrap()),
    }
}

/// The rest of an input after `position`.
pub fn read_on(reader: &impl Reader, position: Option<&State>) -> Result<Read> {
    drain(reader.open(&Context::default(), Resume { position, sent: None })?, usize::MAX)
}

/// The position after this many records.
pub fn position_after(reader: &impl Reader, records: usize) -> State {
    drain(reader.open(&Context::default(), Resume::default()).unwrap(), records).unwrap().position.unwrap()
}

/// The names in a folder, in order.
pub fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        folder.read_dir().unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
