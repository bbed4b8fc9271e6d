//! CQL values to and from sprag's, exactly.

mod decode;
mod duration;
mod encode;
mod json;
mod number;

pub use decode::{carried_as, decode};
pub use encode::Encoder;
pub use json::fields;

use scylla::frame::response::result::ColumnType;

/// A CQL type.
pub type CqlType = ColumnType<'static>;

/// CQL counts days from 2^31 days before 1970.
const EPOCH_DAY: u32 = 1 << 31;
