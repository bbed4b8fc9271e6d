//! The `sql` writer on SQLite.

use sprag_sql::SqlWriter;
use sprag_testkit::{Commit, Harness, Ids, Job, Outcome, Step, check_writer};

fn ids(db: &rusqlite::Connection) -> Vec<i64> {
    let mut query = db.prepare("SELECT id FROM t ORDER BY id").unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[test]
fn the_writer_conforms() {
    check_writer(|| {
        let harness = Harness::new();
        let url = format!("sqlite:{}", harness.path("x.db").display());
        let db = rusqlite::Connection::open(harness.path("x.db")).unwrap();
        db.execute_batch("CREATE TABLE t (id integer, name text)").unwrap();
        let read_back = move || {
            let _alive = &harness;
            ids(&db)
        };
        (move || SqlWriter::table(url.parse().unwrap(), "t"), read_back)
    });
}

#[test]
fn r2_a_commit_that_a_deferred_constraint_refuses_saves_no_position() {
    let harness = Harness::new();
    let url = format!("sqlite:{}", harness.path("x.db").display());
    let db = rusqlite::Connection::open(harness.path("x.db")).unwrap();
    db.execute_batch(
        "CREATE TABLE parent (id integer PRIMARY KEY); INSERT INTO parent VALUES (1), (2), (3), (5), (6);
         CREATE TABLE t (id integer REFERENCES parent DEFERRABLE INITIALLY DEFERRED, name text)",
    )
    .unwrap();
    let step = Step::chunks("load", Ids::new(6), SqlWriter::table(url.parse().unwrap(), "t"));
    let job = Job::new("r2").step(step.commit(Commit::rows(2)));
    assert_eq!(harness.run(&job).outcome, Outcome::Failed);
    assert_eq!(ids(&db), [1, 2]);
    db.execute_batch("INSERT INTO parent VALUES (4)").unwrap();
    harness.complete(&job);
    assert_eq!(ids(&db), [1, 2, 3, 4, 5, 6]);
}
