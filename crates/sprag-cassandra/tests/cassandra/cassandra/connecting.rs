//! Passwords and TLS.

use sprag_cassandra::CassandraReader;
use sprag_core::{Context, Error, ErrorKind, Reader, Resume};
use sprag_testkit::Server;

use super::support::url;

fn open(url: &str) -> Result<(), Error> {
    let reader = CassandraReader::query(url.parse().unwrap(), "SELECT release_version FROM system.local");
    let block = reader.open(&Context::default(), Resume::default())?.read(10)?;
    assert_eq!(block.map(|block| block.records), Some(1));
    Ok(())
}

#[track_caller]
fn assert_fatal(url: &str, cause: &str) -> String {
    let error = open(url).unwrap_err();
    assert!(error.kind() == ErrorKind::Fatal && error.to_string().contains(cause), "{:?}: {error}", error.kind());
    error.to_string()
}

#[test]
fn a_wrong_or_missing_password_fails_at_once_and_is_not_shown() {
    let (given, password) = (Server::Cassandra.url(), url().password().unwrap().expose().to_owned());
    assert!(!assert_fatal(&given.replace(&password, "wr0ng"), "check the user and password").contains("wr0ng"));
    assert_fatal(&format!("cassandra://{}", given.rsplit('@').next().unwrap()), "a user and password are needed");
    assert!(!assert_fatal(&format!("{given}x"), "did you mean `sprag`").contains(&password));
}

#[test]
fn tls_checks_the_authority_and_the_name() {
    let (by_address, authority) = (Server::Cassandra.url(), std::env::var("SPRAG_TEST_CA").unwrap());
    let by_name = by_address.replace("127.0.0.1", "localhost");
    open(&format!("{by_name}?sslrootcert={authority}")).unwrap();
    open(&format!("{by_address}?sslmode=verify-ca&sslrootcert={authority}")).unwrap();
    assert_fatal(&format!("{by_address}?sslmode=verify-full&sslrootcert={authority}"), "not valid for name");
    assert_fatal(&format!("{by_address}?sslmode=verify-ca"), "sslrootcert");
    assert_eq!(open(&format!("{by_name}?ssl=true")).unwrap_err().kind(), ErrorKind::BadJob);
}
