//! The kernel for integers, decimals and numerics: 128 bits where they suffice, [`Big`] for the other rows.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Decimal128Array, Int32Array, Int64Array};
use arrow::datatypes::{Decimal128Type, Int32Type, Int64Type};
use sprag_core::column::{Type, Value};
use sprag_core::{Error, Result};

use super::big::Big;
use super::{Digits, Operator, Rounding};
use crate::node::Node;
use crate::run::{Arg, Work};

#[derive(Clone, Copy)]
pub enum Operation {
    Plain(Operator),
    /// Division, rounded to this many digits after the point.
    Quotient(Rounding, i8),
}

/// The result as type `ty`, whose scale must keep all of its digits.
pub fn compute(operation: Operation, left: Node, right: Node, ty: Type) -> Node {
    Node::apply(ty, [left, right], move |args, work| {
        let (left, right) = (args[0].reader()?, args[1].reader()?);
        let slow = |row| Big::new(left(row))?.compute(operation, &Big::new(right(row))?);
        match Digits::of_type(ty) {
            Some(Digits { scale, .. }) => Loop { args, work, ty, scale, slow: &slow }.run(operation),
            None => {
                work.fill(args, work.column(ty)?, |row, out| out.push_value(Value::Numeric(&slow(row)?.to_string())))
            }
        }
    })
}

/// A checked product. The general one is several times slower than that of two 64-bit factors.
#[inline(always)]
fn times(one: i128, other: i128) -> Option<i128> {
    match (i64::try_from(one), i64::try_from(other)) {
        (Ok(one), Ok(other)) => Some(i128::from(one) * i128::from(other)),
        _ => one.checked_mul(other),
    }
}

fn power(places: i16) -> Option<i128> {
    10i128.checked_pow(places.max(0).unsigned_abs().into())
}

fn units(arg: &Arg) -> Cow<'_, [i128]> {
    match arg.ty {
        Type::Int => arg.array.as_primitive::<Int32Type>().values().iter().map(|value| i128::from(*value)).collect(),
        Type::BigInt => arg.array.as_primitive::<Int64Type>().values().iter().map(|value| i128::from(*value)).collect(),
        _ => Cow::Borrowed(arg.array.as_primitive::<Decimal128Type>().values()),
    }
}

struct Loop<'a> {
    args: &'a [Arg],
    work: &'a mut Work,
    ty: Type,
    scale: u8,
    slow: &'a dyn Fn(usize) -> Result<Big>,
}

impl Loop<'_> {
    fn run(self, operation: Operation) -> Result<ArrayRef> {
        let scale_of = |arg: &Arg| Digits::of_type(arg.ty).map_or(0, |digits| i16::from(digits.scale));
        let (left, right, scale) = (scale_of(&self.args[0]), scale_of(&self.args[1]), i16::from(self.scale));
        let (lift_left, lift_right) = (power(scale - left), power(scale - right));
        let aligned = move |one, other| Some((times(one, lift_left?)?, times(other, lift_right?)?));
        match operation {
            Operation::Plain(Operator::Add) => self.each(|a, b| aligned(a, b).and_then(|(a, b)| a.checked_add(b))),
            Operation::Plain(Operator::Subtract) => self.each(|a, b| aligned(a, b).and_then(|(a, b)| a.checked_sub(b))),
            Operation::Plain(Operator::Remainder) => {
                self.each(|a, b| aligned(a, b).and_then(|(a, b)| a.checked_rem(b)))
            }
            Operation::Plain(Operator::Multiply) => self.each(times),
            Operation::Plain(Operator::Divide) => self.each(|_, _| None),
            Operation::Quotient(rounding, digits) => {
                let shift = right - left + i16::from(digits);
                let (lift_top, lift_bottom, step) = (power(shift), power(-shift), power(-i16::from(digits)));
                self.each(|top, bottom| {
                    let (top, bottom) = (times(top, lift_top?)?, times(bottom, lift_bottom?)?);
                    let cut = top.checked_div(bottom)?;
                    let (rest, negative) = ((top - cut * bottom).unsigned_abs(), (top < 0) != (bottom < 0));
                    let half = rest.cmp(&(bottom.unsigned_abs() - rest));
                    let moves = i128::from(rest != 0 && rounding.moves(negative, half, cut & 1 == 1));
                    times(if negative { cut - moves } else { cut + moves }, step?)
                })
            }
        }
    }

    /// `fast` gives `None` where it cannot decide.
    #[inline(always)]
    fn each(self, fast: impl Fn(i128, i128) -> Option<i128>) -> Result<ArrayRef> {
        let Self { args, work, ty, scale, slow } = self;
        let range = match ty {
            Type::Int => i32::MIN.into()..=i32::MAX.into(),
            Type::Decimal(precision, _) => 1 - 10i128.pow(precision.into())..=10i128.pow(precision.into()) - 1,
            _ => i64::MIN.into()..=i64::MAX.into(),
        };
        let (left, right, nulls) = (units(&args[0]), units(&args[1]), work.nulls(args));
        let mut values = vec![0; work.rows];
        for (row, value) in values.iter_mut().enumerate() {
            match fast(left[args[0].index(row)], right[args[1].index(row)]) {
                Some(units) if range.contains(&units) => *value = units,
                _ if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => {}
                _ => match slow(row).and_then(|big| fit(&big, scale, &range, ty)) {
                    Ok(units) => *value = units,
                    Err(error) => work.refuse(row, error),
                },
            }
        }
        let nulls = if work.refused.is_empty() { nulls } else { work.nulls(args) };
        Ok(match ty {
            Type::Int => Arc::new(Int32Array::new(values.iter().map(|value| *value as i32).collect(), nulls)),
            Type::BigInt => Arc::new(Int64Array::new(values.iter().map(|value| *value as i64).collect(), nulls)),
            _ => Arc::new(Decimal128Array::new(values.into(), nulls).with_data_type(ty.data_type())),
        })
    }
}

#[cold]
fn fit(big: &Big, scale: u8, range: &std::ops::RangeInclusive<i128>, ty: Type) -> Result<i128> {
    big.units_at(scale).filter(|units| range.contains(units)).ok_or_else(|| {
        Error::bad_record(format!("overflow: {big} is too large for {ty}"))
            .with_cure("CAST to a wider type first; numeric takes any size")
    })
}
