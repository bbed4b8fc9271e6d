//! The transforms that make columns: `set` and `select`.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{FieldRef, Schema};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use sprag_core::settings::{Code, Content, Node, OneOrMany};
use sprag_core::{Bound, Chunk, Context, Error, RecordBatch, Refusal, Result, SchemaRef, Transform};

use crate::node::Kind;
use crate::parse;
use crate::rows::{self, RowExpression, find_column, require_columns};

/// A transform that replaces each batch's columns by those that `make` gives.
fn project(
    fields: Vec<FieldRef>,
    make: impl Fn(&RecordBatch, &mut Vec<Refusal>) -> Result<Vec<ArrayRef>> + Send + Sync + 'static,
) -> Bound {
    let schema = Arc::new(Schema::new(fields));
    Bound::new(Arc::clone(&schema), move |chunk: Chunk<RecordBatch>| {
        let mut refused = Vec::new();
        let mut chunk =
            chunk.map(|batch| Ok(RecordBatch::try_new(Arc::clone(&schema), make(&batch, &mut refused)?)?))?;
        chunk.reject(refused)?;
        Ok(chunk)
    })
}

/// Replaces the item at `index`, or appends one.
fn put<T>(items: &mut Vec<T>, index: Option<usize>, item: T) {
    match index {
        Some(index) => items[index] = item,
        None => items.push(item),
    }
}

/// Computes columns, from a map of names to SQL expressions.
///
/// They are computed in order, and later ones see earlier ones. A column that exists is replaced in
/// its place; a new one goes at the end.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Set {
    columns: IndexMap<String, Code>,
}

impl Set {
    /// Sets each named column to its expression.
    pub fn new(columns: impl IntoIterator<Item = (impl Into<String>, impl Into<Code>)>) -> Self {
        Self { columns: columns.into_iter().map(|(name, code)| (name.into(), code.into())).collect() }
    }
}

impl Transform for Set {
    fn bind(&self, cx: &Context, input: &SchemaRef) -> Result<Bound> {
        let mut fields = input.fields().to_vec();
        let mut steps = Vec::new();
        for (name, code) in &self.columns {
            let so_far = Schema::new(fields.clone());
            let index = find_column(&so_far, name).map_err(|error| error.at(code.place.clone()))?;
            let expression = RowExpression::new(code, cx, &so_far)?;
            let name = index.map_or(name, |index| so_far.field(index).name());
            put(&mut fields, index, Arc::new(expression.ty().field(name)));
            steps.push((index, expression));
        }
        Ok(project(fields, move |batch, refused| {
            let mut columns = batch.columns().to_vec();
            for (index, expression) in &steps {
                let values = expression.run(&columns, batch.num_rows(), refused)?;
                put(&mut columns, *index, values);
            }
            Ok(columns)
        }))
    }
}

/// Chooses the columns and their order.
///
/// It takes a list, in which each item is a column's name, `expression AS name`, or `*` for all
/// columns; or a map of names to expressions. Every expression sees the incoming columns only.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "SelectForm")]
pub struct Select {
    items: Vec<(Option<String>, Code)>,
}

#[derive(JsonSchema)]
#[serde(untagged)]
enum SelectForm {
    List(OneOrMany<Code>),
    Map(IndexMap<String, Code>),
}

impl<'de> Deserialize<'de> for Select {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Node::convert(deserializer, |node| {
            let form = match node.content {
                Content::Map(_) => SelectForm::Map(node.read()?),
                _ => SelectForm::List(node.read()?),
            };
            let select = match form {
                SelectForm::List(items) => Self::new(items.0),
                SelectForm::Map(items) => Self::named(items),
            };
            select.require_items().map(|()| select)
        })
    }
}

impl Select {
    /// Keeps these columns. Each is a name, `expression AS name`, or `*`.
    pub fn new(items: impl IntoIterator<Item = impl Into<Code>>) -> Self {
        Self { items: items.into_iter().map(|code| (None, code.into())).collect() }
    }

    /// Gives these columns, each a name with its expression.
    pub fn named(columns: impl IntoIterator<Item = (impl Into<String>, impl Into<Code>)>) -> Self {
        Self { items: columns.into_iter().map(|(name, code)| (Some(name.into()), code.into())).collect() }
    }

    fn require_items(&self) -> Result<()> {
        if self.items.is_empty() {
            return Err(Error::bad_job("`select` is empty").with_cure("name at least one column"));
        }
        Ok(())
    }
}

/// The columns that one item of a list stands for.
fn listed(code: &Code, cx: &Context, input: &Schema) -> Result<Vec<(String, RowExpression)>> {
    let whole = |index: usize| {
        Ok((input.field(index).name().clone(), RowExpression::bind(code, || rows::column(input, index))?))
    };
    // A name needs no SQL quotes here, whatever it holds.
    if let Some(index) = find_column(input, &code.text)? {
        return Ok(vec![whole(index)?]);
    }
    if code.text == "*" {
        return (0..input.fields().len()).map(whole).collect();
    }
    let mut name = String::new();
    let expression = RowExpression::bind(code, || {
        let (tree, alias) = parse::aliased(&code.text)?;
        let node = rows::bind(&tree, cx, input)?;
        name = match (alias, &*node.kind) {
            (Some(alias), _) => alias,
            (None, Kind::Column(index)) => input.field(*index).name().clone(),
            (None, _) => return Err(Error::bad_job("this column has no name").with_cure("add `AS name`")),
        };
        Ok(node)
    })?;
    Ok(vec![(name, expression)])
}

impl Transform for Select {
    fn bind(&self, cx: &Context, input: &SchemaRef) -> Result<Bound> {
        self.require_items()?;
        let mut columns = IndexMap::new();
        for (name, code) in &self.items {
            let bound = require_columns(input).and_then(|()| match name {
                Some(name) => Ok(vec![(name.clone(), RowExpression::new(code, cx, input)?)]),
                None => listed(code, cx, input),
            });
            for (name, expression) in bound.map_err(|error| error.at(code.place.clone()))? {
                if columns.insert(name.clone(), expression).is_some() {
                    return Err(code.error(format!("`{name}` is selected twice")).with_cure("rename one with `AS`"));
                }
            }
        }
        let fields = columns.iter().map(|(name, expression)| Arc::new(expression.ty().field(name))).collect();
        Ok(project(fields, move |batch, refused| {
            columns.values().map(|expression| expression.run(batch.columns(), batch.num_rows(), refused)).collect()
        }))
    }
}
