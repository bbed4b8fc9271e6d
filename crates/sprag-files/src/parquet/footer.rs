//! A Parquet file that can be cut back to any commit and finished from there.
//!
//! Each row group is appended as a small Parquet file of its own, followed by its length. Readers go
//! by the offsets in the last footer, and never see what lies between row groups. So all that this
//! footer needs is in the file itself, and a checkpoint holds no more than the file's length.

use std::fs::File;
use std::os::unix::fs::FileExt;

use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter, RowGroupMetaData};
use sprag_core::{Classify, Error, Result};

use crate::output::Staging;

pub(super) fn append_piece(file: &mut Staging, piece: &[u8]) -> Result<()> {
    file.append(piece)?;
    file.append(&(piece.len() as u64).to_le_bytes())
}

/// The footer for the pieces in the first `end` bytes of `file`.
pub(super) fn of_pieces(file: &File, mut end: u64) -> Result<Vec<u8>> {
    let (mut groups, mut about) = (Vec::new(), None);
    while end > 0 {
        let (start, piece) = piece_before(file, end).map_err(|error| {
            error.about("the unfinished output is damaged").with_cure("`sprag abandon` the execution to start afresh")
        })?;
        about.get_or_insert_with(|| piece.file_metadata().clone());
        for group in piece.into_builder().take_row_groups().into_iter().rev() {
            groups.push(moved(group, start.cast_signed()).or_fatal()?);
        }
        end = start;
    }
    let groups =
        groups.into_iter().rev().zip(0..).map(|(group, index)| group.into_builder().set_ordinal(index).build());
    let about = about.ok_or_else(|| Error::fatal("the output has no row group"))?;
    let (whole, mut footer) = (ParquetMetaData::new(about, groups.collect::<Result<_, _>>().or_fatal()?), Vec::new());
    ParquetMetaDataWriter::new(&mut footer, &whole).finish().or_fatal()?;
    Ok(footer)
}

/// Where the piece that ends at `end` starts, and its own footer.
fn piece_before(file: &File, end: u64) -> Result<(u64, ParquetMetaData)> {
    let back = |length: u64| end.checked_sub(length).ok_or_else(|| Error::fatal("a row group's length is wrong"));
    let mut tail = [0; 16];
    file.read_exact_at(&mut tail, back(16)?)?;
    let [a, b, c, d, _, _, _, _, length @ ..] = tail;
    let footer_length = u32::from_le_bytes([a, b, c, d]);
    let footer_start = back(16 + u64::from(footer_length))?;
    let mut footer = vec![0; footer_length as usize];
    file.read_exact_at(&mut footer, footer_start)?;
    Ok((
        back(u64::from_le_bytes(length).saturating_add(8))?,
        ParquetMetaDataReader::decode_metadata(&footer).or_fatal()?,
    ))
}

fn moved(group: RowGroupMetaData, by: i64) -> parquet::errors::Result<RowGroupMetaData> {
    let start = group.file_offset().unwrap_or(4) + by;
    let mut group = group.into_builder();
    for column in group.take_columns() {
        let (data, dictionary) = (column.data_page_offset() + by, column.dictionary_page_offset().map(|at| at + by));
        let column = column.into_builder().set_data_page_offset(data).set_dictionary_page_offset(dictionary);
        group = group.add_column_metadata(column.build()?);
    }
    group.set_file_offset(start).build()
}
