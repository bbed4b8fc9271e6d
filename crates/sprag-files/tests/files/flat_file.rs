use serde_json::{Value, json};
use sprag_core::Error;
use sprag_files::FlatFileReader;
use sprag_testkit::Harness;

use crate::support::{assert_says, failure, read, read_all, rows, written};

fn fixed(widths: &[u32]) -> Value {
    let fields = ["a", "b", "c"].iter().zip(widths).map(|(name, width)| (name.to_string(), json!({"width": width})));
    json!({"fixed": fields.collect::<serde_json::Map<_, _>>()})
}

#[test]
fn f3_widths_count_the_declared_unit() {
    let (content, settings) = (
        b"\x37\x93\x8C\x8B\x9E\x34\x32",
        |widths| json!({"layout": fixed(widths), "widths": "bytes", "encoding": "shift_jis"}),
    );
    assert_eq!(rows("flat_file", content, settings(&[1, 4, 2])), [r#"{"a":"7","b":"東京","c":"42"}"#]);
    assert_says(
        &read("flat_file", content, settings(&[1, 3, 3])).unwrap().reject(),
        &["line 1", "`b`", "middle of a character"],
    );
    assert_eq!(rows("flat_file", "𠀋x42", json!({"layout": fixed(&[2, 2])})), [r#"{"a":"𠀋x","b":"42"}"#]);
    assert_says(&read("flat_file", "é123", json!({"layout": fixed(&[2, 3])})).unwrap().reject(), &["`widths`"]);
}

#[test]
fn a_line_of_the_wrong_length_is_bad() {
    let layout = json!({"fixed": {"a": {"width": 3}, "n": {"width": 3, "type": "int"}}});
    let read = read("flat_file", "ab 123\nab 12\nab 1234\nab 123  \n", json!({"layout": layout})).unwrap();
    assert_eq!((read.rows, read.rejects.len()), (vec![r#"{"a":"ab","n":123}"#.to_owned(); 2], 2));
    assert_eq!(rows("flat_file", "ab", json!({"layout": layout, "short_lines": true})), [r#"{"a":"ab","n":null}"#]);
}

#[test]
fn comments_start_in_column_one_and_are_counted() {
    let content = "# one\n a#\n// two\n\n#three";
    let counted = |settings| read("flat_file", content, settings).map(|read| (read.rows.len(), read.comments)).unwrap();
    assert_eq!(counted(json!({})), (2, 2));
    assert_eq!(counted(json!({"comments": ["#", "//"]})), (1, 3));
    assert_eq!(counted(json!({"comments": false})), (4, 0));
    assert_eq!(counted(json!({"keep_blank": true})), (3, 2));
}

#[test]
fn a_comment_that_fits_the_layout_stops_the_step() {
    let delimited = json!({"delimited": {"columns": {"a": "text", "b": "int"}}});
    for layout in [fixed(&[3, 2]), delimited, json!({"regex": r"(?<a>.+),(?<b>\d)"})] {
        let content = "# a note\n#hi\nabc,1\n#77,2\n";
        assert_says(&failure("flat_file", content, json!({"layout": layout})), &["line 4", "`comments"]);
        assert_eq!(rows("flat_file", content, json!({"layout": layout, "comments": "#"})).len(), 1);
    }
}

#[test]
fn a_mapper_gets_true_line_numbers() {
    let harness = Harness::new();
    let mapper = |line: &str, number: u64| {
        if line == "bad" { Err(Error::bad_record("no")) } else { Ok(format!("{number} {line}")) }
    };
    let read = read_all(&FlatFileReader::new(harness.file("in", "#\r\na\r\n\r\nbad\r\nb")).map_lines(mapper)).unwrap();
    assert_eq!(read.rows, [r#""2 a""#, r#""5 b""#]);
    assert_says(&read.reject(), &["line 4"]);
}

#[test]
fn f10_fixed_output_cuts_only_text_and_only_if_asked() {
    let write = |line, truncate| {
        let fields = json!({"name": {"width": 5, "truncate": truncate}, "amount": {"width": 4, "zeros": true}});
        written(line, json!({"name": "text", "amount": "int"}), "flat_file", json!({"layout": {"fixed": fields}}))
    };
    assert_says(&write(r#"{"name":"ABCDEFG","amount":1}"#, false).unwrap_err(), &["`name`"]);
    assert_says(&write(r#"{"name":"A","amount":12345}"#, true).unwrap_err(), &["`amount`"]);
    assert_eq!(write(r#"{"name":"ÄBCDEFG","amount":-12}"#, true).unwrap(), "ÄBCDE-012\n".as_bytes());
}

#[test]
fn a_line_break_never_splits_a_written_record() {
    for layout in [json!(null), fixed(&[5]), json!({"delimited": {}})] {
        let result = written(r#"{"a":"x\ny"}"#, json!({"a": "text"}), "flat_file", json!({"layout": layout}));
        assert_says(&result.unwrap_err(), &["line break"]);
    }
}
