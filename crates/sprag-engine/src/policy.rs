//! When a step commits, how many bad records it bears, and how often it tries again.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use sprag_core::{Reject, Writer};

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
#[derive(Clone, Default)]
pub struct Rejects {
    pub(crate) limit: u64,
    pub(crate) writer: Option<Arc<dyn Writer<Vec<Reject>>>>,
}

impl Rejects {
    /// Bears up to `limit` bad records over all attempts.
    pub fn limit(limit: u64) -> Self {
        Self { limit, writer: None }
    }

    /// Keeps them in `writer`, under the step's checkpoint.
    #[must_use]
    pub fn to(self, writer: impl Writer<Vec<Reject>>) -> Self {
        Self { writer: Some(Arc::new(writer)), ..self }
    }
}

/// How a step rides out passing errors. The default waits about a minute in all.
#[derive(Clone, Copy, Debug)]
pub struct Retry {
    /// How many times in a row it tries again with no commit in between.
    pub limit: u32,
    /// The first wait. Each further one is twice as long.
    pub delay: Duration,
    /// The longest wait.
    pub max_delay: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self { limit: 16, delay: Duration::from_millis(100), max_delay: Duration::from_secs(5) }
    }
}

impl Retry {
    /// The wait after `failures` errors in a row, or `None` if that is too many.
    pub(crate) fn wait(&self, failures: u32) -> Option<Duration> {
        (failures <= self.limit).then(|| self.delay.saturating_mul(1 << (failures - 1).min(20)).min(self.max_delay))
    }
}
