//! The MongoDB reader and writer for sprag.
