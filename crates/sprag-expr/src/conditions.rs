//! The transforms that judge rows: `filter` and `check`.

use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::buffer::BooleanBuffer;
use schemars::JsonSchema;
use serde::Deserialize;
use sprag_core::settings::{Code, FromShort, OneOrMany, Short};
use sprag_core::{Bound, Chunk, Context, Error, RecordBatch, Refusal, Result, SchemaRef, Transform};

use crate::rows::RowExpression;

/// The rows in which the condition is `wanted`, and so not NULL.
pub(crate) fn rows_where(
    wanted: bool,
    condition: &RowExpression,
    batch: &RecordBatch,
    refused: &mut Vec<Refusal>,
) -> Result<BooleanBuffer> {
    let results = condition.run(batch.columns(), batch.num_rows(), refused)?;
    let flags = if wanted { results.as_boolean().values().clone() } else { !results.as_boolean().values() };
    Ok(results.nulls().map_or_else(|| flags.clone(), |known| &flags & known.inner()))
}

/// Keeps the rows for which a condition is true. False and NULL drop the row, which counts as filtered.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Filter {
    /// A SQL condition, such as `status <> 'CANCELLED'`.
    pub condition: Code,
}

impl Filter {
    /// Keeps the rows that meet `condition`.
    pub fn new(condition: impl Into<Code>) -> Self {
        Self { condition: condition.into() }
    }
}

impl Transform for Filter {
    fn bind(&self, cx: &Context, input: &SchemaRef) -> Result<Bound> {
        let condition = RowExpression::condition(&self.condition, cx, input)?;
        Ok(Bound::new(Arc::clone(input), move |mut chunk: Chunk<RecordBatch>| {
            let mut refused = Vec::new();
            let mut keep: Vec<bool> = rows_where(true, &condition, chunk.rows(), &mut refused)?.iter().collect();
            // A row that failed stays through the filter, to be rejected under its new number.
            refused.iter().for_each(|refusal| keep[refusal.row] = true);
            refused.sort_by_key(|refusal| refusal.row);
            let (mut counted, mut kept) = (0, 0);
            for refusal in &mut refused {
                kept += keep[counted..refusal.row].iter().filter(|keep| **keep).count();
                counted = std::mem::replace(&mut refusal.row, kept);
            }
            chunk.filter(&keep)?;
            chunk.reject(refused)?;
            Ok(chunk)
        }))
    }
}

/// A condition that every row must meet.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// A SQL condition, such as `amount > 0`. Only false breaks it; NULL passes, as in SQL's CHECK.
    pub condition: Code,
    /// What to say of a row that breaks it, beside the condition.
    pub message: Option<String>,
}

impl From<Code> for Rule {
    fn from(condition: Code) -> Self {
        Self { condition, message: None }
    }
}

impl FromShort for Rule {
    type Short = Code;
}

/// Makes a bad record of each row for which a condition is false. NULL passes, as in SQL's CHECK.
///
/// It takes one condition or a list; each is text, or a map with `condition` and `message`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Check {
    rules: OneOrMany<Short<Rule>>,
}

impl Check {
    /// Rejects the rows that break `condition`.
    pub fn new(condition: impl Into<Code>) -> Self {
        Self { rules: OneOrMany::default() }.and(condition)
    }

    /// Adds a condition. A row is rejected for the first that it breaks.
    #[must_use]
    pub fn and(mut self, condition: impl Into<Code>) -> Self {
        self.rules.0.push(Short(Rule::from(condition.into())));
        self
    }

    /// Sets the message of the last condition.
    #[must_use]
    pub fn message(mut self, message: impl Into<String>) -> Self {
        if let Some(Short(rule)) = self.rules.0.last_mut() {
            rule.message = Some(message.into());
        }
        self
    }
}

impl Transform for Check {
    fn bind(&self, cx: &Context, input: &SchemaRef) -> Result<Bound> {
        let rules = self.rules.0.iter().map(|Short(rule)| {
            let condition = RowExpression::condition(&rule.condition, cx, input)?;
            let message = rule.message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
            let broken = Error::bad_record(format!("the check {} failed{message}", condition.label))
                .with_cure("mend the record, or the check");
            Ok((condition, broken))
        });
        let rules = rules.collect::<Result<Vec<_>>>()?;
        Ok(Bound::new(Arc::clone(input), move |mut chunk: Chunk<RecordBatch>| {
            let mut refused = Vec::new();
            for (condition, broken) in &rules {
                let failed = rows_where(false, condition, chunk.rows(), &mut refused)?;
                refused.extend(failed.set_indices().map(|row| Refusal { row, error: broken.clone() }));
            }
            chunk.reject(refused)?;
            Ok(chunk)
        }))
    }
}
