//! Paths in a job.

use std::path::{Component, Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::Node;
use crate::Endpoint;

/// A file's path, or `-` for standard input or output. In a job file it is relative to that file.
#[derive(Clone, Debug, PartialEq, Eq, JsonSchema)]
#[schemars(with = "String", inline)]
pub struct JobPath(PathBuf);

impl JobPath {
    /// Takes a setting as a path. Use it where only its text says that it is one.
    pub fn from_node(node: &Node) -> crate::Result<Self> {
        match &*node.text()? {
            "" => Err(node.error("the path is empty").with_cure("name a file, or `-` for standard input or output")),
            "-" => Ok("-".into()),
            text => Ok(node.base().join(text).into()),
        }
    }

    /// The canonical path; `None` for `-`.
    pub fn file(&self) -> Option<&Path> {
        (self.0 != Path::new("-")).then_some(&self.0)
    }

    /// The canonical path, or `-`.
    pub fn as_path(&self) -> &Path {
        &self.0
    }

    /// The file as a step's source or target.
    pub fn endpoint(&self) -> Endpoint {
        self.file().map_or_else(|| Endpoint::named("-"), Endpoint::file)
    }
}

impl<P: Into<PathBuf>> From<P> for JobPath {
    fn from(path: P) -> Self {
        let path = path.into();
        Self(if path == Path::new("-") { path } else { canonical_path(&path) })
    }
}

impl<'de> Deserialize<'de> for JobPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Node::convert(deserializer, Self::from_node)
    }
}

/// The absolute path with links resolved. It is the same before and after the file comes to exist.
pub fn canonical_path(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    // These name another pipe or terminal in every process, and their links lead nowhere.
    if absolute.starts_with("/dev/fd") || absolute.to_string_lossy().starts_with("/dev/std") {
        return absolute;
    }
    let mut resolved = PathBuf::new();
    for component in absolute.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            resolved = match (resolved.canonicalize(), resolved.read_link()) {
                (Ok(real), _) => real,
                (Err(error), Ok(target)) if error.kind() == std::io::ErrorKind::NotFound => {
                    canonical_path(&resolved.with_file_name("").join(target))
                }
                _ => resolved,
            };
        }
    }
    resolved
}
