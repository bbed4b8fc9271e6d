//! Printing a batch: each column in a loop of its own, then one pass that weaves them into rows.

use std::borrow::Cow;

use super::Texts;

/// The size of the copies that weaving makes. Shorter text is copied with what follows it, and then overwritten.
const STRIDE: usize = 32;

/// A column's values as they will stand in the output, end to end.
pub struct Printed<'a> {
    offsets: Cow<'a, [i32]>,
    data: Cow<'a, [u8]>,
}

impl<'a> From<Texts<'a>> for Printed<'a> {
    fn from(texts: Texts<'a>) -> Self {
        Self { offsets: texts.offsets.into(), data: texts.data.into() }
    }
}

impl Printed<'_> {
    /// What `print` appends for each row. `bytes` is a guess at the size of all.
    #[inline(always)]
    pub fn each(rows: usize, bytes: usize, mut print: impl FnMut(usize, &mut Vec<u8>)) -> Self {
        let (mut offsets, mut data) = (vec![0; rows + 1], Vec::with_capacity(bytes + 2 * STRIDE));
        for (row, end) in offsets[1..].iter_mut().enumerate() {
            print(row, &mut data);
            *end = data.len() as i32;
        }
        Self { offsets: offsets.into(), data: data.into() }
    }

    /// One row's text.
    pub fn get(&self, row: usize) -> &[u8] {
        &self.data[self.offsets[row] as usize..self.offsets[row + 1] as usize]
    }

    /// Makes `rows` rows, each of every column's value after the text paired with it, and then `end`.
    pub fn weave(rows: usize, columns: &[(Vec<u8>, Self)], end: &[u8]) -> Vec<u8> {
        // All fixed text in one place, with room after it for a whole stride.
        let mut fixed: Vec<u8> = columns.iter().flat_map(|(before, _)| before).chain(end).copied().collect();
        let values = columns.iter().map(|(_, column)| (column.offsets[rows] - column.offsets[0]) as usize);
        let total = fixed.len() * rows + values.sum::<usize>();
        fixed.resize(fixed.len() + STRIDE, 0);
        let mut rest = &fixed[..];
        let parts = columns.iter().map(|(before, column)| {
            let text = rest;
            rest = &rest[before.len()..];
            (text, before.len(), &column.offsets[..], &column.data[..])
        });
        let parts: Vec<_> = parts.collect();

        let (mut out, mut at) = (vec![0; total + STRIDE], 0);
        for row in 0..rows {
            for &(before, before_length, offsets, data) in &parts {
                let (end, start) = (offsets[row + 1] as usize, offsets[row] as usize);
                at = put(before, before_length, &mut out, at);
                at = put(&data[start..], end - start, &mut out, at);
            }
            at = put(rest, end.len(), &mut out, at);
        }
        out.truncate(total);
        out
    }
}

/// Puts the first `length` bytes of `from` at `at`, and returns the place after them.
#[inline(always)]
fn put(from: &[u8], length: usize, out: &mut [u8], at: usize) -> usize {
    match (from.first_chunk::<STRIDE>(), out[at..].first_chunk_mut::<STRIDE>()) {
        (Some(from), Some(to)) if length <= STRIDE => *to = *from,
        _ => put_long(&from[..length], &mut out[at..]),
    }
    at + length
}

#[inline(never)]
fn put_long(from: &[u8], to: &mut [u8]) {
    to[..from.len()].copy_from_slice(from);
}
