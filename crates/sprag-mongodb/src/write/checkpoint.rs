//! A step's checkpoint in the target database.
//!
//! Two open transactions cannot both change one document. So that one commit can be sent while
//! the one before it lands, a checkpoint is two documents, its lanes, which commits take in turn.
//! The lane with the higher `turn` is the truth, and a claim fences both.

use std::time::Duration;

use bson::{Document, doc};
use futures::TryStreamExt;
use mongodb::options::{Acknowledgment, CollectionOptions, ReadConcern, ReturnDocument, WriteConcern};
use mongodb::{ClientSession, Collection, Database};
use serde::Deserialize;
use sprag_core::{Claim, Error, Fence, Result, StepKey, Stored};

use crate::failure::{self, DUPLICATE_KEY, TIME_LIMIT, of_driver};

pub(super) const COLLECTION: &str = "sprag_checkpoint";
pub(super) const LANES: usize = 2;

/// How long a claim waits for a transaction that holds a lane, before it ends that session again.
const PATIENCE: Duration = Duration::from_secs(1);

/// The server ends any transaction within 90 seconds by itself, also one of a user whose sessions we may not end.
const CLAIM_TRIES: usize = 100;

pub(super) fn durable() -> WriteConcern {
    WriteConcern::builder().w(Acknowledgment::Majority).journal(true).build()
}

#[derive(Clone)]
pub(super) struct Checkpoint {
    lanes: Collection<Lane>,
    key: StepKey,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lane {
    /// How many commits there were up to this one, over all generations.
    turn: i64,
    generation: i64,
    epoch: i64,
    sequence: i64,
    body: String,
    owner: String,
    /// The owner's sessions, for the next owner to end.
    sessions: Vec<Document>,
}

/// The checkpoint and its turn.
fn latest(lanes: Vec<Lane>) -> Option<(Stored, i64)> {
    let epoch = lanes.iter().map(|lane| lane.epoch).max()?;
    let Lane { turn, generation, sequence, body, .. } = lanes.into_iter().max_by_key(|lane| lane.turn)?;
    Some((Stored { fence: Fence { generation, epoch, sequence }, body }, turn))
}

impl Checkpoint {
    pub(super) fn new(database: &Database, key: &StepKey) -> Self {
        let options = CollectionOptions::builder().read_concern(ReadConcern::local()).write_concern(durable()).build();
        Self { lanes: database.collection_with_options(COLLECTION, options), key: key.clone() }
    }

    fn id(&self, lane: usize) -> String {
        format!("{}/{}/{}/{lane}", self.key.identity, self.key.step, self.key.partition)
    }

    async fn read(&self) -> Result<Vec<Lane>> {
        let ids: Vec<_> = (0..LANES).map(|lane| self.id(lane)).collect();
        let found = self.lanes.find(doc! {"_id": {"$in": ids}}).await.map_err(of_driver)?;
        found.try_collect().await.map_err(of_driver)
    }

    pub(super) async fn peek(&self) -> Result<Option<Stored>> {
        Ok(latest(self.read().await?).map(|(stored, _)| stored))
    }

    /// Fences the lanes one after the other. A transaction here could itself be left open by a kill.
    pub(super) async fn claim(&self, claim: Claim<'_>, sessions: &[ClientSession]) -> Result<(Stored, i64)> {
        let before = self.read().await?;
        if claim.renew && (before.is_empty() || before.iter().any(|lane| lane.owner != claim.owner)) {
            return Err(Error::superseded());
        }
        let stale: Vec<_> = before.into_iter().flat_map(|lane| lane.sessions).collect();
        let sessions: Vec<_> = sessions.iter().map(ClientSession::id).collect();
        let owned = doc! {"job": &self.key.job, "owner": claim.owner, "sessions": sessions};

        let mut filter = doc! {"_id": self.id(0)};
        if claim.renew {
            filter.insert("owner", claim.owner);
        }
        let first = self.fence(filter, doc! {"$set": &owned, "$inc": {"epoch": 1i64}}, &stale).await?;
        let mut lanes = Vec::new();
        for lane in 1..LANES {
            let filter = doc! {"_id": self.id(lane), "epoch": {"$lte": first.epoch}};
            lanes.push(self.fence(filter, doc! {"$set": &owned, "$max": {"epoch": first.epoch}}, &stale).await?);
        }
        lanes.push(first);
        Ok(latest(lanes).unwrap_or_default())
    }

    async fn fence(&self, filter: Document, update: Document, stale: &[Document]) -> Result<Lane> {
        for _ in 0..CLAIM_TRIES {
            // An empty list would mean all sessions.
            if !stale.is_empty() {
                let admin = self.lanes.client().database("admin");
                admin.run_command(doc! {"killSessions": stale}).await.map_err(of_driver)?;
            }
            let change = self.lanes.find_one_and_update(filter.clone(), update.clone()).upsert(true);
            match change.return_document(ReturnDocument::After).max_time(PATIENCE).await {
                Ok(lane) => return lane.ok_or_else(Error::superseded),
                // The lane is there, and the filter did not match it.
                Err(error) if failure::code(&error) == Some(DUPLICATE_KEY) => return Err(Error::superseded()),
                Err(error) if failure::code(&error) == Some(TIME_LIMIT) => {}
                Err(error) => return Err(of_driver(error)),
            }
        }
        Err(Error::passing("MongoDB does not release or replicate this step's checkpoint")
            .with_cure("check that most members of the replica set are running"))
    }

    /// Writes the checkpoint of this turn in the session's transaction, if the epoch is still ours.
    pub(super) async fn save(&self, session: &mut ClientSession, epoch: i64, turn: i64, next: &Stored) -> Result<()> {
        let filter = doc! {"_id": self.id(turn as usize % LANES), "epoch": epoch, "turn": {"$not": {"$gte": turn}}};
        let Fence { generation, sequence, .. } = next.fence;
        let update = doc! {"$set": {"turn": turn, "generation": generation, "sequence": sequence, "body": &next.body}};
        let result = self.lanes.update_one(filter, update).session(session).await.map_err(of_driver)?;
        if result.matched_count == 1 { Ok(()) } else { Err(Error::superseded()) }
    }
}
