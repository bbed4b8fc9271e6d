//! Running a selection once: as a stream with read-ahead, or drained to a spill file.

use std::io::Seek;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use sprag_core::column::{Type, Value};
use sprag_core::{Context, Error, Result, Stop};

use super::key::to_json;
use super::selection::Selection;
use crate::connection::{Database, Link, blameless};
use crate::dialect::Dialect;
use crate::packed::{Packed, Pager};
use crate::session::Session;
use crate::text::{Template, scan};

const PAGES_AHEAD: usize = 8;
/// A spill this small stays in memory.
const SPOOLED_BYTES: usize = 1 << 20;

pub(super) type Pages<T = Packed> = Box<dyn Iterator<Item = Result<T>> + Send>;

/// The place after a row.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Position {
    pub key: Json,
    /// How many rows followed it, if they were counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left: Option<u64>,
    /// The last key at the first start, for a step that adds to its own input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Json>,
}

/// A selection and the point to read it from.
pub(super) struct Scan {
    pub link: Arc<Link>,
    pub selection: Arc<Selection>,
    /// The user's own query for the rest.
    pub restart: Option<Selection>,
    pub from: Option<Position>,
    /// The database guarantees that keys are unique.
    pub is_unique: bool,
    /// Read to the end before the first row is given.
    pub drains: bool,
    pub stop: Stop,
    adds_to_itself: bool,
}

pub(super) struct Started {
    pub pages: Pages,
    pub rows: Option<u64>,
    pub until: Option<Json>,
}

/// The connection to read through. A writer locks a whole SQLite file, so its own step has to share its connection.
pub(super) fn link_to(cx: &Context, database: &Database) -> Arc<Link> {
    let session = Session::of(cx, database);
    if database.dialect == Dialect::Sqlite && !session.effects().is_empty() {
        Arc::clone(&session.link)
    } else {
        Arc::new(Link::new(database))
    }
}

impl Scan {
    pub fn new(cx: &Context, link: Arc<Link>, selection: Selection, from: Option<Position>) -> Result<Self> {
        let effects = Session::of(cx, &link.database).effects();
        let tokens = scan(&selection.code.text, selection.dialect)?;
        let key: Vec<&str> = selection.key_columns().map(|(_, column)| column.result.name.as_str()).collect();
        let adds_to_itself = !key.is_empty() && effects.iter().any(|effect| effect.may_add_keys(&tokens, &key));
        let drains = adds_to_itself || (selection.dialect == Dialect::Sqlite && !effects.is_empty());
        if let Some(from) = &from {
            selection.restore(&from.key)?;
            if adds_to_itself && from.until.is_none() {
                return Err(own_output());
            }
        }
        let (selection, stop) = (Arc::new(selection), cx.stop.clone());
        Ok(Self { link, selection, restart: None, from, is_unique: false, drains, stop, adds_to_itself })
    }

    pub fn start(self) -> Result<Started> {
        let started = if self.drains { self.drain() } else { self.stream() };
        started.map_err(blameless)
    }

    /// `SELECT list` of the rows that remain.
    fn remaining(&self, query: &Selection, list: &str) -> Result<Template> {
        let restore = |key: Option<&Json>| key.map(|key| self.selection.restore(key)).transpose();
        let after = restore(self.from.as_ref().map(|from| &from.key))?;
        let until = restore(self.from.as_ref().and_then(|from| from.until.as_ref()))?;
        Ok(query.between(list, after.as_deref(), until.as_deref()))
    }

    /// Gives every row to `deliver`, checking the keys on the way. `ranked` has the database number them,
    /// which shows two that differ here and are equal there.
    fn run(&self, ranked: bool, mut deliver: impl FnMut(Packed) -> Result<()>) -> Result<()> {
        let query = self.restart.as_ref().unwrap_or(&self.selection);
        let rank = if ranked { format!(", rank() OVER (ORDER BY {})", query.order()) } else { String::new() };
        let sql = match query.key[..] {
            [] => query.sql.clone(),
            _ => self.remaining(query, &(query.list() + &rank))?.sql(format!(" ORDER BY {}", query.order())),
        };
        let key: Vec<usize> = query.key_columns().map(|(index, _)| index).collect();
        let (mut last, mut count) = (Packed::default(), 0);
        let mut check = |page: Packed| {
            for row in (0..page.len()).filter(|_| !key.is_empty()) {
                count += 1;
                let (before, at) = row.checked_sub(1).map_or((&last, 0), |at| (&page, at));
                let mut repeats = count > 1;
                for column in &key {
                    let value = page.value(row, *column);
                    repeats = repeats && value == before.value(at, *column);
                    if value == Value::Null {
                        repeats = true;
                        break;
                    }
                }
                if repeats || (ranked && page.value(row, query.columns.len()) != Value::Int(count)) {
                    return Err(query.unusable(key.iter().map(|column| to_json(page.value(row, *column))).collect()));
                }
            }
            last = Packed::default();
            last.extend(&page, page.len() - 1..page.len());
            deliver(page)
        };
        let here = |error: Error| blameless(error).at(query.code.place.clone());
        self.link.with(|connection| Pager::drive(&mut check, |out| connection.query(&sql, out))).map_err(here)
    }

    fn stream(self) -> Result<Started> {
        if !self.is_unique && !self.selection.key.is_empty() {
            self.selection.require_unique(&self.link)?;
        }
        let (sender, receiver) = sync_channel(PAGES_AHEAD);
        std::thread::Builder::new().name("sprag-sql-read".into()).spawn(move || {
            let outcome = self.run(false, |page| sender.send(Ok(Some(page))).map_err(|_| abandoned()));
            // Before the end is told, so that whatever follows the step finds no lock left.
            drop(self);
            let _ = sender.send(outcome.map(|()| None));
        })?;
        Ok(Started { pages: Box::new(std::iter::from_fn(move || receive(&receiver))), rows: None, until: None })
    }

    fn drain(self) -> Result<Started> {
        let folder = std::env::temp_dir();
        let failed = move |error| {
            Error::io("use a spill file", &folder, &error)
                .with_cure("free some space there, or set TMPDIR to another folder")
        };
        let is_inexact = |ty: Type| matches!(ty, Type::Text | Type::Numeric | Type::Double | Type::Json);
        let ranked = !self.is_unique && self.selection.key_columns().any(|(_, column)| is_inexact(column.result.ty));
        let (mut file, mut pages, mut rows) = (tempfile::spooled_tempfile(SPOOLED_BYTES), 0u64, 0);
        let mut until = None;
        self.run(ranked, |page| {
            (pages, rows) = (pages + 1, rows + page.len() as u64);
            until = self.adds_to_itself.then(|| self.selection.key_of(&page, page.len() - 1));
            page.write_to(&mut file).map_err(&failed)?;
            if self.stop.is_requested() { Err(abandoned()) } else { Ok(()) }
        })?;
        self.check_count(rows)?;
        file.rewind().map_err(&failed)?;
        let pages = Box::new((0..pages).map(move |_| Packed::read_from(&mut file).map_err(&failed)));
        Ok(Started { pages, rows: Some(rows), until })
    }

    /// Compares the number of rows that remain with what the last attempt left.
    fn check_count(&self, rows: u64) -> Result<()> {
        let left = self.from.as_ref().and_then(|from| from.left);
        if self.adds_to_itself && left.is_some_and(|left| rows > left) {
            return Err(own_output());
        }
        let Some(restart) = self.restart.as_ref().filter(|_| left.is_none_or(|left| rows < left)) else {
            return Ok(());
        };
        let count = self.remaining(&self.selection, "count(*)")?;
        match self.link.with(|connection| connection.rows(&count))?.value(0, 0) {
            Value::Int(all) if all.unsigned_abs() > rows => Err(restart
                .code
                .error(format!("`restart` gives {rows} keys, but `keys` has {all} after the last committed one"))
                .with_cure("leave `restart` out, or compare whole keys in it, as in (a, b) > (:a, :b)")),
            _ => Ok(()),
        }
    }
}

fn own_output() -> Error {
    Error::fatal("the step adds to the table that it reads, and a resume cannot tell its input from its output")
        .with_cure("undo its output and `sprag abandon` the execution; then give new rows keys above all old ones")
}

fn abandoned() -> Error {
    Error::passing("the query was abandoned")
}

/// The next item of a stream whose end is told, so that a thread that dies cannot pass for the end of the input.
pub(super) fn receive<T>(receiver: &Receiver<Result<Option<T>>>) -> Option<Result<T>> {
    receiver.recv().unwrap_or_else(|_| Err(Error::fatal("the thread of a query ended unasked"))).transpose()
}
