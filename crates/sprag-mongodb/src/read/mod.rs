//! The reader's settings.

mod criteria;
mod order;
mod projection;
mod source;

use std::num::NonZeroU32;

use bson::{Document, RawDocumentBuf, doc};
use schemars::JsonSchema;
use serde::Deserialize;
use sprag_core::column::Columns;
use sprag_core::settings::{Node, Url};
use sprag_core::{Context, Endpoint, Error, Reader, Result, Resume, SchemaRef, Source, document};

use self::order::Order;
use crate::columns::Picker;
use crate::{connection, json};

const DEFAULT_BATCH_SIZE: u32 = 4000;

/// Reads a MongoDB collection in the order of `sort` and `_id`, and resumes after the last document read.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MongoReader {
    /// The server and database, as `mongodb://USER:PASSWORD@HOST:PORT/DATABASE?OPTIONS`.
    pub url: Url,
    /// The collection or view.
    pub collection: String,
    /// Which documents to read, as a map or as Extended JSON text. A `${...}` in a map is one value.
    pub filter: Option<Node>,
    /// Which fields the server sends, such as `{title: 1, _id: 0}`.
    pub projection: Option<Node>,
    /// The order, such as `{year: -1, title: 1}`. `_id` settles ties, and is the default.
    pub sort: Option<Node>,
    /// How many documents to pass over first.
    #[serde(default)]
    pub skip: u64,
    /// The most documents to read, over all restarts. 0, the default, means all.
    #[serde(default)]
    pub limit: u64,
    /// How many documents one trip to the server fetches: 4000 by default, and never more than 16 MiB.
    pub batch_size: Option<NonZeroU32>,
    /// The columns to pick out of each document. Without them, documents pass whole.
    pub columns: Option<Columns>,
}

impl MongoReader {
    /// Reads all the documents of a collection, whole.
    pub fn new(url: Url, collection: impl Into<String>) -> Self {
        Self {
            url,
            collection: collection.into(),
            filter: None,
            projection: None,
            sort: None,
            skip: 0,
            limit: 0,
            batch_size: None,
            columns: None,
        }
    }

    /// Sets the filter, as from `serde_json::json!`.
    #[must_use]
    pub fn filter(self, filter: impl Into<Node>) -> Self {
        Self { filter: Some(filter.into()), ..self }
    }

    /// Sets the projection.
    #[must_use]
    pub fn projection(self, projection: impl Into<Node>) -> Self {
        Self { projection: Some(projection.into()), ..self }
    }

    /// Sets the order.
    #[must_use]
    pub fn sort(self, sort: impl Into<Node>) -> Self {
        Self { sort: Some(sort.into()), ..self }
    }

    /// Sets the columns.
    #[must_use]
    pub fn columns(self, columns: Columns) -> Self {
        Self { columns: Some(columns), ..self }
    }

    fn query(&self) -> Result<Query> {
        connection::check(&self.url, &self.collection)?;
        let placed = |node: &Option<Node>, error: Error| error.at(node.as_ref().map(Node::place).unwrap_or_default());
        let order =
            Order::new(&criteria::read(self.sort.as_ref(), false)?).map_err(|error| placed(&self.sort, error))?;
        let (projection, hidden) = projection::keeping(criteria::read(self.projection.as_ref(), true)?, &order)
            .map_err(|error| placed(&self.projection, error))?;
        Ok(Query {
            filter: criteria::read(self.filter.as_ref(), false)?,
            projection,
            hidden,
            order,
            skip: self.skip.min(i64::MAX.cast_unsigned()),
            limit: if self.limit == 0 { u64::MAX } else { self.limit },
            batch_size: self.batch_size.map_or(DEFAULT_BATCH_SIZE, NonZeroU32::get).min(1 << 30),
            schema: self.columns.as_ref().map_or(Ok(document::schema()), Columns::schema)?,
            picker: self.columns.as_ref().map(Picker::new),
        })
    }

    /// The settings that choose the documents and their order, as text.
    fn choice(&self) -> Result<String> {
        let mut choice = if self.skip == 0 {
            Document::new()
        } else {
            doc! {"skip": self.skip as f64}
        };
        for (name, node) in [("filter", &self.filter), ("projection", &self.projection), ("sort", &self.sort)] {
            if node.is_some() {
                choice.insert(name, criteria::read(node.as_ref(), name == "projection")?);
            }
        }
        let text = json::to_text(&RawDocumentBuf::try_from(&choice).map_err(Error::bad_job)?)?;
        Ok(if choice.is_empty() { String::new() } else { format!(" {text}") })
    }
}

/// A reader's settings, checked and in the server's terms.
struct Query {
    filter: Document,
    projection: Document,
    /// Top-level fields that are fetched only for the position.
    hidden: Vec<String>,
    order: Order,
    skip: u64,
    limit: u64,
    batch_size: u32,
    schema: SchemaRef,
    picker: Option<Picker>,
}

impl Reader for MongoReader {
    fn endpoint(&self) -> Endpoint {
        // Settings that cannot be read stop the job in `check`.
        Endpoint::named(format!("{} {}{}", self.url, self.collection, self.choice().unwrap_or_default()))
    }

    fn check(&self, _cx: &Context) -> Result<Option<SchemaRef>> {
        Ok(Some(self.query()?.schema))
    }

    fn open(&self, _cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source>> {
        Ok(Box::new(source::MongoSource::open(&self.url, &self.collection, self.query()?, resume.position)?))
    }
}
