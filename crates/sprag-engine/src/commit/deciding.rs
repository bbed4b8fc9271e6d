//! Which store decides a step's commits, when its outputs bring several.

use sprag_core::{CheckpointStore, Claim, Durability, Error, Fence, Guarantee, Result, Stored};

pub(crate) type Store = Box<dyn CheckpointStore>;

/// The store among a step's targets that holds its checkpoint, and the guarantee that each target then has.
pub(crate) fn deciding_store(targets: Vec<Durability>) -> Result<(Option<Store>, Vec<Guarantee>)> {
    let mut guarantees: Vec<Guarantee> = targets.iter().map(Durability::guarantee).collect();
    // Each transaction with its outputs, and whether all of them could be written twice.
    let mut transactions: Vec<(Store, Vec<usize>, bool)> = Vec::new();
    for (output, target) in targets.into_iter().enumerate() {
        let Durability::Transactional(store) = target else { continue };
        let own = store.transaction();
        match transactions.iter_mut().find(|(other, ..)| own.id.is_some() && other.transaction().id == own.id) {
            Some((_, outputs, is_idempotent)) => {
                outputs.push(output);
                *is_idempotent &= own.is_idempotent;
            }
            None => transactions.push((store, vec![output], own.is_idempotent)),
        }
    }
    transactions.sort_by_key(|(.., is_idempotent)| *is_idempotent);
    let mut transactions = transactions.into_iter();
    let Some((deciding, ..)) = transactions.next() else { return Ok((None, guarantees)) };
    let mut others = Vec::new();
    for (store, outputs, is_idempotent) in transactions {
        if !is_idempotent {
            return Err(Error::bad_job("the step writes to two databases, and only one can hold its checkpoint")
                .with_cure("give the outputs to one of them `mode: upsert`, or write them in a step of their own"));
        }
        outputs.into_iter().for_each(|output| guarantees[output] = Guarantee::Idempotent);
        others.push((store, Fence::default()));
    }
    Ok((Some(if others.is_empty() { deciding } else { Box::new(Several { deciding, others }) }), guarantees))
}

/// The other databases commit first, with an empty checkpoint that only fences. After a crash they get the window again.
struct Several {
    deciding: Store,
    others: Vec<(Store, Fence)>,
}

impl CheckpointStore for Several {
    fn peek(&mut self) -> Result<Option<Stored>> {
        self.deciding.peek()
    }

    fn claim(&mut self, claim: Claim<'_>) -> Result<Stored> {
        let stored = self.deciding.claim(claim)?;
        for (store, fence) in &mut self.others {
            *fence = store.claim(Claim { renew: false, ..claim })?.fence;
        }
        Ok(stored)
    }

    fn commit(&mut self, expected: Fence, next: &Stored) -> Result<usize> {
        for (store, fence) in &mut self.others {
            let own = Stored { fence: Fence { sequence: fence.sequence + 1, ..*fence }, body: String::new() };
            store.commit(std::mem::replace(fence, own.fence), &own).and_then(|_| store.settle())?;
        }
        self.deciding.commit(expected, next)
    }

    fn settle(&mut self) -> Result<()> {
        self.deciding.settle()
    }
}
