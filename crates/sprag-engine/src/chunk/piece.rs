//! A block after the workers are done with it.

use sprag_core::{AnyPayload, Batch, Block, Chunk, Error, ErrorKind, Payload, Prepared, Reject, Result, Rows, State};

use crate::Rejects;

pub(crate) struct Piece<T> {
    pub chunk: Chunk<T>,
    /// How many source records the step read before it.
    first_record: u64,
    pub records: usize,
    pub position: Option<State>,
    pub comments: u64,
    pub progress: Option<f64>,
    /// The memory that it holds.
    pub weight: usize,
    /// One for each output. A write uses them up, and a replay encodes them anew.
    payloads: Option<Vec<AnyPayload>>,
}

impl<T: Rows> Piece<T> {
    pub fn decode(block: Block<T>, first_record: u64) -> Result<Self> {
        let Block { records, bytes, position, comments, progress, decode } = block;
        let chunk = decode()?;
        let weight = bytes + chunk.rows().bytes();
        Ok(Self { chunk, first_record, records, position, comments, progress, weight, payloads: None })
    }

    /// Does all of a worker's part.
    pub fn make(block: Block<T>, first_record: u64, outputs: &[Prepared<T>]) -> Result<Self> {
        let mut piece = Self::decode(block, first_record)?;
        let payloads = piece.take_payloads(outputs, false)?;
        piece.weight += payloads.iter().map(Payload::bytes).sum::<usize>();
        piece.keep_payloads(payloads);
        Ok(piece)
    }

    /// How many source records the step has read after it.
    pub fn end(&self) -> u64 {
        self.first_record + self.records as u64
    }

    pub fn batch(&self, careful: bool) -> Batch<'_, T> {
        Batch { rows: self.chunk.rows(), records: self.chunk.records(), first_record: self.first_record, careful }
    }

    /// The rows encoded for each output. A record that any output cannot encode is rejected for all.
    pub fn take_payloads(&mut self, outputs: &[Prepared<T>], careful: bool) -> Result<Vec<AnyPayload>> {
        if let Some(payloads) = self.payloads.take() {
            return Ok(payloads);
        }
        loop {
            let mut refused = Vec::new();
            let batch = self.batch(careful);
            let payloads = outputs.iter().map(|output| output.encode(&batch, &mut refused)).collect::<Result<_>>()?;
            if refused.is_empty() {
                return Ok(payloads);
            }
            self.chunk.reject(refused)?;
        }
    }

    pub fn keep_payloads(&mut self, payloads: Vec<AnyPayload>) {
        self.payloads = Some(payloads);
    }
}

/// Decides whether a step that has rejected `before` records can bear those of `pieces` too.
///
/// If not, gives the error that ends it, and the rejects up to and including the one too many.
pub(crate) fn judge<T: Rows>(policy: &Rejects, before: u64, pieces: &[&Piece<T>]) -> Result<(), (Error, Vec<Reject>)> {
    let room = usize::try_from(policy.limit.saturating_sub(before)).unwrap_or(usize::MAX);
    if pieces.iter().map(|piece| piece.chunk.reject_count()).sum::<usize>() <= room {
        return Ok(());
    }
    let seen: Vec<Reject> = pieces.iter().flat_map(|piece| piece.chunk.rejects()).take(room + 1).collect();
    let error = seen[room].error.clone();
    let way_on = match (policy.limit, &policy.writer) {
        (0, None) => "to set bad records aside instead, give the step `rejects:` with a `limit`".to_owned(),
        (limit, _) => format!("this is one bad record more than the step's limit of {limit}, which can be raised"),
    };
    let cure = format!("{}; {way_on}", error.cure().unwrap_or("mend the record and run the same command again"));
    Err((error.with_kind(ErrorKind::Fatal).with_cure(cure), seen))
}
