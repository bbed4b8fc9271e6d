//! Every CQL type, from table to table and by way of files.

use super::support::Keyspace;

/// Each type with two values in CQL, and the first as sprag writes it in JSON.
const TYPES: &[(&str, &str, &str, &str)] = &[
    ("ascii", "'a,b'", "''", r#""a,b""#),
    ("text", "'é\n''😀'", "''", r#""é\n'😀""#),
    ("boolean", "true", "false", "true"),
    ("tinyint", "-128", "127", "-128"),
    ("smallint", "-32768", "32767", "-32768"),
    ("int", "-2147483648", "2147483647", "-2147483648"),
    ("bigint", "-9223372036854775808", "9223372036854775807", "-9223372036854775808"),
    ("varint", "-1234567890123456789012345678901234567890123", "128", "-1234567890123456789012345678901234567890123"),
    ("decimal", "-0.10", "1234567890123456789012345678901234567890.5E-60", "-0.10"),
    ("float", "0.1", "NaN", "0.1"),
    ("double", "1.7976931348623157e308", "-Infinity", "1.7976931348623157e308"),
    ("date", "'1969-12-31'", "'9999-12-31'", r#""1969-12-31""#),
    ("time", "'23:59:59.999999'", "'00:00:00'", r#""23:59:59.999999""#),
    ("timestamp", "-1", "253402300800000", r#""1969-12-31T23:59:59.999Z""#),
    ("duration", "-1y2mo3d4h5m6s7ms8us9ns", "0s", r#""-1y2mo3d4h5m6s7ms8us9ns""#),
    ("uuid", "00000000-0000-4000-8000-00000000000a", "uuid()", r#""00000000-0000-4000-8000-00000000000a""#),
    ("timeuuid", "50554d6e-29bb-11e5-b345-feff819cdc9f", "now()", r#""50554d6e-29bb-11e5-b345-feff819cdc9f""#),
    ("inet", "'10.0.0.1'", "'2001:db8::1'", r#""10.0.0.1""#),
    ("blob", "0x00ff", "0x", r#""\\x00ff""#),
    ("list<decimal>", "[2.50, 1, 2.50]", "[0]", "[2.50,1,2.50]"),
    ("set<text>", "{'b', 'a'}", "{''}", r#"["a","b"]"#),
    ("map<int, blob>", "{2: 0x02, -1: 0x}", "{0: 0x00}", r#"{"-1":"\\x","2":"\\x02"}"#),
    (
        "map<timestamp, time>",
        "{0: '01:02:03.000000004'}",
        "{1: '00:00:00'}",
        r#"{"1970-01-01 00:00:00Z":"01:02:03.000000004"}"#,
    ),
    ("map<frozen<list<text>>, boolean>", "{['a']: true}", "{[]: false}", r#"{"[\"a\"]":true}"#),
    ("frozen<list<frozen<set<int>>>>", "[{1, -1}, {}]", "[]", "[[-1,1],[]]"),
    ("tuple<int, text, float>", "(1, null, 0.3)", "(null, '', -0.0)", "[1,null,0.3]"),
    ("place", "{street: 'a', zips: {7}}", "{street: ''}", r#"{"street":"a","zips":[7]}"#),
    ("list<frozen<place>>", "[{street: 'a'}]", "[{zips: {}}]", r#"[{"street":"a","zips":null}]"#),
    ("vector<float, 2>", "[0.1, -2]", "[0, 1e-45]", "[0.1,-2.0]"),
    ("vector<text, 2>", "['a', 'bc']", "['é', 'x']", r#"["a","bc"]"#),
];

fn each(part: impl Fn(usize, &(&str, &str, &str, &str)) -> String) -> String {
    TYPES.iter().enumerate().map(|(index, ty)| part(index, ty)).collect::<Vec<_>>().join(",")
}

#[test]
fn every_type_survives_a_copy_json_lines_and_csv() {
    let (names, columns) = (each(|index, _| format!("c{index:02}")), each(|index, ty| format!("c{index:02} {}", ty.0)));
    let keyspace = Keyspace::new(&format!(
        "CREATE TYPE place (street text, zips frozen<set<int>>);
         CREATE TABLE a (k int PRIMARY KEY, {columns}); CREATE TABLE b (k int PRIMARY KEY, {columns});
         INSERT INTO a (k, {names}) VALUES (1, {}); INSERT INTO a (k, {names}) VALUES (2, {});
         INSERT INTO a (k) VALUES (3);
         CREATE TABLE counts (k int PRIMARY KEY, n counter); UPDATE counts SET n = n - 3 WHERE k = 1",
        each(|_, ty| ty.1.to_owned()),
        each(|_, ty| ty.2.to_owned()),
    ));
    let json = each(|index, ty| format!(r#""c{index:02}":{}"#, ty.3));
    assert_eq!(keyspace.query("SELECT * FROM a WHERE k = 1"), format!("{{\"k\":1,{json}}}\n"));
    assert_eq!(keyspace.query("SELECT n FROM counts"), "{\"n\":-3}\n");

    // The server spells both sides, so a fault that the reader and the writer share would show.
    let original = keyspace.query("SELECT JSON * FROM a");
    let (from, to) = ("read: {cassandra: {@, table: a}}", "write: {cassandra: {@, table: b}}");
    let through = |format| {
        let file = format!("{{{format}: {{path: between.{format}}}}}");
        vec![format!("{from}, write: {file}"), format!("read: {file}, {to}")]
    };
    for steps in [vec![format!("{from}, {to}")], through("jsonl"), through("csv")] {
        let empty = "task: {cassandra: {@, statements: 'DELETE FROM b WHERE k IN (1, 2, 3)'}}";
        keyspace.run(&[empty].into_iter().chain(steps.iter().map(String::as_str)).collect::<Vec<_>>());
        assert_eq!(keyspace.query("SELECT JSON * FROM b"), original, "{steps:?}");
    }
}
