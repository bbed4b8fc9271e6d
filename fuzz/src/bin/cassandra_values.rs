//! Durations and varints, from text and from the server's bytes.
#![no_main]
#![allow(dead_code, reason = "only a part of each module is under test")]

#[path = "../../../crates/sprag-cassandra/src/value/duration.rs"]
mod duration;
#[path = "../../../crates/sprag-cassandra/src/value/number.rs"]
mod number;

type Write = fn(&str, &mut Vec<u8>) -> Option<()>;
type Text = fn(&[u8]) -> Option<String>;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let codecs: [(Write, Text); 2] =
        [(duration::write, duration::text), (number::write_varint_text, number::varint_text)];
    for (write, text) in codecs {
        text(data);
        let (mut stored, mut again) = (Vec::new(), Vec::new());
        if write(&sprag_fuzz::spell("mo|ms|us|ns|2147483648|9223372036854775807", data), &mut stored).is_some() {
            write(&text(&stored).unwrap(), &mut again).unwrap();
            assert_eq!(stored, again);
        }
    }
});
