//! Dates and times. The machine's zone plays no part.

use arrow::compute::kernels::cast_utils::parse_interval_month_day_nano;
use arrow::datatypes::IntervalMonthDayNano;
use chrono::{DateTime, Datelike, Months, NaiveDate, TimeDelta, Utc};
use sprag_core::column::{Column, Dst, Scalar, Type, Value};
use sprag_core::{Error, Result, did_you_mean};

use crate::coerce::{convert, read, to_number};
use crate::node::Node;

const DAY: i64 = 86_400_000_000;

/// The type of the function of this name, if it reads the clock.
pub fn clock_type(name: &str) -> Option<Type> {
    match name {
        "now" | "current_timestamp" => Some(Type::TimestampTz),
        "current_date" | "today" => Some(Type::Date),
        "current_time" => Some(Type::Time),
        _ => None,
    }
}

/// `now` in UTC, as type `ty`.
pub fn clock(now: DateTime<Utc>, ty: Type) -> Result<Node> {
    Ok(Node::constant(&Scalar::new(ty, moment(now.timestamp_micros().into(), ty)?)?))
}

pub fn is_temporal(ty: Type) -> bool {
    matches!(ty, Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz)
}

pub fn needs_zone() -> Error {
    Error::bad_job("a date or timestamp has no zone, so it names no instant")
        .with_cure("say which zone is meant, as in `value AT TIME ZONE 'UTC'`")
}

/// Microseconds since 1970, or since midnight. The farthest dates need more than 64 bits.
fn micros(value: Value<'_>) -> i128 {
    match value {
        Value::Date(days) => i128::from(days) * i128::from(DAY),
        Value::Time(micros) | Value::Timestamp(micros) | Value::TimestampTz(micros) => micros.into(),
        _ => 0,
    }
}

fn out_of_range() -> Error {
    Error::bad_record("the date is out of range").with_cure("guard it with CASE")
}

fn moment(micros: i128, ty: Type) -> Result<Value<'static>> {
    let micros = i64::try_from(micros).map_err(|_| out_of_range())?;
    Ok(match ty {
        Type::Date => Value::Date(micros.div_euclid(DAY) as i32),
        Type::Time => Value::Time(micros.rem_euclid(DAY)),
        Type::Timestamp => Value::Timestamp(micros),
        _ => Value::TimestampTz(micros),
    })
}

fn map(node: Node, ty: Type, change: impl Fn(i128) -> Result<Value<'static>> + Send + Sync + 'static) -> Node {
    Node::apply(ty, [node], move |args, work| {
        let value = args[0].reader()?;
        work.fill(args, work.column(ty)?, |row, out| out.push_value(change(micros(value(row)))?))
    })
}

/// The date, time or timestamp of a moment; of an instant, in UTC.
pub fn part(node: Node, to: Type) -> Node {
    map(node, to, move |micros| moment(micros, to))
}

/// Seconds with their fraction: since 1970, or else within the minute.
pub fn seconds(node: Node, since_1970: bool) -> Node {
    if since_1970 {
        map(node, Type::Decimal(21, 6), |micros| Ok(Value::Decimal(micros, 6)))
    } else {
        map(node, Type::Decimal(8, 6), |micros| Ok(Value::Decimal(micros.rem_euclid(60_000_000), 6)))
    }
}

/// `date_trunc`: the start of the unit that a moment lies in. Weeks start on Monday.
pub fn start_of(unit: &str, node: Node) -> Result<Node> {
    const SECOND: i64 = 1_000_000;
    /// Each unit with its length in months, or else in microseconds.
    const UNITS: [(&str, u32, i64); 9] = [
        ("year", 12, DAY),
        ("quarter", 3, DAY),
        ("month", 1, DAY),
        ("week", 0, 7 * DAY),
        ("day", 0, DAY),
        ("hour", 0, 3600 * SECOND),
        ("minute", 0, 60 * SECOND),
        ("second", 0, SECOND),
        ("millisecond", 0, 1000),
    ];
    let (_, months, length) =
        UNITS.into_iter().find(|(name, ..)| unit.eq_ignore_ascii_case(name)).ok_or_else(|| {
            Error::bad_job(format!("unknown unit `{unit}`")).with_cure(did_you_mean(unit, UNITS.map(|(name, ..)| name)))
        })?;
    let ty = node.ty;
    Ok(map(node, ty, move |micros| {
        if months == 0 {
            // 1970 began three days after a Monday.
            return moment(micros - (micros + i128::from(3 * DAY)).rem_euclid(length.into()), ty);
        }
        let day = NaiveDate::from_epoch_days(micros.div_euclid(DAY.into()) as i32);
        let first = day.and_then(|day| NaiveDate::from_ymd_opt(day.year(), day.month0() / months * months + 1, 1));
        moment(i128::from(first.ok_or_else(out_of_range)?.to_epoch_days()) * i128::from(DAY), ty)
    }))
}

/// The instant that is this many seconds after the start of 1970.
pub fn from_seconds(seconds: Node) -> Result<Node> {
    Ok(Node::apply(Type::TimestampTz, [convert(to_number(seconds)?, Type::Decimal(18, 6))?], |args, work| {
        let seconds = args[0].reader()?;
        work.fill(args, work.column(Type::TimestampTz)?, |row, out| match seconds(row) {
            Value::Decimal(micros, _) => out.push_value(moment(micros, Type::TimestampTz)?),
            _ => out.push_value(Value::Null),
        })
    }))
}

/// `AT TIME ZONE`: the local time of an instant, or the instant of a local time.
pub fn in_zone(node: Node, zone: &Node, dst: Option<&Node>) -> Result<Node> {
    let dst = match dst.map(|dst| dst.fixed_text("the rule for clock changes")).transpose()? {
        None => None,
        Some("earlier") => Some(Dst::Earlier),
        Some("later") => Some(Dst::Later),
        Some(other) => {
            return Err(Error::bad_job(format!("unknown rule `{other}`")).with_cure("write 'earlier' or 'later'"));
        }
    };
    let (node, ty) = match node.ty {
        Type::TimestampTz => (node, Type::Timestamp),
        _ => (convert(node, Type::Timestamp)?, Type::TimestampTz),
    };
    read(node, Column { zone: Some(zone.fixed_text("a zone")?.to_owned()), dst, ..ty.into() })
}

/// The date of a year, a month and a day, which are integers.
pub fn make_date(parts: Vec<Node>) -> Node {
    Node::apply(Type::Date, parts, |args, work| {
        let (year, month, day) = (args[0].reader()?, args[1].reader()?, args[2].reader()?);
        work.fill(args, work.column(Type::Date)?, |row, out| {
            let (year, month, day) = (year(row), month(row), day(row));
            let date = || {
                let (Value::Int(year), Value::Int(month), Value::Int(day)) = (year, month, day) else { return None };
                NaiveDate::from_ymd_opt(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?)
            };
            let invalid = || Error::bad_record(format!("{year}-{month}-{day} is no date")).with_cure("mend it");
            out.push_value(Value::Date(date().ok_or_else(invalid)?.to_epoch_days()))
        })
    })
}

/// The days from the second date to the first.
pub fn days_between(later: Node, earlier: Node) -> Result<Node> {
    Ok(Node::apply(Type::BigInt, [convert(later, Type::Date)?, convert(earlier, Type::Date)?], |args, work| {
        let (later, earlier) = (args[0].reader()?, args[1].reader()?);
        work.fill(args, work.column(Type::BigInt)?, |row, out| {
            out.push_value(Value::Int(((micros(later(row)) - micros(earlier(row))) / i128::from(DAY)) as i64))
        })
    }))
}

/// A whole multiple of a span of the calendar. It is no column type: it can only move a date or a time.
pub struct Interval {
    span: IntervalMonthDayNano,
    pub count: Node,
}

impl Interval {
    pub fn days(count: Node) -> Self {
        Self { span: IntervalMonthDayNano::new(0, 1, 0), count }
    }

    pub fn parse(text: &str) -> Result<Self> {
        let has_unit = text.contains(char::is_alphabetic);
        let span = parse_interval_month_day_nano(text).ok().filter(|span| has_unit && span.nanoseconds % 1000 == 0);
        let span = span.ok_or_else(|| {
            Error::bad_job(format!("`{text}` is no interval")).with_cure("write it like INTERVAL '1 month 2 days'")
        })?;
        Ok(Self { span, count: Node::integer(1) })
    }

    /// Moves `node` forwards if `sign` is 1, and backwards if it is -1.
    pub fn shift(self, node: Node, sign: i64) -> Result<Node> {
        let span = self.span;
        let ty = match node.ty {
            Type::Date if span.nanoseconds != 0 => Type::Timestamp,
            Type::Date | Type::Timestamp | Type::TimestampTz => node.ty,
            other => {
                return Err(Error::bad_job(format!("an interval cannot move a value of type {other}"))
                    .with_cure("CAST it to date, timestamp or timestamptz"));
            }
        };
        let moved = move |start: i128, count: i64| {
            let start = DateTime::from_timestamp_micros(start.try_into().ok()?)?;
            let months = i32::try_from(count.checked_mul(span.months.into())?).ok()?;
            let by = Months::new(months.unsigned_abs());
            let start = if months < 0 { start.checked_sub_months(by) } else { start.checked_add_months(by) }?;
            let step = i64::from(span.days).checked_mul(DAY)?.checked_add(span.nanoseconds / 1000)?;
            Some(start.checked_add_signed(TimeDelta::microseconds(step.checked_mul(count)?))?.timestamp_micros())
        };
        Ok(Node::apply(ty, [node, convert(to_number(self.count)?, Type::BigInt)?], move |args, work| {
            let (start, count) = (args[0].reader()?, args[1].reader()?);
            work.fill(args, work.column(ty)?, |row, out| {
                let Value::Int(count) = count(row) else { return out.push_value(Value::Null) };
                let end = count.checked_mul(sign).and_then(|count| moved(micros(start(row)), count));
                out.push_value(moment(end.ok_or_else(out_of_range)?.into(), ty)?)
            })
        }))
    }
}
