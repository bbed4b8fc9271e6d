//! Numbers of any size: `numeric`, and what 128 bits cannot decide.

use std::cmp::Ordering;
use std::fmt;

use num_bigint::{BigInt, Sign};
use sprag_core::column::Value;
use sprag_core::{Error, Result};

use super::exact::Operation;
use super::{Operator, Rounding, division_by_zero};

/// The cost of arithmetic grows faster than the length of its operands.
const MAX_DIGITS: usize = 10_000;

/// `units` times 10^-`scale`.
pub struct Big {
    units: BigInt,
    scale: u32,
}

fn shifted(units: &BigInt, places: u32) -> BigInt {
    match 10u64.checked_pow(places) {
        Some(factor) => units * factor,
        None => units * BigInt::from(10).pow(places),
    }
}

impl Big {
    pub fn new(value: Value<'_>) -> Result<Self> {
        let unfit =
            || Error::bad_record(format!("exact arithmetic cannot take {value}")).with_cure("guard it with CASE");
        match value {
            Value::Int(value) => Ok(Self { units: value.into(), scale: 0 }),
            Value::Decimal(units, scale) => Ok(Self { units: units.into(), scale: scale.into() }),
            Value::Numeric(text) if text.len() > MAX_DIGITS => {
                Err(Error::bad_record(format!("a number has more than {MAX_DIGITS} digits, too many to compute with"))
                    .with_cure("mend it, or only pass it on"))
            }
            Value::Numeric(text) => {
                let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
                let digits = [whole, fraction].concat();
                let units = digits.parse::<i128>().map(BigInt::from).or_else(|_| digits.parse());
                Ok(Self { units: units.map_err(|_| unfit())?, scale: fraction.len() as u32 })
            }
            _ => Err(unfit()),
        }
    }

    /// Its units at a scale that is no less than its own, if they fit.
    pub fn units_at(&self, scale: u8) -> Option<i128> {
        shifted(&self.units, u32::from(scale).checked_sub(self.scale)?).try_into().ok()
    }

    pub fn compute(&self, operation: Operation, other: &Self) -> Result<Self> {
        let scale = self.scale.max(other.scale);
        let aligned = |number: &Self| shifted(&number.units, scale - number.scale);
        Ok(match operation {
            Operation::Plain(Operator::Add) => Self { units: aligned(self) + aligned(other), scale },
            Operation::Plain(Operator::Subtract) => Self { units: aligned(self) - aligned(other), scale },
            Operation::Plain(Operator::Multiply) => {
                Self { units: &self.units * &other.units, scale: self.scale + other.scale }
            }
            _ if other.units.sign() == Sign::NoSign => return Err(division_by_zero()),
            Operation::Plain(Operator::Remainder) => Self { units: aligned(self) % aligned(other), scale },
            Operation::Plain(Operator::Divide) => self.divide(other)?,
            Operation::Quotient(rounding, digits) => Self::quotient(&aligned(self), &aligned(other), rounding, digits),
        })
    }

    /// The quotient with every digit, and at least the dividend's scale.
    fn divide(&self, divisor: &Self) -> Result<Self> {
        // A quotient that ends has no more places than the divisor has factors of 2 or of 5.
        let twos = divisor.units.trailing_zeros().unwrap_or(0) as u32;
        let (mut rest, mut fives) = (divisor.units.clone(), 0);
        while (&rest % 5u8).sign() == Sign::NoSign {
            (rest, fives) = (rest / 5u8, fives + 1);
        }
        let mut places = twos.max(fives);
        let dividend = shifted(&self.units, divisor.scale + places);
        if (&dividend % &divisor.units).sign() != Sign::NoSign {
            return Err(Error::bad_record(format!("{self} / {divisor} has no exact decimal result"))
                .with_cure("say how to round, as in round(a / b, 2), or write div(a, b) for the whole part"));
        }
        let mut units = dividend / &divisor.units;
        while places > 0 && (&units % 10u8).sign() == Sign::NoSign {
            (units, places) = (units / 10u8, places - 1);
        }
        Ok(Self { units, scale: self.scale + places })
    }

    fn quotient(top: &BigInt, bottom: &BigInt, rounding: Rounding, digits: i8) -> Self {
        let (scale, zeros) = (digits.max(0).unsigned_abs().into(), digits.min(0).unsigned_abs().into());
        let (top, bottom) = (shifted(top, scale), shifted(bottom, zeros));
        let (mut units, rest) = (&top / &bottom, &top % &bottom);
        let negative = top.sign() != bottom.sign();
        let half = (rest.magnitude() * 2u8).cmp(bottom.magnitude());
        if rest.sign() != Sign::NoSign && rounding.moves(negative, half, units.bit(0)) {
            units += if negative { -1 } else { 1 };
        }
        Self { units: shifted(&units, zeros), scale }
    }
}

impl fmt::Display for Big {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (Ok(units), Ok(scale)) = (i128::try_from(&self.units), u8::try_from(self.scale)) {
            return Value::Decimal(units, scale).fmt(f);
        }
        let (scale, digits) = (self.scale as usize, self.units.magnitude().to_string());
        let digits = "0".repeat((scale + 1).saturating_sub(digits.len())) + &digits;
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        let sign = if self.units.sign() == Sign::Minus { "-" } else { "" };
        write!(f, "{sign}{whole}{}{fraction}", if scale > 0 { "." } else { "" })
    }
}

/// Orders two `numeric`s by their text. As in PostgreSQL, NaN equals itself and is above all else.
pub fn order(one: &str, other: &str) -> Ordering {
    fn parts(text: &str) -> (i8, (usize, &str, &str)) {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let (whole, fraction) = (whole.trim_start_matches(['-', '0']), fraction.trim_end_matches('0'));
        let class = match text {
            "NaN" => 3,
            "Infinity" => 2,
            "-Infinity" => -2,
            _ if whole.is_empty() && fraction.is_empty() => 0,
            _ if text.starts_with('-') => -1,
            _ => 1,
        };
        (class, (whole.len(), whole, fraction))
    }
    let ((class, one), (other_class, other)) = (parts(one), parts(other));
    class.cmp(&other_class).then_with(|| if class < 0 { other.cmp(&one) } else { one.cmp(&other) })
}
