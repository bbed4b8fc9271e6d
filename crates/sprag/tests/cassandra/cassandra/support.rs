//! A keyspace of a test's own, worked through the binary.

use sprag_testkit::{Server, Sprag};

pub struct Keyspace {
    pub sprag: Sprag,
    url: String,
    name: String,
}

impl Keyspace {
    /// A new keyspace on the shared server, in which `schema` has run.
    pub fn new(schema: &str) -> Self {
        Self::on(&Server::Cassandra.url(), schema)
    }

    pub fn on(server: &str, schema: &str) -> Self {
        let name = format!("k{:016x}", fastrand::u64(..));
        let url = format!("{}/{name}", server.rsplit_once('/').unwrap().0);
        let replication = "{'class': 'SimpleStrategy', 'replication_factor': 1}";
        let create = format!("CREATE KEYSPACE {name} WITH replication = {replication}; {schema}");
        let keyspace = Self { sprag: Sprag::new(env!("CARGO_BIN_EXE_sprag")), url, name };
        keyspace.cql(&create);
        keyspace
    }

    /// Writes a job of these steps, in which `@` stands for the keyspace's URL, and gives the command that runs it.
    pub fn job(&self, steps: &[&str]) -> [String; 3] {
        let name = format!("j{:08x}", fastrand::u32(..));
        let steps = steps.iter().enumerate().map(|(index, step)| format!("  - {{name: s{index}, {step}}}\n"));
        let steps = steps.collect::<String>().replace('@', "url: '${db}'");
        self.sprag.file(&format!("{name}.yaml"), format!("name: {name}\nparams: {{db: text}}\nsteps:\n{steps}"));
        ["run".to_owned(), format!("{name}.yaml"), format!("db={}", self.url)]
    }

    #[track_caller]
    pub fn run(&self, steps: &[&str]) {
        self.sprag.run(&self.job(steps)).exits(0);
    }

    #[track_caller]
    pub fn cql(&self, statements: &str) {
        self.run(&[&format!("task: {{cassandra: {{@, statements: {statements:?}}}}}")]);
    }

    /// A query's rows as JSON Lines.
    #[track_caller]
    pub fn query(&self, query: &str) -> String {
        self.run(&[&format!("read: {{cassandra: {{@, query: {query:?}}}}}, write: {{jsonl: {{path: query.jsonl}}}}")]);
        self.sprag.read("query.jsonl")
    }
}

impl Drop for Keyspace {
    fn drop(&mut self) {
        let drop = format!("task: {{cassandra: {{@, statements: DROP KEYSPACE IF EXISTS {}}}}}", self.name);
        self.sprag.run(&self.job(&[&drop]));
    }
}
