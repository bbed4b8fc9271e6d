//! The conformance suite.

use sprag::sql::{DrivingQuery, KeyList, KeyReader, Mode, SqlKeys, SqlReader, SqlWriter};
use sprag_core::Reader;
use sprag_core::settings::Url;
use sprag_testkit::{Shown, check_reader, check_writer};

use crate::db::Db;

on!(all => [inserting, upserting, a_statement, a_table, a_query, a_driving_query, typed_keys]);

fn writer(db: Db, key: &str, make: fn(Url) -> SqlWriter) {
    db.sql(&format!("CREATE TABLE t (id bigint {key}, name text)"));
    check_writer(|| {
        db.sql("DELETE FROM t");
        (|| make(db.url()), || db.sql("SELECT id FROM t ORDER BY id").iter().map(|id| id.parse().unwrap()).collect())
    });
}

fn inserting(db: Db) {
    writer(db, "", |url| SqlWriter::table(url, "t"));
}

fn upserting(db: Db) {
    writer(db, "PRIMARY KEY", |url| SqlWriter::table(url, "t").mode(Mode::Upsert));
}

fn a_statement(db: Db) {
    writer(db, "", |url| SqlWriter::statement(url, "INSERT INTO t VALUES (:id, :name)"));
}

/// `line` gives what is expected for the row with `a` and `b`, which count up like the digits of a number.
fn reader<T: Shown, R: Reader<T>>(db: Db, make: fn(Url) -> R, line: fn(usize, usize) -> String) {
    db.sql("CREATE TABLE t (a int, b int, name varchar(9), PRIMARY KEY (a, b))");
    check_reader(|records| {
        db.sql("DELETE FROM t");
        db.insert("t", (0..records).rev().map(|n| format!("{}, {}, 'é'", n / 3, n % 3)));
        (|| make(db.url()), (0..records).map(|n| line(n / 3, n % 3)).collect())
    });
}

fn object(a: usize, b: usize) -> String {
    format!(r#"{{"a":{a},"b":{b},"name":"é"}}"#)
}

fn a_table(db: Db) {
    reader(db, |url| SqlReader::table(url, "t"), object);
}

fn a_query(db: Db) {
    reader(db, |url| SqlReader::query(url, "SELECT * FROM t -- all\n;").key(["A", "b"]), object);
}

fn a_driving_query(db: Db) {
    let make = |url| DrivingQuery::new(url, "SELECT a, b FROM t").details("SELECT * FROM t WHERE a = :a AND b = :b");
    reader(db, make, object);
}

fn typed_keys(db: Db) {
    let make = |url| KeyReader::new(SqlKeys::<(u8, u8)>::new(DrivingQuery::new(url, "SELECT a, b FROM t")));
    reader(db, make, |a, b| format!("{:?}", (a, b)));
}

#[test]
fn a_list_of_keys() {
    check_reader(|records| {
        let keys = move || (0..records).rev();
        (move || KeyReader::new(KeyList::new(keys()).unwrap()), keys().map(|key| key.to_string()).collect())
    });
}
