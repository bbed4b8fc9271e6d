//! Bulk writes: COPY into the table, or into a temporary one from which a single statement merges.

use std::pin::pin;

use bytes::Bytes;
use futures::SinkExt;
use sprag_core::column::{ColumnView, Value};
use sprag_core::{Error, RecordBatch, Refusal};

use super::types::{Wire, declared_wire};
use super::{Postgres, classify};
use crate::blocking::number_after;
use crate::connection::{Connection, blameless, unplaced};
use crate::text::Template;
use crate::write::{Load, Mode, unchanged};

const BINARY_HEADER: &[u8] = b"PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0";
/// The server works on one message while the next is encoded.
const MESSAGE_BYTES: usize = 64 << 10;
/// Fewer rows than this go faster as pipelined statements than through a temporary table.
const STAGED_ROWS: usize = 64;

impl Postgres {
    pub(super) fn bulk_write(&mut self, load: &Load, batches: &[RecordBatch]) -> Result<(), Refusal> {
        if load.mode == Mode::Insert && !load.table.needs_insert {
            return self.copy(&load.table.sql, load, batches);
        }
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        if rows >= STAGED_ROWS && self.merge(load, batches)? {
            return Ok(());
        }
        batches.iter().try_for_each(|rows| load.each.write(self, rows))
    }

    fn copy(&mut self, table: &str, load: &Load, batches: &[RecordBatch]) -> Result<(), Refusal> {
        let wires: Option<Vec<Wire>> =
            load.columns.iter().map(|column| Some(declared_wire(&column.declared)?.0)).collect();
        let format = if wires.is_some() { "binary" } else { "text" };
        let sql = format!("COPY {table} ({}) FROM STDIN (FORMAT {format})", load.column_list());
        let statement = self.prepare(sql, Vec::new()).map_err(unplaced)?;
        let refusal = |error: tokio_postgres::Error| {
            let place =
                error.as_db_error().and_then(|error| error.where_()?.lines().rfind(|it| it.starts_with("COPY ")));
            let line = place.and_then(|place| number_after(place, ", line ")?.checked_sub(1));
            Refusal { row: line.unwrap_or(usize::MAX), error: classify(&error) }
        };
        self.runtime.block_on(async {
            let mut sink =
                pin!(self.client.copy_in(&statement).await.map_err(|error| unplaced(blameless(classify(&error))))?);
            let mut message = wires.as_ref().map_or(Vec::new(), |_| BINARY_HEADER.to_vec());
            for rows in batches {
                let columns = ColumnView::all(rows).map_err(unplaced)?;
                message.reserve(MESSAGE_BYTES);
                for row in 0..rows.num_rows() {
                    match &wires {
                        Some(wires) => write_binary(wires, &columns, row, &mut message).map_err(|column| {
                            let cause = format!("column `{}` cannot hold this value", load.columns[column].name);
                            Refusal { row, error: Error::bad_record(cause) }
                        })?,
                        None => write_text(&columns, row, &mut message),
                    }
                    if message.len() >= MESSAGE_BYTES {
                        let full = std::mem::replace(&mut message, Vec::with_capacity(MESSAGE_BYTES + 1024));
                        sink.send(Bytes::from(full)).await.map_err(refusal)?;
                    }
                }
            }
            sink.send(Bytes::from(message)).await.map_err(refusal)?;
            sink.finish().await.map(drop).map_err(refusal)
        })
    }

    /// Returns `false`, with nothing written, if a key repeats: one statement cannot change a row twice.
    fn merge(&mut self, load: &Load, batches: &[RecordBatch]) -> Result<bool, Refusal> {
        let columns = load
            .columns
            .iter()
            .enumerate()
            .map(|(at, column)| format!("{}{}{},", load.name(at), column.declared, column.collate));
        let definition: String = columns.collect();
        let stage = format!("pg_temp.sprag_{:x}", xxhash_rust::xxh3::xxh3_64(definition.as_bytes()));
        let ready = format!(
            "CREATE TEMP TABLE IF NOT EXISTS {stage} ({definition} sprag_row bigserial); TRUNCATE {stage} RESTART IDENTITY"
        );
        self.run(&ready).map_err(unplaced)?;
        self.copy(&stage, load, batches)?;
        let (table, key) = (&load.table.sql, load.list(&load.key, ", ", str::to_owned));
        let mut first_of =
            |sql: String| <dyn Connection>::texts(self, &sql.into()).map(|mut rows| rows.pop()).map_err(unplaced);
        if matches!(load.mode, Mode::Upsert | Mode::Update)
            && first_of(format!("SELECT 1 FROM {stage} GROUP BY {key} HAVING count(*) > 1 LIMIT 1"))?.is_some()
        {
            return Ok(false);
        }
        if load.mode != Mode::Update {
            let select = format!("SELECT {} FROM {stage} ORDER BY sprag_row", load.column_list());
            let insert = Template::from(format!("{} {select}{}", load.insert(), load.on_conflict()));
            return self.execute(&insert).map(|_| true).map_err(unplaced);
        }
        let set = load.list(&load.others(), ", ", |name| format!("{name} = s.{name}"));
        let same = load.list(&load.key, " AND ", |name| format!("t.{name} = s.{name}"));
        let missed = first_of(format!(
            "WITH done AS (UPDATE {table} t SET {set} FROM {stage} s WHERE {same} RETURNING s.sprag_row) \
             SELECT sprag_row - 1 FROM {stage} EXCEPT SELECT sprag_row - 1 FROM done ORDER BY 1 LIMIT 1"
        ))?;
        match missed.filter(|_| load.each.must_change) {
            Some(row) => Err(unchanged(row[0].parse().unwrap_or(usize::MAX))),
            None => Ok(true),
        }
    }
}

/// Fails with the index of a column that cannot hold its value.
#[inline]
fn write_binary(wires: &[Wire], columns: &[ColumnView<'_>], row: usize, out: &mut Vec<u8>) -> Result<(), usize> {
    out.extend_from_slice(&(wires.len() as u16).to_be_bytes());
    for (index, (wire, column)) in wires.iter().zip(columns).enumerate() {
        wire.write(column.value(row), out).ok_or(index)?;
    }
    Ok(())
}

fn write_text(columns: &[ColumnView<'_>], row: usize, out: &mut Vec<u8>) {
    for (index, column) in columns.iter().enumerate() {
        let start = out.len();
        match column.value(row) {
            Value::Null => out.extend_from_slice(br"\N"),
            value => {
                value.write_text(out);
                if out[start..].iter().any(|byte| b"\\\t\n\r".contains(byte)) {
                    for byte in out.split_off(start) {
                        match b"\\\t\n\r".iter().position(|special| *special == byte) {
                            Some(special) => out.extend_from_slice(&[b'\\', br"\tnr"[special]]),
                            None => out.push(byte),
                        }
                    }
                }
            }
        }
        out.push(if index + 1 == columns.len() { b'\n' } else { b'\t' });
    }
}
