//! The JSON scanner against serde_json, and projections, which also unwrap Extended JSON.
#![no_main]

use sprag_core::column::{BatchBuilder, Columns};
use sprag_core::document::{Projection, check};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let wrappers = ["", r#"{"a":"#, r#"{"a":{"$numberDecimal":"#, r#"{"t":{"$date":"#, r#"{"b":{"c":"#];
    let (start, rest) = sprag_fuzz::choose(&wrappers, data);
    let text = format!("{start}{}{}", String::from_utf8_lossy(rest), "}".repeat(start.matches('{').count()));
    if serde_json::from_str::<serde_json::Value>(&text).is_ok() {
        assert!(check(text.as_bytes(), 0..text.len()).is_ok(), "{text}");
    } else if check(text.as_bytes(), 0..text.len()).is_ok() {
        // serde_json has limits of its own on values, but none on their syntax.
        assert!(serde_json::from_str::<&serde_json::value::RawValue>(&text).is_ok(), "{text}");
    }
    let columns = r#"{"a": "decimal(9,2)", "t": "timestamptz", "c": {"path": "b.c"}, "j": "json"}"#;
    let columns: Columns = serde_json::from_str(columns).unwrap();
    let mut builder = BatchBuilder::new(&columns, 1).unwrap();
    let is_taken = Projection::new(&columns).push(&text, &mut builder).is_ok();
    assert_eq!(builder.finish().unwrap().num_rows(), usize::from(is_taken));
});
