use serde_json::json;
use sprag_core::{Context, Result, Resume, State};
use sprag_testkit::Harness;

use crate::support::{Read, assert_says, drain, reader};

fn read(harness: &Harness, content: impl AsRef<[u8]>, resume: Resume<'_>, most: usize) -> Result<Read> {
    let reader = reader("csv", &harness.file("in.csv", content), json!({"columns": {"id": "int"}}));
    drain(reader.open(&Context::default(), resume)?, most)
}

fn after(harness: &Harness, content: impl AsRef<[u8]>, records: usize) -> State {
    read(harness, content, Resume::default(), records).unwrap().position.unwrap()
}

#[test]
fn only_what_follows_the_position_may_change() {
    let harness = Harness::new();
    let position = after(&harness, "id\n1\n2\nx\n", 2);
    let resumed = |content| read(&harness, content, Resume { position: Some(&position), sent: None }, 9);
    let mended = resumed("id\n1\n2\n3\ny\n").unwrap();
    assert_eq!(mended.rows, [r#"{"id":3}"#]);
    assert_says(&mended.reject(), &["line 5"]);
    for changed in ["id\n1\n7\n3\n", "id\n1\n", "ID\n1\n2\n3\n"] {
        assert_says(&resumed(changed).unwrap_err().to_string(), &["in.csv", "has changed"]);
    }
}

#[test]
fn a_window_that_was_sent_may_not_change() {
    let (harness, content) = (Harness::new(), "id\n1\n2\n3\n");
    let (position, sent) = (after(&harness, content, 1), after(&harness, content, 2));
    let resume = Resume { position: Some(&position), sent: Some(&sent) };
    assert_eq!(read(&harness, "id\n1\n2\n4\n", resume, 9).unwrap().rows.len(), 2);
    assert_says(&read(&harness, "id\n1\n5\n3\n", resume, 9).unwrap_err().to_string(), &["has changed"]);
}

#[test]
fn a_last_line_that_has_grown_is_refused() {
    let harness = Harness::new();
    let position = after(&harness, "id\n1", 1);
    let resume = Resume { position: Some(&position), sent: None };
    assert_eq!(read(&harness, "id\n1\n2\n", resume, 9).unwrap().rows, [r#"{"id":2}"#]);
    assert_says(&read(&harness, "id\n12\n", resume, 9).unwrap_err().to_string(), &["line 2", "grown"]);
}

#[test]
fn utf16_resumes_too() {
    let (harness, content) =
        (Harness::new(), Vec::from_iter("\u{feff}id\n1\n2".encode_utf16().flat_map(u16::to_le_bytes)));
    let position = after(&harness, &content, 1);
    assert_eq!(
        read(&harness, &content, Resume { position: Some(&position), sent: None }, 9).unwrap().rows,
        [r#"{"id":2}"#]
    );
}
