//! Scans, queries and their positions.

use std::num::NonZeroUsize;

use sprag_cassandra::{CassandraReader, TokenRange, split_ring};
use sprag_core::column::Type;
use sprag_core::{Context, ErrorKind, Reader, Resume};
use sprag_testkit::{Shown, check_reader};

use super::support::{Table, context, read, read_singly};

/// Checks the rows against the server's, from the start and after every `step`th row.
#[track_caller]
fn assert_resumes(reader: &CassandraReader, cx: &Context, expected: &[String], step: usize) {
    assert!(expected.len() > 1);
    let rows = read_singly(reader, cx, None);
    assert_eq!(rows.iter().map(|row| &row.0).collect::<Vec<_>>(), expected.iter().collect::<Vec<_>>());
    for (index, (line, position)) in rows.iter().enumerate().step_by(step) {
        assert_eq!(read_singly(reader, cx, Some(position.as_ref().unwrap())), rows[index + 1..], "after {line}");
    }
}

#[test]
fn the_reader_conforms() {
    let table = Table::new("(p int, c int, v text, PRIMARY KEY (p, c))");
    check_reader(|count| {
        table.insert("p, c, v", (0..count).map(|id| format!("{}, {id}, 'v{id}'", id % 3)));
        (|| table.reader(3), table.json("SELECT * FROM @"))
    });
}

#[test]
fn c2_a_partition_resumes_in_mid_page() {
    let table = Table::new("(p int, c int, PRIMARY KEY (p, c))");
    table.insert("p, c", (1..=7).map(|id| format!("1, {id}")));
    let (mut position, mut lines) = (None, Vec::new());
    let open = |position: Option<&_>| table.reader(3).open(&Context::default(), Resume { position, sent: None });
    while let Some(block) = open(position.as_ref()).unwrap().read(2).unwrap() {
        lines.extend((block.decode)().unwrap().rows().lines());
        position = block.position;
        // The position must not depend on the row that it names.
        table.run(&format!("DELETE FROM @ WHERE p = 1 AND c = {}", lines.len()));
    }
    assert_eq!(lines, (1..=7).map(|id| format!(r#"{{"p":1,"c":{id}}}"#)).collect::<Vec<_>>());
}

#[test]
fn mixed_orders_static_rows_and_conditions_resume() {
    let table = Table::new(
        r#"(p int, "Q" text, a int, b text, s int static, v int, PRIMARY KEY ((p, "Q"), a, b))
           WITH CLUSTERING ORDER BY (a DESC, b ASC)"#,
    );
    let row = |id: usize| format!("{}, 'q', {}, '{}', {}", id / 8, id / 2 % 4, ["", "x"][id % 2], id % 3);
    table.insert(r#"p, "Q", a, b, v"#, (0..10).map(row));
    table.insert(r#"p, "Q", s"#, ["5, 'q', 1".to_owned()]);
    assert_resumes(&table.reader(3), &Context::default(), &table.json("SELECT * FROM @"), 1);
    for query in [
        r#"SELECT v AS w, b FROM @ WHERE p = :p AND "Q" = 'q' AND a > :p AND a <= 3"#,
        "SELECT a, writetime(v) AS w FROM @ WHERE v = :p AND b >= '' ALLOW FILTERING",
    ] {
        let expected = table.json(&query.replace(":p", "0"));
        assert_resumes(&table.query(query), &context(&[("p", "0")]), &expected, 2);
    }
}

/// A key of 16 bytes with the token 0, one for each `seed`: Murmur3 run backwards from its last step.
fn key_of_token_zero(seed: u64) -> String {
    let inverse = |odd: u64| (0..6).fold(odd, |x, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x))));
    let over = |value: u64, factor: u64| value.wrapping_mul(inverse(factor));
    let shift = |value: u64| value ^ value >> 33;
    let unmix = |value| shift(over(shift(over(shift(value), 0xc4ce_b9fe_1a85_ec53)), 0xff51_afd7_ed55_8ccd));
    let (c1, c2) = (0x87c3_7b91_1142_53d5, 0x4cf5_ad43_2745_937f);
    let (sum, double_sum) = (unmix(seed), unmix(seed.wrapping_neg()));
    let second = double_sum.wrapping_sub(sum);
    let (h1, h2) = (sum.wrapping_sub(second) ^ 16, second ^ 16);
    let k2 = over(h2.wrapping_sub(0x3849_5ab5), 5).wrapping_sub(h1).rotate_right(31);
    let k1 = over(h1.wrapping_sub(0x52dc_e729), 5).rotate_right(27);
    let halves = [over(over(k1, c2).rotate_right(31), c1), over(over(k2, c1).rotate_right(33), c2)];
    format!("0x{:016x}{:016x}", halves[0].swap_bytes(), halves[1].swap_bytes())
}

#[test]
fn keys_that_share_a_token_are_all_read_after_a_resume() {
    let table = Table::new("(k blob PRIMARY KEY, v int)");
    table.insert("k, v", (1..=4).map(|seed| format!("{}, {seed}", key_of_token_zero(seed))));
    assert_eq!(table.rows::<(i64,)>("SELECT token(k) FROM @"), [(0,); 4]);
    assert_resumes(&table.query("SELECT v FROM @"), &Context::default(), &table.json("SELECT v FROM @"), 1);
}

#[test]
fn c3_ranges_cover_the_ring_once() {
    let table = Table::new("(k int PRIMARY KEY)");
    table.insert("k", (0..200).map(|key| key.to_string()));
    let (all, tokens) = (table.json("SELECT * FROM @"), table.rows::<(i64,)>("SELECT token(k) FROM @"));
    let read_range = |range| read(&CassandraReader { token_range: Some(range), ..table.reader(50) });
    let split = |count| split_ring(NonZeroUsize::new(count).unwrap());
    let (edge,) = tokens[77];
    let on_a_key = vec![TokenRange { to: edge, ..TokenRange::RING }, TokenRange { from: edge, ..TokenRange::RING }];
    for ranges in [split(1), split(2), split(7), on_a_key] {
        assert_eq!(ranges.into_iter().flat_map(read_range).collect::<Vec<_>>(), all);
    }
    // A reader for each of these would spend a minute on logging in.
    let many = split(512);
    assert_eq!(many.iter().try_fold(i64::MIN, |end, next| (next.from == end).then_some(next.to)), Some(i64::MAX));
    let query =
        |range: &TokenRange| format!("SELECT * FROM @ WHERE token(k) > {} AND token(k) <= {}", range.from, range.to);
    assert_eq!(many.iter().flat_map(|range| table.json(&query(range))).collect::<Vec<_>>(), all);
}

#[test]
fn queries_that_reshape_rows_give_the_servers_result_and_no_position() {
    let table = Table::new("(p int, c int, PRIMARY KEY (p, c))");
    table.insert("p, c", (0..12).map(|id| format!("{}, {id}", id % 3)));
    for query in [
        "SELECT count(*) AS n FROM @",
        "SELECT * FROM @ LIMIT 5",
        "SELECT * FROM @ WHERE p IN (2, 0)",
        "SELECT c FROM @ WHERE p = 1 ORDER BY c DESC",
        "SELECT DISTINCT p FROM @",
    ] {
        let expected: Vec<_> = table.json(query).into_iter().map(|line| (line, None)).collect();
        assert_eq!(read_singly(&table.query(query), &Context::default(), None), expected, "{query}");
    }
    let ranged = CassandraReader { token_range: Some(TokenRange::RING), ..table.query("SELECT * FROM @ LIMIT 5") };
    assert_eq!(ranged.open(&Context::default(), Resume::default()).err().unwrap().kind(), ErrorKind::BadJob);
}

#[test]
fn a_parameter_is_a_value_and_a_value_too_fine_is_a_bad_record() {
    let table = Table::new("(k text PRIMARY KEY, t time)");
    table.insert("k, t", ["'a', '01:02:03.000000004'".to_owned()]);
    let by_key = table.query("SELECT k FROM @ WHERE k = :k");
    assert_eq!(read_singly(&by_key, &context(&[("k", "a")]), None).len(), 1);
    assert_eq!(read_singly(&by_key, &context(&[("k", "a' --")]), None).len(), 0);

    let block = table.reader(1).open(&Context::default(), Resume::default()).unwrap().read(1).unwrap().unwrap();
    let error = (block.decode)().unwrap().rejects().next().unwrap().error.to_string();
    assert!(error.starts_with(r#"key {"k":"a"}: column `t`"#) && error.contains("as text"), "{error}");
    let as_text = CassandraReader { columns: Some([("T", Type::Text)].into_iter().collect()), ..table.reader(1) };
    assert_eq!(read(&as_text), [r#"{"T":"01:02:03.000000004"}"#]);
}
