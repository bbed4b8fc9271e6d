//! Columns and documents, against slower and plainer ways to the same result.

mod columns;
mod documents;
