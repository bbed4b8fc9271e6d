//! CQL's numbers.

use num_bigint::BigInt;

/// Converting between bases takes time by the square of the length.
pub const MAX_DIGITS: usize = 200_000;

/// A big-endian two's complement integer, if it fits.
#[inline]
pub fn read_int(bytes: &[u8]) -> Option<i128> {
    let sign = i128::from(bytes.first()?.cast_signed() >> 7);
    (bytes.len() <= 16).then(|| bytes.iter().fold(sign, |value, byte| value << 8 | i128::from(*byte)))
}

/// The digits of a `varint`, if they are not too many.
pub fn varint_text(bytes: &[u8]) -> Option<String> {
    (bytes.len() <= MAX_DIGITS / 2).then(|| BigInt::from_signed_bytes_be(bytes).to_string())
}

/// Appends a `varint` in its shortest form: the bytes of a partition key decide its token.
pub fn write_varint(value: i128, out: &mut Vec<u8>) {
    let spare_bits = if value < 0 { value.leading_ones() } else { value.leading_zeros() } - 1;
    out.extend_from_slice(&value.to_be_bytes()[spare_bits as usize / 8..]);
}

/// Appends a sign and digits as a `varint`.
pub fn write_varint_text(digits: &str, out: &mut Vec<u8>) -> Option<()> {
    match digits.parse() {
        Ok(small) => write_varint(small, out),
        Err(_) if digits.len() > MAX_DIGITS => return None,
        Err(_) => out.extend(digits.parse::<BigInt>().ok()?.to_signed_bytes_be()),
    }
    Some(())
}

/// The double that is spelled like this float, so that 0.1 stays 0.1.
pub fn widen(float: f32) -> f64 {
    format!("{float:e}").parse().unwrap_or(float.into())
}

/// The float that is this double, or that gives it back when written with as many digits.
pub fn narrow(double: f64) -> Option<f32> {
    let float = double as f32;
    let in_as_many_digits = || {
        let digits = format!("{double:e}").bytes().take_while(|byte| *byte != b'e').filter(u8::is_ascii_digit).count();
        format!("{float:.*e}", digits - 1).parse() == Ok(double)
    };
    (f64::from(float) == double || double.is_nan() || widen(float) == double || in_as_many_digits()).then_some(float)
}

/// Takes a `vint` off the front: as many more bytes follow as the first has leading ones.
pub fn read_vint(bytes: &mut &[u8]) -> Option<u64> {
    let first = *bytes.split_off_first()?;
    let more = first.leading_ones();
    let high = u64::from(first) & (0xff >> more);
    Some(bytes.split_off(..more as usize)?.iter().fold(high, |value, byte| value << 8 | u64::from(*byte)))
}

pub fn write_vint(value: u64, out: &mut Vec<u8>) {
    let more = (0..8).find(|more| value >> (7 * (more + 1)) == 0).unwrap_or(8);
    let start = out.len();
    out.extend_from_slice(&u128::from(value).to_be_bytes()[15 - more..]);
    out[start] |= !(0xffu16 >> more) as u8;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_of_every_length_come_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let (wide, narrow) = (random.i128(..) >> random.u32(..128), random.u64(..) >> random.u32(..64));
            let mut bytes = Vec::new();
            write_varint(wide, &mut bytes);
            assert_eq!(bytes, BigInt::from(wide).to_signed_bytes_be());
            assert_eq!(read_int(&bytes), Some(wide));
            bytes.clear();
            write_vint(narrow, &mut bytes);
            assert_eq!(read_vint(&mut bytes.as_slice()), Some(narrow));
        }
    }

    #[test]
    fn every_float_comes_back_and_no_double_is_rounded() {
        let mut random = fastrand::Rng::with_seed(2);
        for float in (0..20_000).map(|_| f32::from_bits(random.u32(..))).filter(|float| !float.is_nan()) {
            assert_eq!(narrow(widen(float)), Some(float));
        }
        assert_eq!(narrow(0.100000001), Some(0.1));
        assert_eq!([16_777_217.0, 0.123456789012, 1e39, 1e-60].map(narrow), [None; 4]);
    }
}
