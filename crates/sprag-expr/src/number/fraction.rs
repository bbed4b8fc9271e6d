//! The types of arithmetic, and division put off until its result is needed.
//!
//! `a / b * c` is carried as `(a * c) / b`. So `round` and comparisons see the true value, and a
//! quotient without end fails only where it would have to be written down.

use sprag_core::column::{Type, Value};
use sprag_core::{Error, Result};

use super::exact::{Operation, compute};
use super::{Digits, MAX_PRECISION, Operator, Rounding, division_by_zero, double, is_exact, is_integer, order};
use crate::coerce::{cast, convert, to_number};
use crate::compare::{self, Comparison};
use crate::node::{Kind, Node};

/// Any value, and the exact number that it is still to be divided by.
#[derive(Clone)]
pub struct Fraction {
    top: Node,
    bottom: Option<Node>,
}

impl From<Node> for Fraction {
    fn from(top: Node) -> Self {
        Self { top, bottom: None }
    }
}

/// An operation in a type that holds its digits: a decimal, or else a numeric.
fn widened(operator: Operator, left: Node, right: Node) -> Node {
    let ty = Digits::of(&left).zip(Digits::of(&right)).map_or(Type::Numeric, |(one, other)| {
        let both = one.covering(other);
        match operator {
            Operator::Add | Operator::Subtract => Digits { whole: both.whole + 1, ..both }.decimal(),
            Operator::Multiply => Digits { whole: one.whole + other.whole, scale: one.scale + other.scale }.decimal(),
            Operator::Remainder => both.decimal(),
            Operator::Divide => Type::Numeric,
        }
    });
    compute(Operation::Plain(operator), left, right, ty)
}

fn times(node: Node, factor: Option<Node>) -> Node {
    factor.into_iter().fold(node, |node, factor| widened(Operator::Multiply, node, factor))
}

fn product(one: Option<Node>, other: Option<Node>) -> Option<Node> {
    one.into_iter().chain(other).reduce(|one, other| widened(Operator::Multiply, one, other))
}

/// A divisor that is zero in every row is no fault of any row.
fn divisor(node: Node) -> Node {
    match node.fixed() {
        Some(value) if value != Value::Null && order(&value.to_string(), "0").is_eq() => {
            Node::new(node.ty, Kind::Failed(division_by_zero()))
        }
        _ => node,
    }
}

impl Fraction {
    pub fn ty(&self) -> Type {
        self.top.ty
    }

    fn number(self) -> Result<Self> {
        Ok(Self { top: to_number(self.top)?, ..self })
    }

    /// The value with every digit. A quotient without end fails its row.
    pub fn settle(self) -> Result<Node> {
        let Self { top, bottom } = self.reduce()?;
        Ok(bottom.into_iter().fold(top, |top, bottom| widened(Operator::Divide, top, bottom)))
    }

    /// Dividing by a written 100 is multiplying by 0.01, which gives a decimal and cannot fail.
    fn reduce(self) -> Result<Self> {
        if let Some(bottom) = self.bottom.clone().filter(Node::is_literal)
            && self.top.fixed().is_none()
            && let Some(Value::Numeric(inverse)) = widened(Operator::Divide, Node::integer(1), bottom).fixed()
        {
            return Ok(widened(Operator::Multiply, self.top, super::literal(inverse)?).into());
        }
        Ok(self)
    }

    /// `CASE`, with one more result than conditions. It chooses dividends and divisors apart.
    pub fn case(conditions: Vec<Node>, results: Vec<Self>) -> Result<Self> {
        let has_double = results.iter().any(|result| result.ty() == Type::Double);
        let prepare = |result: Self| if has_double { result.approximate().map(Self::from) } else { result.reduce() };
        let results = results.into_iter().map(prepare).collect::<Result<Vec<_>>>()?;
        let (tops, bottoms): (Vec<_>, Vec<_>) = results.into_iter().map(|result| (result.top, result.bottom)).unzip();
        let bottom = bottoms.iter().any(Option::is_some).then(|| {
            let bottoms = bottoms.into_iter().map(|bottom| bottom.unwrap_or_else(|| Node::integer(1)));
            compare::case(conditions.clone(), bottoms.collect())
        });
        Ok(Self { bottom: bottom.transpose()?, top: compare::case(conditions, tops)? })
    }

    pub fn coalesce(choices: Vec<Self>) -> Result<Self> {
        if choices.iter().all(|choice| choice.bottom.is_none()) {
            return compare::coalesce(choices.into_iter().map(|choice| choice.top).collect()).map(Self::from);
        }
        let known = choices[..choices.len() - 1].iter().map(|choice| compare::not(choice.clone().null_test()?));
        Self::case(known.collect::<Result<_>>()?, choices)
    }

    /// `IS NULL`.
    pub fn null_test(self) -> Result<Node> {
        Ok(compare::is_null(if self.bottom.is_some() { self.keeping_sign()? } else { self.top }))
    }

    /// The value for use with doubles, which are near enough to any quotient.
    pub fn approximate(self) -> Result<Node> {
        match self.bottom {
            Some(bottom) => {
                double::compute(Operator::Divide, cast(self.top, Type::Double)?, cast(bottom, Type::Double)?)
            }
            None => Ok(self.top),
        }
    }

    pub fn negate(self) -> Result<Self> {
        Ok(Self { top: super::negate(to_number(self.top)?)?, ..self })
    }

    pub fn abs(self) -> Result<Self> {
        let abs = |node: Node| {
            let is_negative = Comparison::Less.of(node.clone(), Node::integer(0))?;
            compare::case(vec![is_negative], vec![super::negate(node.clone())?, node])
        };
        Ok(Self { top: abs(to_number(self.top)?)?, bottom: self.bottom.map(abs).transpose()? })
    }

    pub fn compute(self, operator: Operator, other: Self) -> Result<Self> {
        let (left, mut right) = (self.number()?.reduce()?, other.number()?.reduce()?);
        if matches!(operator, Operator::Divide | Operator::Remainder) {
            right.top = divisor(right.top);
        }
        if left.ty() == Type::Double || right.ty() == Type::Double {
            return Ok(double::compute(operator, left.approximate()?, right.approximate()?)?.into());
        }
        let are_integers = [&left, &right].iter().all(|side| is_integer(side.ty()) && side.bottom.is_none());
        Ok(match operator {
            Operator::Divide => {
                // The divisor's own divisor moves up, where a zero would go unnoticed: x + 0 % x fails on it.
                let checked = right
                    .bottom
                    .map(|x| widened(Operator::Add, x.clone(), widened(Operator::Remainder, Node::integer(0), x)));
                Self { top: times(left.top, checked), bottom: Some(times(right.top, left.bottom)) }
            }
            _ if are_integers => {
                let ty = if left.ty() == right.ty() { left.ty() } else { Type::BigInt };
                compute(Operation::Plain(operator), left.top, right.top, ty).into()
            }
            Operator::Multiply => {
                Self { top: times(left.top, Some(right.top)), bottom: product(left.bottom, right.bottom) }
            }
            _ => Self {
                top: widened(operator, times(left.top, right.bottom.clone()), times(right.top, left.bottom.clone())),
                bottom: product(left.bottom, right.bottom),
            },
        })
    }

    pub fn compare(self, comparison: Comparison, other: Self) -> Result<Node> {
        if self.bottom.is_none() && other.bottom.is_none() {
            return comparison.of(self.top, other.top);
        }
        comparison.of(self.compute(Operator::Subtract, other)?.keeping_sign()?, Node::integer(0))
    }

    /// Some number with the same sign.
    pub fn keeping_sign(self) -> Result<Node> {
        if self.bottom.is_some() { self.round(Rounding::AwayFromZero, 0) } else { to_number(self.top) }
    }

    /// The value with `digits` digits after the point, or with zeros before it if that is negative.
    pub fn round(self, rounding: Rounding, digits: i64) -> Result<Node> {
        let digits =
            i8::try_from(digits).ok().filter(|digits| digits.unsigned_abs() <= MAX_PRECISION).ok_or_else(|| {
                Error::bad_job(format!("cannot round to {digits} digits")).with_cure("give a number from -38 to 38")
            })?;
        let Self { top, bottom } = self.number()?;
        if !is_exact(top.ty) {
            return cast(Self::from(convert(top, Type::Numeric)?).round(rounding, digits.into())?, Type::Double);
        }
        let bottom = bottom.unwrap_or_else(|| Node::integer(1));
        let ty = match Digits::of(&top).zip(Digits::of(&bottom)) {
            _ if digits <= 0 && is_integer(top.ty) && is_integer(bottom.ty) => Type::BigInt,
            Some((top, bottom)) => {
                let whole = (top.whole + bottom.scale).max(digits.min(0).unsigned_abs()) + 1;
                Digits { whole, scale: digits.max(0).unsigned_abs() }.decimal()
            }
            None => Type::Numeric,
        };
        Ok(compute(Operation::Quotient(rounding, digits), top, bottom, ty))
    }
}
