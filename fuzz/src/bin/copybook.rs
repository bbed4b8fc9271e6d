//! The copybook parser, and the layout that it makes. Bytes from 128 on stand for whole clauses.
#![no_main]

use serde_json::json;
use sprag_fuzz::{check, file};

const WORDS: &str = "\n       01 R. |\n       05 |\n       10 |\n       88 Y VALUE 1. |\n      -    '| A| B| C| FILLER|. \
    | PIC X| PIC 9| PIC S9(4)V9| PIC Z9| COMP| COMP-3| COMP-5| OCCURS 2| OCCURS 0 TO 3 DEPENDING ON A| OF B\
    | REDEFINES A| REDEFINES B| SIGN LEADING| SEPARATE| VALUE 'a'| VALUE ZERO| VALUE ALL ''| JUST| INDEXED BY I\
    | 05 A PIC 9.| 05 B PIC X.| 10 C PIC S9 COMP-3.";

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let words: Vec<&str> = WORDS.split('|').collect();
    let word = |byte: &u8| words.get(usize::from(byte.wrapping_sub(128)) / 3).map(|word| word.bytes().collect());
    let text: Vec<u8> = data.iter().flat_map(|byte| word(byte).unwrap_or(vec![*byte])).collect();
    let layout = json!({"copybook": {"path": file("copybook", &text), "blank_is_null": true}});
    check(
        "flat_file",
        &[0xf1, 0xf2, 0x1c, 0x40].repeat(6),
        &json!({"layout": layout, "encoding": "cp037", "framing": "layout"}),
    );
});
