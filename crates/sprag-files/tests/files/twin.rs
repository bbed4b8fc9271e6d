//! The fast CSV code against csv-core, at every buffer split.

use csv_core::ReadFieldResult;
use serde_json::{Value, json};

use crate::support::{read, rows, written};

fn slow_twin(mut input: &[u8]) -> Vec<Vec<String>> {
    let (mut parser, mut records, mut record, mut field) =
        (csv_core::Reader::new(), Vec::new(), Vec::new(), Vec::new());
    loop {
        let mut out = [0; 256];
        let (result, read, written) = parser.read_field(input, &mut out);
        input = &input[read..];
        field.extend_from_slice(&out[..written]);
        match result {
            ReadFieldResult::End => return records,
            ReadFieldResult::Field { record_end } => {
                record.push(String::from_utf8(std::mem::take(&mut field)).unwrap());
                records.extend(record_end.then(|| std::mem::take(&mut record)));
            }
            _ => {}
        }
    }
}

fn text(random: &mut fastrand::Rng, letters: &[&str]) -> String {
    let length = if random.u8(..6) == 0 { random.usize(..50) } else { random.usize(..5) };
    (0..length).map(|_| *random.choice(letters).unwrap()).collect()
}

const ANY: [&str; 9] = ["a", "b", "é", " ", ",", "\"", "\n", "\r", "\r\n"];

#[test]
fn the_reader_agrees_with_csv_core_at_every_split() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..25 {
        let (mut content, mut longest) = (String::new(), 0);
        for id in 0..25 {
            let mut field = || match random.u8(..3) {
                0 => format!("\"{}\"", text(&mut random, &ANY).replace('"', "\"\"")),
                1 => format!("x{}", text(&mut random, &["a", "é", " ", "\""])),
                _ => String::new(),
            };
            let record = format!("{id},{},{},{}", field(), field(), field());
            longest = longest.max(record.len());
            content += &(record + random.choice(["\n", "\r\n", "\r", "\n\n"]).unwrap());
        }
        let expected = slow_twin(content.as_bytes());
        let fields = |row: &String| -> Vec<String> {
            let row: Value = row.parse().unwrap();
            row.as_object().unwrap().values().map(|value| value.as_str().unwrap_or("").to_owned()).collect()
        };
        for size in longest..longest + 70 {
            let read = rows("csv", &content, json!({"header": false, "delimiter": ",", "max_record_bytes": size}));
            assert_eq!(read.iter().map(fields).collect::<Vec<_>>(), expected, "{size} {content:?}");
        }
    }
}

#[test]
fn what_is_written_is_read_back_by_both() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut value = || random.bool().then(|| text(&mut random, &ANY));
    let values: Vec<_> = (0..3000).map(|id| (id, value(), value())).collect();
    let lines: Vec<_> = values.iter().map(|(id, a, b)| json!({"id": id, "a": a, "b": b}).to_string()).collect();
    let columns = json!({"id": "int", "a": "text", "b": "text"});
    let csv = written(&lines.join("\n"), columns.clone(), "csv", json!({})).unwrap();
    assert_eq!(rows("csv", &csv, json!({"columns": columns})), lines);
    let plain = values.into_iter().map(|(id, a, b)| vec![id.to_string(), a.unwrap_or_default(), b.unwrap_or_default()]);
    assert_eq!(slow_twin(&csv)[1..], plain.collect::<Vec<_>>());
}

#[test]
fn noise_gives_the_same_outcome_in_any_buffer() {
    let mut random = fastrand::Rng::with_seed(3);
    let fixed = json!({"fixed": {"a": {"width": 2}, "b": {"width": 1, "type": "int"}}});
    let readers = [
        ("csv", "a,b\n", json!({"trim": true})),
        ("csv", "", json!({"columns": {"a": "int"}, "skip_last": 1})),
        ("jsonl", "", json!({"columns": {"a": "text"}})),
        ("array", "[", json!({})),
        ("flat_file", "", json!({"layout": fixed, "widths": "bytes", "encoding": "shift_jis"})),
    ];
    let pieces: [&[u8]; 16] = [
        b"a",
        b"1",
        b"\"",
        b"\"a\":",
        b",",
        b"\n",
        b"\n",
        b"\r",
        b" ",
        b"\\",
        b"{",
        b"}",
        b"]",
        b"\xC3\xA9",
        b"\xFE",
        b"#",
    ];
    for _ in 0..600 {
        let noise: Vec<u8> = (0..random.usize(..12)).flat_map(|_| *random.choice(&pieces).unwrap()).copied().collect();
        for (kind, head, settings) in &readers {
            let content = [head.as_bytes(), &noise].concat();
            let outcome = |size: usize| {
                let mut settings = settings.clone();
                settings["max_record_bytes"] = json!(size);
                read(kind, &content, settings).ok().map(|read| (read.rows, read.rejects.len()))
            };
            assert_eq!(outcome(content.len().max(1)), outcome(1000), "{kind} {}", content.escape_ascii());
        }
    }
}
