//! Rows to the documents of an `insert` command, or the statements of an `update`.

use std::ops::Range;

use bson::oid::ObjectId;
use bson::spec::ElementType::{Array, EmbeddedDocument};
use bson::{RawBsonRef, RawDocument};
use sprag_core::column::{ColumnView, Type, Value};
use sprag_core::{Batch, Context, Error, Payload, Refusal, Result, Rows, SchemaRef, did_you_mean, document};

use super::Mode;
use crate::columns::append_value;
use crate::json;
use crate::raw::{self, malformed};

const MAX_DOCUMENT: usize = 16 << 20;

/// A command may be 16 KiB larger than a document, and needs some of that for itself.
const MAX_STATEMENT: usize = MAX_DOCUMENT + (8 << 10);

/// What a batch sends: one BSON document for each row.
#[derive(Default)]
pub(super) struct Statements {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// For inserts, the rows that brought their own `_id`, ascending.
    pub(super) own_ids: Vec<u32>,
    /// Those `_id`s are integers or ObjectIds and ascend, so that no two are equal.
    pub(super) own_ids_ascend: bool,
    /// Some top-level field holds the zero Timestamp, which the server would replace by the time.
    pub(super) has_zero_timestamp: bool,
}

impl Payload for Statements {
    fn bytes(&self) -> usize {
        self.bytes.capacity() + size_of_val(&self.ends[..]) + size_of_val(&self.own_ids[..])
    }
}

impl Statements {
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn get(&self, row: usize) -> Result<&RawDocument> {
        raw::view(&self.bytes[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]])
    }

    /// Adds another batch's rows, only to be sent: it keeps no note of their `_id`s.
    pub(super) fn append(&mut self, other: &Self) {
        self.ends.extend(other.ends.iter().map(|end| self.bytes.len() + end));
        self.bytes.extend_from_slice(&other.bytes);
        self.has_zero_timestamp |= other.has_zero_timestamp;
    }

    /// For inserts, a row's `_id`.
    pub(super) fn id(&self, row: usize) -> Result<RawBsonRef<'_>> {
        Ok(raw::lookup(self.get(row)?, "_id")?.unwrap_or(RawBsonRef::Null))
    }
}

/// The rows of the source record that `row` belongs to.
pub(super) fn rows_of_record(batch: &Batch<'_>, row: usize) -> Range<usize> {
    let record = batch.records[row];
    let before = batch.records[..row].iter().rev().take_while(|other| **other == record).count();
    row - before..row + batch.records[row..].iter().take_while(|other| **other == record).count()
}

/// A number for each row that is the same in every attempt: its record's ordinal in the low 40 bits,
/// and its place within the record above them.
pub(super) fn serials(batch: &Batch<'_>) -> Vec<u64> {
    let records = batch.records.chunk_by(|one, other| one == other);
    let each = |rows: &[u32]| {
        let ordinal = batch.first_record + u64::from(rows[0]);
        (0..rows.len() as u64).map(move |within| within << 40 | ordinal)
    };
    records.flat_map(each).collect()
}

pub(super) struct Encoder {
    mode: Mode,
    key: Vec<String>,
    /// The first four bytes of a derived `_id`, as of any ObjectId.
    seconds: u32,
    /// Its other eight are this plus the row's serial, so that the index grows at its end.
    first_id: u64,
}

impl Encoder {
    pub(super) fn new(cx: &Context, shape: &SchemaRef, mode: Mode, key: Vec<String>) -> Result<Self> {
        let names: Vec<_> = shape.fields().iter().map(|field| field.name().as_str()).collect();
        if let Some(name) = names.iter().find(|name| name.contains('\0')) {
            return Err(Error::fatal(format!("the column {name:?} has a NUL in its name")).with_cure("rename it"));
        }
        let mut roots = key.iter().filter_map(|path| path.split('.').next());
        if mode != Mode::Insert
            && !document::is_documents(shape)
            && let Some(root) = roots.find(|root| !names.contains(root))
        {
            return Err(Error::bad_job(format!("the key `{root}` is no column"))
                .with_cure(format!("name the columns in `key`; {}", did_you_mean(root, names))));
        }
        let seed = format!("{} {} {} {}", cx.run.id, cx.key.identity, cx.key.partition, cx.key.step);
        let first_id = xxhash_rust::xxh3::xxh3_64(seed.as_bytes()) >> 1;
        Ok(Self { mode, key, seconds: cx.run.started.timestamp() as u32, first_id })
    }

    pub(super) fn encode(&self, batch: &Batch<'_>, refused: &mut Vec<Refusal>) -> Result<Statements> {
        let views = ColumnView::all(batch.rows)?;
        let is_documents = document::is_documents(batch.rows.schema_ref());
        let fields = batch.rows.schema_ref().fields();
        let build = |row: usize, out: &mut Vec<u8>| match views.first().filter(|_| is_documents) {
            Some(texts) => {
                json::parse_document(if let Value::Json(text) = texts.value(row) { text } else { "null" }, out)
            }
            None => raw::document(out, |out| {
                for (field, view) in fields.iter().zip(&views) {
                    let value = view.value(row);
                    if value != Value::Null || field.name() != "_id" {
                        raw::element(out, field.name(), |out| append_value(value, view.ty() == Type::Int, out))
                            .map_err(|error| error.about(format_args!("column `{}`", field.name())))?;
                    }
                }
                Ok(())
            }),
        };
        let mut statements = Statements::default();
        statements.bytes.reserve(Rows::bytes(batch.rows) + 32 * batch.records.len());
        let mut document = Vec::new();
        for (row, serial) in serials(batch).into_iter().enumerate() {
            document.clear();
            if let Err(error) = build(row, &mut document).and_then(|()| self.add(&document, serial, &mut statements)) {
                refused.push(Refusal { row, error });
            }
        }
        statements.bytes.shrink_to_fit();
        if refused.is_empty() {
            let ids = statements.own_ids.iter().map(|row| statements.id(*row as usize).unwrap_or(RawBsonRef::Null));
            statements.own_ids_ascend = ids.is_sorted_by(|one, other| is_before(*one, *other));
        }
        Ok(statements)
    }

    fn add(&self, bytes: &[u8], serial: u64, statements: &mut Statements) -> Result<()> {
        let document = raw::view(bytes)?;
        let Survey { id, has_zero_timestamp, has_operator } = Survey::of(document)?;
        statements.has_zero_timestamp |= has_zero_timestamp;
        let (out, start) = (&mut statements.bytes, statements.ends.last().copied().unwrap_or(0));
        out.truncate(start);
        let most = if self.mode == Mode::Insert {
            // The server moves `_id` to the front. Doing so here makes what is sent equal what is stored.
            raw::document(out, |out| {
                let place = id.clone().unwrap_or(4..4);
                if id.is_none() {
                    raw::field(out, "_id", self.derived_id(serial).into())?;
                }
                for part in [place.clone(), 4..place.start, place.end..bytes.len() - 1] {
                    out.extend_from_slice(&bytes[part]);
                }
                Ok(())
            })?;
            statements.own_ids.extend(id.map(|_| statements.ends.len() as u32));
            MAX_DOCUMENT
        } else {
            raw::document(out, |out| self.update(document, has_operator, out))?;
            MAX_STATEMENT
        };
        if out.len() - start > most {
            return Err(Error::bad_record(format!("the document takes {} bytes", out.len() - start))
                .with_cure("MongoDB stores at most 16 MiB in one; split it"));
        }
        statements.ends.push(out.len());
        Ok(())
    }

    fn derived_id(&self, serial: u64) -> ObjectId {
        let mut id = [0; 12];
        id[..4].copy_from_slice(&self.seconds.to_be_bytes());
        id[4..].copy_from_slice(&self.first_id.wrapping_add(serial).to_be_bytes());
        ObjectId::from_bytes(id)
    }

    /// `$eq` and `$literal` keep the record's values and names from being taken for operators or paths.
    fn update(&self, document: &RawDocument, has_operator: bool, out: &mut Vec<u8>) -> Result<()> {
        raw::nested(out, "q", EmbeddedDocument, |out| {
            self.key.iter().try_for_each(|path| match raw::lookup(document, path)? {
                None | Some(RawBsonRef::Null | RawBsonRef::Undefined | RawBsonRef::Array(_)) => {
                    Err(Error::bad_record(format!("the key `{path}` is missing, null or an array"))
                        .with_cure("give every record one value for it, or name other fields in `key`"))
                }
                Some(value) => raw::nested(out, path, EmbeddedDocument, |out| raw::field(out, "$eq", value)),
            })
        })?;
        raw::field(out, "upsert", true.into())?;
        if self.mode == Mode::Replace && !has_operator {
            return raw::field(out, "u", document.into());
        }
        let literal = |out: &mut Vec<u8>| raw::field(out, "$literal", document.into());
        let merged = |out: &mut Vec<u8>| {
            raw::nested(out, "$mergeObjects", Array, |out| {
                raw::field(out, "0", if self.mode == Mode::Upsert { "$$ROOT".into() } else { RawBsonRef::Null })?;
                raw::nested(out, "1", EmbeddedDocument, literal)
            })
        };
        raw::nested(out, "u", Array, |out| {
            raw::nested(out, "0", EmbeddedDocument, |out| raw::nested(out, "$replaceWith", EmbeddedDocument, merged))
        })
    }
}

/// The record within a statement that [`Encoder::update`] made.
pub(super) fn record_of_update(statement: &RawDocument) -> Option<&RawDocument> {
    let update = statement.get("u").ok()??;
    update.as_document().or_else(|| {
        let stage = update.as_array()?.get_document(0).ok()?.get_document("$replaceWith").ok()?;
        stage.get_array("$mergeObjects").ok()?.get_document(1).ok()?.get_document("$literal").ok()
    })
}

/// Whether one `_id` surely sorts before another: both are of a type in which no collation has a say.
pub(super) fn is_before(one: RawBsonRef<'_>, other: RawBsonRef<'_>) -> bool {
    let integer = |value: RawBsonRef<'_>| value.as_i64().or(value.as_i32().map(i64::from));
    match (one, other) {
        (RawBsonRef::ObjectId(one), RawBsonRef::ObjectId(other)) => one < other,
        _ => integer(one).zip(integer(other)).is_some_and(|(one, other)| one < other),
    }
}

/// What a document's top-level fields hold that the server treats specially.
#[derive(Default)]
struct Survey {
    /// The bytes of the `_id` element.
    id: Option<Range<usize>>,
    has_zero_timestamp: bool,
    has_operator: bool,
}

impl Survey {
    fn of(document: &RawDocument) -> Result<Self> {
        let mut survey = Self::default();
        let mut start = 4;
        for element in document.iter_elements() {
            let element = element.map_err(malformed)?;
            let key = element.key().as_str();
            let end = start + 2 + key.len() + element.size();
            survey.has_operator |= key.starts_with('$');
            survey.has_zero_timestamp |= element.element_type() == bson::spec::ElementType::Timestamp
                && document.as_bytes()[end - 8..end] == [0; 8];
            if key == "_id" && (survey.id.replace(start..end).is_some() || !is_id(element.value().map_err(malformed)?))
            {
                return Err(Error::bad_record(
                    "`_id` stands twice, or is an array, a pattern, undefined or an operator",
                )
                .with_cure("give it one plain value, or leave it out"));
            }
            start = end;
        }
        Ok(survey)
    }
}

fn is_id(value: RawBsonRef<'_>) -> bool {
    match value {
        RawBsonRef::Array(_) | RawBsonRef::RegularExpression(_) | RawBsonRef::Undefined => false,
        RawBsonRef::Document(fields) => {
            let is_reference = fields.get_str("$ref").is_ok() && fields.get("$id").is_ok_and(|id| id.is_some());
            is_reference || !fields.iter().flatten().any(|(key, _)| key.as_str().starts_with('$'))
        }
        _ => true,
    }
}
