//! Named values that a step gathers from its records: running totals, and the fields of a header or trailer.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::column::{Scalar, Type, Value};
use crate::{Error, Result};

/// How a value combines with the one from the records before it. NULL changes nothing, except under `Last`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fold {
    /// They are added, exactly.
    Sum,
    /// The lesser stays.
    Min,
    /// The greater stays.
    Max,
    /// The later stays.
    Last,
}

/// Named values, such as `totals.amount`, each with the way in which it combines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Notes(BTreeMap<String, (Fold, Scalar)>);

impl Notes {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each name with its value.
    pub fn values(&self) -> impl Iterator<Item = (String, Scalar)> {
        self.0.iter().map(|(name, (_, value))| (name.clone(), value.clone()))
    }

    /// Sets a value, whatever it was.
    pub fn set(&mut self, name: String, fold: Fold, value: Scalar) {
        self.0.insert(name, (fold, value));
    }

    /// Folds in the values of later records.
    pub fn add(&mut self, later: &Self) -> Result<()> {
        for (name, (fold, value)) in &later.0 {
            // An initial value, which no record has touched, says nothing of how it folds.
            let fold = &self.0.get(name).map(|(known, _)| *known).filter(|_| *fold == Fold::Last).unwrap_or(*fold);
            let folded = self.0.get(name).map_or_else(|| Ok(value.clone()), |(_, earlier)| fold.apply(earlier, value));
            self.set(name.clone(), *fold, folded.map_err(|error| error.about(format_args!("`{name}`")))?);
        }
        Ok(())
    }
}

impl Fold {
    /// Whether `later` takes the place of `earlier` under `Min` or `Max`. They are of one type, and not NULL.
    pub fn prefers(self, later: Value<'_>, earlier: Value<'_>) -> bool {
        let order = match (later, earlier) {
            (Value::Bool(a), Value::Bool(b)) => a.cmp(&b),
            (Value::Double(a), Value::Double(b)) => a.total_cmp(&b),
            (Value::Decimal(a, _), Value::Decimal(b, _)) => a.cmp(&b),
            (Value::Date(a), Value::Date(b)) => a.cmp(&b),
            (Value::Bytes(a), Value::Bytes(b)) => a.cmp(b),
            (Value::Text(a) | Value::Uuid(a), Value::Text(b) | Value::Uuid(b)) => a.cmp(b),
            (
                Value::Int(a) | Value::Time(a) | Value::Timestamp(a) | Value::TimestampTz(a),
                Value::Int(b) | Value::Time(b) | Value::Timestamp(b) | Value::TimestampTz(b),
            ) => a.cmp(&b),
            _ => Ordering::Equal,
        };
        order == if self == Self::Min { Ordering::Less } else { Ordering::Greater }
    }

    fn apply(self, earlier: &Scalar, later: &Scalar) -> Result<Scalar> {
        let overflow = || Error::fatal("the sum has more than 38 digits").with_cure("sum values of a smaller scale");
        match (self, earlier.value(), later.value()) {
            (Self::Last, ..) | (_, Value::Null, _) => Ok(later.clone()),
            (_, _, Value::Null) => Ok(earlier.clone()),
            (Self::Sum, Value::Int(a), Value::Int(b)) => a.checked_add(b).map(Scalar::from).ok_or_else(overflow),
            (Self::Sum, Value::Decimal(a, scale), Value::Decimal(b, other)) if scale == other => {
                let sum = Value::Decimal(a.checked_add(b).ok_or_else(overflow)?, scale);
                Scalar::new(Type::Decimal(38, scale), sum).map_err(|_| overflow())
            }
            (Self::Sum, ..) => Err(Error::fatal(format!("cannot add {} to {}", later.ty(), earlier.ty()))),
            (_, a, b) => Ok(if self.prefers(b, a) { later } else { earlier }.clone()),
        }
    }
}
