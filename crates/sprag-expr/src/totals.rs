//! Running totals.

use std::sync::Arc;

use arrow::array::ArrayRef;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use sprag_core::column::{ColumnView, Scalar, Type, Value};
use sprag_core::settings::Code;
use sprag_core::{Bound, Chunk, Context, Error, Fold, RecordBatch, Result, SchemaRef, Transform, did_you_mean};

use crate::rows::RowExpression;

/// Totals over the rows that pass, from a map of names to `count(*)`, `count(x)`, `sum(x)`, `min(x)` or `max(x)`.
///
/// They are saved in the checkpoint, and known as `totals.NAME`. NULL is left out; a sum of nothing is 0.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Totals {
    totals: IndexMap<String, Code>,
}

#[derive(Clone, Copy, PartialEq)]
enum Aggregate {
    Count,
    Folded(Fold),
}

impl Totals {
    /// Keeps these totals, each a name with its aggregate.
    pub fn new(totals: impl IntoIterator<Item = (impl Into<String>, impl Into<Code>)>) -> Self {
        Self { totals: totals.into_iter().map(|(name, code)| (name.into(), code.into())).collect() }
    }

    /// Each total's full name, its aggregate, and the expression in it.
    fn parts(&self) -> impl Iterator<Item = Result<(String, Aggregate, Code)>> {
        self.totals.iter().map(|(name, code)| {
            let call = code.text.trim().strip_suffix(')').and_then(|call| call.split_once('('));
            let (function, argument) =
                call.map(|(function, argument)| (function.trim().to_lowercase(), argument.trim())).unwrap_or_default();
            let aggregate = match function.as_str() {
                "count" => Aggregate::Count,
                "sum" => Aggregate::Folded(Fold::Sum),
                "min" => Aggregate::Folded(Fold::Min),
                "max" => Aggregate::Folded(Fold::Max),
                _ => {
                    return Err(code
                        .error(format!("`{}` is no total", code.text))
                        .with_cure("write count(*), count(x), sum(x), min(x) or max(x)"));
                }
            };
            let text = if (aggregate, argument) == (Aggregate::Count, "*") { "true" } else { argument };
            Ok((format!("totals.{name}"), aggregate, Code { text: text.to_owned(), place: code.place.clone() }))
        })
    }
}

impl Aggregate {
    /// The total of no values of type `ty`.
    fn empty(self, ty: Type) -> Result<Scalar> {
        let unfit = |cure| Err(Error::bad_job(format!("this total cannot be kept exactly over {ty}")).with_cure(cure));
        match (self, ty) {
            (Self::Count, _) => Ok(0.into()),
            (Self::Folded(Fold::Sum), Type::Int | Type::BigInt) => Scalar::new(Type::Decimal(38, 0), Value::Int(0)),
            (Self::Folded(Fold::Sum), Type::Decimal(_, scale)) => Scalar::new(Type::Decimal(38, scale), Value::Int(0)),
            (Self::Folded(Fold::Sum), _) | (_, Type::Numeric | Type::Json) => {
                unfit("cast the value, as in sum(CAST(amount AS decimal(18,2)))")
            }
            _ => Scalar::new(ty, Value::Null),
        }
    }

    fn over(self, array: &ArrayRef, ty: Type, empty: &Scalar) -> Result<(Fold, Scalar)> {
        let Self::Folded(fold) = self else {
            return Ok((Fold::Sum, ((array.len() - array.null_count()) as i64).into()));
        };
        let view = ColumnView::new(ty, array)?;
        let mut values = (0..array.len()).map(|row| view.value(row)).filter(|value| !matches!(value, Value::Null));
        let total = match empty.value() {
            Value::Decimal(_, scale) if fold == Fold::Sum => {
                let sum = values.try_fold(0i128, |sum, value| match value {
                    Value::Int(units) => sum.checked_add(units.into()),
                    Value::Decimal(units, _) => sum.checked_add(units),
                    _ => None,
                });
                Value::Decimal(sum.unwrap_or(i128::MAX), scale)
            }
            _ => {
                values.reduce(|best, value| if fold.prefers(value, best) { value } else { best }).unwrap_or(Value::Null)
            }
        };
        Ok((fold, Scalar::new(empty.ty(), total).map_err(|_| Error::fatal("the sum has more than 38 digits"))?))
    }
}

impl Transform for Totals {
    fn check(&self, cx: &Context, input: Option<&SchemaRef>) -> Result<Option<SchemaRef>> {
        let Some(input) = input else {
            // Later steps are checked against these stand-ins.
            for part in self.parts() {
                let (name, aggregate, _) = part?;
                cx.step.declare(
                    name,
                    aggregate.empty(if aggregate == Aggregate::Folded(Fold::Sum) { Type::Int } else { Type::Text })?,
                );
            }
            return Ok(None);
        };
        self.bind(cx, input).map(|bound| Some(bound.shape))
    }

    fn bind(&self, cx: &Context, input: &SchemaRef) -> Result<Bound> {
        let mut totals = Vec::new();
        for part in self.parts() {
            let (name, aggregate, code) = part?;
            let expression = RowExpression::new(&code, cx, input)?;
            let empty = aggregate.empty(expression.ty()).map_err(|error| error.at(code.place))?;
            cx.step.declare(&name, empty.clone());
            totals.push((name, aggregate, expression, empty));
        }
        Ok(Bound::new(Arc::clone(input), move |mut chunk: Chunk<RecordBatch>| {
            // A row that one total cannot take is rejected, and so must be in none.
            let columns = loop {
                let (mut refused, rows) = (Vec::new(), chunk.rows());
                let columns = totals
                    .iter()
                    .map(|(_, _, expression, _)| expression.run(rows.columns(), rows.num_rows(), &mut refused));
                let columns = columns.collect::<Result<Vec<_>>>()?;
                if refused.is_empty() {
                    break columns;
                }
                chunk.reject(refused)?;
            };
            for ((name, aggregate, expression, empty), column) in totals.iter().zip(columns) {
                let (fold, total) =
                    aggregate.over(&column, expression.ty(), empty).map_err(|error| error.about(name))?;
                chunk.note(name, fold, total);
            }
            Ok(chunk)
        }))
    }
}

/// Fails unless `condition` holds of the step's named values and parameters. The error shows each value in it.
pub fn expect(condition: &Code, cx: &Context) -> Result<()> {
    let values = cx.step.values();
    let found = std::cell::RefCell::new(IndexMap::new());
    let look_up = |name: &str| {
        let value = values.get(name).or_else(|| cx.params.get(name)).ok_or_else(|| {
            Error::bad_job(format!("unknown name `{name}`"))
                .with_cure(did_you_mean(name, values.keys().chain(cx.params.keys())))
        })?;
        let shown = if value.value() == Value::Null { "NULL".to_owned() } else { value.to_string() };
        found.borrow_mut().insert(name.to_owned(), format!("{name} is {shown}"));
        Ok(Some(value.clone()))
    };
    let result = crate::evaluate(&condition.text, &look_up, cx.run.started)
        .map_err(|error| crate::blame_values(error).at(condition.place.clone()))?;
    match result.value() {
        Value::Bool(true) => Ok(()),
        Value::Bool(false) | Value::Null => {
            let found = found.into_inner().into_values().collect::<Vec<_>>().join(", ");
            Err(Error::fatal(format!("expected `{}`, but {found}", condition.text))
                .at(condition.place.clone())
                .with_cure("no file is published; `sprag restart` it with a corrected parameter, or `sprag abandon` it and mend the input"))
        }
        _ => Err(condition
            .error("this is no condition")
            .with_cure("compare two values, as in `totals.count = trailer.count`")),
    }
}
