//! Where encoded bytes go.

mod appender;
mod staging;
mod stream;

pub(crate) use appender::{Appender, Extent};
pub(crate) use staging::Staging;
pub(crate) use stream::{Stream, durability, is_stream};
