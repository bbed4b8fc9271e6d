//! From one kind of store to another.

use sprag_testkit::Server;

use super::support::Database;

/// Each type: its declaration, its CQL type, and a value as JSON Lines spells it.
const COLUMNS: [(&str, &str, &str, &str); 14] = [
    ("id", "int", "int PRIMARY KEY", "1"),
    ("a_text", "text", "text", r#""é, \"x\"\\\n😀""#),
    ("b_bool", "bool", "boolean", "true"),
    ("c_bigint", "bigint", "bigint", "-9007199254740993"),
    ("d_double", "double", "double", "0.30000000000000004"),
    ("e_decimal", "'decimal(14,2)'", "decimal", "-123456789012.10"),
    ("f_numeric", "numeric", "decimal", "1234.123456789012345678901234567891"),
    ("g_date", "date", "date", r#""1969-12-31""#),
    ("h_time", "time", "time", r#""23:59:59.123456""#),
    ("i_timestamp", "timestamp, zone: UTC", "timestamp", r#""2024-02-29T01:02:03.456""#),
    ("j_timestamptz", "timestamptz, zone: UTC", "timestamp", r#""2024-02-29T01:02:03.456Z""#),
    ("k_uuid", "uuid", "uuid", r#""0195f3a2-7c1e-7abc-8def-0123456789ab""#),
    ("l_bytes", "bytes", "blob", r#""\\x00ff""#),
    ("m_json", "json", "text", "[true]"),
];

#[derive(Clone, Copy, Debug)]
enum Store {
    File(&'static str),
    Sql(Option<Server>),
    Mongodb,
    Cassandra,
}

const STORES: [Store; 8] = [
    Store::File("csv"),
    Store::File("jsonl"),
    Store::File("json"),
    Store::Sql(None),
    Store::Sql(Some(Server::Postgres)),
    Store::Sql(Some(Server::Mysql)),
    Store::Mongodb,
    Store::Cassandra,
];

fn declared() -> String {
    format!("{{{}}}", COLUMNS.map(|(name, ty, ..)| format!("{name}: {{type: {ty}}}")).join(", "))
}

/// Tables of a test's own in every store.
struct Stores {
    database: Database,
    /// The keyspace, and the start of each table's name.
    prefix: String,
    /// The steps that drop what was made on shared servers.
    drops: Vec<String>,
}

impl Stores {
    fn new() -> Self {
        let prefix = format!("t{:012x}", fastrand::u64(..1 << 48));
        let mut stores = Self { database: Database::new(Server::Mongodb), prefix, drops: Vec::new() };
        let replication = "{'class': 'SimpleStrategy', 'replication_factor': 1}";
        stores
            .database
            .run(&[stores.cql(&format!("CREATE KEYSPACE {} WITH replication = {replication}", stores.prefix))]);
        stores.drops.push(stores.cql(&format!("DROP KEYSPACE {}", stores.prefix)));
        stores
    }

    fn url(&self, store: Store) -> String {
        match store {
            Store::Sql(Some(server)) => server.url(),
            Store::Sql(None) | Store::File(_) => "sqlite:tables.db".to_owned(),
            Store::Mongodb => self.database.url.clone(),
            Store::Cassandra => format!("{}/{}", Server::Cassandra.url().rsplit_once('/').unwrap().0, self.prefix),
        }
    }

    fn cql(&self, statements: &str) -> String {
        format!("task: {{cassandra: {{url: '{}', statements: {statements:?}}}}}", self.url(Store::Cassandra))
    }

    /// A reader of the table, with the types that it was written with.
    fn reader(&self, store: Store, table: &str) -> String {
        let (url, columns, prefix) = (self.url(store), declared(), &self.prefix);
        match store {
            Store::File(format) => format!("{format}: {{path: {table}.{format}, columns: {columns}}}"),
            Store::Sql(_) => format!("sql: {{url: '{url}', table: {prefix}{table}, types: {columns}}}"),
            Store::Mongodb => format!("mongodb: {{url: '{url}', collection: {table}, columns: {columns}}}"),
            Store::Cassandra => format!("cassandra: {{url: '{url}', table: {table}, columns: {columns}}}"),
        }
    }

    /// The step that makes a table, where the writer does not.
    fn create(&mut self, store: Store, table: &str) -> Option<String> {
        if let Store::Sql(Some(_)) = store {
            let (url, prefix) = (self.url(store), &self.prefix);
            self.drops
                .push(format!("task: {{sql: {{url: '{url}', statements: DROP TABLE IF EXISTS {prefix}{table}}}}}"));
        }
        let columns = COLUMNS.map(|(name, _, ty, _)| format!("{name} {ty}")).join(", ");
        matches!(store, Store::Cassandra).then(|| self.cql(&format!("CREATE TABLE {table} ({columns})")))
    }

    /// The step that copies from a reader into a table.
    fn copy(&self, reader: &str, store: Store, table: &str) -> String {
        let (url, prefix) = (self.url(store), &self.prefix);
        let writer = match store {
            Store::File(format) => format!("{format}: {{path: {table}.{format}}}"),
            Store::Sql(_) => format!("sql: {{url: '{url}', table: {prefix}{table}, create: true, key: id}}"),
            Store::Mongodb => format!("mongodb: {{url: '{url}', collection: {table}}}"),
            Store::Cassandra => format!("cassandra: {{url: '{url}', table: {table}, zone: UTC}}"),
        };
        format!("read: {{{reader}}}, write: {{{writer}}}")
    }
}

impl Drop for Stores {
    fn drop(&mut self) {
        self.database.sprag.run(&self.database.job(&self.drops));
    }
}

#[test]
fn every_type_goes_from_every_reader_to_every_writer_with_postgres_mysql_and_cassandra() {
    let mut stores = Stores::new();
    let values: String = COLUMNS[1..].iter().map(|(name, _, _, value)| format!(",\"{name}\":{value}")).collect();
    let nulls: String = COLUMNS[1..].iter().map(|(name, ..)| format!(",\"{name}\":null")).collect();
    // A row's id says which source it comes from, so that one table can take the rows of all.
    let (mut expected, mut seeds) = (String::new(), Vec::new());
    for (from, source) in STORES.into_iter().enumerate() {
        let (table, rows) = (format!("s{from}"), format!("{{\"id\":1{from}0{values}}}\n{{\"id\":1{from}1{nulls}}}\n"));
        stores.database.sprag.file(&format!("seed{from}.jsonl"), &rows);
        expected += &rows;
        seeds.extend(stores.create(source, &table));
        seeds.push(stores.copy(&stores.reader(Store::File("jsonl"), &format!("seed{from}")), source, &table));
    }
    stores.database.run(&seeds);

    for (to, target) in STORES.into_iter().enumerate() {
        let is_file = matches!(target, Store::File(_));
        let mut steps = Vec::from_iter(stores.create(target, &format!("t{to}")));
        for (from, source) in STORES.into_iter().enumerate() {
            let table = if is_file { format!("t{to}_{from}") } else { format!("t{to}") };
            steps.push(stores.copy(&stores.reader(source, &format!("s{from}")), target, &table));
            if is_file || from == STORES.len() - 1 {
                steps.push(format!("read: {{{}}}, write: {{jsonl: {{path: '-'}}}}", stores.reader(target, &table)));
            }
        }
        let ran = stores.database.sprag.run(&stores.database.job(&steps)).exits(0);
        let mut lines: Vec<_> = ran.stdout.lines().collect();
        lines.sort_unstable();
        assert_eq!(lines, Vec::from_iter(expected.lines()), "to {target:?}");
    }
}

#[test]
fn the_nosql_example_runs_unchanged_with_cassandra() {
    let stores = Stores::new();
    let (sprag, cassandra) = (&stores.database.sprag, stores.url(Store::Cassandra));
    stores.database.run(&[stores.cql("CREATE TABLE movies (rank int PRIMARY KEY, title text, studio text)")]);
    let movie =
        |rank| format!("{{\"rank\":{rank},\"title\":\"Film {rank}\",\"studio\":{{\"name\":\"S{}\"}}}}\n", rank % 7);
    sprag.file("movies.jsonl", (1..=100).map(movie).collect::<String>());
    let job = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/jobs/nosql.yaml");
    let (mongo, cassandra) = (format!("mongo={}", stores.database.url), format!("cassandra={cassandra}"));
    let arguments = |command| [command, job, "input=movies.jsonl", "output=top.jsonl", &mongo, &cassandra];
    sprag.run(&arguments("validate")).exits(0);
    sprag.run(&arguments("run")).exits(0);

    let top = sprag.read("top.jsonl");
    let row = |rank| format!(r#"{{"rank":{rank},"title":"Film {rank}","studio":"S{}"}}"#, rank % 7);
    let (mut lines, mut expected): (Vec<_>, Vec<_>) = (top.lines().collect(), (1..=50).map(row).collect());
    lines.sort_unstable();
    expected.sort_unstable();
    assert_eq!(lines, expected);
    assert_eq!(stores.database.command(mongodb::bson::doc! {"count": "movies"}).unwrap().get_i32("n").unwrap(), 100);
}

#[test]
fn an_exports_wrapped_values_fit_their_columns() {
    let database = Database::new(Server::Mongodb);
    let values = COLUMNS.map(|(name, _, _, value)| format!("\"{name}\":{value}")).join(",");
    database.sprag.file("in.jsonl", format!("{{{values}}}\n"));
    // With no zone, as MongoDB's dates are in UTC.
    let columns = declared().replace("timestamp, zone: UTC", "timestamp");
    database.run(&[
        format!("read: {{jsonl: {{path: in.jsonl, columns: {columns}}}}}, write: {{mongodb: {{@, collection: c}}}}"),
        "read: {mongodb: {@, collection: c}}, write: {jsonl: {path: export.jsonl}}".to_owned(),
        format!("read: {{jsonl: {{path: export.jsonl, columns: {columns}}}}}, write: {{jsonl: {{path: out.jsonl}}}}"),
    ]);
    assert!(database.sprag.read("export.jsonl").contains("$date"));
    assert_eq!(database.sprag.read("out.jsonl"), database.sprag.read("in.jsonl"));
}
