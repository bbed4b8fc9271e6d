//! The job history store of sprag.
