//! Job files for sprag.
