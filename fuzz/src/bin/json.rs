//! JSON arrays and JSON Lines, as documents and as columns.
#![no_main]

use serde_json::json;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let all = [json!({}), json!({"columns": {"a": "decimal(9,2)", "b": {"path": "c.d"}, "e": "json"}})];
    let (kind, data) = sprag_fuzz::choose(&["json", "jsonl"], data);
    let (settings, content) = sprag_fuzz::choose(&all, data);
    sprag_fuzz::check(kind, content, settings);
});
