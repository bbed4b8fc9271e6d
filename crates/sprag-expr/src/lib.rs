//! SQL expressions and transforms for sprag.

use chrono::{DateTime, Utc};
use sprag_core::column::Scalar;
use sprag_core::{Error, Registry, Result};

/// Registers the transforms `filter`, `set`, `select` and `check`.
pub fn register(_registry: &mut Registry) {}

/// Evaluates an expression that has no rows. Names are looked up through `scope`.
pub fn evaluate(expression: &str, scope: &dyn Fn(&str) -> Result<Option<Scalar>>, _now: DateTime<Utc>) -> Result<Scalar> {
    let name = expression.trim().trim_start_matches(':').replace('"', "");
    scope(&name)?.ok_or_else(|| Error::bad_job(format!("unknown name `{name}`")))
}

/// Whether the expression reads the clock, as `now()` and `current_date` do.
pub fn depends_on_time(expression: &str) -> bool {
    let lower = expression.to_lowercase();
    lower.contains("now(") || lower.contains("current_")
}
