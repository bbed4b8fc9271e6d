//! Several types of record in one file.

use serde_json::{Value, json};
use sprag_core::{Context, Resume};
use sprag_testkit::{Harness, check_reader};

use crate::support::{assert_says, failure, read, reader, rows, written};

fn of(when: &str, columns: Value) -> Value {
    json!({"when": when, "layout": {"delimited": {"columns": columns}}})
}

fn feed() -> Value {
    json!({"layout": {"records": {
        "by": "kind",
        "header": of("H", json!({"kind": "text", "day": {"type": "date", "format": "%Y%m%d"}})),
        "details": {
            "payment": of("D", json!({"kind": "text", "id": "int", "amount": "decimal(9,2)"})),
            "note": of("N", json!({"kind": "text", "id": "bigint", "text": "text"})),
        },
        "trailer": of("T", json!({"kind": "text", "count": "int"})),
    }}})
}

#[test]
fn details_arrive_in_one_schema_with_their_header() {
    let found = read("flat_file", "H,20260105\nD,1,10.00\n\"N\",2,hi\nX,3\nD,x,1\nT,2\n\n", feed()).unwrap();
    let rows = [
        r#"{"record_type":"payment","id":1,"amount":10.00,"text":null,"header_day":"2026-01-05"}"#,
        r#"{"record_type":"note","id":2,"amount":null,"text":"hi","header_day":"2026-01-05"}"#,
    ];
    assert_eq!(found.rows, rows);
    assert_says(&found.rejects[0].error.to_string(), &["line 4", r#"`kind` is "D", or `kind` is "N""#, "X,3"]);
    assert_says(&found.rejects[1].error.to_string(), &["line 5", "`id`"]);
}

#[test]
fn f9_a_file_has_its_header_first_and_its_trailer_last() {
    for (content, parts) in [
        ("H,20260105\nD,1,10.00\n", ["line 3", r#"expected a trailer (`kind` is "T")"#, "found the end"]),
        ("H,20260105\nT,0\nD,1,10.00\n", ["line 3", "expected the end of the file", "D,1,10.00"]),
        ("D,1,10.00\nT,1\n", ["line 1", "expected a header", "D,1,10.00"]),
        ("", ["line 1", "expected a header", "found the end"]),
        ("H,20260105\nT,x\n", ["line 2", "the trailer", "`count`"]),
    ] {
        assert_says(&failure("flat_file", content, feed()), &parts);
    }
    let mut settings = feed();
    settings["allow_empty"] = json!(true);
    assert!(rows("flat_file", "", settings).is_empty());
}

#[test]
fn a_reader_of_types_conforms() {
    let folder = tempfile::tempdir().unwrap();
    check_reader(|count| {
        let (path, ids) = (folder.path().join(count.to_string()), 1..=count);
        let details: String = ids.clone().map(|id| format!("D,{id},1\n")).collect();
        std::fs::write(&path, format!("H,20260105\n{details}T,{count}")).unwrap();
        let row = |id| {
            format!(r#"{{"record_type":"payment","id":{id},"amount":1.00,"text":null,"header_day":"2026-01-05"}}"#)
        };
        (move || reader("flat_file", &path, feed()), ids.map(row).collect())
    });
}

#[test]
fn the_type_of_a_written_row_is_chosen_by_its_column() {
    let mut settings = feed();
    settings["layout"]["records"]["header"]["fields"] = json!({"day": {"value": "2026-01-05"}});
    settings["layout"]["records"]["trailer"]["fields"] = json!({"count": {"value": "9"}});
    let columns = json!({"record_type": "text", "id": "int", "amount": "decimal(9,2)", "text": "text"});
    let write = |lines, settings: &Value| written(lines, columns.clone(), "flat_file", settings.clone());
    let lines =
        "{\"record_type\":\"note\",\"id\":1,\"text\":\"a,b\"}\n{\"record_type\":\"payment\",\"id\":2,\"amount\":3}";
    assert_eq!(write(lines, &settings).unwrap(), b"H,20260105\nN,1,\"a,b\"\nD,2,3.00\nT,9\n");
    assert_eq!(write("", &settings).unwrap(), b"H,20260105\nT,9\n");
    assert_says(&write(r#"{"record_type":"notes"}"#, &settings).unwrap_err(), &["\"notes\"", "`note`"]);
    settings["layout"]["records"]["trailer"]["fields"] = json!({"count": {"from": "totals.count"}});
    assert_says(&write("", &settings).unwrap_err(), &["`totals.count`"]);
}

#[test]
fn a_header_alone_still_gives_its_values() {
    let (mut settings, harness, cx) = (feed(), Harness::new(), Context::default());
    settings["layout"]["records"]["trailer"] = Value::Null;
    reader("flat_file", &harness.file("in", "H,20260105\n"), settings).open(&cx, Resume::default()).unwrap();
    assert_eq!(cx.step.values()["header.day"].to_string(), "2026-01-05");
}

#[test]
fn text_beside_binary_records_counts_bytes() {
    let (kind, binary) = (json!({"width": 1}), json!({"prefix": {"width": 1, "form": "binary"}}));
    let settings = json!({"layout": {"records": {
        "by": "kind",
        "header": {"when": "H", "layout": {"fixed": {"kind": kind, "by": {"width": 3, "value": "é"}}}},
        "details": {"d": {"when": "D", "layout": {"variable": {"kind": kind, "a": binary}}}},
    }}});
    let bytes = written(r#"{"a":"x"}"#, json!({"a": "text"}), "flat_file", settings.clone()).unwrap();
    assert_eq!(rows("flat_file", bytes, settings), [r#"{"record_type":"d","a":"x","header_by":"é"}"#]);
}
