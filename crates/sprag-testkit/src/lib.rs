//! A conformance suite for sprag readers and writers.
