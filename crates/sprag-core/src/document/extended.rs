//! The values inside Extended JSON's wrappers, such as `{"$oid": "..."}`, for columns that are not `json`.

use base64::Engine;
use chrono::{DateTime, NaiveTime, SecondsFormat};
use serde::Deserialize;

use crate::column::{Column, Type, Value};

#[derive(Deserialize)]
enum Wrapper {
    #[serde(rename = "$oid", alias = "$uuid")]
    Id(String),
    #[serde(rename = "$numberLong", alias = "$numberInt", alias = "$numberDouble", alias = "$numberDecimal")]
    Number(String),
    #[serde(rename = "$date")]
    Date(serde_json::Value),
    #[serde(rename = "$binary", rename_all = "camelCase")]
    Binary { base64: String, sub_type: String },
}

/// The wrapped value as text that `column` reads, or `None` if `json` is no such wrapper.
#[cold]
pub fn unwrap_extended(json: &[u8], column: &Column) -> Option<String> {
    Some(match serde_json::from_slice(json).ok()? {
        Wrapper::Id(text) | Wrapper::Number(text) => text,
        Wrapper::Date(date) => {
            let instant = match date.as_str() {
                Some(text) => DateTime::parse_from_rfc3339(text).ok()?.to_utc(),
                None => DateTime::from_timestamp_millis(date["$numberLong"].as_str()?.parse().ok()?)?,
            };
            // MongoDB keeps days and times that have no zone as if they were in UTC.
            match (column.ty, &column.zone) {
                (Type::Date, None) if instant.time() == NaiveTime::MIN => instant.date_naive().to_string(),
                (Type::Timestamp, None) => instant.naive_utc().to_string(),
                _ => instant.to_rfc3339_opts(SecondsFormat::AutoSi, true),
            }
        }
        Wrapper::Binary { base64, sub_type } => {
            let bytes = base64::prelude::BASE64_STANDARD.decode(&base64).ok()?;
            match column.format.as_deref() {
                _ if column.ty != Type::Bytes && sub_type.trim_start_matches('0') == "4" => {
                    uuid::Uuid::from_slice(&bytes).ok()?.to_string()
                }
                Some("base64") => base64,
                Some(_) => hex::encode(bytes),
                None => Value::Bytes(&bytes).to_string(),
            }
        }
    })
}
