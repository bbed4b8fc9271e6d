//! Expressions over the rows of a step.

use arrow::array::ArrayRef;
use arrow::datatypes::Schema;
use sprag_core::column::Type;
use sprag_core::settings::Code;
use sprag_core::{Context, Error, Place, Refusal, Result, did_you_mean, document};
use sqlparser::ast::Expr;

use crate::bind::{Binder, Name};
use crate::node::{Kind, Node};
use crate::run::Frame;
use crate::{coerce, parse};

/// An expression that is bound to a step's columns and parameters.
pub struct RowExpression {
    node: Node,
    /// How messages name it.
    pub label: String,
    place: Place,
}

impl RowExpression {
    pub fn new(code: &Code, cx: &Context, input: &Schema) -> Result<Self> {
        Self::bind(code, || bind(&parse::expression(&code.text)?, cx, input))
    }

    pub fn condition(code: &Code, cx: &Context, input: &Schema) -> Result<Self> {
        Self::bind(code, || coerce::to_bool(bind(&parse::expression(&code.text)?, cx, input)?))
    }

    /// The expression that `make` gives, with `code` as the place of its errors.
    pub fn bind(code: &Code, make: impl FnOnce() -> Result<Node>) -> Result<Self> {
        let (label, place) = (label(&code.text), code.place.clone());
        let node = make().map_err(|error| error.about(&label).at(place.clone()))?;
        Ok(Self { node, label, place })
    }

    pub fn ty(&self) -> Type {
        self.node.ty
    }

    /// Its value in each row. A row that fails is added to `refused`.
    pub fn run(&self, columns: &[ArrayRef], rows: usize, refused: &mut Vec<Refusal>) -> Result<ArrayRef> {
        let mut failed = Vec::new();
        let values = Frame::new(columns, rows).run(&self.node, &mut failed);
        refused
            .extend(failed.into_iter().map(|Refusal { row, error }| Refusal { row, error: error.about(&self.label) }));
        values.map_err(|error| error.about(&self.label).at(self.place.clone()))
    }
}

fn label(text: &str) -> String {
    const SHOWN: usize = 120;
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(SHOWN) {
        Some((end, _)) => format!("`{}…`", &line[..end]),
        None => format!("`{line}`"),
    }
}

pub fn bind(tree: &Expr, cx: &Context, input: &Schema) -> Result<Node> {
    let names = |name: Name<'_>| match name {
        Name::Parameter(name) => cx.params.get(name).map(Node::constant).ok_or_else(|| {
            let cure = did_you_mean(name, cx.params.keys());
            Error::bad_job(format!("unknown parameter `:{name}`")).with_cure(cure)
        }),
        Name::Bare(name) => match find_column(input, name)? {
            Some(index) => column(input, index),
            None if cx.params.contains_key(name) => Err(Error::bad_job(format!("unknown column `{name}`"))
                .with_cure(format!("did you mean the parameter `:{name}`?"))),
            None => Err(Error::bad_job(format!("unknown column `{name}`"))
                .with_cure(did_you_mean(name, input.fields().iter().map(|field| field.name())))),
        },
    };
    Binder { names: &names, now: cx.run.started }.root(tree)
}

pub fn column(input: &Schema, index: usize) -> Result<Node> {
    Ok(Node::new(Type::of(input.field(index))?, Kind::Column(index)))
}

pub fn require_columns(input: &Schema) -> Result<()> {
    if document::is_documents(input) {
        return Err(Error::bad_job("the reader gives whole documents, which have no columns")
            .with_cure("declare the fields that you need under the reader's `columns`"));
    }
    Ok(())
}

/// The column of exactly this name, or else the only one that differs in letter case.
pub fn find_column(input: &Schema, name: &str) -> Result<Option<usize>> {
    require_columns(input)?;
    let names = || input.fields().iter().map(|field| field.name()).enumerate();
    if let Some((index, _)) = names().find(|(_, known)| *known == name) {
        return Ok(Some(index));
    }
    let lower = name.to_lowercase();
    let mut alike = names().filter(|(_, known)| known.to_lowercase() == lower);
    match (alike.next(), alike.next()) {
        (Some((_, one)), Some((_, other))) => Err(Error::bad_job(format!("`{name}` could be `{one}` or `{other}`"))
            .with_cure("spell it exactly as the column is spelled")),
        (only, _) => Ok(only.map(|(index, _)| index)),
    }
}
