//! Zoned, packed and binary numbers, as whole units of their last decimal place.

use std::io::Write;

use sprag_core::column::Type;
use sprag_core::{Error, Result};

use crate::charset::hex;
use crate::{Charset, LengthPrefix, PrefixForm, Sign, Stored};

/// As many as fill the 19 packed bytes that always fit an `i128`.
pub(crate) const MOST_DIGITS: usize = 37;
/// The last digit of a signed zoned number, as EBCDIC's look once they are turned into ASCII.
const PLUS_PUNCHES: &[u8; 10] = b"{ABCDEFGHI";
const MINUS_PUNCHES: &[u8; 10] = b"}JKLMNOPQR";

#[derive(Clone, Copy)]
pub(crate) struct Number {
    pub stored: Stored,
    pub sign: Sign,
    pub digits: u8,
    pub scale: u8,
    /// Ten to the power of `digits`.
    limit: u128,
}

impl Number {
    pub fn new(stored: Stored, sign: Sign, digits: u8, scale: u8) -> Self {
        Self { stored, sign, digits, scale, limit: 10u128.pow(digits.into()) }
    }

    /// The number that takes all of `width` bytes, if one can.
    pub fn filling(width: usize, stored: Stored, sign: Sign, scale: u8) -> Option<Self> {
        let digits = match stored {
            Stored::Implied => width,
            Stored::Zoned => width - usize::from(sign.is_separate()),
            Stored::Packed => width * 2 - 1,
            Stored::Binary | Stored::LittleEndian if width > 8 => return None,
            Stored::Binary | Stored::LittleEndian => {
                (u64::MAX >> (64 - 8 * width + usize::from(sign != Sign::None))).ilog10() as usize + 1
            }
        };
        (1..=MOST_DIGITS).contains(&digits).then(|| Self::new(stored, sign, digits as u8, scale))
    }

    pub fn is_binary(self) -> bool {
        matches!(self.stored, Stored::Binary | Stored::LittleEndian)
    }

    /// The smallest type that holds all its values.
    pub fn ty(self) -> Type {
        match (self.digits, self.scale) {
            (..=9, 0) => Type::Int,
            (..=18, 0) => Type::BigInt,
            (digits, scale) => Type::Decimal(digits.max(scale), scale),
        }
    }

    pub fn name(self) -> String {
        let kind = match self.stored {
            Stored::Implied => "whole",
            Stored::Zoned => "zoned",
            Stored::Packed => "packed",
            Stored::Binary | Stored::LittleEndian => "binary",
        };
        format!("{}{kind} number of {} digits", if self.sign == Sign::None { "unsigned " } else { "" }, self.digits)
    }

    #[inline(always)]
    pub fn read(self, bytes: &[u8], charset: Charset) -> Option<i128> {
        let (magnitude, is_negative) = match self.stored {
            Stored::Implied => implied(bytes, charset)?,
            Stored::Zoned => zoned(bytes, self.sign, charset)?,
            Stored::Packed => packed(bytes).filter(|(magnitude, _)| *magnitude < self.limit)?,
            Stored::Binary | Stored::LittleEndian => {
                let (bits, unused) = (unsigned(bytes, self.stored == Stored::LittleEndian), 64 - 8 * bytes.len());
                let signed = (bits << unused).cast_signed() >> unused;
                return Some(if self.sign == Sign::None { bits.into() } else { signed.into() });
            }
        };
        let magnitude = magnitude.cast_signed();
        if is_negative { (self.sign != Sign::None).then_some(-magnitude) } else { Some(magnitude) }
    }

    /// Fills `out`, or gives `None` if the number does not fit. An implied number is text, and not written here.
    pub fn write(self, units: i128, out: &mut [u8], charset: Charset) -> Option<()> {
        let (magnitude, is_negative) = (units.unsigned_abs(), units < 0);
        if magnitude >= self.limit || (is_negative && self.sign == Sign::None) {
            return None;
        }
        let mut digits = digits_from_last(magnitude);
        match self.stored {
            Stored::Binary | Stored::LittleEndian => {
                put_unsigned(units as u64, out, self.stored == Stored::LittleEndian);
                return (self.read(out, charset) == Some(units)).then_some(());
            }
            Stored::Packed => {
                let (last, rest) = out.split_last_mut()?;
                *last = digits() << 4 | if self.sign == Sign::None { 0xf } else { 0xc + u8::from(is_negative) };
                rest.iter_mut().rev().for_each(|byte| *byte = digits() | digits() << 4);
            }
            Stored::Zoned | Stored::Implied => {
                let (zero, at) = (charset.byte(b'0'), self.sign.index(out.len()));
                let places = out.iter_mut().enumerate().filter(|(index, _)| !self.sign.is_separate() || *index != at);
                places.rev().for_each(|(_, byte)| *byte = zero + digits());
                out[at] = match self.sign {
                    Sign::None => out[at],
                    sign if sign.is_separate() => charset.byte(if is_negative { b'-' } else { b'+' }),
                    _ if charset.ebcdic().is_some() => out[at] & 0xf | if is_negative { 0xd0 } else { 0xc0 },
                    _ => (if is_negative { MINUS_PUNCHES } else { PLUS_PUNCHES })[usize::from(out[at] & 0xf)],
                };
            }
        }
        Some(())
    }
}

impl Sign {
    pub(crate) fn is_separate(self) -> bool {
        matches!(self, Self::LeadingSeparate | Self::TrailingSeparate)
    }

    #[inline(always)]
    fn index(self, width: usize) -> usize {
        if matches!(self, Self::Leading | Self::LeadingSeparate) { 0 } else { width - 1 }
    }
}

/// Gives a number's digits from its last on, and then zeros.
fn digits_from_last(mut rest: u128) -> impl FnMut() -> u8 {
    move || {
        // Dividing 128 bits is many times slower.
        let tenth = u64::try_from(rest).map_or_else(|_| rest / 10, |small| (small / 10).into());
        (std::mem::replace(&mut rest, tenth) - tenth * 10) as u8
    }
}

/// The number whose digits in base `base` are what `digit` makes of each byte, if it calls none of them bad.
#[inline(always)]
fn gather(bytes: &[u8], base: u64, digit: impl Fn(u8) -> (u8, bool)) -> Option<u128> {
    let (mut whole, mut is_bad) = (0u128, false);
    for part in bytes.chunks(if base == 10 { 18 } else { 9 }) {
        let mut number = 0u64;
        for (digit, bad) in part.iter().map(|byte| digit(*byte)) {
            (number, is_bad) = (number.wrapping_mul(base).wrapping_add(digit.into()), is_bad | bad);
        }
        if whole != 0 {
            whole = whole.checked_mul(base.pow(part.len() as u32).into())?;
        }
        whole = whole.checked_add(number.into())?;
    }
    (!is_bad).then_some(whole)
}

#[inline(always)]
fn plain_digits(bytes: &[u8], charset: Charset) -> Option<u128> {
    let zero = charset.byte(b'0');
    gather(bytes, 10, |byte| (byte.wrapping_sub(zero), byte.wrapping_sub(zero) > 9))
}

#[inline(always)]
fn packed(bytes: &[u8]) -> Option<(u128, bool)> {
    let (last, rest) = bytes.split_last()?;
    let most = gather(rest, 100, |byte| ((byte >> 4) * 10 + (byte & 0xf), (byte > 0x9f) | (byte & 0xf > 9)))?;
    (*last <= 0x9f && last & 0xf > 9).then(|| (most * 10 + u128::from(last >> 4), matches!(last & 0xf, 0xb | 0xd)))
}

#[inline(always)]
fn zoned(bytes: &[u8], sign: Sign, charset: Charset) -> Option<(u128, bool)> {
    let at = sign.index(bytes.len());
    let (mark, rest) = (bytes[at], if at == 0 { &bytes[1..] } else { &bytes[..at] });
    let number = plain_digits(rest, charset)?;
    let (digit, is_negative) = match (mark, charset.ebcdic().is_some()) {
        _ if sign.is_separate() => {
            let is_negative = mark == charset.byte(b'-');
            return (is_negative || mark == charset.byte(b'+')).then_some((number, is_negative));
        }
        (0xf0..=0xf9, true) | (b'0'..=b'9', false) => (mark & 0xf, false),
        _ if sign == Sign::None => return None,
        (0xc0..=0xc9, true) | (b'A'..=b'I', false) => (mark & 0xf, false),
        // `p` to `y` are what compilers for ASCII machines write.
        (0xd0..=0xd9, true) | (b'p'..=b'y', false) => (mark & 0xf, true),
        (b'J'..=b'R', false) => (mark - b'I', true),
        (b'{' | b'}', false) => (0, mark == b'}'),
        _ => return None,
    };
    let digit = u128::from(digit);
    Some((if at == 0 { digit * 10u128.pow(rest.len() as u32) + number } else { number * 10 + digit }, is_negative))
}

fn implied(bytes: &[u8], charset: Charset) -> Option<(u128, bool)> {
    let bytes = super::field::unpadded(bytes, charset.byte(b' '), true, true);
    let is_negative = *bytes.first()? == charset.byte(b'-');
    let digits = &bytes[usize::from(is_negative || bytes[0] == charset.byte(b'+'))..];
    Some((plain_digits(digits, charset).filter(|_| !digits.is_empty())?, is_negative))
}

#[inline(always)]
fn unsigned(bytes: &[u8], is_little_endian: bool) -> u64 {
    let shift_in = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
    if is_little_endian { bytes.iter().rfold(0, shift_in) } else { bytes.iter().fold(0, shift_in) }
}

fn put_unsigned(bits: u64, out: &mut [u8], is_little_endian: bool) {
    out.copy_from_slice(&bits.to_le_bytes()[..out.len()]);
    if !is_little_endian {
        out.reverse();
    }
}

impl LengthPrefix {
    fn own_share(self) -> u64 {
        if self.counts_itself { self.width.into() } else { 0 }
    }

    /// The largest length that it can give, or a bad job if it has no such width.
    pub(crate) fn most(self) -> Result<u64> {
        let largest = match (self.width, self.form) {
            (0 | 9.., _) => Err(Error::bad_job("a prefix has 1 to 8 bytes").with_cure("mend its `width`"))?,
            (width, PrefixForm::Digits) => 10u64.pow(width.into()) - 1,
            (width, _) => u64::MAX >> (64 - 8 * width),
        };
        Ok(largest - self.own_share())
    }

    /// The number of bytes that follow it.
    #[inline]
    pub(crate) fn read(self, bytes: &[u8], charset: Charset) -> Result<usize> {
        let number = match self.form {
            PrefixForm::Digits => plain_digits(bytes, charset).map(|number| number as u64),
            form => Some(unsigned(bytes, form == PrefixForm::LittleEndian)),
        };
        number.and_then(|number| usize::try_from(number.checked_sub(self.own_share())?).ok()).ok_or_else(|| {
            Error::bad_record(format!("{} is no length", hex(bytes)))
                .with_cure("check the prefix's `width`, `form` and `counts_itself`")
        })
    }

    /// Fills `out` for `length` bytes, which are at most what `most` gives.
    pub(crate) fn write(self, length: usize, out: &mut [u8], charset: Charset) {
        let number = length as u64 + self.own_share();
        if self.form == PrefixForm::Digits {
            let mut digits = digits_from_last(number.into());
            out.iter_mut().rev().for_each(|byte| *byte = charset.byte(b'0' + digits()));
        } else {
            put_unsigned(number, out, self.form == PrefixForm::LittleEndian);
        }
    }
}

/// Appends a whole number with at least this many digits.
pub(super) fn write_padded(units: i128, digits: u8, out: &mut Vec<u8>) {
    let _ = write!(out, "{units:00$}", usize::from(digits));
}
