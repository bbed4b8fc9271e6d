//! Settings for records that are more than a line of text.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use sprag_core::column::Columns;
use sprag_core::settings::{FromShort, JobPath, OneOrMany};

use super::Layout;

/// How records are told from each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Framing {
    /// Each ends at a line end.
    Lines,
    /// Each has as many bytes as the layout has at most.
    Fixed,
    /// Each has this many bytes.
    Length(u32),
    /// Each is just as long as its own type, counts and lengths make it, and the next follows at once.
    Layout,
    /// Each follows its length.
    Prefix(LengthPrefix),
    /// Each follows a record descriptor word, as in RECFM=V.
    Rdw,
    /// As `rdw`, within blocks that follow a block descriptor word, as in RECFM=VB.
    Bdw,
}

/// A length in bytes that stands before a record or a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LengthPrefix {
    /// Its own bytes, from 1 to 8.
    pub width: u8,
    /// How it is spelled.
    pub form: PrefixForm,
    /// Whether it counts its own bytes too.
    #[serde(default)]
    pub counts_itself: bool,
}

/// How a length is spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PrefixForm {
    /// Decimal digits in the file's encoding.
    Digits,
    /// Binary, with the high byte first.
    Binary,
    /// Binary, with the low byte first.
    LittleEndian,
}

/// How a number without a decimal point is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stored {
    /// As the text of a whole number, which may have a minus before it and spaces around it.
    Implied,
    /// A digit in every byte, as in COBOL's DISPLAY.
    Zoned,
    /// Two digits in a byte, as in COMP-3.
    Packed,
    /// Two's complement with the high byte first, as in COMP.
    Binary,
    /// Two's complement with the low byte first.
    LittleEndian,
}

/// Where a stored number has its sign. Only a zoned one has a choice of places.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    /// It is never negative.
    None,
    /// In its last digit.
    #[default]
    Trailing,
    /// In its first digit.
    Leading,
    /// As `+` or `-` after its digits.
    TrailingSeparate,
    /// As `+` or `-` before its digits.
    LeadingSeparate,
}

/// The order of a binary number's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ByteOrder {
    /// The high byte first, as on a mainframe.
    BigEndian,
    /// The low byte first, as on a PC.
    LittleEndian,
}

/// A COBOL copybook. `COMPANY-NAME` is the column `company_name`, and a table is a column of JSON arrays.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Copybook {
    /// The file, in fixed or free format.
    pub path: JobPath,
    /// The level-01 record to use, if there are several.
    pub record: Option<String>,
    /// For items that redefine or are redefined, when each applies. By default all are read in every record.
    #[serde(default)]
    pub redefines: IndexMap<String, Applies>,
    /// Other types for some fields, such as a date for a PIC 9(8).
    #[serde(default)]
    pub columns: Columns,
    /// Text, zoned and packed fields of spaces or zero bytes, and dates of zeros, are NULL.
    #[serde(default)]
    pub blank_is_null: bool,
    /// The byte order of COMP-5. In EBCDIC it is big-endian by default; otherwise it must be given.
    pub comp_5: Option<ByteOrder>,
}

impl From<JobPath> for Copybook {
    fn from(path: JobPath) -> Self {
        let (redefines, columns) = Default::default();
        Self { path, record: None, redefines, columns, blank_is_null: false, comp_5: None }
    }
}

impl FromShort for Copybook {
    type Short = JobPath;
}

/// In which records one of several views of the same bytes is read.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Applies {
    /// In none: it has no columns.
    Never,
    /// Where each of these fields has one of its values. Elsewhere its columns are NULL.
    When(IndexMap<String, OneOrMany<String>>),
}

/// Several types of record in one file.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordTypes {
    /// The field that tells the types apart. It is no column.
    pub by: Option<String>,
    /// The first record. Its fields are the values `header.FIELD`, and when read the columns `header_FIELD` too.
    pub header: Option<RecordType>,
    /// The types that make rows, by the name that the column `record_type` has for them.
    pub details: IndexMap<String, RecordType>,
    /// The last record. Its fields are the values `trailer.FIELD`.
    pub trailer: Option<RecordType>,
}

/// One type of record.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordType {
    /// What the field named in `by` holds in records of this type.
    pub when: Option<String>,
    /// Its fields.
    pub layout: Layout,
    /// When writing, what goes into fields in place of columns.
    #[serde(default)]
    pub fields: IndexMap<String, Fill>,
}

/// What a written field holds.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fill {
    /// This constant.
    Value(String),
    /// In a header or trailer, this named value, such as `totals.amount`.
    From(String),
}
