//! What an elementary item's PICTURE, USAGE and VALUE come to.

use sprag_core::column::Type;
use sprag_core::{ErrorKind, Result};

use super::entry::{Entry, Usage, unsupported, wrong};
use crate::structure::{Field, MOST_BYTES, MOST_DIGITS, Number, units_of};
use crate::{Align, ByteOrder, Charset, Sign, Stored};

/// What an item takes from its groups and from the job.
#[derive(Clone, Copy)]
pub(super) struct Inherited {
    pub usage: Usage,
    pub sign: Sign,
    pub comp_5: Option<ByteOrder>,
}

/// Each symbol with the number of times that it stands.
fn symbols(picture: &str) -> Option<Vec<(char, usize)>> {
    let (mut symbols, mut rest) = (Vec::new(), picture.chars());
    while let Some(symbol) = rest.next() {
        let mut count = 1;
        if let Some(inside) = rest.as_str().strip_prefix('(') {
            let (digits, after) = inside.split_once(')')?;
            (count, rest) = (digits.parse().ok().filter(|count| (1..=MOST_BYTES).contains(count))?, after.chars());
        }
        symbols.push((symbol, count));
    }
    Some(symbols)
}

/// The item's field, and its size.
pub(super) fn field(entry: &Entry, picture: &str, inherited: Inherited) -> Result<(Field, usize)> {
    let invalid = || wrong(entry.line, format!("`{picture}` is no picture for this item"), "mend it or its USAGE");
    let symbols = symbols(picture).ok_or_else(invalid)?;
    let count = |symbols: &[(char, usize)], wanted: &str| -> usize {
        symbols.iter().filter(|(symbol, _)| wanted.contains(*symbol)).map(|(_, count)| count).sum()
    };
    const TEXT: &str = "XA9ZB0/,.+-*$CRD";
    if let Some((symbol, _)) = symbols.iter().find(|(symbol, _)| !TEXT.contains(*symbol) && !"SV".contains(*symbol)) {
        return Err(unsupported(entry.line, format!("the symbol {symbol} in the picture `{picture}`")));
    }
    let is_signed = symbols.first() == Some(&('S', 1));
    if count(&symbols, "S") > usize::from(is_signed) || count(&symbols, "V") > 1 {
        return Err(invalid());
    }
    let digits = count(&symbols, "9");
    if count(&symbols, TEXT) > digits {
        if is_signed || inherited.usage != Usage::Display {
            return Err(invalid());
        }
        let is_right = entry.is_justified;
        let field = Field { is_typed: true, align: is_right.then_some(Align::Right), ..Field::default() };
        return Ok((Field { trims: (is_right, !is_right), ..field }, count(&symbols, TEXT)));
    }
    let is_binary = matches!(inherited.usage, Usage::Binary | Usage::Native);
    if !(1..=if is_binary { 18 } else { MOST_DIGITS }).contains(&digits) {
        return Err(unsupported(entry.line, format!("a number of {digits} digits in this USAGE")));
    }
    let scale = symbols.iter().position(|(symbol, _)| *symbol == 'V').map_or(0, |at| count(&symbols[at..], "9")) as u8;
    let sign = match inherited.usage {
        _ if !is_signed => Sign::None,
        Usage::Display => inherited.sign,
        _ => Sign::Trailing,
    };
    let word = [(4, 2), (9, 4)].iter().find(|(most, _)| digits <= *most).map_or(8, |(_, size)| *size);
    let (stored, size) = match (inherited.usage, inherited.comp_5) {
        (Usage::Display, _) => (Stored::Zoned, digits + usize::from(sign.is_separate())),
        (Usage::Packed, _) => (Stored::Packed, digits / 2 + 1),
        (Usage::Binary, _) | (_, Some(ByteOrder::BigEndian)) => (Stored::Binary, word),
        (_, Some(ByteOrder::LittleEndian)) => (Stored::LittleEndian, word),
        (_, None) => {
            let cure = "set the copybook's `comp_5` to `little_endian` or `big_endian`";
            return Err(wrong(entry.line, "COMP-5 has the byte order of the machine that wrote it", cure));
        }
    };
    // COMP-5 is bound by its bytes, and not by its picture.
    let native = Number::filling(size, stored, sign, scale).filter(|_| inherited.usage == Usage::Native);
    let number = native.unwrap_or(Number::new(stored, sign, digits as u8, scale));
    Ok((Field { number: Some(number), column: number.ty().into(), is_typed: true, ..Field::default() }, size))
}

/// The bytes of a VALUE clause.
pub(super) fn initial(entry: &Entry, value: &str, field: &Field, size: usize, charset: Charset) -> Result<Vec<u8>> {
    let unwritable = || unsupported(entry.line, format!("writing VALUE {value}"));
    let (is_repeated, value) = value.strip_prefix("ALL ").map_or((false, value), |value| (true, value));
    let is_zero = matches!(value, "ZERO" | "ZEROS" | "ZEROES");
    let mut bytes = vec![charset.byte(b' '); size];
    match (value, field.number) {
        ("SPACE" | "SPACES", _) => {}
        ("LOW-VALUE" | "LOW-VALUES", _) => bytes.fill(0),
        ("HIGH-VALUE" | "HIGH-VALUES", _) => bytes.fill(0xff),
        (_, Some(number)) => {
            let units = if is_zero { 0 } else { units_of(value, number.scale).map_err(|_| unwritable())? };
            number.write(units, &mut bytes, charset).ok_or_else(unwritable)?;
        }
        _ if is_zero => bytes.fill(charset.byte(b'0')),
        _ => {
            let text = value.strip_prefix('\'').filter(|_| field.column.ty == Type::Text).ok_or_else(unwritable)?;
            let text = charset.encode(text).map_err(|error| error.with_kind(ErrorKind::BadJob))?;
            let length =
                if is_repeated { size } else { Some(text.len()).filter(|it| *it <= size).ok_or_else(unwritable)? };
            bytes.iter_mut().zip(text.iter().cycle().take(length)).for_each(|(byte, text)| *byte = *text);
        }
    }
    Ok(bytes)
}
