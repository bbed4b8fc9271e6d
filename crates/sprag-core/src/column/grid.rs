//! Fields found in a block of text, and their conversion a column at a time.

use std::ops::Range;

use super::{BatchBuilder, Columns};
use crate::{Error, RecordBatch, Refusal, Result, Rows};

/// Where a field's text lies. Places past the end of the source are in the grid's own bytes.
#[derive(Clone, Copy)]
struct Cell {
    start: u32,
    length: u32,
}

impl Cell {
    const NULL: Self = Self { start: 0, length: 0 };
    /// Every other cell of no length is NULL.
    const EMPTY_TEXT: Self = Self { start: u32::MAX, length: 0 };
}

/// Rows of fields that point into one text, of less than 2 GiB.
///
/// A parser only notes where the fields are. Each column is then converted in a loop of its own,
/// which is much faster than choosing by type for every value.
pub struct Grid<'a> {
    source: &'a [u8],
    rewritten: Vec<u8>,
    cells: Vec<Cell>,
    width: usize,
    rows: usize,
}

impl<'a> Grid<'a> {
    /// A grid of `width` fields a row, with room for `rows` rows.
    pub fn new(source: &'a str, width: usize, rows: usize) -> Self {
        Self {
            source: source.as_bytes(),
            rewritten: Vec::new(),
            cells: Vec::with_capacity(width * rows),
            width,
            rows: 0,
        }
    }

    /// The text that the fields lie in.
    #[inline]
    pub fn source(&self) -> &'a [u8] {
        self.source
    }

    /// Adds a field to the open row. An empty one is NULL.
    #[inline(always)]
    pub fn push(&mut self, field: Range<usize>) {
        self.cells.push(Cell { start: field.start as u32, length: (field.end - field.start) as u32 });
    }

    /// Adds a field that is not NULL even if it is empty.
    #[inline(always)]
    pub fn push_text(&mut self, field: Range<usize>) {
        if field.is_empty() { self.cells.push(Cell::EMPTY_TEXT) } else { self.push(field) }
    }

    /// Adds NULL.
    #[inline(always)]
    pub fn push_null(&mut self) {
        self.cells.push(Cell::NULL);
    }

    /// Adds a field that is not in the source as it stands: `write` appends it as UTF-8.
    pub fn push_rewritten<R>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> R) -> R {
        let start = self.source.len() + self.rewritten.len();
        let result = write(&mut self.rewritten);
        self.push_text(start..self.source.len() + self.rewritten.len());
        result
    }

    /// The fields of the open row; `None` is NULL.
    #[inline]
    pub fn open_row(&self) -> impl ExactSizeIterator<Item = Option<&[u8]>> + DoubleEndedIterator {
        let cells = self.cells[self.rows * self.width..].iter();
        cells.map(|cell| self.text(*cell).map(|(rest, length)| &rest[..length]))
    }

    /// Closes the open row if `filled` is `Ok`, and otherwise drops it. It must then have all its fields.
    #[inline]
    pub fn end_row(&mut self, filled: Result<()>) -> Result<()> {
        self.rows += usize::from(filled.is_ok());
        self.cells.truncate(self.rows * self.width);
        filled
    }

    /// A field's text with all that follows it, and its length.
    #[inline(always)]
    fn text(&self, cell: Cell) -> Option<(&[u8], usize)> {
        let (start, length) = (cell.start as usize, cell.length as usize);
        if length == 0 {
            (cell.start == Cell::EMPTY_TEXT.start).then_some((&[], 0))
        } else if start < self.source.len() {
            Some((&self.source[start..], length))
        } else {
            Some((&self.rewritten[start - self.source.len()..], length))
        }
    }

    /// Makes each column from the field that `picks` names for it.
    ///
    /// A row with a value that does not fit is left out, and listed once, in order. With `by_hand`
    /// the text is taken as people and spreadsheets write it: a blank number or date is NULL, and
    /// `1.000` is not read as the integer 1.
    pub fn finish(self, columns: &Columns, picks: &[usize], by_hand: bool) -> Result<(RecordBatch, Vec<Refusal>)> {
        if self.cells.len() != self.rows * self.width {
            return Err(Error::fatal("a row was closed with fields missing"));
        }
        let mut refused = Vec::new();
        let mut builder = BatchBuilder::new(columns, self.rows)?;
        builder.fill_columns(self.rows, |index, column| {
            let cells = self.cells.chunks_exact(self.width).map(|row| row[picks[index]]);
            column.reserve_text(|| cells.clone().map(|cell| cell.length as usize).sum());
            column.extend(cells.map(|cell| self.text(cell)), by_hand, &mut refused);
        });
        let mut batch = builder.finish()?;
        if !refused.is_empty() {
            refused.sort_by_key(|refusal| refusal.row);
            refused.dedup_by_key(|refusal| refusal.row);
            let mut keep = vec![true; self.rows];
            refused.iter().for_each(|refusal| keep[refusal.row] = false);
            batch.retain_flagged(&keep)?;
        }
        Ok((batch, refused))
    }
}
