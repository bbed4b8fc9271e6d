//! When a step commits, how many bad records it bears, and how often it tries again.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use sprag_core::{Error, Reject, Result, Writer};

/// When a chunk step commits: at whichever limit comes first.
///
/// Without `rows`, it also commits once 8 MiB are held for a possible replay.
#[derive(Clone, Copy, Debug)]
pub struct Commit {
    /// After exactly this many source records.
    pub rows: Option<NonZeroU64>,
    /// After this much time.
    pub time: Option<Duration>,
}

impl Commit {
    /// After exactly `rows` source records, however long they take. 0 means the default.
    pub fn rows(rows: u64) -> Self {
        NonZeroU64::new(rows).map_or_else(Self::default, |rows| Self { rows: Some(rows), time: None })
    }
}

impl Default for Commit {
    fn default() -> Self {
        Self { rows: None, time: Some(Duration::from_secs(1)) }
    }
}

/// What a step does with bad records. By default the first one fails it.
#[derive(Clone)]
pub struct Rejects {
    pub(crate) limit: u64,
    percent: Option<f64>,
    pub(crate) classes: Classes,
    pub(crate) writer: Option<Arc<dyn Writer<Vec<Reject>>>>,
}

impl Default for Rejects {
    fn default() -> Self {
        Self::limit(0)
    }
}

impl Rejects {
    /// Bears up to `limit` bad records over all attempts.
    pub fn limit(limit: u64) -> Self {
        Self { limit, percent: None, classes: Classes::of(["bad_record"]), writer: None }
    }

    /// Bears bad records up to this share of all records. It is judged at the end of the input, and
    /// earlier once the rejects are twice as many as the size of the input could allow.
    pub fn percent(percent: f64) -> Self {
        Self { percent: Some(percent), ..Self::limit(u64::MAX) }
    }

    pub(crate) fn bears_share(&self, rejected: u64, read: u64) -> Result<()> {
        match self.percent {
            Some(percent) if rejected as f64 * 100.0 > percent * read as f64 => Err(Error::fatal(format!(
                "the number of rejects, {rejected}, is past the step's limit of {percent}%"
            ))
            .with_cure(
                "see the rejects; raise the limit to resume, or `sprag abandon` the execution and mend the input",
            )),
            _ => Ok(()),
        }
    }

    /// Bears only bad records of these classes. Any other fails the step.
    #[must_use]
    pub fn classes(self, classes: Classes) -> Self {
        Self { classes, ..self }
    }

    /// Keeps them in `writer`, under the step's checkpoint.
    #[must_use]
    pub fn to(self, writer: impl Writer<Vec<Reject>>) -> Self {
        Self { writer: Some(Arc::new(writer)), ..self }
    }
}

/// How a step rides out passing errors. The default waits about a minute in all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Retry {
    /// The errors that it tries again after; `passing` by default.
    pub classes: Classes,
    /// Those of them after which only the failed call of an item reader, processor or writer is repeated.
    pub no_rollback: Classes,
    /// How many times in all one execution of the step tries again; by default, any number.
    pub total: Option<u64>,
    /// How many times in a row it tries again with no commit in between.
    pub limit: u32,
    /// The first wait. Each further one is twice as long.
    pub delay: Duration,
    /// The longest wait.
    pub max_delay: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            classes: Classes::of(["passing"]),
            no_rollback: Classes::default(),
            total: None,
            limit: 16,
            delay: Duration::from_millis(100),
            max_delay: Duration::from_secs(5),
        }
    }
}

impl Retry {
    /// The wait after `failures` errors in a row, or `None` if that is too many.
    pub(crate) fn wait(&self, failures: u32) -> Option<Duration> {
        (failures <= self.limit).then(|| self.delay.saturating_mul(1 << (failures - 1).min(20)).min(self.max_delay))
    }
}

/// A set of errors, by the names of their [`classes`](Error::classes).
///
/// The narrowest class that is listed decides. One in both lists is excluded.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Classes {
    /// The classes that are in the set.
    pub include: Vec<String>,
    /// Those that are not.
    pub exclude: Vec<String>,
}

impl Classes {
    /// The set of these classes.
    pub fn of(include: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { include: include.into_iter().map(Into::into).collect(), exclude: Vec::new() }
    }

    /// The set without these classes.
    #[must_use]
    pub fn except(self, exclude: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { exclude: exclude.into_iter().map(Into::into).collect(), ..self }
    }

    /// Whether the error is in the set.
    pub fn contains(&self, error: &Error) -> bool {
        let lists = |list: &[String], class| list.iter().any(|listed| listed == class);
        let mut listed = error.classes().filter(|class| lists(&self.include, *class) || lists(&self.exclude, *class));
        listed.next().is_some_and(|class| !lists(&self.exclude, class))
    }
}
