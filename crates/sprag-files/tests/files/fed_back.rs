use std::path::Path;

use serde_json::{Value, json};
use sprag_core::{Batch, Context, Opening, Writer};
use sprag_files::RejectsFile;
use sprag_testkit::Harness;

use crate::support::{Read, assert_says, position_after, read_all, read_on, reader};

/// Writes the rejects of reading `input` to a file, mends its text, and reads that with the same settings.
pub fn feed_back(
    kind: &str,
    input: &Path,
    settings: &Value,
    mend: impl Fn(String) -> String,
) -> sprag_core::Result<Read> {
    let (cx, path) = (Context::default(), input.with_file_name("rejects"));
    let rejects = read_all(&reader(kind, input, settings.clone())).unwrap().rejects;
    let batch = Batch { rows: &rejects, records: &[], first_record: 0, careful: true };
    let output = RejectsFile::new(path.clone().into()).prepare(&cx, &()).unwrap();
    let mut sink = output.open(&cx, Opening::default()).unwrap();
    sink.write(&batch, output.encode(&batch, &mut Vec::new()).unwrap()).unwrap();
    std::fs::write(&path, mend(std::fs::read_to_string(&path).unwrap())).unwrap();
    read_all(&reader(kind, &path, settings.clone()))
}

#[test]
fn each_reject_is_read_by_its_own_header_and_keeps_its_place() {
    let harness = Harness::new();
    harness.file("a.csv", "Title\nid,name\n1,a\n2?,\"b\nb\"\n3?,c\nend\n");
    harness.file("b.csv", "Title\nsep=:\nname:id\nd:4?\ne:5!\nend\n");
    let settings = json!({
        "columns": {"id": "int", "name": "text"}, "skip_lines": 1, "skip_last": 1, "file_column": "f", "line_column": "l"
    });
    let read = feed_back("csv", &harness.path("*.csv"), &settings, |text| text.replace('?', "")).unwrap();
    let rows = [
        r#"{"id":2,"name":"b\nb","f":"a.csv","l":4}"#,
        r#"{"id":3,"name":"c","f":"a.csv","l":6}"#,
        r#"{"id":4,"name":"d","f":"b.csv","l":4}"#,
    ];
    assert_eq!(read.rows, rows);
    assert_says(&read.reject(), &["b.csv, line 5"]);
    assert_eq!(read.rejects[0].origin.hints["header"], "name:id");
    let again = reader("csv", &harness.path("rejects"), settings);
    assert_eq!(read_on(&again, Some(&position_after(&again, 1))).unwrap().rows, rows[1..]);
}

#[test]
fn other_encodings_and_bytes_that_are_no_text_can_be_mended() {
    let harness = Harness::new();
    let mended = |content: &[u8], encoding: &str, from: &str, to: &str| {
        let settings = json!({"columns": {"id": "int", "name": "text"}, "encoding": encoding});
        feed_back("csv", &harness.file("in", content), &settings, |text| text.replace(from, to))
    };
    let utf16: Vec<u8> = "id,name\n1?,\\Café".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (content, encoding, from, to) in [
        (&b"id,name\n1?,\\Caf\xE9"[..], "windows-1252", "?", ""),
        (&utf16, "utf-16le", "?", ""),
        (b"id,name\n1,\\Caf\xE9", "utf-8", r"\\xE9", "é"),
    ] {
        assert_eq!(mended(content, encoding, from, to).unwrap().rows, [r#"{"id":1,"name":"\\Café"}"#], "{encoding}");
    }
    for key in ["record", "left out"] {
        let unmended = mended(b"id,name\n1,\\Caf\xE9", "utf-8", "\"record\":", &format!("\"{key}\":")).unwrap();
        assert_eq!(unmended.rejects[0].origin.bytes.as_deref(), Some(&b"1,\\Caf\xE9"[..]));
    }
    assert_says(
        &mended(b"id,name\n?,a\n!,b", "utf-8", "!,b", "\"").unwrap_err().to_string(),
        &["rejects, line 2", "JSON"],
    );
}

#[test]
fn every_reader_takes_its_rejects_back() {
    let (harness, columns) = (Harness::new(), json!({"columns": {"value": "int"}}));
    let fixed = json!({"layout": {"fixed": {"value": {"width": 2, "type": "int"}}}, "skip_lines": 1});
    for (kind, content, settings) in [
        ("jsonl", r#"{"value":"1?"}"#, &columns),
        ("json", "[{\n\"value\":\"1?\"}]", &columns),
        ("array", r#"["1?"]"#, &json!({"type": "int"})),
        ("flat_file", "top\n1?\n", &fixed),
        ("csv", "1?\n", &json!({"columns": {"value": "int"}, "header": false})),
    ] {
        let read = feed_back(kind, &harness.file("in", content), settings, |text| text.replace('?', "0")).unwrap();
        assert_eq!(read.rows, [r#"{"value":10}"#], "{kind}");
    }
}
