//! The chunk pipeline and commit protocol of sprag.
