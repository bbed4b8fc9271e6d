//! Numbers to and from text, exactly.

use super::window::append_part;

/// Why text is not a number of the wanted type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Misfit {
    NotANumber,
    TooLarge,
    TooPrecise,
}

pub(super) const POWERS_OF_TEN: [u128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// An exponent beyond this would be spelled out as an unreasonable number of zeros.
const MAX_EXPONENT: i64 = 200_000;

/// Reads a number as a count of units of 10^-`scale`, which must be below 10^`precision`.
#[inline]
pub(super) fn parse_scaled(text: &[u8], precision: u8, scale: u8) -> Result<i128, Misfit> {
    let (negative, unsigned) = split_sign(text.trim_ascii());
    let units = match parse_short(unsigned, scale) {
        Some(units) => units,
        None => parse_long(text, scale)?,
    };
    if units >= POWERS_OF_TEN[usize::from(precision)] {
        return Err(Misfit::TooLarge);
    }
    Ok(if negative { -units.cast_signed() } else { units.cast_signed() })
}

/// Reads a short decimal with no spaces or exponent; `None` leaves the text to [`parse_scaled`].
#[inline(always)]
pub(super) fn parse_usual_decimal(text: &[u8], precision: u8, scale: u8) -> Option<i128> {
    let (negative, unsigned) = split_sign(text);
    let units = parse_short(unsigned, scale).filter(|units| *units < POWERS_OF_TEN[usize::from(precision)])?;
    Some(if negative { -units.cast_signed() } else { units.cast_signed() })
}

/// Reads a sign and up to 18 digits; `None` leaves the text to [`parse_scaled`].
#[inline(always)]
pub(super) fn parse_usual_integer(text: &[u8]) -> Option<i64> {
    let (negative, digits) = split_sign(text);
    if !(1..=18).contains(&digits.len()) {
        return None;
    }
    let value =
        digits.iter().try_fold(0, |value, byte| byte.is_ascii_digit().then(|| value * 10 + i64::from(byte - b'0')))?;
    Some(if negative { -value } else { value })
}

#[inline]
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

/// The common case: digits and at most one point, few enough for 64 bits.
#[inline]
fn parse_short(text: &[u8], scale: u8) -> Option<u128> {
    if text.len() > 19 || scale > 18 || !text.first()?.is_ascii_digit() {
        return None;
    }
    let mut digits = 0u64;
    let mut point = None;
    for (index, byte) in text.iter().enumerate() {
        match byte.wrapping_sub(b'0') {
            digit @ 0..=9 => digits = digits * 10 + u64::from(digit),
            _ if *byte == b'.' && point.is_none() => point = Some(index),
            _ => return None,
        }
    }
    let fraction = point.map_or(0, |point| text.len() - point - 1);
    Some(u128::from(digits) * POWERS_OF_TEN[usize::from(scale).checked_sub(fraction)?])
}

#[cold]
fn parse_long(text: &[u8], scale: u8) -> Result<u128, Misfit> {
    let Digits { digits, scale: given, .. } = Digits::parse(text)?;
    let surplus = usize::try_from(given - i64::from(scale)).unwrap_or(0).min(digits.len());
    let (kept, cut) = digits.split_at(digits.len() - surplus);
    if cut.iter().any(|digit| *digit != b'0') {
        return Err(Misfit::TooPrecise);
    }
    let padding = if kept.is_empty() { 0 } else { usize::try_from(i64::from(scale) - given).unwrap_or(0) };
    kept.iter()
        .chain(std::iter::repeat_n(&b'0', padding))
        .try_fold(0u128, |units, digit| units.checked_mul(10)?.checked_add(u128::from(digit - b'0')))
        .ok_or(Misfit::TooLarge)
}

/// A number of any size: `digits`, without leading zeros, times 10^-`scale`.
struct Digits {
    negative: bool,
    digits: Vec<u8>,
    scale: i64,
}

impl Digits {
    fn parse(text: &[u8]) -> Result<Self, Misfit> {
        let (negative, text) = split_sign(text.trim_ascii());
        let text = std::str::from_utf8(text).map_err(|_| Misfit::NotANumber)?;
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent: i64 = exponent.parse().map_err(|_| Misfit::NotANumber)?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = whole.bytes().chain(fraction.bytes());
        if all.clone().next().is_none() || !all.clone().all(|byte| byte.is_ascii_digit()) {
            return Err(Misfit::NotANumber);
        }
        if !(-MAX_EXPONENT..=MAX_EXPONENT).contains(&exponent) {
            return Err(if exponent > 0 { Misfit::TooLarge } else { Misfit::TooPrecise });
        }
        let digits = all.skip_while(|digit| *digit == b'0').collect();
        Ok(Self { negative, digits, scale: fraction.len() as i64 - exponent })
    }
}

/// Appends a number of any size in plain notation, keeping its scale.
pub(super) fn normalise_numeric(text: &[u8], out: &mut Vec<u8>) -> Result<(), Misfit> {
    let word = text.trim_ascii();
    if let Some(special) =
        ["NaN", "Infinity", "-Infinity"].iter().find(|name| word.eq_ignore_ascii_case(name.as_bytes()))
    {
        out.extend_from_slice(special.as_bytes());
        return Ok(());
    }
    let Digits { negative, mut digits, scale } = Digits::parse(text)?;
    if !digits.is_empty() {
        digits.resize(digits.len() + usize::try_from(-scale).unwrap_or(0), b'0');
    }
    write_pointed(negative && !digits.is_empty(), &digits, usize::try_from(scale).unwrap_or(0), out);
    Ok(())
}

/// Reads a double. Text that only overflows or underflows to one is refused.
pub(super) fn parse_double(text: &[u8]) -> Result<f64, Misfit> {
    let text = std::str::from_utf8(text.trim_ascii()).map_err(|_| Misfit::NotANumber)?;
    let value: f64 = text.parse().map_err(|_| Misfit::NotANumber)?;
    let has_digits = || text.bytes().take_while(|byte| !b"eE".contains(byte)).any(|byte| matches!(byte, b'1'..=b'9'));
    match value {
        value if value.is_infinite() && has_digits() => Err(Misfit::TooLarge),
        0.0 if has_digits() => Err(Misfit::TooPrecise),
        value => Ok(value),
    }
}

const EIGHT_DIGITS: u64 = 100_000_000;

/// The eight digits of a number below 10^8, one in each byte, the first in the lowest.
#[inline(always)]
fn eight_digits(number: u64) -> u64 {
    // Each step halves every group at once; the multiplications and shifts divide by 100 and by 10.
    let fours = (number / 10_000) | (number % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let twos = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (twos - tens * 10) << 8
}

#[inline(always)]
fn append_last_digits(digits: u64, count: usize, out: &mut Vec<u8>) {
    append_part(&((digits | 0x3030_3030_3030_3030) >> (8 * (8 - count))).to_le_bytes(), count, out);
}

#[inline(always)]
fn write_unsigned(number: u64, out: &mut Vec<u8>) {
    if number < EIGHT_DIGITS {
        let digits = eight_digits(number);
        append_last_digits(digits, 8 - (digits | 1 << 56).trailing_zeros() as usize / 8, out);
    } else {
        out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    }
}

#[inline(always)]
pub(super) fn write_integer(number: i64, out: &mut Vec<u8>) {
    append_part(b"-", usize::from(number < 0), out);
    write_unsigned(number.unsigned_abs(), out);
}

#[inline(always)]
pub(super) fn write_scaled(units: i128, scale: u8, out: &mut Vec<u8>) {
    let (Ok(small), 1..=8) = (u64::try_from(units.unsigned_abs()), scale) else {
        return write_any_scaled(units, scale, out);
    };
    let one = POWERS_OF_TEN[usize::from(scale)] as u64;
    append_part(b"-", usize::from(units < 0), out);
    write_unsigned(small / one, out);
    out.push(b'.');
    append_last_digits(eight_digits(small % one), usize::from(scale), out);
}

fn write_any_scaled(units: i128, scale: u8, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    // Formatting 128 bits is several times slower than 64.
    let digits = match u64::try_from(units.unsigned_abs()) {
        Ok(small) => buffer.format(small),
        Err(_) => buffer.format(units.unsigned_abs()),
    };
    write_pointed(units < 0, digits.as_bytes(), usize::from(scale), out);
}

#[inline]
fn write_pointed(negative: bool, digits: &[u8], scale: usize, out: &mut Vec<u8>) {
    if negative {
        out.push(b'-');
    }
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

pub(super) fn write_double(value: f64, out: &mut Vec<u8>) {
    let mut buffer = ryu::Buffer::new();
    let text = match value {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        value => buffer.format(value),
    };
    out.extend_from_slice(text.as_bytes());
}

/// Whether `double`, written out, is the very number that `text` spells.
pub(super) fn is_same(text: &[u8], double: f64) -> bool {
    let significant = |text: &[u8]| {
        let Digits { mut digits, scale, .. } = Digits::parse(text).ok()?;
        let zeros = digits.iter().rev().take_while(|digit| **digit == b'0').count();
        digits.truncate(digits.len() - zeros);
        (!digits.is_empty()).then_some((digits, scale - zeros as i64))
    };
    significant(text) == significant(ryu::Buffer::new().format(double).as_bytes())
}
