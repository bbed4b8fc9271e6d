//! SQL expressions and transforms for sprag.
