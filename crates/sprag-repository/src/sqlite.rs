//! The connection, and its two kinds of transaction.

use std::fs::{DirBuilder, File, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, Row, TransactionBehavior};
use serde::de::DeserializeOwned;
use sprag_core::{Error, Place, Result};

/// Whether a write has to survive a power cut.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sync {
    /// It decides something.
    Now,
    /// It only reports, or the next synced write covers it.
    Later,
}

pub(crate) struct Database {
    path: PathBuf,
    /// The folder of the files whose locks say which instances are running.
    pub locks: PathBuf,
    connection: Mutex<(Connection, Sync)>,
}

impl Database {
    pub fn open(path: &Path) -> Result<Self> {
        let path = sprag_core::settings::canonical_path(path);
        let unusable = |error| Error::io("open the repository", &path, &error);
        let locks = path.with_added_extension("locks");
        DirBuilder::new().recursive(true).mode(0o770).create(&locks).map_err(unusable)?;
        // SQLite does not wait when two processes switch a new file to WAL at once.
        let opening = File::open(&locks).map_err(unusable)?;
        opening.lock().map_err(unusable)?;
        // Errors quote record values, so the history is private by default. Closing a file drops
        // the process's SQLite locks on it, so an existing one is not opened here.
        if !path.exists() {
            OpenOptions::new().append(true).create(true).mode(0o600).open(&path).map_err(unusable)?;
        }
        let connect = || {
            let mut connection = Connection::open(&path).map_err(failed)?;
            connection.busy_timeout(Duration::from_secs(60)).map_err(failed)?;
            connection.set_prepared_statement_cache_capacity(64);
            connection.execute_batch("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL").map_err(failed)?;
            crate::schema::migrate(&mut connection).map(|()| connection)
        };
        let connection = connect().map_err(|error| error.at(Place::file(&path)));
        opening.unlock().map_err(unusable)?;
        Ok(Self { connection: Mutex::new((connection?, Sync::Later)), path, locks })
    }

    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let guard = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        query(&guard.0).map_err(|error| self.locate(error))
    }

    /// Runs `change` in a transaction that no other writer overlaps.
    pub fn write<T>(&self, sync: Sync, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut guard = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let (connection, mode) = &mut *guard;
        let run = || {
            if *mode != sync {
                let level = if sync == Sync::Now { "FULL" } else { "NORMAL" };
                connection.pragma_update(None, "synchronous", level).map_err(failed)?;
                *mode = sync;
            }
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failed)?;
            let value = change(&transaction)?;
            transaction.commit().map(|()| value).map_err(failed)
        };
        run().map_err(|error| self.locate(error))
    }

    fn locate(&self, error: Error) -> Error {
        if error.cause().starts_with(FAILED) { error.at(Place::file(&self.path)) } else { error }
    }
}

const FAILED: &str = "the repository failed";

pub(crate) fn failed(error: rusqlite::Error) -> Error {
    let cause = format!("{FAILED}: {error}");
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => Error::passing(cause).with_cure("end the process that keeps it locked"),
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            Error::fatal(cause).with_cure("free some space on its disk, then run the same command again to resume")
        }
        _ => Error::fatal(cause).with_cure("check the file, or name another with --repository"),
    }
}

/// Statements with sprag's errors.
pub(crate) trait Statements {
    fn run(&self, sql: &str, params: impl rusqlite::Params) -> Result<usize>;
    fn all<T>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>>;

    fn first<T>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, read)?.into_iter().next())
    }
}

impl Statements for Connection {
    fn run(&self, sql: &str, params: impl rusqlite::Params) -> Result<usize> {
        self.prepare_cached(sql).and_then(|mut statement| statement.execute(params)).map_err(failed)
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.prepare_cached(sql).and_then(|mut statement| statement.query_map(params, read)?.collect()).map_err(failed)
    }
}

/// A text column as a status, time or path.
pub(crate) fn parsed<T: DeserializeOwned>(row: &Row<'_>, column: &str) -> rusqlite::Result<T> {
    serde_json::from_value(row.get::<_, Option<String>>(column)?.into()).map_err(unreadable)
}

/// A text column that holds JSON.
pub(crate) fn json<T: DeserializeOwned>(row: &Row<'_>, column: &str) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str_or_null()?.unwrap_or("null")).map_err(unreadable)
}

fn unreadable(error: serde_json::Error) -> rusqlite::Error {
    rusqlite::types::FromSqlError::other(error).into()
}

/// A time as it is stored, so that text order is time order.
pub(crate) fn stamp(time: chrono::DateTime<chrono::Utc>) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::Micros, true)
}

pub(crate) fn now() -> String {
    stamp(chrono::Utc::now())
}
