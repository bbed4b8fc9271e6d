//! What is particular to PostgreSQL.

use crate::db::{Db, Kind, csv};

fn db() -> Db {
    Db::new(Kind::Postgres)
}

#[test]
fn s2_numerics_of_any_size_are_exact_or_refused() {
    let (db, sqlite) = (db(), Db::new(Kind::Sqlite));
    db.sql("CREATE TABLE a (id int PRIMARY KEY, n numeric); CREATE TABLE b (LIKE a)");
    db.insert("a", ["1, 12345678901234567890123456789012345678", "2, 1e-35", "3, 'NaN'", "4, -10000.10", "5, 1e300"]);
    db.run("read: {sql: {DB, table: a}}, write: {sql: {DB, table: b}}").exits(0);
    assert_eq!(db.sql("SELECT * FROM b ORDER BY id"), db.sql("SELECT * FROM a ORDER BY id"));
    sqlite.sql("CREATE TABLE b (id int, n decimal(12,2))");
    let rejects = "rejects: {path: rejects.jsonl, limit: 9}";
    db.run(&format!("read: {{sql: {{DB, table: a}}}}, write: {{sql: {{url: '{}', table: b}}}}, {rejects}", sqlite.url))
        .exits(0);
    db.assert_rejects(&[(1, "too large"), (2, "more digits"), (3, "column `n`"), (5, "too large")]);
}

#[test]
fn s6_a_nul_character_costs_only_its_row() {
    let db = db();
    db.sql("CREATE TABLE t (v text)");
    db.load("v\nok\na\0b\nfine\n", "table: t").exits(0);
    assert_eq!(db.sql("SELECT v FROM t ORDER BY v"), ["fine", "ok"]);
    db.assert_rejects(&[(3, "column `v`: PostgreSQL cannot store the NUL")]);
}

#[test]
fn other_types_travel_as_text() {
    let db = db();
    db.sql(
        r#"CREATE TYPE mood AS ENUM ('sad', 'ok', 'glad'); CREATE DOMAIN cents AS numeric(9,2);
        CREATE TABLE a (m mood PRIMARY KEY, ints int[], words text[], span interval, net inet, r int4range, c cents, j jsonb, ch char(3));
        INSERT INTO a VALUES ('glad', '{{1,NULL},{3,4}}', ARRAY['a"b', E'c\\d\t', NULL, 'NULL'], '-1 year 2 days 00:00:03', '10.0.0.1', '[1,5)', 1.5, '{"a": 1.10}', 'x');
        INSERT INTO a (m, ints) VALUES ('sad', '{}'), ('ok', NULL); CREATE TABLE b (LIKE a INCLUDING ALL)"#,
    );
    for format in ["csv", "jsonl"] {
        crate::reading::stumble_through(
            &db,
            &format!("read: {{sql: {{DB, table: a}}}}, write: {{{format}: {{path: out}}}}, commit: {{rows: 1}}"),
        );
        db.run(&format!("read: {{{format}: {{path: out}}}}, write: {{sql: {{DB, table: b}}}}")).exits(0);
        assert_eq!(
            db.sql("SELECT * FROM b ORDER BY m; DELETE FROM b"),
            db.sql("SELECT * FROM a ORDER BY m"),
            "{format}"
        );
    }
    db.sprag.file("in.jsonl", r#"{"m": "ok", "ints": [[1, null]], "words": ["a\"[b]", "é"]}"#);
    db.run("read: {jsonl: {path: in.jsonl}}, write: {sql: {DB, table: b}}").exits(0);
    assert_eq!(db.sql("SELECT ints, words[1] FROM b"), [r#"{{1,NULL}}|a"[b]"#]);
    db.load("m,net\nsad,nowhere\n", "table: b").exits(0);
    db.assert_rejects(&[(2, "column `net`")]);
}

#[test]
fn endless_dates_are_copied_as_text() {
    let db = db();
    db.sql("CREATE TABLE a (d date, t timestamptz); CREATE TABLE b (LIKE a); INSERT INTO a VALUES ('infinity', '-infinity')");
    db.run("read: {sql: {DB, table: a}}, write: {sql: {DB, table: b}}").exits(1).says("infinity").says("`types`");
    let write = "write: {sql: {DB, statement: 'INSERT INTO b VALUES (:d::text::date, :t::text::timestamptz)'}}";
    db.run(&format!("read: {{sql: {{DB, table: a, types: {{d: text, t: text}}}}}}, {write}")).exits(0);
    assert_eq!(db.sql("SELECT * FROM b"), ["infinity|-infinity"]);
}

#[test]
fn a_key_in_two_commits_in_flight_gives_a_serial_runs_result() {
    // The default is slow for a moment, so the second commit writes its key 4000 before the first gets there.
    for (mode, winner, rejected) in [("insert", "first", 1), ("ignore", "first", 0), ("upsert", "second", 0)] {
        let db = db();
        db.sql(
            "CREATE FUNCTION slow(id int) RETURNS bool LANGUAGE sql AS 'SELECT CASE id WHEN 3500 THEN pg_sleep(0.7) IS NULL END OR true';
             CREATE TABLE t (id int PRIMARY KEY CHECK (slow(id)), v text)",
        );
        let row = |n| if n == 4001 { "4000,second".to_owned() } else { format!("{n},first") };
        db.sprag.file("in.csv", csv("id,v", (1..=8000).map(row)));
        let rest = "commit: {rows: 1000}, rejects: {path: rejects.jsonl, limit: 1}, retry: {limit: 0}";
        db.run(&format!("read: {{csv: {{path: in.csv}}}}, write: {{sql: {{DB, table: t, mode: {mode}}}}}, {rest}"))
            .exits(0);
        assert_eq!(db.sql("SELECT v, (SELECT count(*) FROM t) FROM t WHERE id = 4000"), [format!("{winner}|7999")]);
        assert_eq!(db.counts(), [8000, 8000 - rejected, rejected]);
    }
}

#[test]
fn two_connections_write_unless_order_matters() {
    let db = db();
    for (extra, connections) in [("n int", "2"), ("n serial", "1")] {
        db.sql(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t (id int, pid int DEFAULT pg_backend_pid(), {extra})"));
        db.sprag.file("in.csv", csv("id", 1..=2000));
        db.run("read: {csv: {path: in.csv}}, write: {sql: {DB, table: t}}, commit: {rows: 100}").exits(0);
        assert_eq!(
            db.sql("SELECT count(DISTINCT pid), count(*) FILTER (WHERE n <> id) FROM t"),
            [format!("{connections}|0")]
        );
    }
}

#[test]
fn one_refused_row_in_100_000_costs_few_attempts() {
    let db = db();
    // A foreign key is checked after the COPY, so the server names no line. A sequence outlives rollbacks.
    db.sql(
        "CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p VALUES (1); CREATE TABLE t (id int, p int REFERENCES p);
         CREATE SEQUENCE attempts;
         CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM nextval('attempts'); RETURN NULL; END $$;
         CREATE TRIGGER tally BEFORE INSERT ON t EXECUTE FUNCTION tally()",
    );
    db.load(&csv("id,p", (1..=100_000).map(|id| format!("{id},{}", if id == 61_803 { 2 } else { 1 }))), "table: t")
        .exits(0);
    db.assert_rejects(&[(61_804, "foreign key")]);
    assert_eq!(db.sql("SELECT count(*), count(DISTINCT id) FROM t"), ["99999|99999"]);
    let attempts: u32 = db.sql("SELECT last_value FROM attempts")[0].parse().unwrap();
    assert!(attempts <= 40, "{attempts}");
}

#[test]
fn an_unlogged_table_is_refused_unless_accepted() {
    let db = db();
    db.sql("CREATE UNLOGGED TABLE t (id int)");
    db.load("id\n1\n", "table: t").exits(1).says("is unlogged");
    db.load("id\n1\n", "table: t, non_transactional: true").exits(0);
    assert_eq!(db.sql("SELECT id FROM t"), ["1"]);
}

#[test]
fn views_partitions_and_identity_columns_take_rows() {
    let db = db();
    db.sql(
        "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY) PARTITION BY RANGE (id);
         CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (200); CREATE VIEW v AS SELECT * FROM t",
    );
    db.load(&csv("id", 1..=100), "table: V").exits(0);
    db.load(&csv("id", 101..=200), &format!("table: {}.t", db.name)).exits(0);
    db.assert_rejects(&[(101, "no partition")]);
    assert_eq!(db.sql("SELECT count(*), max(id) FROM t"), ["199|199"]);
}
