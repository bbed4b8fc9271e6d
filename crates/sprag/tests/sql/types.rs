//! Values arrive unchanged, or are refused.

use sprag_testkit::Ran;

use crate::db::Db;

on!(all => [every_type_survives_a_created_table, s4_the_machines_zone_changes_nothing, nothing_is_rounded_or_cut]);

fn every_type_survives_a_created_table(db: Db) {
    let columns = "id: int, t: text, f: bool, b: bigint, d: double, m: 'decimal(38,10)', u: 'decimal(20,0)', day: date,
        at: time, ts: timestamp, tz: timestamptz, g: uuid, y: bytes, j: json";
    // S5: the first and the last day.
    let input = "id,t,f,b,d,m,u,day,at,ts,tz,g,y,j
1,\"\",true,-9223372036854775808,0.1,-1234567890123456789012345678.0000000001,18446744073709551615,0001-01-01,00:00:00.000001,\
0001-01-01 00:00:00,2025-10-26 00:30:00.123456Z,123e4567-e89b-12d3-a456-426614174000,\\x00ff5c,\"[1, \"\"é\"\"]\"
2,,,,,,,,,,,,,
3,007,false,9007199254740993,-1e300,0.0000000000,0,9999-12-31,23:59:59,9999-12-31 23:59:59.999999,1970-01-02 00:00:00Z,\
00000000-0000-0000-0000-000000000000,\\x,1.5
";
    db.sprag.file("in.csv", input);
    db.run(&format!("read: {{csv: {{path: in.csv, columns: {{{columns}}}}}}}, write: {{sql: {{DB, table: a, create: true, key: id}}}}")).exits(0);
    db.run("read: {sql: {DB, table: a}}, write: {sql: {DB, table: b, create: true, key: id}}").exits(0);
    db.run("read: {sql: {DB, table: b}}, write: {jsonl: {path: b.jsonl}}").exits(0);
    db.sql("DELETE FROM a; DELETE FROM b");
    db.run("read: {jsonl: {path: b.jsonl}}, write: {sql: {DB, table: a}}").exits(0);
    let statement = "INSERT INTO b VALUES (:id, :t, :f, :b, :d, :m, :u, :day, :at, :ts, :tz, :g, :y, :j)";
    let read = "read: {driving_query: {DB, keys: SELECT id FROM a, details: 'SELECT * FROM a WHERE id = :id'}}";
    db.run(&format!("{read}, write: {{sql: {{DB, statement: '{statement}'}}}}")).exits(0);
    db.run("read: {sql: {DB, table: b}}, write: {csv: {path: out.csv}}").exits(0);
    assert_eq!(db.sprag.read("out.csv"), input);
}

fn s4_the_machines_zone_changes_nothing(db: Db) {
    let (local, instant) =
        db.pick(("timestamp", "timestamptz"), ("timestamp", "timestamptz"), ("datetime(6)", "timestamp(6) NULL"));
    db.sql(&format!("CREATE TABLE a (at {local}); CREATE TABLE b (at {instant})"));
    let input = "at\n2025-03-30 02:30:00\n2025-10-26 02:30:00.123456\n";
    db.sprag.file("in.csv", input);
    let export =
        |table: &str| format!("read: {{sql: {{DB, table: {table}, key: at}}}}, write: {{csv: {{path: out.csv}}}}");
    for zone in ["Europe/Berlin", "UTC"] {
        db.sql("DELETE FROM a");
        for step in ["read: {csv: {path: in.csv}}, write: {sql: {DB, table: a}}", &export("a")] {
            Ran::from(db.sprag.command(&["run", &db.job(step)]).env("TZ", zone).output().unwrap()).exits(0);
        }
        assert_eq!(db.sprag.read("out.csv"), input);
    }
    db.run("read: {sql: {DB, table: a}}, write: {sql: {DB, table: b}}").exits(1).says("set `zone`");
    db.load(input, "table: b, columns: {at: {zone: Europe/Berlin}}").exits(0);
    db.assert_rejects(&[(2, "does not exist"), (3, "occurs twice")]);
    db.load(input, "table: b, columns: {at: {zone: Europe/Berlin, dst: later}}").exits(0);
    db.run(&export("b")).exits(0);
    assert_eq!(db.sprag.read("out.csv"), "at\n2025-03-30 01:30:00Z\n2025-10-26 01:30:00.123456Z\n");
}

fn nothing_is_rounded_or_cut(db: Db) {
    let servers = [
        ("decimal(5,2)", "1.005"),
        ("smallint", "40000"),
        ("varchar(3)", "abc "),
        ("time(0)", "10:00:00.5"),
        ("decimal(50,1)", "0.05"),
    ];
    let sqlite = [
        ("decimal(5,2)", "1.005"),
        ("integer", "1.5"),
        ("numeric", "0.12345678901234567891"),
        ("string", "007"),
        ("real", "NaN"),
    ];
    let single = db.pick(None, Some(("real", "16777217")), Some(("float", "16777217")));
    for (declared, value) in db.pick(sqlite, servers, servers).into_iter().chain(single) {
        db.sql(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t (id int, v {declared})"));
        db.load(&format!("id,v\n1,\n2,{value}\n"), "table: t").exits(0);
        db.assert_rejects(&[(3, "v")]);
        assert_eq!(db.sql("SELECT id FROM t"), ["1"], "{declared}");
    }
}
