//! Looking at, and copying, many bytes of text at once.

use wide::u8x16;

/// `16 * LANES` bytes, at most 64, compared all at once. Bit `i` of an answer speaks of byte `i`.
#[derive(Clone, Copy)]
pub struct Window<const LANES: usize = 4>([u8x16; LANES]);

impl<const LANES: usize> Window<LANES> {
    /// The number of bytes.
    pub const SIZE: usize = 16 * LANES;

    /// The bytes from `start` on. Past their end it holds 0xFF, which is not ASCII.
    #[inline(always)]
    pub fn at(bytes: &[u8], start: usize) -> Self {
        match bytes.get(start..start + Self::SIZE) {
            Some(whole) => Self::load(whole),
            None => Self::load(&padded(bytes.get(start..).unwrap_or_default())),
        }
    }

    #[inline(always)]
    fn load(bytes: &[u8]) -> Self {
        let (lanes, _) = bytes.as_chunks::<16>();
        Self(std::array::from_fn(|lane| u8x16::from_array(lanes[lane])))
    }

    #[inline(always)]
    fn mask(self, test: impl Fn(u8x16) -> u8x16) -> u64 {
        (0..LANES).fold(0, |mask, lane| mask | u64::from(test(self.0[lane]).to_bitmask()) << (16 * lane))
    }

    /// The bytes that are one of `wanted`.
    #[inline(always)]
    pub fn any_of<const N: usize>(self, wanted: [u8; N]) -> u64 {
        self.mask(|lane| wanted.iter().fold(u8x16::splat(0), |found, byte| found | lane.simd_eq(u8x16::splat(*byte))))
    }

    /// The bytes that a JSON string cannot hold as they are.
    #[inline(always)]
    pub(crate) fn special_in_json(self) -> u64 {
        self.mask(|lane| {
            let is_control = lane.min(u8x16::splat(0x1f)).simd_eq(lane);
            is_control | lane.simd_eq(u8x16::splat(b'"')) | lane.simd_eq(u8x16::splat(b'\\'))
        })
    }

    /// The first place in `bytes[start..end]` that `test` marks.
    #[inline(always)]
    pub fn find(bytes: &[u8], mut start: usize, end: usize, test: impl Fn(Self) -> u64) -> Option<usize> {
        loop {
            let found = test(Self::at(bytes, start));
            if found != 0 {
                return Some(start + found.trailing_zeros() as usize).filter(|place| *place < end);
            }
            start += Self::SIZE;
            if start >= end {
                return None;
            }
        }
    }
}

#[cold]
fn padded(rest: &[u8]) -> [u8; 64] {
    let mut bytes = [0xff; 64];
    bytes[..rest.len()].copy_from_slice(rest);
    bytes
}

/// Appends the first `length` bytes of `from`. Short text is copied with what follows it and cut
/// back, because a copy of fixed size is a few instructions and any other is a call.
#[inline(always)]
pub fn append_start(from: &[u8], length: usize, out: &mut Vec<u8>) {
    match from.first_chunk::<48>() {
        Some(chunk) if length <= chunk.len() => append_part(chunk, length, out),
        _ => out.extend_from_slice(&from[..length]),
    }
}

#[inline(always)]
pub(super) fn append_part<const N: usize>(chunk: &[u8; N], length: usize, out: &mut Vec<u8>) {
    let end = out.len() + length;
    out.extend_from_slice(chunk);
    out.truncate(end);
}
