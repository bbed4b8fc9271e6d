//! Tables of a test's own, seen through the bare driver.

use std::num::NonZeroU32;
use std::sync::{Arc, LazyLock};

use scylla::client::execution_profile::ExecutionProfile;
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::deserialize::row::DeserializeRow;
use scylla::statement::Consistency;
use sprag_cassandra::{CassandraReader, CassandraWriter};
use sprag_core::arrow::array::StringArray;
use sprag_core::column::Scalar;
use sprag_core::runtime::block_on;
use sprag_core::settings::Url;
use sprag_core::{Context, Reader, Resume, Run, State, StepKey, document};
use sprag_testkit::{Ids, Server, Shown};

pub static SESSION: LazyLock<Session> = LazyLock::new(|| {
    let url = url();
    let (host, port) = &url.hosts()[0];
    let builder = SessionBuilder::new()
        .known_node(format!("{host}:{}", port.unwrap_or(9042)))
        .user(url.user().unwrap_or_default(), url.password().map_or("", |password| password.expose()))
        .use_keyspace(url.path(), false)
        .default_execution_profile_handle(
            ExecutionProfile::builder().consistency(Consistency::One).build().into_handle(),
        )
        .fetch_schema_metadata(false);
    block_on(builder.build()).unwrap()
});

pub fn url() -> Url {
    Server::Cassandra.url().parse().unwrap()
}

/// A table that is dropped with this value. In CQL given to it, `@` stands for its name.
pub struct Table(pub String);

impl Table {
    /// A name for a table that the test creates.
    pub fn unmade() -> Self {
        Self(format!("t{}", &Run::start().id[..16]))
    }

    pub fn new(definition: &str) -> Self {
        let table = Self::unmade();
        table.run(&format!("CREATE TABLE @ {definition}"));
        table
    }

    pub fn cql(&self, text: &str) -> String {
        text.replace('@', &self.0)
    }

    #[track_caller]
    pub fn run(&self, text: &str) {
        block_on(SESSION.query_unpaged(self.cql(text), ())).unwrap();
    }

    pub fn insert(&self, columns: &str, rows: impl IntoIterator<Item = String>) {
        rows.into_iter().for_each(|row| self.run(&format!("INSERT INTO @ ({columns}) VALUES ({row})")));
    }

    #[track_caller]
    pub fn rows<R: for<'a, 'b> DeserializeRow<'a, 'b>>(&self, query: &str) -> Vec<R> {
        let result = block_on(SESSION.query_unpaged(self.cql(query), ())).unwrap().into_rows_result().unwrap();
        result.rows::<R>().unwrap().map(Result::unwrap).collect()
    }

    /// The server's own JSON for a query's rows, spelled as sprag spells it.
    #[track_caller]
    pub fn json(&self, query: &str) -> Vec<String> {
        let rows = self.rows::<(String,)>(&query.replacen("SELECT", "SELECT JSON", 1));
        // The server keeps the quotes of a quoted name.
        rows.iter().map(|(row,)| row.replace("\\\"", "").parse::<serde_json::Value>().unwrap().to_string()).collect()
    }

    pub fn reader(&self, batch_size: u32) -> CassandraReader {
        CassandraReader { batch_size: NonZeroU32::new(batch_size).unwrap(), ..CassandraReader::table(url(), &self.0) }
    }

    pub fn query(&self, query: &str) -> CassandraReader {
        CassandraReader { table: None, query: Some(self.cql(query).into()), ..self.reader(3) }
    }

    pub fn writer(&self) -> CassandraWriter {
        CassandraWriter::table(url(), &self.0)
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        self.run("DROP TABLE IF EXISTS @");
    }
}

/// A context with text parameters.
pub fn context(params: &[(&str, &str)]) -> Context {
    let params = params.iter().map(|(name, value)| ((*name).to_owned(), Scalar::text(value)));
    Context::new(StepKey::default(), Arc::new(params.collect()))
}

/// The rows after `position` as JSON, each with the position that follows it.
#[track_caller]
pub fn read_singly(reader: &CassandraReader, cx: &Context, position: Option<&State>) -> Vec<(String, Option<State>)> {
    let mut source = reader.open(cx, Resume { position, sent: None }).unwrap();
    let blocks = std::iter::from_fn(|| source.read(1).unwrap());
    blocks.map(|block| ((block.decode)().unwrap().rows().lines().concat(), block.position)).collect()
}

#[track_caller]
pub fn read(reader: &CassandraReader) -> Vec<String> {
    read_singly(reader, &Context::default(), None).into_iter().map(|(line, _)| line).collect()
}

/// A reader of these JSON documents.
pub fn documents(texts: impl IntoIterator<Item = impl Into<String>>) -> Ids {
    let texts: Vec<String> = texts.into_iter().map(Into::into).collect();
    Ids::of(texts.len() as i64, document::schema(), move |ids| {
        document::batch(StringArray::from_iter_values(ids.map(|id| &texts[id as usize - 1]))).unwrap()
    })
}
