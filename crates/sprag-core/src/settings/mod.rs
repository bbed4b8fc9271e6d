//! A component's settings: a tree that knows its lines, read into the component's own struct by serde.
//!
//! Errors keep their line, and [`JobPath`], [`Url`] and [`Code`] work, only where serde reads the
//! tree directly. Use none of `flatten`, `untagged` and `tag`; use [`Short`] for a short and a long form.

mod deserializer;
mod duration;
mod node;
mod path;
mod pattern;
mod short;
mod text;
mod url;

pub use duration::Duration;
pub use node::{Content, Node, Substituted};
pub use path::{JobPath, canonical_path};
pub use pattern::FilePattern;
pub use short::{FromShort, OneOrMany, Short};
pub use text::{Code, Secret};
pub use url::Url;
