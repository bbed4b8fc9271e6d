//! A database of a test's own, worked through the binary.

use mongodb::bson::{Document, doc};
use sprag_core::runtime::block_on;
use sprag_testkit::{Server, Sprag};

pub const BOTH: [Server; 2] = [Server::Mongodb, Server::MongodbStandalone];

pub struct Database {
    pub sprag: Sprag,
    pub url: String,
}

impl Database {
    pub fn new(server: Server) -> Self {
        Self::on(&server.url())
    }

    pub fn on(server: &str) -> Self {
        let (address, options) = server.split_once('?').unwrap_or((server, ""));
        let url = format!("{}/test_{:016x}?{options}", address.rsplit_once('/').unwrap().0, fastrand::u64(..));
        Self { sprag: Sprag::new(env!("CARGO_BIN_EXE_sprag")), url }
    }

    /// Writes a job of these steps, in which `@` stands for the database's URL, and gives the command that runs it.
    pub fn job(&self, steps: &[impl AsRef<str>]) -> [String; 3] {
        let name = format!("j{:08x}", fastrand::u32(..));
        let steps =
            steps.iter().enumerate().map(|(index, step)| format!("  - {{name: s{index}, {}}}\n", step.as_ref()));
        let steps = steps.collect::<String>().replace("{@", "{url: '${db}'");
        self.sprag.file(&format!("{name}.yaml"), format!("name: {name}\nparams: {{db: text}}\nsteps:\n{steps}"));
        ["run".to_owned(), format!("{name}.yaml"), format!("db={}", self.url)]
    }

    #[track_caller]
    pub fn run(&self, steps: &[impl AsRef<str>]) {
        self.sprag.run(&self.job(steps)).exits(0);
    }

    pub fn command(&self, command: Document) -> mongodb::error::Result<Document> {
        block_on(async {
            let client = mongodb::Client::with_uri_str(&self.url).await?;
            client.default_database().expect("the URL names one").run_command(command).await
        })
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // A failure here would hide the test's own.
        let _ = self.command(doc! {"dropDatabase": 1});
    }
}
