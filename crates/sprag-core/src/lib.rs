//! The contracts that every part of sprag stands on: component traits, errors, column types,
//! settings and the registry. This crate holds no driver and opens no data.
//!
//! Records move as [`Chunk`]s. A [`Reader`] cuts its input into [`Block`]s, workers decode,
//! [`Transform`] and encode them in parallel, and a [`Writer`]'s [`Sink`] receives them in source
//! order. Built-in components carry Arrow [`RecordBatch`]es; a user's own may carry a plain `Vec`.

mod chunk;
pub mod column;
mod context;
pub mod crash;
pub mod document;
mod error;
mod halving;
mod reader;
mod registry;
mod rows;
pub mod runtime;
pub mod secrets;
pub mod settings;
mod store;
mod task;
mod transform;
mod writer;

pub use arrow;
pub use arrow::datatypes::SchemaRef;
pub use arrow::record_batch::RecordBatch;

pub use chunk::{Chunk, Counts, Numbered, Origin, Origins, Refusal, Reject};
pub use context::{Context, Endpoint, Params, Run, State, StepKey, Stop, from_state, to_state};
pub use error::{Classify, Error, ErrorKind, Place, Result, did_you_mean};
pub use halving::write_sifting;
pub use reader::{Block, Reader, Resume, Source};
pub use registry::{Component, Registry, Role};
pub use rows::Rows;
pub use store::{CheckpointStore, Claim, Fence, Stored};
pub use task::{Progress, Task};
pub use transform::{Bound, Transform, Transformed};
pub use writer::{AnyPayload, Batch, Durability, Guarantee, Opening, Output, Payload, Prepared, Sink, Writer};
