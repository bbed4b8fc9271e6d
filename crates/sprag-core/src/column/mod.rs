//! sprag's column types on top of Arrow, with the one text form and the exact conversions that
//! every connector shares. Nothing here rounds, wraps, cuts or nulls a value.

mod builder;
mod calendar;
mod convert;
mod declared;
mod number;
mod scalar;
mod types;
mod value;
mod view;

pub use builder::{BatchBuilder, ColumnBuilder};
pub use convert::convert;
pub use declared::{Column, Columns, Dst};
pub use scalar::Scalar;
pub use types::Type;
pub use value::{Value, write_json_string};
pub use view::ColumnView;
