//! The SQL statement scanner. Its source is compiled in by itself, which spares building the drivers.
#![no_main]

#[allow(dead_code)]
#[path = "../../../crates/sprag-sql/src/text/scan.rs"]
mod scan;

mod dialect {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Dialect {
        Sqlite,
        Postgres,
        MySql,
    }
}

use dialect::Dialect;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (dialect, text) = sprag_fuzz::choose(&[Dialect::Sqlite, Dialect::Postgres, Dialect::MySql], data);
    let (text, mut end) = (String::from_utf8_lossy(text), 0);
    for token in scan::scan(&text, *dialect).unwrap_or_default() {
        assert!(token.start >= end && token.text == &text[token.start..token.end()]);
        end = token.end();
        token.name();
    }
});
