//! The example jobs, killed at the points of the commit protocol and at random.

use std::time::{Duration, Instant};

use crate::db::{Db, csv};

on!(all => [csv_to_sql, sql_to_csv, driving_query, mapper, a_lost_repository_changes_nothing]);

/// With their memos, more than one commit holds. A debug build pays far more for a row than for its bytes.
const ROWS: u64 = 12_000;

/// Kills the job at each point in turn, then at random until it is done.
fn survive(db: &Db, arguments: &[String], commits: u32) {
    for (point, nth) in [("claimed", 1), ("written", 2), ("flushed", 1), ("committed", commits)] {
        let ran = db.sprag.crash_at(point, nth, arguments);
        assert!(ran.killed, "{point}: {ran:?}");
    }
    db.sprag.run_through_kills(7, arguments);
}

fn memo(id: u64) -> String {
    format!("{id:0>500}")
}

fn csv_to_sql(db: Db) {
    db.sql("CREATE TABLE tx (id bigint, amount decimal(12,2) CHECK (amount > 0), memo text)");
    let amount = |id| if id % 4000 == 7 { "-1" } else { "0.25" };
    db.sprag.file("in.csv", csv("ID,Amount,memo", (1..=ROWS).map(|id| format!("{id},{},{}", amount(id), memo(id)))));
    survive(&db, &db.example("csv-to-sql.yaml", &["input=in.csv", "rejects=rejects.jsonl", "tolerate=3"]), 1);
    let stored = db.sql("SELECT count(*), count(DISTINCT id) FROM tx WHERE amount = 0.25");
    assert_eq!(stored, [format!("{0}|{0}", ROWS - 3)]);
    db.assert_rejects(&[(8, "onstraint"), (4008, "onstraint"), (8008, "onstraint")]);
    assert_eq!(db.counts(), [ROWS, ROWS - 3, 3]);
}

/// The example jobs commit once a second. This has a job's first run last that long, by pausing it.
fn commit_once_and_die(db: &Db, arguments: &[String], staged: &str) {
    use rustix::process::{Pid, Signal, kill_process};
    let mut child = db.sprag.command(arguments).env("SPRAG_CRASH_AT", "committed:1").spawn().unwrap();
    let has_begun = || {
        let mut files = std::fs::read_dir(db.sprag.folder()).unwrap().flatten();
        files.any(|file| {
            file.file_name().to_string_lossy().contains(staged) && file.metadata().is_ok_and(|it| it.len() > 0)
        })
    };
    let start = Instant::now();
    while !has_begun() && start.elapsed() < Duration::from_secs(20) {
        std::thread::sleep(Duration::from_millis(1));
    }
    kill_process(Pid::from_child(&child), Signal::STOP).unwrap();
    std::thread::sleep(Duration::from_millis(1100));
    kill_process(Pid::from_child(&child), Signal::CONT).unwrap();
    assert_eq!(child.wait().unwrap().code(), None);
}

fn export(db: &Db, arguments: &[String], output: &str, expected: String) {
    db.sql("CREATE TABLE tx (id bigint PRIMARY KEY, memo text)");
    db.insert("tx", (1..=ROWS).map(|id| format!("{id}, '{}'", memo(id))));
    assert!(db.sprag.crash_at("claimed", 1, arguments).killed);
    commit_once_and_die(db, arguments, output);
    // A resume that read these again would miss them.
    db.sql("DELETE FROM tx WHERE id < 5");
    db.sprag.run_through_kills(7, arguments);
    assert!(db.sprag.read(output) == expected);
    assert_eq!(db.counts(), [ROWS, ROWS, 0]);
}

fn sql_to_csv(db: Db) {
    let expected = csv("id,memo", (1..=ROWS).map(|id| format!("{id},{}", memo(id))));
    export(&db, &db.example("sql-to-csv.yaml", &["output=out.csv"]), "out.csv", expected);
}

fn mapper(db: Db) {
    let mapper = r#"<mapper namespace="tx">
        <select id="all" resultType="long">SELECT id FROM tx</select>
        <select id="rest" resultType="long">SELECT id FROM tx WHERE id &gt; #{last}</select>
        <select id="one">SELECT id, memo FROM tx WHERE id = #{value}</select></mapper>"#;
    db.sprag.file("tx.xml", mapper);
    let params = ["mapper=tx.xml", "keys=all", "restart=tx.rest", "details=one", "output=out.jsonl"];
    let expected = (1..=ROWS).map(|id| format!("{{\"id\":{id},\"memo\":\"{}\"}}\n", memo(id))).collect();
    export(&db, &db.example("mapper.yaml", &params), "out.jsonl", expected);
}

fn customers(db: &Db) -> Vec<String> {
    db.sql("CREATE TABLE customer (id int PRIMARY KEY, name varchar(20), credit decimal(10,2))");
    db.insert("customer", (1..=3000).map(|id| format!("{id}, 'c{id}', {}.50", 2 * id)));
    db.example("driving-query.yaml", &["floor=2002"])
}

fn assert_raised_once(db: &Db) {
    let bonus = "CASE WHEN id <= 1000 THEN 0 WHEN id < 2500 THEN 1000 ELSE 500 END";
    assert_eq!(db.sql(&format!("SELECT count(*) FROM customer WHERE credit = 2 * id + 0.5 + {bonus}")), ["3000"]);
}

fn driving_query(db: Db) {
    survive(&db, &customers(&db), 3);
    assert_raised_once(&db);
    assert_eq!(db.counts(), [2000, 2000, 0]);
}

fn a_lost_repository_changes_nothing(db: Db) {
    let arguments = customers(&db);
    assert!(db.sprag.crash_at("committed", 5, &arguments).killed);
    db.sprag.lose_repository();
    db.sprag.run(&arguments).exits(0);
    assert_eq!(db.counts(), [2000, 2000, 0]);
    db.sprag.lose_repository();
    assert!(matches!(db.sprag.run(&arguments).code, Some(0 | 4)));
    assert_raised_once(&db);
}
