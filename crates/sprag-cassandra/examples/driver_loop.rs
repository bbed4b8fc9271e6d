//! The benchmark's floor: the bare driver on its table of transactions, with no checkpoints and no checks.
//!
//! `driver_loop load URL TABLE CSV` sends the requests that sprag does: unlogged batches of ten, 32 at once.
//! `driver_loop unload URL TABLE` fetches four token ranges at once, decodes each row and writes nothing.

use std::error::Error;
use std::num::NonZeroUsize;

use chrono::NaiveDateTime;
use futures::{StreamExt, TryStreamExt, stream};
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::statement::batch::{Batch, BatchType};
use scylla::value::{CqlDecimal, CqlTimestamp};
use sprag_core::settings::Url;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Row = (i64, String, String, CqlDecimal, String, CqlTimestamp, String, String);

const COLUMNS: &str = "id, account, name, amount, currency, booked_at, status, memo";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["load", url, table, input] => load(&connect(url).await?, table, input).await,
        ["unload", url, table] => unload(&connect(url).await?, table).await,
        _ => Err("usage: driver_loop load URL TABLE CSV | unload URL TABLE".into()),
    }
}

async fn connect(url: &str) -> Result<Session> {
    let url: Url = url.parse()?;
    let builder = SessionBuilder::new()
        .known_nodes(url.hosts().iter().map(|(host, port)| format!("{host}:{}", port.unwrap_or(9042))))
        .user(url.user().unwrap_or_default(), url.password().map_or("", |password| password.expose()))
        .fetch_full_schema_metadata(false)
        .use_keyspace(url.path(), false);
    Ok(builder.build().await?)
}

/// Only the name can hold a comma, and only the name is ever quoted.
fn parse(line: &str) -> Option<Row> {
    let (mut head, mut rest) = (line.splitn(3, ','), line.rsplitn(6, ','));
    let [memo, status, booked_at, currency, amount, front] = [(); 6].map(|()| rest.next().unwrap_or_default());
    let (id, account, name) =
        (head.next()?.parse().ok()?, head.next()?, front.splitn(3, ',').nth(2)?.trim_matches('"'));
    let cents: i32 = amount.replace('.', "").parse().ok()?;
    let amount = CqlDecimal::from_signed_be_bytes_slice_and_exponent(&cents.to_be_bytes(), 2);
    let millis = NaiveDateTime::parse_from_str(booked_at, "%F %T").ok()?.and_utc().timestamp_millis();
    Some((id, account.into(), name.into(), amount, currency.into(), CqlTimestamp(millis), status.into(), memo.into()))
}

async fn load(session: &Session, table: &str, input: &str) -> Result<()> {
    let insert = &session.prepare(format!("INSERT INTO {table} ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)")).await?;
    let text = std::fs::read_to_string(input)?;
    let sent = stream::iter(text.lines().skip(1)).chunks(10).map(|lines| async move {
        let rows: Vec<Row> = lines.into_iter().map(parse).collect::<Option<_>>().ok_or("a malformed line")?;
        let batch = Batch::new_with_statements(BatchType::Unlogged, vec![insert.clone().into(); rows.len()]);
        session.batch(&batch, rows).await?;
        Ok(())
    });
    sent.buffer_unordered(32).try_collect().await
}

async fn unload(session: &Session, table: &str) -> Result<()> {
    let select =
        &session.prepare(format!("SELECT {COLUMNS} FROM {table} WHERE token(id) > ? AND token(id) <= ?")).await?;
    let ranges = sprag_cassandra::split_ring(const { NonZeroUsize::new(4).unwrap() });
    let counts = futures::future::try_join_all(ranges.into_iter().map(|range| async move {
        let rows = session.execute_iter(select.clone(), (range.from, range.to)).await?.rows_stream::<Row>()?;
        Result::Ok(rows.try_fold(0usize, |count, _| async move { Ok(count + 1) }).await?)
    }));
    println!("{}", counts.await?.iter().sum::<usize>());
    Ok(())
}
