//! A block after the workers are done with it.

use sprag_core::{AnyPayload, Batch, Block, Chunk, Payload, Prepared, Refusal, Result, Rows, Stage, State};

pub(crate) struct Piece<T> {
    pub chunk: Chunk<T>,
    /// How many source records the step read before it.
    pub first_record: u64,
    pub records: usize,
    pub position: Option<State>,
    pub comments: u64,
    pub blanks: u64,
    pub progress: Option<f64>,
    /// The memory that it holds.
    pub weight: usize,
    /// One for each output. A write uses them up, and a replay encodes them anew.
    payloads: Option<Vec<AnyPayload>>,
}

impl<T: Rows> Piece<T> {
    pub fn decode(block: Block<T>, first_record: u64) -> Result<Self> {
        let Block { records, bytes, position, comments, blanks, progress, decode } = block;
        let mut chunk = decode().map_err(|error| error.during(Stage::Read))?;
        chunk.note_stage(Stage::Read);
        let weight = bytes + chunk.rows().bytes();
        Ok(Self { chunk, first_record, records, position, comments, blanks, progress, weight, payloads: None })
    }

    /// Does all of a worker's part.
    pub fn make(block: Block<T>, first_record: u64, outputs: &[Prepared<T>]) -> Result<Self> {
        let mut piece = Self::decode(block, first_record)?;
        let payloads = piece.take_payloads(outputs, false)?;
        piece.weight += payloads.iter().map(Payload::bytes).sum::<usize>();
        piece.keep_payloads(payloads);
        Ok(piece)
    }

    /// One piece from several that follow each other and are not encoded yet.
    pub fn join(parts: Vec<Self>) -> Result<Option<Self>> {
        let (Some(first), Some(last)) = (parts.first(), parts.last()) else { return Ok(None) };
        let (first_record, records) = (first.first_record, parts.iter().map(|part| part.records).sum());
        let (position, progress) = (last.position.clone(), last.progress);
        let blanks = parts.iter().map(|part| part.blanks).sum();
        let (comments, weight) =
            (parts.iter().map(|part| part.comments).sum(), parts.iter().map(|part| part.weight).sum());
        let chunk = Chunk::concat(parts.into_iter().map(|part| (part.chunk, part.records)).collect())?;
        Ok(Some(Self { chunk, first_record, records, position, comments, blanks, progress, weight, payloads: None }))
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
            self.refuse(refused)?;
        }
    }

    /// Rejects the records of rows that an output will not take.
    pub fn refuse(&mut self, refusals: Vec<Refusal>) -> Result<()> {
        self.payloads = None;
        self.chunk.reject(refusals).map(|()| self.chunk.note_stage(Stage::Write))
    }

    pub fn keep_payloads(&mut self, payloads: Vec<AnyPayload>) {
        self.payloads = Some(payloads);
    }
}
