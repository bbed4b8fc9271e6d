use std::ops::Range;

use arrow::array::StringArray;
use bson::{Document, RawDocumentBuf, doc};
use futures::TryStreamExt;
use mongodb::{Client, Collection, Database};
use sprag_core::runtime::block_on;
use sprag_core::settings::Url;
use sprag_core::{Context, Reader, Resume, Rows, Run, State, document};
use sprag_mongodb::{MongoReader, MongoWriter};
use sprag_testkit::{Ids, Server};

pub const BOTH: [Server; 2] = [Server::Mongodb, Server::MongodbStandalone];

/// A database of a test's own, dropped at its end. Its collection `c` is the one to use.
pub struct Scratch {
    pub url: Url,
    pub database: Database,
}

impl Scratch {
    pub fn new(server: Server) -> Self {
        let name = format!("test_{}", Run::start().id);
        let given = server.url();
        let (address, options) = given.split_once('?').unwrap_or((&given, ""));
        let url = format!("{}/{name}?{options}", address.rsplit_once('/').unwrap().0);
        let database = block_on(async { Client::with_uri_str(&url).await }).unwrap().database(&name);
        Self { url: url.parse().unwrap(), database }
    }

    pub fn command(&self, command: Document) -> Document {
        block_on(async { self.database.run_command(command).await }).unwrap()
    }

    pub fn insert(&self, collection: &str, documents: impl IntoIterator<Item = Document>) {
        self.command(doc! {"create": collection});
        self.add(collection, documents);
    }

    pub fn add(&self, collection: &str, documents: impl IntoIterator<Item = Document>) {
        let documents: Vec<_> = documents.into_iter().map(|one| RawDocumentBuf::try_from(one).unwrap()).collect();
        if !documents.is_empty() {
            block_on(async { self.raw(collection).insert_many(documents).await }).unwrap();
        }
    }

    pub fn unique_index(&self, field: &str) {
        self.command(doc! {"createIndexes": "c", "indexes": [{"key": {field: 1}, "name": field, "unique": true}]});
    }

    fn raw(&self, collection: &str) -> Collection<RawDocumentBuf> {
        self.database.collection(collection)
    }

    pub fn find_raw(&self, collection: &str, sort: Document) -> Vec<RawDocumentBuf> {
        block_on(async { self.raw(collection).find(doc! {}).sort(sort).await?.try_collect().await }).unwrap()
    }

    /// The documents in the order of `_id`.
    pub fn all(&self, collection: &str) -> Vec<Document> {
        self.find_raw(collection, doc! {"_id": 1}).into_iter().map(|raw| raw.try_into().unwrap()).collect()
    }

    pub fn reader(&self) -> MongoReader {
        MongoReader::new(self.url.clone(), "c")
    }

    pub fn writer(&self) -> MongoWriter {
        MongoWriter::new(self.url.clone(), "c")
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.command(doc! {"dropDatabase": 1});
    }
}

/// A reader of these JSON texts as documents.
pub fn documents(texts: &[impl ToString]) -> Ids {
    let texts: Vec<_> = texts.iter().map(ToString::to_string).collect();
    Ids::of(texts.len() as i64, document::schema(), move |ids: Range<i64>| {
        document::batch(StringArray::from_iter_values(ids.map(|id| &texts[id as usize - 1]))).unwrap()
    })
}

/// Reads everything as JSON lines, opening the reader anew for each `step` records.
pub fn read_reopening(reader: &MongoReader, step: usize) -> sprag_core::Result<Vec<String>> {
    let (mut lines, mut position) = (Vec::new(), None::<State>);
    loop {
        let mut source = reader.open(&Context::default(), Resume { position: position.as_ref(), sent: None })?;
        let Some(block) = source.read(step)? else { return Ok(lines) };
        let chunk = (block.decode)()?;
        if let Some(reject) = chunk.rejects().next() {
            return Err(reject.error);
        }
        lines.extend(String::from_utf8(chunk.rows().show().unwrap()).unwrap().lines().map(str::to_owned));
        position = Some(block.position.expect("a position"));
    }
}
