//! The user's structs to rows, through serde.

use std::cell::Cell;
use std::fmt;

use serde::de::value::MapDeserializer;
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde::ser::{self, Impossible, Serialize, SerializeStruct, Serializer};
use sprag_core::column::{BatchBuilder, ColumnBuilder, Columns, Type, Value};
use sprag_core::{Chunk, Classify, Error, ErrorKind, RecordBatch, Refusal, Result};

/// The columns for a struct's fields, found by asking its `Deserialize` for one field at a time.
pub(super) fn columns_of<I: DeserializeOwned>() -> Result<Columns> {
    let (fields, ty) = (Cell::new(&[][..]), Cell::new(Type::Text));
    let ask = |field| {
        ty.set(Type::Text);
        let _ = I::deserialize(StructProbe { field, fields: &fields, ty: &ty });
        ty.get()
    };
    ask(None);
    if fields.get().is_empty() {
        return Err(not_a_struct());
    }
    Ok(fields.get().iter().map(|field| (*field, ask(Some(field)))).collect())
}

fn not_a_struct() -> Error {
    Error::bad_job("only a struct with named fields, none of them flattened, can become a row")
        .with_cure("use `documents()` instead")
}

type Probed = serde::de::value::Error;

fn found<T>() -> Result<T, Probed> {
    Err(serde::de::Error::custom("only the type was wanted"))
}

struct StructProbe<'a> {
    field: Option<&'static str>,
    fields: &'a Cell<&'static [&'static str]>,
    ty: &'a Cell<Type>,
}

impl<'de> Deserializer<'de> for StructProbe<'_> {
    type Error = Probed;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Probed> {
        found()
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Probed> {
        self.fields.set(fields);
        visitor.visit_map(MapDeserializer::new(self.field.into_iter().map(|field| (field, FieldProbe(self.ty)))))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

struct FieldProbe<'a>(&'a Cell<Type>);

impl IntoDeserializer<'_, Probed> for FieldProbe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! is_of_type {
    ($ty:expr => $($method:ident($($ignored:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $ignored,)* _: V) -> Result<V::Value, Probed> {
            self.0.set($ty);
            found()
        }
    )*};
}

impl<'de> Deserializer<'de> for FieldProbe<'_> {
    type Error = Probed;

    is_of_type!(Type::Text => deserialize_any());
    is_of_type!(Type::Bool => deserialize_bool());
    is_of_type!(Type::Int => deserialize_i8() deserialize_i16() deserialize_i32() deserialize_u8() deserialize_u16());
    is_of_type!(Type::BigInt => deserialize_i64() deserialize_u32());
    is_of_type!(Type::Decimal(20, 0) => deserialize_u64());
    is_of_type!(Type::Numeric => deserialize_i128() deserialize_u128());
    is_of_type!(Type::Double => deserialize_f32() deserialize_f64());
    is_of_type!(Type::Bytes => deserialize_bytes() deserialize_byte_buf());
    is_of_type!(Type::Json => deserialize_seq() deserialize_map() deserialize_tuple(usize));
    is_of_type!(Type::Json => deserialize_tuple_struct(&str, usize) deserialize_struct(&str, &[&str]));

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Probed> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Probed> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! { char str string unit unit_struct enum identifier ignored_any }
}

pub(super) fn chunk<I: Serialize + Send + 'static>(
    chunk: Chunk<Vec<I>>,
    columns: &Columns,
) -> Result<Chunk<RecordBatch>> {
    let mut refused = Vec::new();
    let mut chunk = chunk.map(|items| batch(&items, columns, &mut refused))?;
    chunk.reject(refused).map(|()| chunk)
}

/// An item that does not fit its columns is pushed to `refused`, and is all NULL in the batch.
fn batch<I: Serialize>(items: &[I], columns: &Columns, refused: &mut Vec<Refusal>) -> Result<RecordBatch> {
    let mut builder = BatchBuilder::new(columns, items.len())?;
    for (row, item) in items.iter().enumerate() {
        let pushed =
            builder.push_row(|columns| item.serialize(Cells { columns, whole_row: true }).map_err(Failure::into_error));
        if let Err(error) = pushed {
            if error.kind() != ErrorKind::BadRecord {
                return Err(error);
            }
            refused.push(Refusal { row, error });
            builder.push_row(|columns| Cells { columns, whole_row: true }.end().map_err(Failure::into_error))?;
        }
    }
    builder.finish()
}

#[derive(Debug)]
enum Failure {
    /// The value has parts, so a field goes in as JSON.
    Nested,
    Other(Error),
}

impl Failure {
    fn into_error(self) -> Error {
        match self {
            Self::Nested => not_a_struct(),
            Self::Other(error) => error,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl std::error::Error for Failure {}

impl ser::Error for Failure {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::Other(Error::bad_record(message))
    }
}

/// The columns that a row has yet to fill, or the one column of a field.
struct Cells<'a> {
    columns: &'a mut [ColumnBuilder],
    whole_row: bool,
}

impl Cells<'_> {
    #[inline]
    fn push(self, value: Value<'_>) -> Result<(), Failure> {
        match self.columns {
            [only] => only.push_value(value).map_err(Failure::Other),
            _ => Err(Failure::Nested),
        }
    }
}

impl SerializeStruct for Cells<'_> {
    type Ok = ();
    type Error = Failure;

    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Failure> {
        let index = self.columns.iter().position(|column| column.name() == name).ok_or_else(|| {
            let error = Error::bad_job(format!("there is no column for the field `{name}`"));
            Failure::Other(error.with_cure("give a column for every field, in the order of the fields"))
        })?;
        let (skipped, rest) = std::mem::take(&mut self.columns).split_at_mut(index);
        skipped.iter_mut().for_each(ColumnBuilder::push_null);
        let (column, rest) = rest.split_at_mut(1);
        self.columns = rest;
        match value.serialize(Cells { columns: column, whole_row: false }) {
            Err(Failure::Nested) => {
                let json = serde_json::to_string(value).or_bad_record().map_err(Failure::Other)?;
                Cells { columns: column, whole_row: false }.push(Value::Json(&json))
            }
            pushed => pushed,
        }
    }

    #[inline]
    fn end(self) -> Result<(), Failure> {
        self.columns.iter_mut().for_each(ColumnBuilder::push_null);
        Ok(())
    }
}

macro_rules! pushes {
    ($($method:ident($($argument:tt: $ty:ty),*) => $value:expr;)*) => {$(
        #[inline]
        fn $method(self, $($argument: $ty),*) -> Result<(), Failure> {
            self.push($value)
        }
    )*};
}

macro_rules! nested {
    ($($method:ident($($ignored:ty),*) -> $parts:ident;)*) => {$(
        type $parts = Impossible<(), Failure>;

        fn $method(self, $(_: $ignored),*) -> Result<Self::$parts, Failure> {
            Err(Failure::Nested)
        }
    )*};
}

impl Serializer for Cells<'_> {
    type Ok = ();
    type Error = Failure;
    type SerializeStruct = Self;

    pushes! {
        serialize_bool(value: bool) => Value::Bool(value);
        serialize_i8(value: i8) => Value::Int(value.into());
        serialize_i16(value: i16) => Value::Int(value.into());
        serialize_i32(value: i32) => Value::Int(value.into());
        serialize_i64(value: i64) => Value::Int(value);
        serialize_i128(value: i128) => Value::Decimal(value, 0);
        serialize_u8(value: u8) => Value::Int(value.into());
        serialize_u16(value: u16) => Value::Int(value.into());
        serialize_u32(value: u32) => Value::Int(value.into());
        serialize_u64(value: u64) => Value::Decimal(value.into(), 0);
        serialize_u128(value: u128) => Value::Numeric(&value.to_string());
        serialize_f32(value: f32) => Value::Text(&value.to_string());
        serialize_f64(value: f64) => Value::Double(value);
        serialize_char(value: char) => Value::Text(value.encode_utf8(&mut [0; 4]));
        serialize_str(value: &str) => Value::Text(value);
        serialize_bytes(value: &[u8]) => Value::Bytes(value);
        serialize_none() => Value::Null;
        serialize_unit() => Value::Null;
        serialize_unit_struct(_: &'static str) => Value::Null;
        serialize_unit_variant(_: &'static str, _: u32, variant: &'static str) => Value::Text(variant);
    }

    nested! {
        serialize_seq(Option<usize>) -> SerializeSeq;
        serialize_tuple(usize) -> SerializeTuple;
        serialize_tuple_struct(&'static str, usize) -> SerializeTupleStruct;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> SerializeTupleVariant;
        serialize_map(Option<usize>) -> SerializeMap;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> SerializeStructVariant;
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self, Failure> {
        if self.whole_row { Ok(self) } else { Err(Failure::Nested) }
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Failure> {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result<(), Failure> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: &T,
    ) -> Result<(), Failure> {
        Err(Failure::Nested)
    }
}
