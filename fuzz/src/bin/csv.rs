//! CSV: the search for the header, the framing and the fields.
#![no_main]

use serde_json::json;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let columns = json!({"a": "int", "b": "text"});
    let all = [
        json!({}),
        json!({"columns": columns}),
        json!({"columns": columns, "header": false, "trim": true, "null_text": "-"}),
        json!({"comments": "#", "keep_blank": true, "skip_last": 1, "stray_quotes": "reject"}),
        json!({"encoding": "shift_jis", "delimiter": "|", "max_record_bytes": 20}),
        json!({"encoding": "utf-16le", "skip_lines": 1}),
    ];
    let (settings, content) = sprag_fuzz::choose(&all, data);
    sprag_fuzz::check("csv", content, settings);
});
