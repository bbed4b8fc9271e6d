//! Passwords, privileges and TLS.

use mongodb::bson::doc;
use sprag_core::settings::Url;
use sprag_testkit::{Ran, Server};

use super::support::Database;

const STEPS: [&str; 2] = [
    "read: {jsonl: {path: in.jsonl}}, write: {mongodb: {@, collection: c, mode: replace}}",
    "read: {mongodb: {@, collection: c}}, write: {jsonl: {path: '-'}}",
];

fn run_as(database: &Database, url: &str) -> Ran {
    database.sprag.file("in.jsonl", "{\"_id\":1}\n");
    let [run, job, _] = database.job(&STEPS);
    database.sprag.run(&[run, job, format!("db={url}")])
}

#[test]
fn tls_checks_the_authority_and_the_name() {
    let database = Database::new(Server::MongodbStandalone);
    let authority = format!("&tlsCAFile={}", std::env::var("SPRAG_TEST_CA").unwrap());
    let by_address = format!("{}&tls=true&serverSelectionTimeoutMS=1500", database.url);
    let by_name = by_address.replace("127.0.0.1", "localhost");
    assert_eq!(run_as(&database, &(by_name.clone() + &authority)).exits(0).stdout, "{\"_id\":1}\n");
    for url in [by_name, by_address + &authority] {
        run_as(&database, &url).exits(1).says("certificate is not trusted");
    }
}

#[test]
fn read_write_is_enough_and_no_password_is_shown_or_stored() {
    let database = Database::new(Server::MongodbStandalone);
    let parsed: Url = database.url.parse().unwrap();
    let (host, port) = &parsed.hosts()[0];
    let url = |password: &str| format!("mongodb://clerk:{password}@{host}:{}/{}", port.unwrap(), parsed.path());
    database.command(doc! {"createUser": "clerk", "pwd": "s3cret/1", "roles": ["readWrite"]}).unwrap();
    let runs =
        [url("s3cret%2F1"), url("s3cret%2F2"), url("s3cret/1"), url("s3cret%zz")].map(|url| run_as(&database, &url));
    database.command(doc! {"dropUser": "clerk"}).unwrap();

    assert!(runs.iter().all(|ran| !ran.stderr.contains("s3cret")), "{runs:?}");
    let [right, wrong, unescaped, misescaped] = runs;
    right.exits(0);
    wrong.exits(1).says("refused the login");
    unescaped.exits(2).says("percent-encode");
    misescaped.exits(2).says("percent-encode");
    for file in std::fs::read_dir(database.sprag.folder().join("state")).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&bytes).contains("s3cret"));
    }
}
