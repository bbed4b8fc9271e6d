//! Extended JSON to BSON and back. Bytes from 128 on stand for whole tokens.
#![no_main]
#![allow(dead_code, unused_imports, reason = "only a part of each module is under test")]

#[path = "../../../crates/sprag-mongodb/src/columns.rs"]
mod columns;
#[path = "../../../crates/sprag-mongodb/src/json/mod.rs"]
mod json;
#[path = "../../../crates/sprag-mongodb/src/raw.rs"]
mod raw;

const WORDS: &str = r#"{"a":|,"b":|{"$oid":|{"$date":|{"$numberInt":|{"$numberLong":|{"$numberDouble":|{"$numberDecimal":|{"$uuid":|{"$code":|,"$scope":|{"$minKey":|{"$timestamp":{"t":1,"i":|{"$binary":{"subType":"00","base64":|"1"|"1.50"|"NaN"|"2024-02-29T00:00:00Z"|1e400|9223372036854775808|"\ud83d|null|true|}"#;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut stored = Vec::new();
    if json::parse_document(&format!(r#"{{"x":{}}}"#, sprag_fuzz::spell(WORDS, data)), &mut stored).is_err() {
        return;
    }
    let (printed, mut again) = (json::to_text(raw::view(&stored).unwrap()).unwrap(), Vec::new());
    json::parse_document(&printed, &mut again).unwrap();
    assert_eq!(json::to_text(raw::view(&again).unwrap()).unwrap(), printed);
});
