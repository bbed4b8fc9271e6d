//! SQL readers, writers and driving queries for sprag.
