//! Expressions and transforms, through the public API.

mod arithmetic;
mod language;
mod limits;
mod random;
mod transforms;

use std::sync::Arc;

use chrono::{DateTime, Utc};
use sprag_core::column::{BatchBuilder, ColumnView, Columns, Scalar, Type, Value};
use sprag_core::{Chunk, Context, Numbered, RecordBatch, Result, Transform};
use sprag_expr::Select;

fn now() -> DateTime<Utc> {
    "2026-01-31T23:30:00.5Z".parse().unwrap()
}

fn context() -> Context {
    let mut cx = Context::default();
    cx.run.started = now();
    let zero = Scalar::new(Type::Int, Value::Int(0)).unwrap();
    cx.params = Arc::new([("zero".to_owned(), zero), ("Who".to_owned(), Scalar::text("x' OR 'a"))].into());
    cx
}

/// A batch from `name type` declarations and rows such as `1|NULL|text`.
fn batch(columns: &[&str], rows: &[impl AsRef<str>]) -> RecordBatch {
    let declared = columns.iter().map(|column| column.rsplit_once(' ').unwrap());
    let columns: Columns = declared.map(|(name, ty)| (name, ty.parse::<Type>().unwrap())).collect();
    let mut builder = BatchBuilder::new(&columns, rows.len()).unwrap();
    for row in rows {
        let mut fields =
            row.as_ref().split('|').map(|text| if text == "NULL" { Value::Null } else { Value::Text(text) });
        builder.push_row(|columns| columns.iter_mut().try_for_each(|c| c.push_value(fields.next().unwrap()))).unwrap();
    }
    builder.finish().unwrap()
}

fn apply(transform: &impl Transform, input: &RecordBatch) -> Result<Chunk<RecordBatch>> {
    let bound = transform.bind(&context(), &input.schema())?;
    let chunk = (bound.apply)(Chunk::new(input.clone(), Vec::new(), Numbered(0)))?;
    assert_eq!(chunk.rows().schema(), bound.shape);
    chunk.account(input.num_rows()).unwrap();
    Ok(chunk)
}

fn show(value: Value<'_>) -> String {
    if value == Value::Null { "NULL".to_owned() } else { value.to_string() }
}

/// The expression's value in each row; `!` for a row that is rejected.
#[track_caller]
fn each_row(expression: &str, input: &RecordBatch) -> Vec<String> {
    let chunk = apply(&Select::named([("result", expression)]), input).unwrap();
    let column = ColumnView::all(chunk.rows()).unwrap()[0];
    let mut results = vec!["!".to_owned(); input.num_rows()];
    for (row, record) in chunk.records().iter().enumerate() {
        results[*record as usize] = show(column.value(row));
    }
    results
}

/// Checks lines of the form `expression => first row|second row`.
#[track_caller]
fn assert_rows(input: &RecordBatch, table: &str) {
    let wrong = cases(table).filter_map(|(expression, wanted)| {
        let found = each_row(expression, input).join("|");
        (found != wanted).then(|| format!("{expression} gives {found}, not {wanted}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

fn cases(table: &str) -> impl Iterator<Item = (&str, &str)> {
    table.lines().map(str::trim).filter(|line| !line.is_empty()).map(|line| line.split_once(" => ").unwrap())
}

fn constant(expression: &str) -> Result<Scalar> {
    sprag_expr::evaluate(expression, &|_| Ok(None), now())
}
