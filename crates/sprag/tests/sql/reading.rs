//! Keys, order and resuming in the `sql` reader.

use crate::db::{Db, csv};

on!(all => [
    s7_a_tied_or_null_key_is_refused_before_any_write,
    s7_a_step_may_clear_its_own_filter,
    an_order_is_honoured_or_refused,
    keys_compare_in_the_databases_collation,
    a_step_does_not_read_its_own_output,
    without_a_key_a_file_starts_afresh_and_a_table_is_refused,
]);

/// Runs a job that is killed in every run after a commit, until it completes.
pub fn stumble_through(db: &Db, step: &str) {
    let job = db.job(step);
    let last =
        (0..50).map(|_| db.sprag.crash_at("flushed", 3, &["run", &job])).enumerate().find(|(_, ran)| !ran.killed);
    let (kills, ran) = last.unwrap();
    ran.exits(0);
    assert!(kills > 0);
}

fn readers(query: &str, key: &str) -> [String; 2] {
    [format!("sql: {{DB, query: '{query}', key: {key}}}"), format!("driving_query: {{DB, keys: '{query}'}}")]
}

fn s7_a_tied_or_null_key_is_refused_before_any_write(db: Db) {
    db.sql("CREATE TABLE s (id int, day int); CREATE TABLE t (day int)");
    for (rows, fault) in [
        (["1,5", "2,6", "3,6", "4,6", "5,7"], "day = 6 is repeated"),
        (["1,5", "2,6", "3,7", "4,8", "5,NULL"], "holds a NULL"),
    ] {
        db.sql("DELETE FROM s");
        db.insert("s", rows);
        for reader in readers("SELECT day FROM s", "day") {
            db.run(&format!("read: {{{reader}}}, write: {{sql: {{DB, table: t}}}}, commit: {{rows: 2}}"))
                .exits(1)
                .says(fault);
        }
    }
    assert_eq!(db.sql("SELECT count(*) FROM t"), ["0"]);
}

fn s7_a_step_may_clear_its_own_filter(db: Db) {
    db.sql("CREATE TABLE t (id int PRIMARY KEY, todo int)");
    db.insert("t", (1..=9).map(|id| format!("{id}, 1")));
    for reader in readers("SELECT id FROM t WHERE todo = 1", "id") {
        db.sql("UPDATE t SET todo = 1");
        let write = "write: {sql: {DB, statement: 'UPDATE t SET todo = todo - 1 WHERE id = :id'}}";
        stumble_through(&db, &format!("read: {{{reader}}}, {write}, commit: {{rows: 2}}"));
        assert_eq!(db.sql("SELECT count(*) FROM t WHERE todo = 0"), ["9"]);
    }
}

fn export(db: &Db, reader: &str) -> String {
    stumble_through(db, &format!("read: {{{reader}}}, write: {{csv: {{path: out.csv}}}}, commit: {{rows: 1}}"));
    db.sprag.read("out.csv")
}

fn an_order_is_honoured_or_refused(db: Db) {
    db.sql("CREATE TABLE t (a int, b decimal(5,2), c int)");
    db.insert("t", ["1, 0.1, 0", "1, 0.2, 0", "2, 0.1, 0", "2, 0.2, 0", "3, 0.1, 0"]);
    for reader in readers("SELECT a, b FROM t ORDER BY t.b DESC", "[a, b]") {
        assert_eq!(export(&db, &reader), "a,b\n1,0.20\n2,0.20\n1,0.10\n2,0.10\n3,0.10\n");
    }
    for reader in readers("SELECT a, b FROM t ORDER BY c", "[a, b]") {
        db.run(&format!("read: {{{reader}}}, write: {{csv: {{path: no.csv}}}}")).exits(2).says("ordered by `c`");
    }
}

fn keys_compare_in_the_databases_collation(db: Db) {
    db.sql(db.pick(
        "CREATE TABLE t (k text COLLATE NOCASE)",
        "CREATE COLLATION ci (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
         CREATE TABLE t (k text COLLATE ci)",
        "CREATE TABLE t (k varchar(9) COLLATE utf8mb4_general_ci)",
    ));
    db.insert("t", ["'a'", "'B'", "'c'", "'D''s'", "'e'"]);
    for reader in readers("SELECT k FROM t", "k") {
        assert_eq!(export(&db, &reader), "k\na\nB\nc\nD's\ne\n");
    }
    db.insert("t", ["'C'"]);
    for reader in readers("SELECT k FROM t", "k") {
        db.run(&format!("read: {{{reader}}}, write: {{csv: {{path: no.csv}}}}")).exits(1).says("is repeated");
    }
}

fn a_step_does_not_read_its_own_output(db: Db) {
    db.sql("CREATE TABLE t (id bigint PRIMARY KEY)");
    db.insert("t", (1..=9).map(|id| id * 10));
    let step = "read: {sql: {DB, table: t}}, transform: [{set: {id: id + N}}], write: {sql: {DB, table: t}}, commit: {rows: 2}";
    stumble_through(&db, &step.replace('N', "1000"));
    assert_eq!(db.sql("SELECT count(*), max(id) FROM t"), ["18|1090"]);
    // New keys among the old ones cannot be told from them after a crash.
    let job = db.job(&step.replace('N', "1"));
    assert!(db.sprag.crash_at("flushed", 4, &["run", &job]).killed);
    db.sprag.run(&["run", &job]).exits(1).says("cannot tell its input from its output");
}

fn without_a_key_a_file_starts_afresh_and_a_table_is_refused(db: Db) {
    db.sql("CREATE TABLE s (id int); CREATE TABLE t (id int)");
    db.insert("s", 1..=9);
    let read = "read: {sql: {DB, query: SELECT id FROM s ORDER BY id DESC}}, commit: {rows: 2}";
    let (file, table) = (
        db.job(&format!("{read}, write: {{csv: {{path: out.csv}}}}")),
        db.job(&format!("{read}, write: {{sql: {{DB, table: t}}}}")),
    );
    for job in [&file, &table] {
        assert!(db.sprag.crash_at("flushed", 4, &["run", job]).killed);
    }
    db.sql("DELETE FROM s WHERE id = 9");
    db.sprag.run(&["run", &file]).exits(0);
    assert_eq!(db.sprag.read("out.csv"), csv("id", (1..=8).rev()));
    db.sprag.run(&["run", &table]).exits(1).says("no key to resume from");
}
