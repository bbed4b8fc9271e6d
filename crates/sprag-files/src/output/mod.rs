//! Where encoded bytes go.

mod appender;
mod stream;

pub(crate) use appender::{Appender, Extent};
pub(crate) use stream::{Stream, durability, is_stream};
