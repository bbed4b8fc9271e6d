//! Every framing of a flat file with every layout, in four encodings.
#![no_main]

use std::sync::LazyLock;

use serde_json::{Value, json};
use sprag_fuzz::{check, choose, file};

const COPYBOOK: &str = "01 R. 05 N PIC 9. 05 A PIC S9 COMP-3. 05 B REDEFINES A PIC X.
    05 T OCCURS 0 TO 3 DEPENDING ON N. 10 C PIC S9V9. 10 D PIC X OCCURS 2. 05 E PIC 9 COMP.";

static LAYOUTS: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let stored = |stored, sign| json!({"width": 2, "stored": stored, "sign": sign, "blank_is_null": true});
    let fixed = json!({"fixed": {"k": {"width": 1}, "a": {"width": 2, "type": "int"}, "b": {"width": 2}}});
    let delimited = json!({"delimited": {"columns": {"k": "text", "a": "int"}}});
    let regex = json!({"regex": r"(?<k>.)(?<a>\d*)"});
    let types = |layout: &Value| {
        let of = |when| json!({"when": when, "layout": layout});
        json!({"records": {"by": "k", "header": of("H"), "details": {"d": of("D"), "e": of("E")}, "trailer": of("T")}})
    };
    let prefixed = |form| json!({"prefix": {"width": 1, "form": form}});
    vec![
        json!(null),
        json!({"fixed": {"a": stored("zoned", "leading"), "b": stored("zoned", "trailing_separate")}}),
        json!({"fixed": {"a": stored("packed", "trailing"), "b": stored("binary", "none")}}),
        json!({"fixed": {"a": stored("implied", "trailing"), "b": {"width": 8, "type": "date", "format": "%Y%m%d"}}}),
        json!({"variable": {"a": prefixed("digits"), "b": {"width": 1}, "c": prefixed("binary")}}),
        json!({"copybook": file("copybook", COPYBOOK.as_bytes())}),
        types(&fixed),
        types(&delimited),
        types(&regex),
        fixed,
        delimited,
        regex,
    ]
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let framings = [
        json!(null),
        json!("lines"),
        json!("fixed"),
        json!("layout"),
        json!("rdw"),
        json!("bdw"),
        json!({"length": 6}),
        json!({"prefix": {"width": 1, "form": "digits"}}),
        json!({"prefix": {"width": 8, "form": "little_endian", "counts_itself": true}}),
    ];
    let (layout, data) = choose(&LAYOUTS, data);
    let (framing, data) = choose(&framings, data);
    let (encoding, data) = choose(&["utf-8", "cp037", "windows-1252", "shift_jis"], data);
    let (widths, data) = choose(&[None, Some("bytes")], data);
    let (short_lines, content) = choose(&[false, true], data);
    let settings = json!({
        "layout": layout, "framing": framing, "encoding": encoding, "widths": widths, "short_lines": short_lines,
    });
    check("flat_file", content, &settings);
});
