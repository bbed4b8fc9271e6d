//! The `sql` and `driving_query` readers, and keys as items for Rust code.

mod collector;
mod details;
mod driving;
mod key;
mod lookup;
mod ranges;
mod reader;
mod scan;
mod selection;
mod source;

pub use collector::{KeyCollector, KeyCursor, KeyList, KeyReader, Keys, SqlKeys};
pub use driving::DrivingQuery;
pub use lookup::SqlFinder;
pub use ranges::KeyRanges;
pub use reader::SqlReader;
use sprag_core::State;

/// The position of a reader that saves no key: a resume asks for the keys anew, and keeps the output.
fn forgetful_position() -> State {
    serde_json::json!({ "save_state": false })
}

/// The saved state, unless it names no key.
fn saved_key(position: Option<&State>) -> Option<&State> {
    position.filter(|position| **position != forgetful_position())
}
