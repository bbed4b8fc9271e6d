//! The repository's format, and the way from each version to the next.

use rusqlite::{Connection, TransactionBehavior};
use sprag_core::{Error, Result};

use crate::sqlite::failed;

/// Marks the file as a repository: "sprg".
const APPLICATION_ID: i64 = 0x7370_7267;

/// Entry N leads from format N to format N + 1. A released entry never changes.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql")];

pub(crate) fn migrate(connection: &mut Connection) -> Result<()> {
    migrate_with(connection, MIGRATIONS)
}

fn migrate_with(connection: &mut Connection, migrations: &[&str]) -> Result<()> {
    let header = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                  FROM pragma_application_id, pragma_user_version";
    let (application, version, tables): (i64, u32, i64) =
        connection.query_row(header, [], |row| row.try_into()).map_err(failed)?;
    if application != APPLICATION_ID && tables > 0 {
        return Err(Error::bad_job("this database is not a sprag repository")
            .with_cure("give the repository a file of its own"));
    }
    let pending = migrations.get(version as usize..).ok_or_else(|| {
        Error::fatal(format!("the repository has format {version}, and this sprag knows up to {}", migrations.len()))
            .with_cure("upgrade sprag")
    })?;
    if pending.is_empty() {
        return Ok(());
    }
    let script = format!(
        "{}\nPRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {};",
        pending.join("\n"),
        migrations.len()
    );
    connection.pragma_update(None, "journal_mode", "wal").map_err(failed)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failed)?;
    transaction.execute_batch(&script).and_then(|()| transaction.commit()).map_err(failed)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "CREATE TABLE t (a); INSERT INTO t VALUES (7);";

    #[test]
    fn an_older_format_is_migrated_once_and_keeps_its_rows() {
        let mut connection = Connection::open_in_memory().unwrap();
        migrate_with(&mut connection, &[FIRST]).unwrap();
        for _ in 0..2 {
            migrate_with(&mut connection, &[FIRST, "UPDATE t SET a = a + 1;"]).unwrap();
        }
        assert_eq!(connection.query_row("SELECT a FROM t", [], |row| row.get(0)), Ok(8));
    }

    #[test]
    fn a_failed_migration_changes_nothing() {
        let mut connection = Connection::open_in_memory().unwrap();
        migrate_with(&mut connection, &[FIRST]).unwrap();
        migrate_with(&mut connection, &[FIRST, "DELETE FROM t; nonsense;"]).unwrap_err();
        migrate_with(&mut connection, &[FIRST]).unwrap();
        assert_eq!(connection.query_row("SELECT a FROM t", [], |row| row.get(0)), Ok(7));
    }

    #[test]
    fn a_newer_format_and_a_foreign_database_are_refused() {
        let mut connection = Connection::open_in_memory().unwrap();
        migrate_with(&mut connection, &[FIRST, ""]).unwrap();
        assert_eq!(migrate_with(&mut connection, &[FIRST]).unwrap_err().cure(), Some("upgrade sprag"));

        let mut foreign = Connection::open_in_memory().unwrap();
        foreign.execute_batch(FIRST).unwrap();
        assert!(migrate(&mut foreign).unwrap_err().cause().contains("not a sprag repository"));
    }
}
