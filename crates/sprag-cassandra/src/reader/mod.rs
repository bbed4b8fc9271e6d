//! Reading a table or a query.

mod pages;
mod plan;
mod ring;
mod select;
mod source;

use std::num::{NonZeroU8, NonZeroU32};

use schemars::JsonSchema;
use serde::Deserialize;
use sprag_core::column::Columns;
use sprag_core::runtime::block_on;
use sprag_core::settings::{Code, Url};
use sprag_core::{Context, Endpoint, Error, Reader, Result, Resume, SchemaRef, Source, from_state};

pub use ring::{TokenRange, TokenRanges, split_ring};

use crate::connection::{self, Connection, Consistency};
use crate::cql;
use crate::table::Table;
use plan::Plan;
use source::CassandraSource;

/// Reads a Cassandra table or query, in the order of the tokens.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CassandraReader {
    /// The cluster and keyspace: `cassandra://USER:PASSWORD@HOST:PORT/KEYSPACE`.
    pub url: Url,
    /// The table or view to read, as `TABLE` or `KEYSPACE.TABLE`. Give this or `query`.
    pub table: Option<String>,
    /// A `SELECT`, in which `:name` is a job parameter. Give this or `table`.
    pub query: Option<Code>,
    /// The columns to give, with their types; by default all, with the types that follow from CQL's.
    pub columns: Option<Columns>,
    /// The part of the ring to read; by default all of it.
    pub token_range: Option<TokenRange>,
    /// How many replicas must answer; `local_quorum` by default.
    #[serde(default)]
    pub consistency: Consistency,
    /// The most rows fetched in one trip; 5,000 by default. Fewer are fetched where they would exceed 1 MiB.
    #[serde(default = "default_batch_size")]
    pub batch_size: NonZeroU32,
    /// How many token ranges are fetched at once; 4 by default.
    #[serde(default = "default_concurrency")]
    pub concurrency: NonZeroU8,
}

fn default_batch_size() -> NonZeroU32 {
    const { NonZeroU32::new(5000).unwrap() }
}

fn default_concurrency() -> NonZeroU8 {
    const { NonZeroU8::new(4).unwrap() }
}

impl CassandraReader {
    /// A reader of a whole table.
    pub fn table(url: Url, table: impl Into<String>) -> Self {
        Self::with(url, Some(table.into()), None)
    }

    /// A reader of a `SELECT`.
    pub fn query(url: Url, query: impl Into<Code>) -> Self {
        Self::with(url, None, Some(query.into()))
    }

    fn with(url: Url, table: Option<String>, query: Option<Code>) -> Self {
        let (batch_size, concurrency) = (default_batch_size(), default_concurrency());
        let consistency = Consistency::default();
        Self { url, table, query, columns: None, token_range: None, consistency, batch_size, concurrency }
    }

    async fn plan(&self, cx: &Context) -> Result<Plan> {
        let connection = Connection::open(&self.url, self.consistency).await?;
        let query = match &self.query {
            Some(query) => query.clone(),
            None => {
                let table = Table::named(&connection, self.table.as_deref().unwrap_or_default()).await?;
                let declared = self.columns.iter().flat_map(Columns::iter);
                let names = declared.map(|(name, _)| Ok(cql::quote(&table.column_for(name)?.name)));
                let names = names.collect::<Result<Vec<_>>>()?.join(", ");
                format!("SELECT {} FROM {}", if names.is_empty() { "*" } else { &names }, table.quoted()).into()
            }
        };
        Plan::new(connection, &query, cx, self.token_range).await.map_err(|error| error.at(query.place))
    }
}

impl Reader for CassandraReader {
    fn endpoint(&self) -> Endpoint {
        let what = self.query.as_ref().map(|query| query.text.as_str()).or(self.table.as_deref()).unwrap_or_default();
        let range = self.token_range.map(|TokenRange { from, to }| format!(" tokens ({from}, {to}]"));
        Endpoint::named(format!("{} {what}{}", self.url, range.unwrap_or_default()))
    }

    fn check(&self, cx: &Context) -> Result<Option<SchemaRef>> {
        connection::check(&self.url)?;
        if self.table.is_some() == self.query.is_some() {
            return Err(Error::bad_job("a Cassandra reader needs either `table` or `query`").with_cure("give just one"));
        }
        if let Some(query) = &self.query {
            cql::parameters(query, &cql::statement(query, &["select"])?, &cx.params)?;
        }
        if self.token_range.is_some_and(|range| range.from >= range.to) {
            return Err(Error::bad_job("in `token_range`, `from` must be below `to`")
                .with_cure("read a range that wraps round the ring as two"));
        }
        self.columns.as_ref().map(Columns::schema).transpose()
    }

    fn open(&self, cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source>> {
        self.check(cx)?;
        let after = resume.position.map(from_state).transpose()?;
        Ok(Box::new(CassandraSource::new(self, block_on(self.plan(cx))?, after)?))
    }
}
