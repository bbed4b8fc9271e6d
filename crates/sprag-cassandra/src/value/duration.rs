//! CQL's `duration`: months, days and nanoseconds of one sign, spelled like `1y2mo3d4h5m6s`.

use super::number::{read_vint, write_vint};

const SECOND: u64 = 1_000_000_000;

/// Each unit with the part that it counts in, and its size there.
const UNITS: [(&str, usize, u64); 9] = [
    ("y", 0, 12),
    ("mo", 0, 1),
    ("d", 1, 1),
    ("h", 2, 3600 * SECOND),
    ("m", 2, 60 * SECOND),
    ("s", 2, SECOND),
    ("ms", 2, 1_000_000),
    ("us", 2, 1000),
    ("ns", 2, 1),
];

pub fn text(mut bytes: &[u8]) -> Option<String> {
    let mut next = || read_vint(&mut bytes).map(|zigzag| (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed());
    let parts = [next()?, next()?, next()?];
    let mut text = String::from(if parts.iter().any(|part| *part < 0) { "-" } else { "" });
    let mut left = parts.map(i64::unsigned_abs);
    for (unit, part, size) in UNITS {
        if left[part] >= size {
            text += &format!("{}{unit}", left[part] / size);
            left[part] %= size;
        }
    }
    Some(if text.is_empty() { "0s".to_owned() } else { text })
}

/// Appends a duration in CQL's spelling or in that of ISO 8601, such as `P1DT12H`.
pub fn write(text: &str, out: &mut Vec<u8>) -> Option<()> {
    let text = text.trim().to_lowercase();
    let (sign, text) = text.strip_prefix('-').map_or((1, text.as_str()), |rest| (-1, rest));
    let text = match text.strip_prefix('p').map(|iso| iso.split_once('t').unwrap_or((iso, ""))) {
        Some((date, time)) => date.replace('m', "mo") + time,
        None => text.to_owned(),
    };
    let (mut parts, mut rest) = ([0i128; 3], Some(text.as_str()).filter(|text| !text.is_empty())?);
    while !rest.is_empty() {
        let (count, after) = rest.split_at(rest.find(|next: char| !next.is_ascii_digit())?);
        let (unit, after) = after.split_at(after.find(|next: char| next.is_ascii_digit()).unwrap_or(after.len()));
        let (_, part, size) = UNITS.into_iter().chain([("w", 1, 7), ("µs", 2, 1000)]).find(|known| known.0 == unit)?;
        parts[part] = parts[part].checked_add(sign * i128::from(count.parse::<u64>().ok()?) * i128::from(size))?;
        rest = after;
    }
    let [months, days, nanos] = parts;
    for part in [i32::try_from(months).ok()?.into(), i32::try_from(days).ok()?.into(), i64::try_from(nanos).ok()?] {
        write_vint((part << 1 ^ part >> 63).cast_unsigned(), out);
    }
    Some(())
}
