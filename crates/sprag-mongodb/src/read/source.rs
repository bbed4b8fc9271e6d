//! An open read: a task fetches the next page while this one is cut into blocks.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::StringArray;
use arrow::buffer::OffsetBuffer;
use bson::{RawDocument, RawDocumentBuf, doc};
use futures::StreamExt;
use mongodb::options::FindOptions;
use mongodb::raw_batch_cursor::RawBatch;
use mongodb::{Collection, Database};
use serde::{Deserialize, Serialize};
use sprag_core::column::BatchBuilder;
use sprag_core::runtime::{block_on, handle};
use sprag_core::settings::Url;
use sprag_core::{
    Block, Chunk, Error, ErrorKind, Origin, Place, RecordBatch, Result, SchemaRef, Source, State, did_you_mean,
    document, from_state, to_state,
};
use tokio::sync::mpsc;

use super::Query;
use crate::connection::{self, Kind};
use crate::failure::{self, CURSOR_GONE, of_driver};
use crate::{json, raw};

const BLOCK_BYTES: usize = 256 << 10;

type Fetched = mongodb::error::Result<Option<RawBatch>>;

#[derive(Default, Serialize, Deserialize)]
struct Position {
    /// The sort key and `_id` of the last document, as Extended JSON.
    after: Option<String>,
    /// How many documents are read, for `limit`.
    read: u64,
}

pub(super) struct MongoSource {
    database: Database,
    collection: Collection<RawDocumentBuf>,
    query: Arc<Query>,
    position: Position,
    /// Whether `_id` is unique, so that a position means something.
    is_resumable: bool,
    /// How many documents there are to read, where that costs nothing to know.
    total: Option<u64>,
    cursor: Option<Cursor>,
    page: Option<Arc<Page>>,
    /// The first document of the page that is in no block yet.
    next: usize,
    has_ended: bool,
}

struct Cursor {
    pages: mpsc::Receiver<Fetched>,
    /// The count of documents read when it was opened.
    opened_at: u64,
}

/// One reply of the server, and where its documents lie in it.
struct Page {
    reply: RawBatch,
    documents: Vec<Range<usize>>,
}

impl Page {
    fn new(reply: RawBatch) -> Result<Self> {
        let base = reply.as_raw_document().as_bytes().as_ptr().addr();
        let items = reply.doc_slices().map_err(of_driver)?.into_iter().map(|item| {
            let document = item.ok().and_then(|item| item.as_document());
            let bytes = document.ok_or_else(|| Error::fatal("MongoDB sent a malformed reply"))?.as_bytes();
            let start = bytes.as_ptr().addr() - base;
            Ok(start..start + bytes.len())
        });
        Ok(Self { documents: items.collect::<Result<_>>()?, reply })
    }

    fn document(&self, index: usize) -> Result<&RawDocument> {
        raw::view(&self.reply.as_raw_document().as_bytes()[self.documents[index].clone()])
    }
}

impl MongoSource {
    pub(super) fn open(url: &Url, collection: &str, query: Query, position: Option<&State>) -> Result<Self> {
        let (database, _) = block_on(connection::connect(url, false))?;
        Ok(Self {
            collection: database.collection(collection),
            database,
            query: Arc::new(query),
            position: position.map(from_state).transpose()?.unwrap_or_default(),
            is_resumable: true,
            total: None,
            cursor: None,
            page: None,
            next: 0,
            has_ended: false,
        })
    }

    /// Looks at the collection, which an earlier step may have made only after `open` was tried.
    async fn survey(&mut self) -> Result<()> {
        let name = self.collection.name();
        let kind = connection::kind(&self.database, name).await?;
        if kind == Kind::Missing {
            let known = self.database.list_collection_names().authorized_collections(true).await.map_err(of_driver)?;
            return Err(Error::fatal(format!("the database `{}` has no collection `{name}`", self.database.name()))
                .with_cure(did_you_mean(name, known)));
        }
        self.is_resumable = kind == Kind::Collection;
        if self.is_resumable && self.query.filter.is_empty() {
            let count = self.collection.estimated_document_count().await.map_err(of_driver)?;
            self.total = Some(count.saturating_sub(self.query.skip).min(self.query.limit));
        }
        Ok(())
    }

    fn open_cursor(&mut self) -> Result<Cursor> {
        block_on(self.survey())?;
        let query = &self.query;
        let mut options = FindOptions::default();
        let filter = match &self.position.after {
            Some(key) => doc! {"$and": [&query.filter, query.order.after(key)?]},
            None => {
                options.skip = Some(query.skip);
                query.filter.clone()
            }
        };
        options.limit = (query.limit - self.position.read).try_into().ok();
        options.sort = Some(query.order.sort(self.is_resumable));
        options.projection = Some(query.projection.clone());
        options.batch_size = Some(query.batch_size);
        options.allow_disk_use = Some(true);
        let collection = self.collection.clone();
        let (sender, pages) = mpsc::channel(1);
        // The driver's futures must run to their end, so the task is never aborted: it sees the channel close.
        handle().spawn(async move {
            match collection.find(filter).with_options(options).batch().await {
                Ok(mut cursor) => {
                    while let Ok(room) = sender.reserve().await {
                        let fetched = cursor.next().await.transpose();
                        let is_last = !matches!(fetched, Ok(Some(_)));
                        room.send(fetched);
                        if is_last {
                            break;
                        }
                    }
                }
                Err(error) => drop(sender.send(Err(error)).await),
            }
        });
        Ok(Cursor { pages, opened_at: self.position.read })
    }

    /// The page that holds the next document, or `None` at the end.
    fn page(&mut self) -> Result<Option<Arc<Page>>> {
        while self.position.read < self.query.limit {
            if let Some(page) = self.page.take().filter(|page| self.next < page.documents.len()) {
                return Ok(Some(Arc::clone(self.page.insert(page))));
            }
            let mut cursor = match self.cursor.take() {
                Some(cursor) => cursor,
                None => self.open_cursor()?,
            };
            match block_on(cursor.pages.recv()).ok_or_else(|| Error::passing("the read from MongoDB broke off"))? {
                Ok(Some(reply)) => {
                    (self.page, self.next) = (Some(Arc::new(Page::new(reply)?)), 0);
                    self.cursor = Some(cursor);
                }
                Ok(None) => break,
                Err(error) => {
                    let has_expired = failure::code(&error).is_some_and(|code| CURSOR_GONE.contains(&code));
                    if !(has_expired && self.is_resumable && self.position.read > cursor.opened_at) {
                        return Err(of_driver(error));
                    }
                }
            }
        }
        Ok(None)
    }
}

impl Source for MongoSource {
    fn shape(&self) -> SchemaRef {
        Arc::clone(&self.query.schema)
    }

    fn read(&mut self, limit: usize) -> Result<Option<Block>> {
        if self.has_ended {
            return Ok(None);
        }
        let Some(page) = self.page()? else {
            self.has_ended = true;
            return Ok(None);
        };
        let rest = &page.documents[self.next..];
        let count = rest.partition_point(|document| document.start - rest[0].start < BLOCK_BYTES).min(limit);
        let (range, bytes) = (self.next..self.next + count, rest[count - 1].end - rest[0].start);
        self.next = range.end;
        self.position.read += count as u64;
        let (query, is_resumable) = (Arc::clone(&self.query), self.is_resumable);
        let mut position = None;
        if is_resumable {
            let key = query.order.key(page.document(range.end - 1)?);
            self.position.after = Some(key.map_err(|error| error.with_kind(ErrorKind::Fatal))?);
            position = Some(to_state(&self.position)?);
        }
        let mut block = Block::new(count, bytes, position, move || decode(&query, page, range, is_resumable));
        block.progress = self.total.map(|total| self.position.read as f64 / total.max(self.position.read) as f64);
        Ok(Some(block))
    }
}

fn decode(query: &Query, page: Arc<Page>, range: Range<usize>, is_resumable: bool) -> Result<Chunk<RecordBatch>> {
    let mut bad = Vec::new();
    let mut each = |push: &mut dyn FnMut(&RawDocument) -> Result<()>| {
        for (record, index) in range.clone().enumerate() {
            let document = page.document(index)?;
            let checked = if is_resumable { query.order.check(document) } else { Ok(()) };
            match checked.and_then(|()| push(document)) {
                Err(error) if error.kind() == ErrorKind::BadRecord => bad.push((record as u32, error)),
                other => other?,
            }
        }
        Ok::<_, Error>(())
    };
    let rows = if let Some(picker) = &query.picker {
        let mut builder = BatchBuilder::new(&picker.columns, range.len())?;
        each(&mut |document| picker.push(document, &query.hidden, &mut builder))?;
        builder.finish()?
    } else {
        let bytes = page.documents[range.end - 1].end - page.documents[range.start].start;
        let (mut text, mut offsets) = (Vec::with_capacity(bytes + bytes / 8), vec![0]);
        each(&mut |document| {
            let start = text.len();
            json::print_document(document, &query.hidden, &mut text).inspect_err(|_| text.truncate(start))?;
            offsets.push(text.len() as i32);
            Ok(())
        })?;
        document::batch(StringArray::try_new(OffsetBuffer::new(offsets.into()), text.into(), None)?)?
    };
    Ok(Chunk::new(rows, bad, move |record| {
        page.document(range.start + record as usize).map(origin).unwrap_or_default()
    }))
}

fn origin(document: &RawDocument) -> Origin {
    let as_json = |value| serde_json::from_str::<serde_json::Value>(&json::to_text(value).ok()?).ok();
    let id = raw::lookup(document, "_id").ok().flatten().and_then(as_json);
    let record = as_json(document.into());
    Origin {
        place: id.map(Place::key).unwrap_or_default(),
        bytes: record.is_none().then(|| document.as_bytes().to_vec()),
        record: record.unwrap_or_default(),
        ..Origin::default()
    }
}
