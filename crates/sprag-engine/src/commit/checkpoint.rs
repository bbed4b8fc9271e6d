//! The stored form of a step's progress.

use serde::{Deserialize, Serialize};
use sprag_core::{Context, Error, Result, Run, State};

use crate::Metrics;

const VERSION: u32 = 1;

/// How far a step has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    /// Input remains.
    Open,
    /// All is written; what is staged has yet to be published.
    Sealed,
    Complete,
}

/// Records that may have reached an idempotent target, though they are not committed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Window {
    /// The source's position after them.
    pub position: Option<State>,
    /// The count of records read after them.
    pub read: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    version: u32,
    pub run: Run,
    /// How often the step was completed before in this run.
    pub round: u32,
    pub phase: Phase,
    /// The source's endpoint; those of the targets are in `metrics.outputs`. Beside a plan, its first partition's route.
    pub source: String,
    /// The columns that go to the targets.
    pub columns: Vec<String>,
    /// The source's position and fingerprint, a task's state, or a partitioned step's plan.
    pub position: Option<State>,
    pub metrics: Metrics,
    /// Each output's state, in the order of `metrics.outputs`.
    pub outputs: Vec<Option<State>>,
    /// The endpoint and state of the rejects file.
    pub rejects: Option<(String, State)>,
    pub window: Option<Window>,
    /// An at-most-once task has started.
    pub begun: bool,
    pub exit_status: Option<String>,
    pub user_data: Option<State>,
}

impl Checkpoint {
    pub fn new(run: Run, round: u32) -> Self {
        Self {
            version: VERSION,
            run,
            round,
            phase: Phase::Open,
            source: String::new(),
            columns: Vec::new(),
            position: None,
            metrics: Metrics::default(),
            outputs: Vec::new(),
            rejects: None,
            window: None,
            begun: false,
            exit_status: None,
            user_data: None,
        }
    }

    /// Takes in what the step's components have set.
    pub fn note(&mut self, cx: &Context) -> Result<()> {
        (self.exit_status, self.user_data) = (cx.step.exit_status(), cx.step.user_data()?);
        Ok(())
    }

    /// The run as components see it. Ids that they derive from it must differ from round to round.
    pub fn run_of_round(&self) -> Run {
        let salted =
            || format!("{:032x}", xxhash_rust::xxh3::xxh3_128_with_seed(self.run.id.as_bytes(), self.round.into()));
        Run { id: if self.round == 0 { self.run.id.clone() } else { salted() }, started: self.run.started }
    }

    /// `None` for a checkpoint that was claimed and never committed.
    pub fn parse(body: &str) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        if body.is_empty() {
            return Ok(None);
        }
        let damaged = |error| {
            Error::fatal(format!("the step's checkpoint is damaged: {error}"))
                .with_cure("restore it from a backup, or undo the step's output and delete the checkpoint")
        };
        match serde_json::from_str::<Versioned>(body).map_err(damaged)?.version {
            VERSION => serde_json::from_str(body).map_err(damaged),
            other => Err(Error::fatal(format!(
                "the step's checkpoint has format {other}, and this sprag knows up to {VERSION}"
            ))
            .with_cure("upgrade sprag")),
        }
    }

    /// Whether it is as [`new`](Self::new) made it, and not one that was stored.
    pub fn is_blank(&self) -> bool {
        self.metrics.commits == 0 && self.source.is_empty()
    }

    /// Whether any record may have reached a target.
    pub fn has_begun(&self) -> bool {
        self.metrics.counts.read > 0 || self.window.is_some()
    }

    /// Whether the source gave no position for records that may have reached a target.
    pub fn lacks_position(&self) -> bool {
        (self.metrics.counts.read > 0 && self.position.is_none())
            || self.window.as_ref().is_some_and(|window| window.position.is_none())
    }
}
