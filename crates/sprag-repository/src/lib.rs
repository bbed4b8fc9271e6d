//! The job repository: which instances exist, what their executions did, who runs them now, and
//! the checkpoints of steps that have no transactional target.

mod checkpoints;
mod executions;
mod history;
mod ownership;
mod records;
mod schema;
mod sqlite;

use std::path::Path;
use std::sync::Arc;

use etcetera::BaseStrategy;
use sprag_core::settings::Url;
use sprag_core::{Error, Result, Status, StepExecution};

pub use executions::{Launch, Launched, NewExecution, Running};
pub use history::Query;
pub use records::{Execution, Instance};

/// An open repository. Clones share one connection.
#[derive(Clone)]
pub struct Repository {
    database: Arc<sqlite::Database>,
}

impl Repository {
    /// Opens the repository that `SPRAG_REPOSITORY` names, or else the one in the user's state folder.
    pub fn open_default() -> Result<Self> {
        if let Some(url) = std::env::var("SPRAG_REPOSITORY").ok().filter(|url| !url.is_empty()) {
            return Self::open(&url.parse().map_err(|error: Error| error.about("SPRAG_REPOSITORY"))?);
        }
        let folders = etcetera::choose_base_strategy().map_err(|error| {
            Error::bad_job(error).with_cure("name a repository with --repository or SPRAG_REPOSITORY")
        })?;
        Self::open_file(&folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("sprag/repository.db"))
    }

    /// Opens the repository at a `sqlite:` URL, creating or migrating it as needed.
    pub fn open(url: &Url) -> Result<Self> {
        if url.scheme() != "sqlite" {
            return Err(Error::bad_job(format!("{url} cannot hold a repository")).with_cure("use sqlite:PATH"));
        }
        Self::open_file(Path::new(url.path()))
    }

    /// Opens the SQLite repository in this file, creating or migrating it as needed.
    pub fn open_file(path: &Path) -> Result<Self> {
        Ok(Self { database: Arc::new(sqlite::Database::open(path)?) })
    }
}
