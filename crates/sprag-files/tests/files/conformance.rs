use std::path::PathBuf;

use serde_json::{Value, json};
use sprag_core::Classify;
use sprag_files::{ArrayReader, FlatFileReader, LineWriter};
use sprag_testkit::{check_reader, check_writer, check_writer_of};

use crate::support::{read_all, reader, writer};

/// Makes files of `n` records between a head and a tail, with `#` in a record standing for its number.
fn files(folder: &tempfile::TempDir, parts: [&'static str; 4]) -> impl Fn(usize) -> PathBuf {
    let [head, record, between, tail] = parts;
    move |count| {
        let records: Vec<_> = (1..=count).map(|id| record.replace('#', &id.to_string())).collect();
        let path = folder.path().join(count.to_string());
        std::fs::write(&path, format!("{head}{}{tail}", records.join(between))).unwrap();
        path
    }
}

fn numbered(count: usize, row: &str) -> Vec<String> {
    (1..=count).map(|id| row.replace('#', &id.to_string())).collect()
}

#[test]
fn every_reader_conforms() {
    let (id, columns) = (r#"{"id":#}"#, json!({"id": "int"}));
    let cases = [
        ("csv", ["\u{feff}Title\r\nid;x\r\n", "#;\"a\r\nb\"", "\r\n\r\n", ""], json!({"columns": columns}), id),
        ("csv", ["id\n", "#\n", "", "sum\n"], json!({"columns": columns, "skip_last": 1}), id),
        ("jsonl", ["", id, "\n", ""], json!({}), id),
        ("json", [" [\n", "{\n\"id\": #}", " ,", "]\n"], json!({"columns": columns}), id),
        ("array", ["[", "#", ",", "]"], json!({"type": "int"}), r#"{"value":#}"#),
        ("flat_file", ["# a\n", "#\r", "", "# z"], json!({}), r##"{"line":"#"}"##),
        ("flat_file", ["", " #\n", "", ""], json!({"layout": {"fixed": {"id": {"width": 2, "type": "int"}}}}), id),
        ("flat_file", ["", "#\n", "", ""], json!({"layout": {"delimited": {"columns": columns}}}), id),
        ("flat_file", ["", "n#\n", "", ""], json!({"layout": {"regex": {"pattern": "n(.)", "columns": columns}}}), id),
    ];
    for (kind, parts, settings, row) in cases {
        let folder = tempfile::tempdir().unwrap();
        let (file, settings) = (files(&folder, parts), &settings);
        check_reader(|count| {
            let path = file(count);
            (move || reader(kind, &path, settings.clone()), numbered(count, row))
        });
    }
}

#[test]
fn the_typed_readers_conform() {
    let folder = tempfile::tempdir().unwrap();
    let file = files(&folder, ["[", "[#,true]", ",", "]"]);
    check_reader(|count| {
        let path = file(count);
        (move || ArrayReader::new(path.clone()).items::<(u8, bool)>(), numbered(count, "(#, true)"))
    });
    let file = files(&folder, ["", "#", "\n", ""]);
    check_reader(|count| {
        let path = file(count);
        let mapper = |line: &str, number: u64| Ok((line.parse::<u8>().or_bad_record()?, number));
        (move || FlatFileReader::new(&path).map_lines(mapper), numbered(count, "(#, #)"))
    });
}

fn check_round_trip(kind: &'static str, settings: &Value) {
    let (folder, mut count) = (tempfile::tempdir().unwrap(), 0);
    check_writer(|| {
        count += 1;
        let path = folder.path().join(format!("{count}/out"));
        let mut reading = settings.clone();
        if kind == "csv" {
            reading["columns"] = json!({"id": "bigint"});
        }
        let written = reader(kind, &path, reading);
        let id = |row: &String| row.parse::<Value>().unwrap()["id"].as_i64().unwrap();
        (
            move || writer(kind, &path, settings.clone()),
            move || read_all(&written).unwrap().rows.iter().map(id).collect(),
        )
    });
}

#[test]
fn the_csv_and_flat_file_writers_conform() {
    check_round_trip("csv", &json!({}));
    check_round_trip(
        "flat_file",
        &json!({"layout": {"fixed": {"id": {"width": 3, "type": "int"}, "name": {"width": 9}}}}),
    );
}

#[test]
fn the_json_writers_conform() {
    check_round_trip("json", &json!({}));
    check_round_trip("jsonl", &json!({}));
}

#[test]
fn the_line_writer_conforms() {
    let (folder, mut count) = (tempfile::tempdir().unwrap(), 0);
    check_writer_of(&(), Vec::from_iter, || {
        count += 1;
        let path = folder.path().join(count.to_string());
        let writer = LineWriter::new(&path);
        (
            move || writer.clone(),
            move || std::fs::read_to_string(&path).unwrap().lines().map(|id| id.parse().unwrap()).collect(),
        )
    });
}
