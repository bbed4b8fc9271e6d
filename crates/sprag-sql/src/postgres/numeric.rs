//! PostgreSQL's binary `numeric`: a header, then groups of four decimal digits on both sides of the point.

use sprag_core::column::Value;

use crate::packed::Packed;

const NEGATIVE: u16 = 0x4000;
const SPECIALS: [(u16, &str); 3] = [(0xC000, "NaN"), (0xD000, "Infinity"), (0xF000, "-Infinity")];

/// `weight` is the power of 10,000 of the first group. The server drops zero groups at both ends itself.
#[inline]
fn write(groups: &[u16], weight: i16, sign: u16, scale: u16, out: &mut Vec<u8>) {
    let header = [groups.len() as u16, weight.cast_unsigned(), sign, scale];
    out.extend_from_slice(header.map(u16::to_be_bytes).as_flattened());
    groups.iter().for_each(|group| out.extend_from_slice(&group.to_be_bytes()));
}

#[inline]
pub(super) fn write_decimal(units: i128, scale: u8, out: &mut Vec<u8>) -> Option<()> {
    let fraction_groups = scale.div_ceil(4);
    let padding = 10u64.pow((4 * fraction_groups - scale).into());
    let Some(mut rest) = u64::try_from(units.unsigned_abs()).ok().and_then(|units| units.checked_mul(padding)) else {
        return write_text(&Value::Decimal(units, scale).to_string(), out);
    };
    let (mut groups, mut first) = ([0; 5], 5);
    while rest > 0 {
        first -= 1;
        (groups[first], rest) = ((rest % 10_000) as u16, rest / 10_000);
    }
    let weight = 4 - first as i16 - i16::from(fraction_groups);
    write(&groups[first..], weight, if units < 0 { NEGATIVE } else { 0 }, scale.into(), out);
    Some(())
}

/// Takes plain notation. `None` if the number is beyond the type.
pub(super) fn write_text(text: &str, out: &mut Vec<u8>) -> Option<()> {
    if let Some((sign, _)) = SPECIALS.iter().find(|(_, name)| *name == text) {
        write(&[], 0, *sign, 0, out);
        return Some(());
    }
    let (sign, digits) = text.strip_prefix('-').map_or((0, text), |digits| (NEGATIVE, digits));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let group = |digits: &[u8]| digits.iter().fold(0, |group, digit| group * 10 + u16::from(digit & 0xF));
    let mut groups: Vec<u16> = whole.as_bytes().rchunks(4).rev().map(group).collect();
    let weight = i16::try_from(groups.len() as i64 - 1).ok()?;
    groups.extend(fraction.as_bytes().chunks(4).map(|digits| group(digits) * 10u16.pow(4 - digits.len() as u32)));
    write(&groups, weight, sign, u16::try_from(fraction.len()).ok().filter(|scale| *scale <= 0x3FFF)?, out);
    Some(())
}

#[inline]
pub(super) fn read(bytes: &[u8], out: &mut Packed) -> Option<()> {
    let (header, groups) = bytes.as_chunks().0.split_first_chunk()?;
    let [_, weight, sign, scale] = header.map(u16::from_be_bytes);
    let weight = i32::from(weight.cast_signed());
    let group = |power: i32| {
        usize::try_from(weight - power).ok().and_then(|at| groups.get(at)).map_or(0, |group| u16::from_be_bytes(*group))
    };
    let fraction_groups = scale.div_ceil(4);
    let powers = (-i32::from(fraction_groups)..=weight.max(0)).rev();
    if sign > NEGATIVE {
        out.push_text(SPECIALS.iter().find(|(code, _)| *code == sign)?.1.as_bytes());
    } else if weight.max(0) + i32::from(fraction_groups) < 4 {
        let padded = powers.fold(0, |units, power| units * 10_000 + i64::from(group(power)));
        let units = padded / 10i64.pow((4 * fraction_groups - scale).into());
        out.push(Value::Decimal(if sign == NEGATIVE { -units } else { units }.into(), scale as u8));
    } else {
        let digits: String = powers.map(|power| format!("{:04}", group(power))).collect();
        let (whole, fraction) = digits.split_at(digits.len() - 4 * usize::from(fraction_groups));
        let whole = &whole[whole.find(|digit| digit != '0').unwrap_or(whole.len() - 1)..];
        let (minus, point) = (if sign == NEGATIVE { "-" } else { "" }, if scale > 0 { "." } else { "" });
        out.push_text(format!("{minus}{whole}{point}{}", &fraction[..scale.into()]).as_bytes());
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_of_every_size_and_scale_come_back() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..5000 {
            let bound = 10i128.pow(random.u32(..=38));
            let (units, scale) = (random.i128(1 - bound..bound), random.u8(..=38));
            let (mut wire, mut back) = (Vec::new(), Packed::default());
            write_decimal(units, scale, &mut wire).unwrap();
            read(&wire, &mut back).unwrap();
            back.end_row();
            assert_eq!(back.value(0, 0).to_string(), Value::Decimal(units, scale).to_string());
        }
    }
}
