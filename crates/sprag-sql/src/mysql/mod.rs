//! The driver for MySQL and MariaDB.

mod options;
mod types;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, DriverError, IoError, Row, Value as MyValue};
use sprag_core::column::{ColumnView, Scalar, Value};
use sprag_core::{Error, ErrorKind, RecordBatch, Refusal, Result, Rows};
use tokio::runtime::Runtime;
pub(crate) use types::column_type;

use crate::blocking::{self, CONNECT_TIMEOUT, number_after};
use crate::connection::{Connection, Database, Description, unplaced};
use crate::dialect::Dialect;
use crate::packed::{Packed, Pager};
use crate::table::{Table, TableColumn, TableName};
use crate::text::{Marker, Template};
use crate::write::{Load, Mode};

/// The protocol's limit.
const MAX_MARKERS: usize = 65_535;
/// Well below any server's `max_allowed_packet`.
const STATEMENT_BYTES: usize = 1 << 20;
const INSERTED_ROWS: usize = 512;
const KEYS_PER_QUERY: usize = 256;
/// The warnings that say a value was rounded or cut. Some are only notes, even in strict mode.
const CHANGED_VALUE: [u16; 5] = [1264, 1265, 1292, 1366, 1406];

struct MySql {
    /// `None` only while it is dropped.
    connection: Option<Conn>,
    runtime: Runtime,
    /// It holds a lock by which a later run can find it.
    is_marked: bool,
}

pub(crate) fn connect(database: &Database) -> Result<Box<dyn Connection>> {
    // The driver builds its TLS settings from the process's default provider.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let ((options, mode), runtime) = (options::gather(database)?, blocking::runtime()?);
    let connecting = async {
        match Conn::new(options.clone()).await {
            Err(error) if let Some(options) = options::second_try(options.clone(), mode, &error) => {
                Conn::new(options).await
            }
            outcome => outcome,
        }
    };
    let outcome = runtime.block_on(async { tokio::time::timeout(CONNECT_TIMEOUT, connecting).await });
    let connection = outcome.map_err(|_| Error::passing("the server does not answer"))?.map_err(classify)?;
    Ok(Box::new(MySql { connection: Some(connection), runtime, is_marked: false }))
}

impl Drop for MySql {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            blocking::take_leave(&self.runtime, connection.disconnect());
        }
    }
}

fn classify(error: mysql_async::Error) -> Error {
    let reported = match error {
        mysql_async::Error::Server(reported) => reported,
        mysql_async::Error::Io(IoError::Io(io)) if blocking::is_tls_failure(&io) => return Error::fatal(io),
        mysql_async::Error::Io(IoError::Io(io)) => return Error::passing(io),
        mysql_async::Error::Driver(DriverError::ConnectionClosed) => return Error::passing("the connection is closed"),
        other => return Error::fatal(other),
    };
    let kind = match (reported.code, reported.state.get(..2)) {
        (1045, _) => {
            return Error::fatal(reported.message)
                .with_cure("give the right password in the URL, in `password` or in MYSQL_PWD");
        }
        (1153, _) => ErrorKind::Fatal,
        (1040 | 1205 | 1213 | 1290 | 1836 | 1927 | 4031, _) | (_, Some("08" | "40")) => ErrorKind::Passing,
        (1265 | 1366 | 1369 | 3819, _) | (_, Some("21" | "22" | "23" | "45")) => ErrorKind::BadRecord,
        _ => ErrorKind::Fatal,
    };
    Error::new(kind, reported.message)
}

/// Fails if a row of SHOW WARNINGS says that a value was changed.
fn judge(warnings: Vec<(String, u16, String)>) -> Result<()> {
    match warnings.into_iter().find(|(_, code, _)| CHANGED_VALUE.contains(code)) {
        Some((_, _, message)) => {
            Err(Error::bad_record(message).with_cure("widen the column, or round the value first"))
        }
        None => Ok(()),
    }
}

fn constants(sql: &Template) -> Vec<MyValue> {
    sql.markers().map(|marker| types::bound(marker.value(|_| Value::Null))).collect()
}

fn marked(sql: &Template) -> String {
    sql.render(|_, marker| match marker {
        Marker::Column(_, ty) => types::marker(*ty, Value::Null),
        Marker::Constant(value) => types::marker(value.ty(), value.value()),
    })
}

/// The largest power of two within `count`, so that few statements need preparing.
fn round_down(count: usize) -> usize {
    1 << count.max(1).ilog2()
}

impl MySql {
    fn wait<T>(&mut self, work: impl AsyncFnOnce(&mut Conn) -> Result<T>) -> Result<T> {
        let connection = self.connection.as_mut().ok_or_else(|| Error::passing("the connection is closed"))?;
        self.runtime.block_on(work(connection))
    }

    fn execute_strictly(&mut self, sql: &str, values: Vec<MyValue>) -> Result<u64> {
        self.wait(async |connection| {
            connection.exec_drop(sql, values).await.map_err(classify)?;
            let count = connection.affected_rows();
            if connection.get_warnings() > 0 {
                judge(connection.query("SHOW WARNINGS").await.map_err(classify)?)?;
            }
            Ok(count)
        })
    }

    fn stream(&mut self, sql: &str, values: Vec<MyValue>, out: &mut Pager<'_>) -> Result<()> {
        self.wait(async |connection| {
            let mut result = connection.exec_iter(sql, values).await.map_err(classify)?;
            let columns = result.columns().unwrap_or_default();
            let kinds: Vec<_> = columns.iter().map(|column| types::result_column(column).ty).collect();
            while let Some(row) = result.next().await.map_err(classify)? {
                for ((value, column), ty) in Row::unwrap(row).iter().zip(&*columns).zip(&kinds) {
                    types::pack(value, column, *ty, &mut out.page);
                }
                out.end_row()?;
            }
            Ok(())
        })
    }

    /// Multi-row INSERTs. LOAD DATA LOCAL is off on most servers, and turns errors into warnings.
    fn insert(&mut self, load: &Load, rows: &RecordBatch) -> Result<(), Refusal> {
        let columns = ColumnView::all(rows).map_err(unplaced)?;
        let one_row = format!("({})", vec!["?"; columns.len()].join(","));
        let mut start = 0;
        while start < rows.num_rows() {
            let mut count =
                round_down((rows.num_rows() - start).min(INSERTED_ROWS).min(MAX_MARKERS / columns.len().max(1)));
            while count > 1 && rows.slice(start, count).bytes() > STATEMENT_BYTES {
                count /= 2;
            }
            let sql = format!("{} VALUES {}{}", load.insert(), vec![&*one_row; count].join(","), load.on_conflict());
            let mut values = Vec::with_capacity(count * columns.len());
            (start..start + count)
                .for_each(|row| values.extend(columns.iter().map(|column| types::bound(column.value(row)))));
            self.execute_strictly(&sql, values).map_err(|error| place_in_insert(error, start, load))?;
            start += count;
        }
        Ok(())
    }

    /// The name of the lock that marks a step's first or second session. Such names are server-wide.
    fn lock_name(tag: i32, session: u8) -> String {
        format!("CONCAT('sprag {tag} {session} ', CRC32(DATABASE()))")
    }

    /// Ends the session that holds the lock, if any.
    fn take_lock(&mut self, name: &str) -> Result<()> {
        let holder = format!("SELECT NULLIF(IS_USED_LOCK({name}), CONNECTION_ID())");
        let killed = match <dyn Connection>::rows(self, &holder.into())?.value(0, 0) {
            Value::Int(session) => self.run(&format!("KILL {session}")),
            _ => Ok(()),
        };
        // A session that has just ended by itself cannot be killed, and need not be.
        match <dyn Connection>::rows(self, &format!("SELECT GET_LOCK({name}, 10)").into())?.value(0, 0) {
            Value::Int(1) => Ok(()),
            _ => killed.and(Err(Error::passing("an earlier run's session is still rolling back"))),
        }
    }
}

/// Takes the server's "at row N" out of the message of an INSERT that began at row `start`.
fn place_in_insert(error: Error, start: usize, load: &Load) -> Refusal {
    if error.cause() == "Subquery returns more than 1 row" && load.mode != Mode::Insert {
        return unplaced(Error::bad_record("a row with another key has the same value in a unique index"));
    }
    let ending = error.cause().rfind(" at row ").map(|at| error.cause().split_at(at));
    match ending.and_then(|(cause, rest)| {
        Some((cause, number_after(rest, "row ").filter(|row| rest == format!(" at row {row}"))?))
    }) {
        // A trigger's own statements count their own rows.
        Some((cause, row)) if !load.table.order_matters => {
            Refusal { row: (start + row).wrapping_sub(1), error: Error::new(error.kind(), cause) }
        }
        _ => unplaced(error),
    }
}

impl Connection for MySql {
    fn run(&mut self, sql: &str) -> Result<()> {
        self.wait(async |connection| connection.query_drop(sql).await.map_err(classify))
    }

    fn begin(&mut self, tag: Option<i32>) -> Result<()> {
        if let Some(tag) = tag.filter(|_| !self.is_marked) {
            self.run(&format!("DO GET_LOCK({}, 0)", Self::lock_name(tag, 2)))?;
            self.is_marked = true;
        }
        self.run("START TRANSACTION")
    }

    /// Also marks this session as the step's first.
    fn evict(&mut self, tag: i32) -> Result<()> {
        self.take_lock(&Self::lock_name(tag, 1))?;
        self.take_lock(&Self::lock_name(tag, 2))?;
        self.is_marked = true;
        self.run(&format!("DO RELEASE_LOCK({})", Self::lock_name(tag, 2)))
    }

    fn session_id(&self) -> Option<i32> {
        self.connection.as_ref().map(|connection| connection.id().cast_signed())
    }

    /// Seeing locks takes a privilege, so an INSERT that has run for two seconds counts as blocked.
    fn is_blocked(&mut self, session_id: i32) -> Result<bool> {
        let id = session_id.cast_unsigned();
        let sql =
            format!("SELECT 1 FROM information_schema.processlist WHERE id = {id} AND command <> 'Sleep' AND time > 1");
        Ok(<dyn Connection>::rows(self, &sql.into())?.len() > 0)
    }

    fn table(&mut self, name: &TableName) -> Result<Option<Table>> {
        let mut ask = |select: &str, [schema, table]: [&str; 2], rest: &str| {
            let sql = Template::from(format!("SELECT {select} WHERE {table} = ")).value(Scalar::text(&name.name));
            let sql = sql.sql(format!(" AND {schema} = "));
            let sql =
                name.schema.as_ref().map_or(sql.clone().sql("DATABASE()"), |schema| sql.value(Scalar::text(schema)));
            <dyn Connection>::texts(self, &sql.sql(rest))
        };
        const OF_TABLE: [&str; 2] = ["table_schema", "table_name"];
        let columns = "column_name, CAST(column_type AS CHAR), extra FROM information_schema.columns";
        let column = |row: &Vec<String>| TableColumn {
            generated: ["VIRTUAL", "STORED"].iter().any(|word| row[2].contains(word)),
            counts: row[2].contains("auto_increment"),
            ..TableColumn::new(Dialect::MySql, &row[0], &row[1])
        };
        let columns: Vec<_> = ask(columns, OF_TABLE, " ORDER BY ordinal_position")?.iter().map(column).collect();
        if columns.is_empty() {
            return Ok(None);
        }
        let engine = "engine FROM information_schema.tables JOIN information_schema.engines USING (engine)";
        let engine = ask(engine, OF_TABLE, " AND transactions <> 'YES'")?.pop();
        let triggers = ask("1 FROM information_schema.triggers", ["event_object_schema", "event_object_table"], "")?;
        let is_view = !ask("1 FROM information_schema.tables", OF_TABLE, " AND table_type = 'VIEW'")?.is_empty();
        let indexes = "index_name, column_name FROM information_schema.statistics";
        let indexes = ask(indexes, OF_TABLE, " AND non_unique = 0 ORDER BY index_name, seq_in_index")?;
        let indexes = || indexes.chunk_by(|one, other| one[0] == other[0]);
        let names = |index: &[Vec<String>]| index.iter().map(|row| row[1].clone()).collect::<Vec<_>>();
        Ok(Some(Table {
            sql: name.quoted(Dialect::MySql),
            columns,
            primary_key: indexes().find(|index| index[0][0] == "PRIMARY").map(names).unwrap_or_default(),
            unique_keys: indexes().map(names).collect(),
            unsafe_because: engine.map(|engine| format!("uses the engine {}, which has no transactions", engine[0])),
            // A view hides the triggers and counters beneath it.
            order_matters: !triggers.is_empty() || is_view,
            ..Table::default()
        }))
    }

    fn describe(&mut self, sql: &Template) -> Result<Description> {
        let statement = self.wait(async |connection| connection.prep(marked(sql)).await.map_err(classify))?;
        Ok(Description { columns: statement.columns().iter().map(types::result_column).collect(), markers: Vec::new() })
    }

    fn execute(&mut self, sql: &Template) -> Result<u64> {
        if sql.markers().len() > 0 {
            return self.execute_strictly(&marked(sql), constants(sql));
        }
        // Some statements, such as CREATE TRIGGER, cannot be prepared.
        self.wait(async |connection| {
            connection.query_drop(sql.marked()).await.map_err(classify)?;
            let count = connection.affected_rows();
            judge(connection.query("SHOW WARNINGS").await.map_err(classify)?).map(|()| count)
        })
    }

    /// The protocol has no batch of bound rows, so many statements go as one text.
    fn execute_each(&mut self, sql: &Template, rows: &RecordBatch) -> Result<Vec<u64>, Refusal> {
        let columns = ColumnView::all(rows).map_err(unplaced)?;
        let mut counts = Vec::with_capacity(rows.num_rows());
        while counts.len() < rows.num_rows() {
            let (mut text, mut end) = (String::new(), counts.len());
            while end < rows.num_rows() && text.len() < STATEMENT_BYTES / 16 {
                text += &sql.render(|_, marker| types::literal(marker.value(|column| columns[column].value(end))));
                text += ";SHOW WARNINGS;";
                end += 1;
            }
            let done = self.wait(async |connection| {
                let mut results = connection.query_iter(text).await.map_err(classify)?;
                while counts.len() < end {
                    let mut count = 0;
                    // A procedure may give any number of results before the warnings come.
                    while results.columns_ref().first().is_none_or(|column| column.name_ref() != b"Level") {
                        count = results.affected_rows();
                        let is_last = results.is_empty();
                        results.collect::<Row>().await.map_err(classify)?;
                        if is_last {
                            return Err(Error::fatal("the server answered fewer statements than it was sent"));
                        }
                    }
                    if let Err(error) = judge(results.collect().await.map_err(classify)?) {
                        return results
                            .drop_result()
                            .await
                            .map_or_else(|later| keep_worse(error.clone(), classify(later)), |()| Err(error.clone()));
                    }
                    counts.push(count);
                }
                Ok(())
            });
            done.map_err(|error| Refusal { row: counts.len(), error })?;
        }
        Ok(counts)
    }

    fn load(&mut self, load: &Load, batches: &[RecordBatch]) -> Result<(), Refusal> {
        let write =
            |rows| if load.mode == Mode::Update { load.each.write(self, rows) } else { self.insert(load, rows) };
        batches.iter().try_for_each(write)
    }

    fn query(&mut self, sql: &Template, out: &mut Pager<'_>) -> Result<()> {
        self.stream(&marked(sql), constants(sql), out)
    }

    /// One copy of the query for each key, in a union. MariaDB has no LATERAL.
    fn query_each(&mut self, sql: &Template, keys: &Packed) -> Result<Packed> {
        let text = marked(sql);
        let tokens = crate::text::scan(&text, Dialect::MySql)?;
        let has = |word: &str| tokens.iter().any(|token| token.depth == 0 && token.is(word));
        // Without a LIMIT, the server drops the order of a derived table.
        let keep_order = if has("ORDER") && !has("LIMIT") { " LIMIT 18446744073709551615" } else { "" };
        let member = format!("(SELECT CAST(? AS SIGNED), sprag_details.* FROM ({text}{keep_order}) sprag_details)");
        let most = KEYS_PER_QUERY.min(MAX_MARKERS / (1 + sql.markers().len()));
        Pager::gather(|out| {
            let mut start = 0;
            while start < keys.len() {
                let count = round_down(most.min(keys.len() - start));
                let mut values = Vec::new();
                for key in start..start + count {
                    values.push(MyValue::UInt(key as u64));
                    values.extend(
                        sql.markers().map(|marker| types::bound(marker.value(|column| keys.value(key, column)))),
                    );
                }
                self.stream(&vec![&*member; count].join(" UNION ALL "), values, out)?;
                start += count;
            }
            Ok(())
        })
    }
}

/// A later row's refusal can wait, but not an error that has ended the transaction.
fn keep_worse(first: Error, later: Error) -> Result<()> {
    Err(if later.kind() == ErrorKind::BadRecord { first } else { later })
}
