//! The row groups of one Parquet file as blocks.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::Schema;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::CompressionCodec;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetStatisticsPolicy};
use serde::{Deserialize, Serialize};
use sprag_core::column::{Column, Columns, convert, loose_name};
use sprag_core::document::RowsAsJson;
use sprag_core::{
    Block, Chunk, Error, Origin, Origins, Place, RecordBatch, Result, Resume, Rows, SchemaRef, Source, did_you_mean,
    from_state, to_state,
};
use xxhash_rust::xxh3::Xxh3Default;

use super::values::{Shape, with_plain_int96};

const BLOCK_BYTES: u64 = 256 << 10;
const MOST_ROWS: u64 = 4096;

/// The place after a block, with a hash of the stored bytes of this row group and all before it.
#[derive(Serialize, Deserialize)]
struct Position {
    row_group: usize,
    row: usize,
    xxh3: String,
}

/// A column of the rows, and the file's column that it is made from.
struct Pick {
    name: String,
    column: Column,
    root: usize,
    shape: Shape,
}

/// What the workers need to make rows of a batch.
struct Table {
    path: Arc<Path>,
    picks: Vec<Pick>,
    /// The file's columns that are read, in its order.
    roots: Vec<usize>,
    schema: SchemaRef,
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

fn unreadable(path: &Path, error: impl std::fmt::Display) -> Error {
    Error::fatal(format!("this is no Parquet file, or it is cut off or damaged: {error}"))
        .at(Place::file(path))
        .with_cure("get the whole file, then run the same command again")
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
        let size = |chunk: &ColumnChunkMetaData| {
            // A dictionary makes long values look short, unless the writer noted their whole size.
            let dictionary = chunk.dictionary_page_offset().map_or(0, |_| chunk.num_values().saturating_mul(32));
            chunk.unencoded_byte_array_data_bytes().unwrap_or(dictionary).max(chunk.uncompressed_size()).max(0) as u64
        };
        let row_bytes = self.chunks(group).map(size).fold(0, u64::saturating_add) / self.rows_in_group();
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

impl Table {
    /// `found` is the footer as the file has it, and `read` as it is read.
    fn new(
        path: &Arc<Path>,
        read: &ArrowReaderMetadata,
        found: &ArrowReaderMetadata,
        columns: Option<&Columns>,
    ) -> Result<Self> {
        let fields = read.schema().fields();
        let mut shapes = Shape::of_all(fields, found).into_iter();
        let picks: Vec<Pick> = match columns {
            None => {
                let pick = |(root, field): (usize, &arrow::datatypes::FieldRef)| {
                    let shape = shapes.next().ok_or_else(|| Error::fatal("a column has no type"))??;
                    Ok(Pick { name: field.name().clone(), column: shape.ty().into(), root, shape })
                };
                fields.iter().enumerate().map(pick).collect::<Result<_>>()?
            }
            Some(columns) => {
                let pick = |(name, column): (&str, &Column)| {
                    let root = find(read.schema(), column.path.as_deref().unwrap_or(name))?;
                    Ok(Pick {
                        name: name.to_owned(),
                        column: column.clone(),
                        root,
                        shape: shapes.as_slice()[root].clone()?,
                    })
                };
                columns.iter().map(pick).collect::<Result<_>>()?
            }
        };
        let columns: Columns = picks.iter().map(|pick| (pick.name.as_str(), pick.column.clone())).collect();
        if picks.is_empty() || columns.iter().len() < picks.len() {
            return Err(Error::fatal("the file has no column, or two of one name").with_cure("have it written anew"));
        }
        let mut roots: Vec<usize> = picks.iter().map(|pick| pick.root).collect();
        roots.sort_unstable();
        roots.dedup();
        Ok(Self { path: Arc::clone(path), picks, roots, schema: columns.schema()? })
    }

    fn decode(self: Arc<Self>, batch: &RecordBatch, before: u64) -> Result<Chunk<RecordBatch>> {
        let (mut fields, mut exact, mut columns, mut refused) = (vec![], Vec::<ArrayRef>::new(), vec![], vec![]);
        for Pick { name, column, root, shape } in &self.picks {
            let stored = batch.column(self.roots.partition_point(|other| other < root));
            let (ty, values) = shape.values(stored, column.ty).map_err(|error| unreadable(&self.path, error))?;
            columns.push(convert(name, &values, ty, column, &mut refused)?);
            fields.push(ty.field(name));
            exact.push(values);
        }
        let rows = RecordBatch::try_new(Arc::clone(&self.schema), columns)?;
        let exact = RecordBatch::try_new(Arc::new(Schema::new(fields)), exact)?;
        let mut chunk = Chunk::new(rows, Vec::new(), StoredRows { table: self, exact, before });
        chunk.reject(refused).map(|()| chunk)
    }
}

/// The column with this name: exactly, or else loosely.
fn find(schema: &Schema, name: &str) -> Result<usize> {
    let names = || schema.fields().iter().map(|field| field.name());
    let loose: Vec<_> = names().enumerate().filter(|(_, other)| loose_name(other) == loose_name(name)).collect();
    match (schema.index_of(name), &loose[..]) {
        (Ok(index), _) | (_, &[(index, _)]) => Ok(index),
        _ => {
            Err(Error::fatal(format!("the file has no column `{name}`"))
                .with_cure(did_you_mean(name, names().take(50))))
        }
    }
}

/// A block's rows before they got their declared types.
struct StoredRows {
    table: Arc<Table>,
    exact: RecordBatch,
    before: u64,
}

impl Origins for StoredRows {
    fn origin(&self, record: u32) -> Origin {
        let mut object = Vec::new();
        if let Ok(objects) = RowsAsJson::new(&self.exact) {
            objects.write(record as usize, &mut object);
        }
        let header: Vec<_> = self.table.picks.iter().map(|pick| (&pick.name, pick.column.ty.to_string())).collect();
        Origin {
            place: Place { line: self.line(record), ..Place::file(&self.table.path) },
            record: String::from_utf8_lossy(&object).into(),
            hints: [("header".to_owned(), serde_json::json!(header).to_string().into())].into_iter().collect(),
            bytes: None,
        }
    }

    fn line(&self, record: u32) -> Option<u64> {
        Some(self.before + u64::from(record) + 1)
    }
}
