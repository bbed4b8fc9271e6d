//! Files from mongoexport and for mongoimport.

use std::path::Path;
use std::process::Command;

use sprag_testkit::{Ran, Server};

use super::support::Database;

/// Every type, as sprag spells it.
const DOCUMENT: &str = concat!(
    r#"{"_id":{"$oid":"0123456789abcdef01234567"},"z":"é\"\n","int":1,"long":{"$numberLong":"1"},"#,
    r#""n":9007199254740993,"fees":[{"v":{"$numberDecimal":"0.10"}}],"#,
    r#""doubles":[1.0,-0.0,0.1,1e21,1234567.8901234567,{"$numberDouble":"NaN"},{"$numberDouble":"-Infinity"}],"#,
    r#""dates":[{"$date":"2024-05-31T12:00:00Z"},{"$date":{"$numberLong":"-1"}}],"yes":true,"none":null,"#,
    r#""binary":{"$binary":{"base64":"AP8=","subType":"80"}},"stamp":{"$timestamp":{"t":1,"i":2}},"#,
    r#""pattern":{"$regularExpression":{"pattern":"^a","options":"i"}},"ends":[{"$minKey":1},{"$maxKey":1}],"#,
    r#""code":[{"$code":"f"},{"$code":"x","$scope":{"x":1}}],"old":[{"$symbol":"s"},{"$undefined":true},"#,
    r#"{"$dbPointer":{"$ref":"a.b","$id":{"$oid":"0123456789abcdef01234567"}}}]}"#,
    "\n"
);

fn tool(database: &Database, name: &str, arguments: &[&str]) {
    let services = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts/services");
    let folder = Ran::from(Command::new(services).args(["path", "mongodb"]).output().unwrap()).exits(0).stdout;
    let mut command = Command::new(Path::new(folder.lines().last().unwrap()).join(name));
    command.args(["--uri", &database.url]).args(arguments).current_dir(database.sprag.folder());
    Ran::from(command.output().unwrap()).exits(0);
}

fn load(database: &Database, format: &str, file: &str, collection: &str) {
    database
        .run(&[format!("read: {{{format}: {{path: {file}}}}}, write: {{mongodb: {{@, collection: {collection}}}}}")]);
}

fn export(database: &Database, collection: &str) -> String {
    database
        .run(&[format!("read: {{mongodb: {{@, collection: {collection}}}}}, write: {{jsonl: {{path: out.jsonl}}}}")]);
    database.sprag.read("out.jsonl")
}

#[test]
fn mongoimport_reads_our_file() {
    let database = Database::new(Server::MongodbStandalone);
    database.sprag.file("in.jsonl", DOCUMENT);
    load(&database, "jsonl", "in.jsonl", "ours");
    assert_eq!(export(&database, "ours"), DOCUMENT);
    tool(&database, "mongoimport", &["--collection=theirs", "--file=out.jsonl"]);
    assert_eq!(export(&database, "theirs"), DOCUMENT);
}

#[test]
fn mongoexports_files_are_read() {
    let database = Database::new(Server::MongodbStandalone);
    database.sprag.file("in.jsonl", DOCUMENT);
    tool(&database, "mongoimport", &["--collection=c", "--file=in.jsonl"]);
    // Its default, relaxed form does not tell a small long from an int.
    let relaxed = DOCUMENT.replace(r#"{"$numberLong":"1"}"#, "1");
    for (name, format, options, expected) in [
        ("canonical", "jsonl", &["--jsonFormat=canonical"][..], DOCUMENT),
        ("relaxed", "jsonl", &[], &relaxed),
        ("array", "json", &["--jsonArray", "--pretty"], &relaxed),
    ] {
        tool(&database, "mongoexport", &[&["--collection=c", "--out", name], options].concat());
        load(&database, format, name, name);
        assert_eq!(export(&database, name), expected, "{name}");
    }
}
