//! The types that a column can have.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use arrow::datatypes::{DataType, Field, TimeUnit};
use serde::Deserialize;

use crate::{Error, Result, did_you_mean};

/// Field metadata that tells apart the types that Arrow holds as text.
const TYPE_KEY: &str = "sprag.type";

/// A column's type. Each has exactly one Arrow type; times count microseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Type {
    /// Unicode text.
    #[default]
    Text,
    /// True or false.
    Bool,
    /// A 32-bit integer.
    Int,
    /// A 64-bit integer.
    BigInt,
    /// A 64-bit binary floating-point number.
    Double,
    /// An exact number with this precision (1 to 38) and scale.
    Decimal(u8, u8),
    /// An exact number of any size and scale, or `NaN`, `Infinity` or `-Infinity`. Held as text.
    Numeric,
    /// A day.
    Date,
    /// A time of day.
    Time,
    /// A day and time with no zone.
    Timestamp,
    /// An instant.
    TimestampTz,
    /// A UUID. Held as lower-case text with hyphens.
    Uuid,
    /// Bytes.
    Bytes,
    /// Any JSON value. Held as its text.
    Json,
}

const NAMES: [(&str, Type); 13] = [
    ("text", Type::Text),
    ("bool", Type::Bool),
    ("int", Type::Int),
    ("bigint", Type::BigInt),
    ("double", Type::Double),
    ("numeric", Type::Numeric),
    ("date", Type::Date),
    ("time", Type::Time),
    ("timestamp", Type::Timestamp),
    ("timestamptz", Type::TimestampTz),
    ("uuid", Type::Uuid),
    ("bytes", Type::Bytes),
    ("json", Type::Json),
];

impl Type {
    /// The Arrow type that holds it.
    pub fn data_type(self) -> DataType {
        match self {
            Self::Text | Self::Numeric | Self::Uuid | Self::Json => DataType::Utf8,
            Self::Bool => DataType::Boolean,
            Self::Int => DataType::Int32,
            Self::BigInt => DataType::Int64,
            Self::Double => DataType::Float64,
            Self::Decimal(precision, scale) => DataType::Decimal128(precision, scale.cast_signed()),
            Self::Date => DataType::Date32,
            Self::Time => DataType::Time64(TimeUnit::Microsecond),
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::TimestampTz => DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
            Self::Bytes => DataType::Binary,
        }
    }

    /// Whether its values are numbers.
    pub fn is_number(self) -> bool {
        matches!(self, Self::Int | Self::BigInt | Self::Double | Self::Decimal(..) | Self::Numeric)
    }

    /// A nullable Arrow field of this type.
    pub fn field(self, name: impl Into<String>) -> Field {
        let mut field = Field::new(name, self.data_type(), true);
        if matches!(self, Self::Numeric | Self::Uuid | Self::Json) {
            field.metadata_mut().insert(TYPE_KEY.to_owned(), self.to_string());
        }
        field
    }

    /// The type of an Arrow field, or an error if sprag has no such type.
    pub fn of(field: &Field) -> Result<Self> {
        match field.data_type() {
            DataType::Utf8 => field.metadata().get(TYPE_KEY).map_or(Ok(Self::Text), |name| name.parse()),
            &DataType::Decimal128(precision, scale) if scale >= 0 => {
                Ok(Self::Decimal(precision, scale.cast_unsigned()))
            }
            DataType::Timestamp(TimeUnit::Microsecond, Some(_)) => Ok(Self::TimestampTz),
            other => NAMES.iter().map(|(_, ty)| *ty).find(|ty| ty.data_type() == *other).ok_or_else(|| {
                Error::bad_job(format!(
                    "column `{}` has the Arrow type {other}, which sprag does not carry",
                    field.name()
                ))
                .with_cure("give it one of the types of `sprag::column::Type`")
            }),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal(precision, scale) => write!(f, "decimal({precision},{scale})"),
            other => f.write_str(NAMES.iter().find(|(_, ty)| ty == other).map_or("", |(name, _)| name)),
        }
    }
}

impl FromStr for Type {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.replace(' ', "").to_lowercase();
        if let Some((_, ty)) = NAMES.iter().find(|(known, _)| *known == name) {
            return Ok(*ty);
        }
        let Some(arguments) = name.strip_prefix("decimal").or_else(|| name.strip_prefix("numeric")) else {
            let known = NAMES.iter().map(|(name, _)| *name).chain(["decimal(p,s)"]);
            return Err(Error::bad_job(format!("unknown type `{text}`")).with_cure(did_you_mean(text, known)));
        };
        let decimal = || {
            let inner = arguments.strip_prefix('(')?.strip_suffix(')')?;
            let (precision, scale) = inner.split_once(',').unwrap_or((inner, "0"));
            let (precision, scale) = (precision.parse().ok()?, scale.parse().ok()?);
            ((1..=38).contains(&precision) && scale <= precision).then_some(Self::Decimal(precision, scale))
        };
        decimal().ok_or_else(|| {
            Error::bad_job(format!("`{text}` needs a precision from 1 to 38 and a scale no greater"))
                .with_cure("write it like decimal(12,2), in quotes if it stands inside { }; `numeric` takes any size")
        })
    }
}

impl TryFrom<String> for Type {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl schemars::JsonSchema for Type {
    fn schema_name() -> Cow<'static, str> {
        "Type".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "anyOf": [
                { "enum": NAMES.map(|(name, _)| name) },
                { "type": "string", "pattern": r"^decimal\(\d+(, ?\d+)?\)$" },
            ]
        })
    }
}
