//! Printing records of a structure: `fixed`, `variable` or `copybook`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, StringBuilder};
use indexmap::IndexMap;
use serde_json::value::RawValue;
use sprag_core::column::{ColumnView, Printed, Type, Value, convert};
use sprag_core::{Error, RecordBatch, Refusal, Result, SchemaRef, did_you_mean};

use super::fixed::FieldPrinter;
use crate::structure::{Content, Slot, Stretch, Structure};

pub(super) struct StructurePrinter {
    structure: Structure,
    /// For each slot, its column and its printer.
    plans: Vec<(Option<Source>, Plan)>,
}

/// A column's index and type.
type Source = (usize, Type);

enum Plan {
    Field(Box<FieldPrinter>),
    Table(StructurePrinter, bool),
    /// These bytes, or spaces if there are none.
    Initial(Vec<u8>),
}

/// A slot's values in one batch.
enum Data {
    Absent,
    Values(Type, ArrayRef),
    /// Each row's elements, which are `None` for NULL, and their slots' values.
    Table(Vec<Option<std::ops::Range<usize>>>, Vec<Data>),
}

/// The same, ready to be read.
enum View<'a> {
    Absent,
    Values(ColumnView<'a>),
    Table(&'a [Option<std::ops::Range<usize>>], Vec<View<'a>>),
}

impl Data {
    fn view(&self) -> Result<View<'_>> {
        Ok(match self {
            Self::Absent => View::Absent,
            Self::Values(ty, array) => View::Values(ColumnView::new(*ty, array)?),
            Self::Table(rows, slots) => View::Table(rows, slots.iter().map(Self::view).collect::<Result<_>>()?),
        })
    }
}

impl View<'_> {
    fn value(&self, row: usize) -> Value<'_> {
        if let Self::Values(view) = self { view.value(row) } else { Value::Null }
    }

    fn elements(&self, row: usize) -> Option<std::ops::Range<usize>> {
        if let Self::Table(rows, _) = self { rows[row].clone() } else { None }
    }
}

impl StructurePrinter {
    pub fn new(structure: &Structure, counts_characters: bool, schema: &SchemaRef) -> Result<Self> {
        let column_of = |slot: &Slot| match schema.column_with_name(&slot.name) {
            Some((index, column)) if !slot.name.is_empty() => Ok(Some((index, Type::of(column)?))),
            _ => Ok(None),
        };
        let printer = Self::with(structure, counts_characters, &column_of)?;
        let has_column = |index: usize| printer.plans[index].0.is_some();
        let mut chosen = vec![None; structure.areas];
        for slot in (0..structure.slots.len()).filter(|index| has_column(*index)).map(|index| &structure.slots[index]) {
            slot.views.iter().for_each(|(area, view)| _ = chosen[*area].get_or_insert(*view));
        }
        for (index, slot) in structure.slots.iter().enumerate() {
            let is_needed = slot.views.iter().all(|(area, view)| chosen[*area].unwrap_or(0) == *view);
            let is_made = slot.name.is_empty() || slot.initial.is_some() || structure.table_counted_by(index).is_some();
            if is_needed && !is_made && !has_column(index) {
                return Err(Error::bad_job(format!("the field `{}` has no column", slot.name))
                    .with_cure(did_you_mean(&slot.name, schema.fields().iter().map(|field| field.name()))));
            }
        }
        Ok(printer)
    }

    fn with(
        structure: &Structure,
        counts_characters: bool,
        column_of: &dyn Fn(&Slot) -> Result<Option<Source>>,
    ) -> Result<Self> {
        let plans = structure.slots.iter().enumerate().map(|(index, slot)| {
            let column = column_of(slot)?;
            let is_printed = column.is_some() || slot.stretch.is_some() || structure.table_counted_by(index).is_some();
            let plan = match &slot.content {
                _ if !is_printed => Plan::Initial(slot.initial.clone().transpose()?.unwrap_or_default()),
                Content::Field(field) => {
                    let from = column.map_or(Type::Text, |(_, ty)| ty);
                    Plan::Field(Box::new(FieldPrinter::new(slot, field, from, structure.charset, counts_characters)?))
                }
                Content::Table(element, is_bare) => {
                    // The members of elements arrive as text, in the order of their slots.
                    let member = |slot: &Slot| {
                        Ok(element.named().position(|it| it.name == slot.name).map(|at| (at, Type::Text)))
                    };
                    Plan::Table(Self::with(element, false, &member)?, *is_bare)
                }
            };
            Ok((column, plan))
        });
        Ok(Self { plans: plans.collect::<Result<_>>()?, structure: structure.clone() })
    }

    pub fn print(&self, batch: &RecordBatch, refused: &mut Vec<Refusal>) -> Result<Printed<'static>> {
        let data = self.gather(batch.columns(), refused)?;
        let (views, mut room) = (data.iter().map(Data::view).collect::<Result<Vec<_>>>()?, Vec::new());
        Ok(Printed::each(batch.num_rows(), batch.num_rows() * self.structure.size.min(1024), |row, out| {
            if let Err(error) = self.record(&views, row, &mut room, out) {
                refused.push(Refusal { row, error });
            }
        }))
    }

    fn gather(&self, columns: &[ArrayRef], refused: &mut Vec<Refusal>) -> Result<Vec<Data>> {
        let data = self.structure.slots.iter().zip(&self.plans).map(|(slot, plan)| {
            let (Some((index, from)), plan) = plan else { return Ok(Data::Absent) };
            let mut converted = |to| convert(&slot.name, &columns[*index], *from, to, refused);
            match plan {
                Plan::Field(printer) => {
                    Ok(Data::Values(printer.spelling.column.ty, converted(&printer.spelling.column)?))
                }
                Plan::Table(element, is_bare) => {
                    let arrays = converted(&Type::Text.into())?;
                    element.elements(&slot.name, arrays.as_string(), *is_bare, refused)
                }
                Plan::Initial(_) => Ok(Data::Absent),
            }
        });
        data.collect()
    }

    /// Takes JSON arrays apart into a column for each slot of their elements.
    fn elements(&self, name: &str, arrays: &StringArray, is_bare: bool, refused: &mut Vec<Refusal>) -> Result<Data> {
        let names: Vec<&str> = self.structure.named().map(|slot| &*slot.name).collect();
        let mut columns: Vec<_> = names.iter().map(|_| StringBuilder::new()).collect();
        let (mut rows, mut owners) = (Vec::with_capacity(arrays.len()), Vec::new());
        for (row, array) in arrays.iter().enumerate() {
            let first = owners.len();
            match array.map(|array| members(array, &names, is_bare)).transpose() {
                Ok(elements) => {
                    for element in elements.into_iter().flatten() {
                        columns.iter_mut().zip(element).for_each(|(column, text)| column.append_option(text));
                        owners.push(row);
                    }
                }
                Err(error) => refused.push(Refusal { row, error: error.about(format_args!("the table `{name}`")) }),
            }
            rows.push(array.map(|_| first..owners.len()));
        }
        let columns: Vec<_> = columns.iter_mut().map(|column| Arc::new(column.finish()) as ArrayRef).collect();
        let mut bad = Vec::new();
        let data = self.gather(&columns, &mut bad)?;
        refused.extend(bad.into_iter().map(|refusal| Refusal { row: owners[refusal.row], ..refusal }));
        Ok(Data::Table(rows, data))
    }

    /// For each area, the first view that has something in this row.
    fn choose(&self, views: &[View<'_>], row: usize) -> Vec<Option<usize>> {
        let mut chosen = vec![None; self.structure.areas];
        for (slot, view) in self.structure.slots.iter().zip(views).filter(|(slot, _)| !slot.views.is_empty()) {
            let is_filled = view.elements(row).is_some() || !matches!(view.value(row), Value::Null | Value::Text(""));
            if is_filled && slot.views.iter().all(|(area, view)| chosen[*area].is_none_or(|other| other == *view)) {
                slot.views.iter().for_each(|(area, view)| chosen[*area] = Some(*view));
            }
        }
        chosen
    }

    fn record(&self, views: &[View<'_>], row: usize, room: &mut Vec<u8>, out: &mut Vec<u8>) -> Result<()> {
        let structure = &self.structure;
        let chosen = if structure.areas > 0 { self.choose(views, row) } else { Vec::new() };
        // Where the last slot ends in the layout. What lies between slots is spaces.
        let (mut end, space) = (0, structure.charset.byte(b' '));
        for (index, ((slot, (_, plan)), view)) in structure.slots.iter().zip(&self.plans).zip(views).enumerate() {
            if !slot.views.iter().all(|(area, view)| chosen[*area] == Some(*view)) {
                continue;
            }
            out.resize(out.len() + slot.offset - end, space);
            end = slot.offset + slot.size;
            match (plan, view) {
                (Plan::Field(printer), _) => printer.print(self.value(index, views, row)?, room, out)?,
                (Plan::Table(element, _), View::Table(rows, members)) => {
                    let (elements, most) = (rows[row].clone().unwrap_or_default(), slot.size / element.structure.size);
                    let least =
                        if let Some(Stretch::Count(_, allowed)) = &slot.stretch { *allowed.start() } else { most };
                    if !(least..=most).contains(&elements.len()) {
                        let (name, found) = (&slot.name, elements.len());
                        return Err(Error::bad_record(format!(
                            "the table `{name}` takes {least} to {most} elements, not {found}"
                        ))
                        .with_cure("mend the array, or the copybook"));
                    }
                    elements.into_iter().try_for_each(|at| element.record(members, at, room, out))?;
                }
                (Plan::Table(..), _) => {}
                (Plan::Initial(bytes), _) => {
                    out.extend_from_slice(bytes);
                    out.resize(out.len() + slot.size - bytes.len(), space);
                }
            }
        }
        out.resize(out.len() + structure.size - end, space);
        Ok(())
    }

    /// A field's value. A counter's is the length of its tables, which its column must not contradict.
    #[inline]
    fn value<'a>(&self, index: usize, views: &'a [View<'_>], row: usize) -> Result<Value<'a>> {
        let mut value = views[index].value(row);
        for table in &self.structure.stretching {
            if matches!(self.structure.slots[*table].stretch, Some(Stretch::Count(counter, _)) if counter == index) {
                let count = views[*table].elements(row).map_or(0, |elements| elements.len()) as i64;
                if ![Value::Null, Value::Int(count), Value::Decimal(count.into(), 0)].contains(&value) {
                    let (counter, table) = (&self.structure.slots[index].name, &self.structure.slots[*table].name);
                    return Err(Error::bad_record(format!(
                        "`{counter}` is {value}, but `{table}` has {count} elements"
                    ))
                    .with_cure("leave the count out of the rows: it is written from the array"));
                }
                value = Value::Int(count);
            }
        }
        Ok(value)
    }
}

/// The text of each member of each element.
fn members(array: &str, names: &[&str], is_bare: bool) -> Result<Vec<Vec<Option<String>>>> {
    let cure = if is_bare { "an array of single values" } else { "an array of objects" };
    let unfit = |error: serde_json::Error| Error::bad_record(error).with_cure(format!("give it {cure}"));
    let text = |raw: &RawValue| match raw.get() {
        json if json == "null" || json.starts_with('"') => serde_json::from_str(json).map_err(unfit),
        json => Ok(Some(json.to_owned())),
    };
    let elements = serde_json::from_str::<Vec<&RawValue>>(array).map_err(unfit)?.into_iter().map(|element| {
        if is_bare {
            return Ok(vec![text(element)?]);
        }
        let object: IndexMap<String, &RawValue> = serde_json::from_str(element.get()).map_err(unfit)?;
        if let Some(key) = object.keys().find(|key| !names.contains(&key.as_str())) {
            return Err(
                Error::bad_record(format!("an element has no field `{key}`")).with_cure(did_you_mean(key, names))
            );
        }
        names.iter().map(|name| object.get(*name).map_or(Ok(None), |raw| text(raw))).collect()
    });
    elements.collect()
}
