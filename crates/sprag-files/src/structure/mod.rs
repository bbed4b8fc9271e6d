//! Records as bytes at known places: what `fixed`, `variable` and `copybook` layouts all come to.
//!
//! Places are those of the longest record. A slot that *stretches* may be shorter, and moves up all after it.

mod decode;
mod field;
mod number;

use std::ops::{Range, RangeInclusive};

pub(crate) use decode::Structured;
pub(crate) use field::{Field, Wanted, units_of};
use indexmap::IndexMap;
pub(crate) use number::{MOST_DIGITS, Number};
use sprag_core::column::{Column, Type};
use sprag_core::{Error, Result};

use crate::charset::hex;
use crate::{Align, Charset, FixedField, Layout, LengthPrefix, Sign, Stored};

/// The most bytes in a record's fixed part, and in one field.
pub(crate) const MOST_BYTES: usize = 1 << 24;

/// A record, or an element of a table.
#[derive(Clone, Default)]
pub(crate) struct Structure {
    pub slots: Vec<Slot>,
    pub size: usize,
    /// The slots that stretch, ascending.
    pub stretching: Vec<usize>,
    /// How many stretches of bytes have several views.
    pub areas: usize,
    pub charset: Charset,
}

#[derive(Clone)]
pub(crate) struct Slot {
    /// Empty for filler with a value.
    pub name: String,
    pub offset: usize,
    pub size: usize,
    /// How many slots before it stretch.
    pub after: usize,
    pub content: Content,
    pub stretch: Option<Stretch>,
    /// For each area that it lies in, which view of that it belongs to.
    pub views: Vec<(usize, usize)>,
    /// It is read only where each of these slots has one of these values.
    pub conditions: Vec<(usize, Vec<Wanted>)>,
    /// What is written if no column fills it, or why that cannot be.
    pub initial: Option<Result<Vec<u8>>>,
}

#[derive(Clone)]
pub(crate) enum Content {
    Field(Field),
    /// Elements of this structure. The flag says that each is a single value, and no object.
    Table(Structure, bool),
}

#[derive(Clone)]
pub(crate) enum Stretch {
    /// Its length stands just before it.
    Prefix(LengthPrefix),
    /// This earlier slot holds the number of its elements.
    Count(usize, RangeInclusive<usize>),
}

impl Slot {
    pub fn new(name: &str, offset: usize, size: usize, content: Content) -> Self {
        let (views, conditions) = Default::default();
        Self { name: name.to_owned(), offset, size, after: 0, content, stretch: None, views, conditions, initial: None }
    }

    pub fn field(&self) -> Option<&Field> {
        match &self.content {
            Content::Field(field) => Some(field),
            Content::Table(..) => None,
        }
    }

    pub fn column(&self) -> Column {
        self.field().map_or(Type::Json.into(), |field| field.column.clone())
    }

    /// Where it lies, given by how much the record has shrunk before each stretching slot and after the last.
    #[inline(always)]
    fn place(&self, shrunk: &[usize]) -> Range<usize> {
        self.offset - shrunk[self.after]
            ..self.offset + self.size - shrunk[self.after + usize::from(self.stretch.is_some())]
    }
}

impl Structure {
    /// The structure of a layout that has one.
    pub fn of(layout: &Layout, charset: Charset, trim: bool) -> Result<Option<Self>> {
        match layout {
            Layout::Fixed(fields) if fields.values().any(|field| field.prefix.is_some()) => {
                Err(Error::bad_job("a field with a `prefix` has no fixed width")
                    .with_cure("call the layout `variable` instead of `fixed`"))
            }
            Layout::Fixed(fields) | Layout::Variable(fields) => Self::of_fields(fields, charset, trim).map(Some),
            Layout::Copybook(copybook) => crate::copybook::load(&copybook.0, charset, trim).map(Some),
            Layout::Delimited(_) | Layout::Regex(_) | Layout::Records(_) => Ok(None),
        }
    }

    fn of_fields(fields: &IndexMap<String, FixedField>, charset: Charset, trim: bool) -> Result<Self> {
        let mut structure = Self { charset, ..Self::default() };
        let widths = || fields.values().map(|field| field.width as usize);
        let is_sized = fields.values().all(|field| field.width > 0 || field.prefix.is_some());
        if fields.is_empty() || !is_sized || widths().sum::<usize>() > MOST_BYTES {
            return Err(Error::bad_job(
                "a layout needs fields with a `width` of 1 or more, and at most 16,777,216 in all",
            )
            .with_cure("mend the widths"));
        }
        for ((name, declared), mut size) in fields.iter().zip(widths()) {
            if let Some(prefix) = declared.prefix {
                size = prefix.most()?.min(if size > 0 { size } else { MOST_BYTES } as u64) as usize;
                structure.size += usize::from(prefix.width);
            }
            let field = declared.field(trim).map_err(|error| error.about(format_args!("the field `{name}`")))?;
            let slot = Slot::new(if declared.skip { "" } else { name }, structure.size, size, Content::Field(field));
            structure.push(Slot { stretch: declared.prefix.map(Stretch::Prefix), ..slot });
            structure.size += size;
        }
        Ok(structure)
    }

    pub fn push(&mut self, slot: Slot) {
        let after = self.stretching.len();
        self.stretching.extend(slot.stretch.as_ref().map(|_| self.slots.len()));
        self.slots.push(Slot { after, ..slot });
    }

    /// The slots that are columns.
    pub fn named(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(|slot| !slot.name.is_empty())
    }

    /// The first table whose number of elements this slot holds.
    pub fn table_counted_by(&self, index: usize) -> Option<&Slot> {
        let mut stretching = self.stretching.iter().map(|table| &self.slots[*table]);
        stretching.find(|slot| matches!(slot.stretch, Some(Stretch::Count(counter, _)) if counter == index))
    }

    /// Whether any of its bytes may look like a line end.
    pub fn is_binary(&self) -> bool {
        self.slots.iter().any(|slot| match (&slot.content, &slot.stretch) {
            (_, Some(Stretch::Prefix(prefix))) if prefix.form != crate::PrefixForm::Digits => true,
            (Content::Field(field), _) => field.number.is_some_and(|it| it.is_binary() || it.stored == Stored::Packed),
            (Content::Table(element, _), _) => element.is_binary(),
        })
    }

    /// Reads the counts and lengths of the record that `bytes` starts with, and appends what [`Slot::place`] takes.
    /// Gives the record's length, or `None` if the bytes end before one of them.
    #[inline]
    pub fn measure(&self, bytes: &[u8], shrunk: &mut Vec<usize>) -> Result<Option<usize>> {
        let (first, mut total) = (shrunk.len(), 0);
        shrunk.push(0);
        for slot in self.stretching.iter().map(|index| &self.slots[*index]) {
            let Some(size) = self.size_of(slot, bytes, &shrunk[first..])? else { return Ok(None) };
            total += slot.size - size;
            shrunk.push(total);
        }
        Ok(Some(self.size - total))
    }

    fn size_of(&self, slot: &Slot, bytes: &[u8], shrunk: &[usize]) -> Result<Option<usize>> {
        let wrong = |cause: String| Error::bad_record(cause).with_cure("check the layout up to this field");
        match (&slot.stretch, &slot.content) {
            (Some(Stretch::Prefix(prefix)), _) => {
                let end = slot.offset - shrunk[slot.after];
                let Some(stored) = bytes.get(end - usize::from(prefix.width)..end) else { return Ok(None) };
                let about = |error: Error| error.about(format_args!("the prefix of `{}`", slot.name));
                match prefix.read(stored, self.charset).map_err(about)? {
                    length if length <= slot.size => Ok(Some(length)),
                    length => Err(about(wrong(format!("{} says {length}, of at most {}", hex(stored), slot.size)))),
                }
            }
            (Some(Stretch::Count(counter, allowed)), Content::Table(element, _)) => {
                let counter = &self.slots[*counter];
                let Some(stored) = bytes.get(counter.place(shrunk)) else { return Ok(None) };
                let count = counter.field().and_then(|field| field.number?.read(stored, self.charset)?.try_into().ok());
                let count = count.filter(|count| allowed.contains(count)).ok_or_else(|| {
                    let (name, least, most) = (&counter.name, allowed.start(), allowed.end());
                    wrong(format!("column `{name}` holds no count from {least} to {most} ({})", hex(stored)))
                })?;
                Ok(Some(count * element.size))
            }
            _ => Ok(Some(slot.size)),
        }
    }
}

impl FixedField {
    fn field(&self, trim: bool) -> Result<Field> {
        let mut field = Field {
            number: None,
            column: self.column(),
            is_typed: self.ty.is_some() || self.stored.is_some(),
            align: self.align,
            trims: (true, true),
            blank_is_null: self.blank_is_null,
            zeros: self.zeros,
            truncate: self.truncate,
        };
        let wrong = |cause, cure| Err(Error::bad_job(cause).with_cure(cure));
        let Some(stored) = self.stored else {
            if self.sign.is_some() {
                return wrong("has a `sign`, but is not `stored` as a number", "add `stored: zoned`");
            } else if field.column.ty == Type::Bytes && self.format.is_none() {
                field.trims = (false, false);
            } else if field.column.ty == Type::Text {
                let (is_padded, is_right) = (self.prefix.is_none(), self.align == Some(Align::Right));
                field.trims = (trim || (is_padded && is_right), trim || (is_padded && !is_right));
                field.blank_is_null |= is_padded;
            }
            return Ok(field);
        };
        let sign = self.sign.unwrap_or_default();
        let scale = match self.ty {
            _ if self.prefix.is_some() => return wrong("is `stored`, so it has one width", "remove `prefix`"),
            _ if stored != Stored::Zoned && !matches!(sign, Sign::None | Sign::Trailing) => {
                return wrong("is not zoned, so its sign has one place", "remove `sign`, or set it to `none`");
            }
            Some(Type::Double | Type::Numeric) => {
                return wrong("has a type that implies no decimals", "use one such as decimal(9,2)");
            }
            Some(Type::Decimal(_, scale)) => scale,
            _ => 0,
        };
        let Some(number) = Number::filling(self.width as usize, stored, sign, scale) else {
            return wrong("has no `width` for its number", "give 1 to 37 digits, or 1 to 8 binary bytes");
        };
        field.column.ty = self.ty.unwrap_or(number.ty());
        Ok(Field { number: Some(number), ..field })
    }
}
