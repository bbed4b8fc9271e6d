//! File readers and writers for sprag.
