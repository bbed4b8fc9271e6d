//! The row groups of one Parquet file as blocks.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{CompressionCodec, Type as Physical};
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetStatisticsPolicy};
use parquet::file::serialized_reader::SerializedPageReader;
use serde::{Deserialize, Serialize};
use sprag_core::column::Columns;
use sprag_core::{Block, Error, Place, RecordBatch, Result, Resume, Rows, SchemaRef, Source, from_state, to_state};
use xxhash_rust::xxh3::Xxh3Default;

use super::table::{Table, unreadable};
use super::values::with_plain_int96;

const BLOCK_BYTES: u64 = 256 << 10;
const MOST_ROWS: u64 = 4096;

/// The place after a block, with a hash of the stored bytes of this row group and all before it.
#[derive(Serialize, Deserialize)]
struct Position {
    row_group: usize,
    row: usize,
    xxh3: String,
}

pub(super) struct RowGroups {
    file: File,
    metadata: ArrowReaderMetadata,
    table: Arc<Table>,
    hash: Xxh3Default,
    /// The row groups in the hash. The last of them is being read.
    entered: usize,
    row: usize,
    rows_before: u64,
    batches: Option<ParquetRecordBatchReader>,
    /// What is left of a batch that was larger than a block may be.
    rest: Option<RecordBatch>,
}

impl RowGroups {
    pub fn open(path: Arc<Path>, columns: Option<&Columns>, resume: Resume<'_>) -> Result<Self> {
        let file = File::open(&path).map_err(|error| Error::io("open the input", &path, &error))?;
        let load = || -> parquet::errors::Result<_> {
            // The file's own types count, whatever its writer held them as.
            let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
            let options = options.with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
            let found = ArrowReaderMetadata::load(&file, options.clone())?;
            let plain = with_plain_int96(found.parquet_schema())?;
            let loaded = plain.map(|schema| ArrowReaderMetadata::load(&file, options.with_parquet_schema(schema)));
            Ok((loaded.transpose()?.unwrap_or_else(|| found.clone()), found))
        };
        let (metadata, found) = load().map_err(|error| unreadable(&path, error))?;
        let table = Table::new(&path, &metadata, &found, columns).map_err(|error| error.at(Place::file(&path)))?;
        let (hash, entered, row, rows_before, batches, rest) = (Xxh3Default::new(), 0, 0, 0, None, None);
        let mut source =
            Self { file, metadata, table: Arc::new(table), hash, entered, row, rows_before, batches, rest };
        if let Some(sent) = resume.sent {
            source.seek(&from_state(sent)?)?;
        }
        match resume.position {
            Some(position) => source.seek(&from_state(position)?)?,
            None => source.rewind(),
        }
        Ok(source)
    }

    fn rewind(&mut self) {
        (self.hash, self.entered, self.row, self.rows_before) = Default::default();
    }

    fn seek(&mut self, position: &Position) -> Result<()> {
        self.rewind();
        while self.entered <= position.row_group && self.enter_group()? {}
        self.row = position.row;
        if self.position().xxh3 == position.xxh3 {
            return Ok(());
        }
        Err(Error::fatal(format!(
            "cannot resume: the input has changed in the part already read, its first {} row groups",
            position.row_group + 1
        ))
        .at(Place::file(&self.table.path))
        .with_cure("put the original back, or `sprag abandon` the execution to start afresh"))
    }

    fn position(&self) -> Position {
        let xxh3 = format!("{:016x}", self.hash.digest());
        Position { row_group: self.entered.saturating_sub(1), row: self.row, xxh3 }
    }

    fn rows_in_group(&self) -> u64 {
        self.entered
            .checked_sub(1)
            .map_or(0, |group| self.metadata.metadata().row_group(group).num_rows().max(0) as u64)
    }

    /// The parts of a row group that are read.
    fn chunks(&self, group: usize) -> impl Iterator<Item = &ColumnChunkMetaData> {
        let is_read =
            |leaf| self.table.roots.binary_search(&self.metadata.parquet_schema().get_column_root_idx(leaf)).is_ok();
        let chunks = self.metadata.metadata().row_group(group).columns().iter().enumerate();
        chunks.filter(move |(leaf, _)| is_read(*leaf)).map(|(_, chunk)| chunk)
    }

    /// Goes on to the next row group, if there is one, and adds it to the hash.
    fn enter_group(&mut self) -> Result<bool> {
        if self.entered == self.metadata.metadata().num_row_groups() {
            return Ok(false);
        }
        let (mut hash, mut buffer, path) = (self.hash.clone(), vec![0; 64 << 10], &self.table.path);
        for chunk in self.chunks(self.entered) {
            if let codec @ (CompressionCodec::BROTLI | CompressionCodec::LZO) = chunk.compression_codec() {
                return Err(Error::fatal(format!("the file is compressed with {codec:?}, which sprag does not read"))
                    .at(Place::file(path))
                    .with_cure("have it written with snappy, zstd, gzip or lz4"));
            }
            let start = chunk.dictionary_page_offset().filter(|at| *at > 0).unwrap_or(chunk.data_page_offset());
            let end = start.saturating_add(chunk.compressed_size());
            for at in (start..end).step_by(buffer.len()) {
                let part = &mut buffer[..end.abs_diff(at).min(64 << 10) as usize];
                self.file.read_exact_at(part, at.cast_unsigned()).map_err(|error| unreadable(path, error))?;
                hash.update(part);
            }
        }
        self.rows_before += self.rows_in_group();
        (self.hash, self.entered, self.row, self.batches) = (hash, self.entered + 1, 0, None);
        Ok(true)
    }

    /// The batches of the row group from the current row on.
    fn start_batches(&self) -> parquet::errors::Result<ParquetRecordBatchReader> {
        let group = self.entered - 1;
        let rows = self.rows_in_group();
        let sizes = self.chunks(group).map(|chunk| decoded_size(&self.file, chunk, rows));
        let row_bytes = sizes.collect::<Result<Vec<_>, _>>()?.into_iter().fold(0, u64::saturating_add) / rows;
        ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.try_clone()?, self.metadata.clone())
            .with_row_groups(vec![group])
            .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), self.table.roots.iter().copied()))
            .with_batch_size((BLOCK_BYTES / row_bytes.max(1)).clamp(1, MOST_ROWS) as usize)
            .with_offset(self.row)
            .build()
    }

    fn next_batch(&mut self) -> Result<RecordBatch, Box<dyn std::error::Error>> {
        if let Some(rest) = self.rest.take() {
            return Ok(rest);
        }
        let batches = self.batches.take().map_or_else(|| self.start_batches(), Ok)?;
        Ok(self.batches.insert(batches).next().ok_or("a row group has fewer rows than it says")??)
    }
}

impl Source for RowGroups {
    fn shape(&self) -> SchemaRef {
        Arc::clone(&self.table.schema)
    }

    fn read(&mut self, limit: usize) -> Result<Option<Block>> {
        while self.row as u64 >= self.rows_in_group() {
            if !self.enter_group()? {
                return Ok(None);
            }
        }
        let mut batch = self.next_batch().map_err(|error| unreadable(&self.table.path, error))?;
        if batch.num_rows() > limit {
            self.rest = Some(batch.slice(limit, batch.num_rows() - limit));
            batch = batch.slice(0, limit);
        }
        let (table, before, rows) = (Arc::clone(&self.table), self.rows_before + self.row as u64, batch.num_rows());
        self.row += rows;
        let progress =
            (before + rows as u64) as f64 / self.metadata.metadata().file_metadata().num_rows().max(1) as f64;
        let block =
            Block::new(rows, batch.bytes(), Some(to_state(&self.position())?), move || table.decode(&batch, before));
        Ok(Some(Block { progress: Some(progress.min(1.0)), ..block }))
    }
}

/// About how much memory a column of a row group takes once it is decoded.
fn decoded_size(file: &File, chunk: &ColumnChunkMetaData, rows: u64) -> parquet::errors::Result<u64> {
    let (values, noted) = (chunk.num_values().unsigned_abs(), chunk.unencoded_byte_array_data_bytes());
    let size = noted.unwrap_or(0).max(chunk.uncompressed_size()).unsigned_abs().max(values.saturating_mul(8));
    if noted.is_some() || chunk.column_type() != Physical::BYTE_ARRAY || chunk.dictionary_page_offset().is_none() {
        return Ok(size);
    }
    // A dictionary makes long values look short.
    let page = SerializedPageReader::new(Arc::new(file.try_clone()?), chunk, rows as usize, None)?.get_next_page()?;
    let Some(Page::DictionaryPage { buf, num_values, .. }) = page else { return Ok(size) };
    let (mut rest, mut longest) = (&buf[..], 0);
    while let Some((length, after)) = rest.split_first_chunk() {
        let length = u32::from_le_bytes(*length);
        (rest, longest) = (after.get(length as usize..).unwrap_or_default(), longest.max(length));
    }
    // One long value among short ones should not make every block tiny, but it may be the most frequent.
    let usual = (buf.len() as u64 / u64::from(num_values.max(1))).max(u64::from(longest) / 32);
    Ok(size.max(usual.saturating_mul(values)))
}
