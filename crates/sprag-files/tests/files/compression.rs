use std::io::Write;

use serde_json::json;
use sprag_core::{Context, Reader, Resume};
use sprag_testkit::{Harness, check_reader};

use crate::support::{assert_says, failure, position_after, read_all, read_on, reader};

fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

fn zstd(plain: &[u8]) -> Vec<u8> {
    zstd::encode_all(plain, 1).unwrap()
}

type Pack = fn(&[u8]) -> Vec<u8>;
const KINDS: [(&str, &str, Pack); 2] = [("gzip", "gz", gzip), ("zstd", "zst", zstd)];

#[test]
fn compressed_readers_conform_on_pieces_that_end_inside_records() {
    for (_, ending, pack) in KINDS {
        let harness = Harness::new();
        check_reader(|count| {
            let rows: Vec<_> = (1..=count).map(|id| format!(r#"{{"id":{id}}}"#)).collect();
            let pieces: Vec<u8> = (rows.join("\n") + "\n").as_bytes().chunks(13).flat_map(pack).collect();
            let path = harness.file(&format!("{count}.{ending}"), pieces);
            (move || reader("jsonl", &path, json!({})), rows)
        });
    }
}

#[test]
fn damage_and_a_misleading_name_are_named() {
    for (name, _, pack) in KINDS {
        let (packed, settings) = (pack(b"id\n1\n2\n"), json!({"compression": name}));
        assert_says(&failure("csv", &packed, json!({})), &[&format!("`compression: {name}`")]);
        assert_says(&failure("csv", &packed[..packed.len() - 2], settings.clone()), &["cut off"]);
        assert_says(&failure("csv", "id,name\n1,plain text\n", settings.clone()), &[&format!("no {name} data")]);
        assert_says(&failure("csv", "", settings), &["allow_empty"]);
    }
}

#[test]
fn a_block_is_small_however_well_the_data_compresses() {
    let harness = Harness::new();
    let path = harness.file("in.zst", zstd(format!("{}\n", "x".repeat(999)).repeat(1000).as_bytes()).repeat(10_000));
    let mut source = reader("flat_file", &path, json!({})).open(&Context::default(), Resume::default()).unwrap();
    assert!((1..256 << 10).contains(&source.read(usize::MAX).unwrap().unwrap().bytes));
}

#[test]
fn a_resume_goes_by_the_content_and_not_by_its_packing() {
    let harness = Harness::new();
    let lines = reader("flat_file", &harness.file("in.gz", gzip(b"a\nb\nbad\n")), json!({}));
    let position = position_after(&lines, 2);
    harness.file("in.gz", [gzip(b"a\n"), gzip(b"b\nc\n")].concat());
    assert_eq!(read_on(&lines, Some(&position)).unwrap().rows, read_all(&lines).unwrap().rows[2..]);
    harness.file("in.gz", gzip(b"a\nB\nc\n"));
    assert_says(&read_on(&lines, Some(&position)).unwrap_err().to_string(), &["has changed"]);
}
