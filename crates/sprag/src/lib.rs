//! A batch engine that survives kill -9 at the speed of a bulk loader.
