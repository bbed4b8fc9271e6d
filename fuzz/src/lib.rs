//! What the targets share: reading bytes as a file, through the readers that a job file names.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::{Value, json};
use sprag_core::column::ColumnView;
use sprag_core::{Context, Reader, Registry, Resume, State};

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    let mut registry = Registry::default();
    sprag_files::register(&mut registry);
    registry
});

/// A file with this content, which takes the place of the last one of that name.
pub fn file(name: &str, content: &[u8]) -> PathBuf {
    static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
    let path = FOLDER.path().join(name);
    std::fs::write(&path, content).unwrap();
    path
}

/// The choice that the first byte makes, and the bytes after it.
pub fn choose<'a, T>(choices: &'a [T], data: &'a [u8]) -> (&'a T, &'a [u8]) {
    let (first, rest) = data.split_first().unwrap_or((&0, &[]));
    (&choices[usize::from(*first) % choices.len()], rest)
}

/// The bytes as text, where each one from 128 on stands for one of the `|`-separated words.
pub fn spell(words: &str, data: &[u8]) -> String {
    let words: Vec<&str> = words.split('|').collect();
    let spell = |byte: &u8| match byte.checked_sub(128) {
        Some(word) => words[usize::from(word) % words.len()].to_owned(),
        None => char::from(*byte).to_string(),
    };
    data.iter().map(spell).collect()
}

/// The reader of this kind.
pub fn reader(kind: &str, path: &Path, settings: &Value) -> Box<dyn Reader> {
    let mut settings = settings.clone();
    settings["path"] = json!(path);
    REGISTRY.readers.build(&json!({ kind: settings }).into()).unwrap()
}

/// Every row as text and the number of rejects, or `None` if the input stops the step.
/// With `reopens`, each of the first blocks is read by a source of its own.
fn read(reader: &dyn Reader, limit: usize, mut reopens: usize) -> Option<(Vec<Vec<String>>, usize)> {
    let open = |position: Option<&State>| reader.open(&Context::default(), Resume { position, sent: None });
    let (mut source, mut rows, mut rejects) = (open(None).ok()?, Vec::new(), 0);
    while let Some(block) = source.read(limit).ok()? {
        let chunk = (block.decode)().ok()?;
        chunk.account(block.records).expect("every record is accounted for");
        let views = ColumnView::all(chunk.rows()).unwrap();
        let row = |row| views.iter().map(|view| format!("{:?}", view.value(row))).collect();
        rows.extend((0..chunk.rows().num_rows()).map(row));
        rejects += chunk.rejects().count();
        if reopens > 0 {
            (source, reopens) = (open(block.position.as_ref()).expect("an unchanged input resumes"), reopens - 1);
        }
    }
    Some((rows, rejects))
}

/// Reads `content` at once, and record by record with resumes. Both must come to the same.
pub fn check(kind: &str, content: &[u8], settings: &Value) {
    let reader = reader(kind, &file("input", content), settings);
    assert_eq!(read(&*reader, 1 << 20, 0), read(&*reader, 1, 2), "with {settings}");
}
