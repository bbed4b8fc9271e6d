//! A database of one test's own, reached without sprag.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;
use std::sync::Mutex;

use mysql_async::prelude::Queryable;
use sprag_core::runtime::{block_on, handle};
use sprag_core::settings::Url;
use sprag_testkit::{Ran, Server, Sprag};
use tokio_postgres::SimpleQueryMessage;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Sqlite,
    Postgres,
    Mysql,
}

pub struct Db {
    pub kind: Kind,
    /// Its schema or database on the server.
    pub name: String,
    pub url: String,
    pub sprag: Sprag,
    server: String,
    jobs: Cell<u32>,
}

impl Db {
    pub fn new(kind: Kind) -> Self {
        Self::on(kind, &kind.server().map(Server::url).unwrap_or_default())
    }

    pub fn on(kind: Kind, server: &str) -> Self {
        let (sprag, name) =
            (Sprag::new(env!("CARGO_BIN_EXE_sprag")), format!("sql_{}", &sprag_core::Run::start().id[..12]));
        let url = match kind {
            Kind::Sqlite => format!("sqlite:{}", sprag.file("test.db", "").display()),
            Kind::Postgres => format!("{}?options=-csearch_path%3D{name}", with_quick_login(server, &name)),
            Kind::Mysql => format!("{}/{name}", server.rsplit_once('/').unwrap().0),
        };
        if kind != Kind::Sqlite {
            administer(kind, server, &format!("CREATE SCHEMA {name}")).unwrap();
        }
        Self { kind, name, url, sprag, server: server.to_owned(), jobs: Cell::new(0) }
    }

    pub fn url(&self) -> Url {
        self.url.parse().unwrap()
    }

    /// Runs statements. Gives their rows, with `|` between values.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> Vec<String> {
        query(self.kind, &self.url, sql).unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    /// The one of three that fits this database.
    pub fn pick<T>(&self, sqlite: T, postgres: T, mysql: T) -> T {
        match self.kind {
            Kind::Sqlite => sqlite,
            Kind::Postgres => postgres,
            Kind::Mysql => mysql,
        }
    }

    /// Inserts a row for each text, such as `1, 'a'`.
    pub fn insert(&self, table: &str, rows: impl IntoIterator<Item = impl Display>) {
        let rows: Vec<_> = rows.into_iter().map(|row| format!("({row})")).collect();
        if !rows.is_empty() {
            self.sql(&format!("INSERT INTO {table} VALUES {}", rows.join(",")));
        }
    }

    /// Saves a new job of one step, whose keys are given in YAML's flow style with `DB` for the URL.
    pub fn job(&self, step: &str) -> String {
        let name = format!("job{}", self.jobs.replace(self.jobs.get() + 1));
        let step = step.replace("DB", &format!("url: '{}'", self.url)).replace('\n', "\n    ");
        self.sprag.file(&format!("{name}.yaml"), format!("name: {name}\nsteps:\n  - {{name: step, {step}}}\n"));
        format!("{name}.yaml")
    }

    pub fn run(&self, step: &str) -> Ran {
        self.sprag.run(&["run", &self.job(step)])
    }

    /// Writes CSV text with the `sql` writer's `settings`, setting any bad records aside.
    pub fn load(&self, csv: &str, settings: &str) -> Ran {
        self.sprag.file("in.csv", csv);
        let rejects = "rejects: {path: rejects.jsonl, limit: 1000000}";
        self.run(&format!("read: {{csv: {{path: in.csv}}}}, write: {{sql: {{DB, {settings}}}}}, {rejects}"))
    }

    /// The lines of the rejects file.
    pub fn rejects(&self) -> Vec<serde_json::Value> {
        let text = std::fs::read_to_string(self.sprag.folder().join("rejects.jsonl")).unwrap_or_default();
        text.lines().map(|line| line.parse().unwrap()).collect()
    }

    /// Asserts the line or key of each reject, and a part of its error.
    #[track_caller]
    pub fn assert_rejects(&self, expected: &[(u64, &str)]) {
        let rejects = self.rejects();
        let places: Vec<_> = rejects.iter().map(|it| it["line"].as_u64().or(it["key"].as_u64()).unwrap()).collect();
        assert_eq!(places, expected.iter().map(|(place, _)| *place).collect::<Vec<_>>(), "{rejects:?}");
        for (reject, (_, part)) in rejects.iter().zip(expected) {
            assert!(reject["error"].to_string().contains(part), "`{part}` is not in {reject}");
        }
    }

    /// The latest step's `read`, `written` and `rejected`.
    pub fn counts(&self) -> [u64; 3] {
        let status = self.sprag.status();
        ["read", "written", "rejected"].map(|count| status["steps"][0][count].as_u64().unwrap())
    }

    /// The arguments that run one of the example jobs on this database.
    pub fn example(&self, name: &str, params: &[&str]) -> Vec<String> {
        let job = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/jobs").join(name);
        let start = ["run".to_owned(), job.display().to_string(), format!("db={}", self.url)];
        start.into_iter().chain(params.iter().map(ToString::to_string)).collect()
    }
}

impl Kind {
    pub fn server(self) -> Option<Server> {
        match self {
            Self::Sqlite => None,
            Self::Postgres => Some(Server::Postgres),
            Self::Mysql => Some(Server::Mysql),
        }
    }
}

impl Drop for Db {
    fn drop(&mut self) {
        if self.kind != Kind::Sqlite {
            let role = format!("CASCADE; DROP ROLE {}_login", self.name);
            let _ =
                administer(self.kind, &self.server, &format!("DROP SCHEMA {} {}", self.name, self.pick("", &role, "")));
        }
    }
}

/// The server's URL with a new role that acts as the URL's own. Its password is hashed once and not 4,096 times,
/// which in a debug build would be most of a small job's time.
fn with_quick_login(server: &str, name: &str) -> String {
    let url: Url = server.parse().unwrap();
    let (user, password) = (url.user().unwrap(), url.password().unwrap().expose());
    let create = format!(
        "SET LOCAL scram_iterations = 1; CREATE ROLE {name}_login LOGIN PASSWORD '{password}' IN ROLE {user};
         ALTER ROLE {name}_login SET role = {user}"
    );
    administer(Kind::Postgres, server, &create).unwrap();
    server.replacen(&format!("//{user}:"), &format!("//{name}_login:"), 1)
}

/// Runs statements as the server's own user, who logs in to PostgreSQL only once.
fn administer(kind: Kind, server: &str, sql: &str) -> Result<(), Box<dyn std::error::Error>> {
    static CLIENTS: Mutex<BTreeMap<String, tokio_postgres::Client>> = Mutex::new(BTreeMap::new());
    if kind != Kind::Postgres {
        return query(kind, server, sql).map(drop);
    }
    let mut clients = CLIENTS.lock().unwrap();
    if clients.get(server).is_none_or(tokio_postgres::Client::is_closed) {
        clients.insert(server.to_owned(), postgres_client(server)?);
    }
    Ok(block_on(clients[server].batch_execute(sql))?)
}

/// CSV text with a header.
pub fn csv(header: &str, rows: impl IntoIterator<Item = impl Display>) -> String {
    rows.into_iter().fold(format!("{header}\n"), |text, row| text + &format!("{row}\n"))
}

pub fn postgres_client(url: &str) -> Result<tokio_postgres::Client, tokio_postgres::Error> {
    let (client, connection) = block_on(tokio_postgres::connect(url, tokio_postgres::NoTls))?;
    handle().spawn(connection);
    Ok(client)
}

fn query(kind: Kind, url: &str, sql: &str) -> Result<Vec<String>, Box<dyn std::error::Error>> {
    let mut rows: Vec<Vec<Option<String>>> = Vec::new();
    match kind {
        Kind::Sqlite if sql.starts_with("SELECT") => {
            use rusqlite::types::Value;
            let connection = rusqlite::Connection::open(&url["sqlite:".len()..])?;
            let mut statement = connection.prepare(sql)?;
            let text = |value| match value {
                Value::Null => None,
                Value::Integer(value) => Some(value.to_string()),
                Value::Real(value) => Some(value.to_string()),
                Value::Text(text) => Some(text),
                Value::Blob(bytes) => Some(format!("{bytes:?}")),
            };
            let columns = 0..statement.column_count();
            let found = statement.query_map([], |row| columns.clone().map(|at| row.get(at).map(text)).collect())?;
            rows = found.collect::<Result<_, _>>()?;
        }
        Kind::Sqlite => rusqlite::Connection::open(&url["sqlite:".len()..])?.execute_batch(sql)?,
        Kind::Postgres => {
            for message in block_on(postgres_client(url)?.simple_query(sql)).map_err(|error| format!("{error:?}"))? {
                if let SimpleQueryMessage::Row(row) = message {
                    rows.push((0..row.len()).map(|at| row.get(at).map(Into::into)).collect());
                }
            }
        }
        Kind::Mysql => block_on(async {
            let options = mysql_async::OptsBuilder::from_opts(mysql_async::Opts::from_url(url)?).prefer_socket(false);
            let mut connection = mysql_async::Conn::new(options).await?;
            let mut results = connection.query_iter(sql).await?;
            results.for_each(|row| rows.push(row.unwrap().into_iter().map(mysql_async::from_value).collect())).await?;
            results.drop_result().await?;
            connection.disconnect().await
        })?,
    }
    let line =
        |row: Vec<Option<String>>| row.into_iter().map(|value| value.unwrap_or("NULL".into())).collect::<Vec<_>>();
    Ok(rows.into_iter().map(|row| line(row).join("|")).collect())
}
