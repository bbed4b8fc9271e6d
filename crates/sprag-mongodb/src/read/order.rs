//! The total order of a read, and the filter for what comes after a place in it.

use bson::{Bson, Document, RawBsonRef, RawDocument, doc};
use sprag_core::{Error, Result};

use crate::{json, raw};

/// Sort keys, one of which is `_id`.
pub(super) struct Order {
    /// Each path, and whether it ascends.
    keys: Vec<(String, bool)>,
    /// How many of them the job gave.
    given: usize,
}

impl Order {
    pub(super) fn new(sort: &Document) -> Result<Self> {
        let mut keys = Vec::new();
        for (path, direction) in sort {
            let ascends = match direction.as_str().map_or_else(|| direction.to_string(), str::to_lowercase).as_str() {
                "1" | "asc" => true,
                "-1" | "desc" => false,
                _ => {
                    return Err(Error::bad_job(format!("`{path}` cannot be sorted by {direction}"))
                        .with_cure("write 1 or asc, -1 or desc"));
                }
            };
            if path.split('.').any(|name| name.is_empty() || name.starts_with('$')) {
                return Err(Error::bad_job(format!("a read in the order of `{path}` could not be resumed"))
                    .with_cure("sort by a field, or leave `sort` out"));
            }
            keys.push((path.clone(), ascends));
        }
        let given = keys.len();
        if !sort.contains_key("_id") {
            // In the last key's direction, so that one index serves a sort and its reverse.
            keys.push(("_id".to_owned(), keys.last().is_none_or(|(_, ascends)| *ascends)));
        }
        Ok(Self { keys, given })
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().map(|(path, _)| path.as_str())
    }

    /// The server's `sort`; with the added `_id` only if it is to be `total`.
    pub(super) fn sort(&self, total: bool) -> Document {
        let keys = if total { &self.keys[..] } else { &self.keys[..self.given] };
        keys.iter().map(|(path, ascends)| (path.clone(), Bson::Int32(if *ascends { 1 } else { -1 }))).collect()
    }

    /// Fails if the document has no one place in the order.
    pub(super) fn check(&self, document: &RawDocument) -> Result<()> {
        self.paths().filter(|path| *path != "_id").try_for_each(|path| sort_value(document, path).map(drop))
    }

    /// The document's place in the order, as Extended JSON.
    pub(super) fn key(&self, document: &RawDocument) -> Result<String> {
        let mut key = Vec::new();
        raw::document(&mut key, |out| {
            self.paths().try_for_each(|path| raw::field(out, path, sort_value(document, path)?))
        })?;
        json::to_text(raw::view(&key)?)
    }

    /// Matches the documents that come after `key`.
    ///
    /// A query's `$gt` matches only values of its operand's type. An expression's compares as a sort does.
    pub(super) fn after(&self, key: &str) -> Result<Document> {
        let mut bytes = Vec::new();
        json::parse_document(key, &mut bytes)?;
        let key = Document::try_from(raw::view(&bytes)?).map_err(Error::fatal)?;
        let (mut later, mut ties) = (Vec::new(), Vec::new());
        for (path, ascends) in &self.keys {
            let last = key.get(path).ok_or_else(|| {
                Error::fatal("the checkpoint was made with another `sort`").with_cure("resume with the job as it was")
            })?;
            let mut field = Bson::from(format!("${path}"));
            if path != "_id" {
                // What `check` refuses must not be passed over in silence.
                later.push(doc! {"$in": [{"$type": &field}, ["array", "undefined"]]});
                // A sort takes a missing field for null.
                field = doc! {"$ifNull": [field, null]}.into();
            }
            let compare = |operator: &str| doc! {operator: [&field, {"$literal": last}]};
            let beyond = compare(if *ascends { "$gt" } else { "$lt" });
            later.push(if ties.is_empty() {
                beyond
            } else {
                doc! {"$and": [{"$and": &ties}, beyond]}
            });
            ties.push(compare("$eq"));
        }
        // Only a bare comparison is answered from the index.
        Ok(if let [only] = &later[..] {
            doc! {"$expr": only}
        } else {
            doc! {"$expr": {"$or": later}}
        })
    }
}

fn sort_value<'a>(document: &'a RawDocument, path: &str) -> Result<RawBsonRef<'a>> {
    match raw::lookup(document, path)? {
        Some(RawBsonRef::Array(_) | RawBsonRef::Undefined) => {
            let id = json::to_text(raw::lookup(document, "_id")?.unwrap_or(RawBsonRef::Null))?;
            Err(Error::fatal(format!("the sort key `{path}` of the document with _id {id} is an array or undefined"))
                .with_cure("a read cannot be resumed from such a key; sort by a field that holds one value"))
        }
        value => Ok(value.unwrap_or(RawBsonRef::Null)),
    }
}
