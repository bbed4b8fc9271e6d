use serde_json::{Value, json};
use sprag_core::{Context, ErrorKind, Reader};
use sprag_files::ArrayReader;

use crate::support::{assert_says, failure, read, read_all, rows, written};

#[test]
fn documents_pass_untouched() {
    let document = r#"{"z":1.10, "a":12345678901234567890123,"e":"\u00e9"}"#;
    assert_eq!(rows("jsonl", format!("\u{feff} {document}\r\n\r\n"), json!({})), [document]);
    assert_eq!(rows("json", format!("[{document}]"), json!({})), [document]);
}

#[test]
fn elements_are_found_at_every_split() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = || {
        (0..random.usize(..40))
            .map(|_| random.choice("\\\\\"{}[],é\n".chars().collect::<Vec<_>>()).unwrap())
            .collect::<String>()
    };
    let element = |id| if id % 4 == 0 { json!(text()) } else { json!({"a": [text(), {"b": id}], "c": text()}) };
    let elements: Vec<Value> = (0..100).map(element).collect();
    let content = serde_json::to_string_pretty(&elements).unwrap();
    for size in 260..330 {
        let read = rows("json", &content, json!({"max_record_bytes": size}));
        assert_eq!(read.iter().map(|row| row.parse::<Value>().unwrap()).collect::<Vec<_>>(), elements);
    }
}

#[test]
fn a_broken_array_stops_the_step_at_its_line() {
    for (content, cause) in [
        ("[1,\n2", "ends before"),
        ("[1,\n]", "spare comma"),
        ("[1\n2]", "expected `,`"),
        ("[1]\n[2]", "follows"),
        ("\n{\"a\":1}", "jsonl"),
        ("[\n{\"a\":\"x},\n{}]", "not closed"),
    ] {
        assert_says(&failure("json", content, json!({})), &["line 2", cause]);
    }
    assert_says(&read("json", "[{},\n{\"a\":tru},{}]", json!({})).unwrap().reject(), &["line 2", "no JSON"]);
}

#[test]
fn an_array_gives_text_typed_values_or_documents() {
    let inline = |text: &str| read_all(&ArrayReader::new(text)).unwrap();
    assert_eq!(inline(r#" ["a", 1.50, null]"#).rows, [r#"{"value":"a"}"#, r#"{"value":"1.50"}"#, r#"{"value":null}"#]);
    assert_eq!(inline(r#"[{"a":1}]"#).rows, [r#"{"a":1}"#]);
    assert_says(&inline(r#"["a", {}]"#).reject(), &["type: json"]);
    assert_says(&inline("[{}, 1]").reject(), &["type: json"]);
    assert_eq!(rows("array", r#"[1, "2"]"#, json!({"type": "int"})), [r#"{"value":1}"#, r#"{"value":2}"#]);
    assert_eq!(rows("array", r#"[{"A":1}]"#, json!({"columns": {"a": "int"}})), [r#"{"a":1}"#]);
    assert_eq!(ArrayReader::new("[a]").check(&Context::default()).unwrap_err().kind(), ErrorKind::BadJob);
}

#[test]
fn the_json_writer_makes_one_array() {
    let write = |lines| written(lines, json!({"a": "decimal(3,2)"}), "json", json!({})).unwrap();
    assert_eq!(write(""), b"[\n]\n");
    assert_eq!(write("{\"a\":1}\n{}"), b"[\n{\"a\":1.00},\n{\"a\":null}\n]\n");
}
