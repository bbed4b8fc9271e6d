//! Paths that may stand for several files.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::JobPath;
use crate::{Error, Place, Result};

const OPTIONS: glob::MatchOptions =
    glob::MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

/// A file's path, or a pattern with `*`, `?`, `[...]` or `**`. Names that start with a dot match only a dot.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct FilePattern(JobPath);

impl FilePattern {
    /// The path or pattern, made absolute.
    pub fn as_path(&self) -> &Path {
        self.0.as_path()
    }

    /// The same as a single path.
    pub fn as_job_path(&self) -> &JobPath {
        &self.0
    }

    /// The start of it that exists, and the rest.
    fn split(&self) -> (&Path, &Path) {
        // What exists under its own name is no pattern, as a folder may well be called `[2026]`.
        let literal = self.as_path().ancestors().find(|part| part.exists()).unwrap_or(Path::new(""));
        (literal, self.as_path().strip_prefix(literal).unwrap_or(self.as_path()))
    }

    /// Whether it has wildcards, and so is not the name of one file.
    pub fn is_pattern(&self) -> bool {
        self.split().1.to_string_lossy().contains(['*', '?', '['])
    }

    /// Whether it has wildcards that would match a file at this absolute path.
    pub fn would_match(&self, file: &Path) -> bool {
        let (literal, rest) = self.split();
        let pattern = glob::Pattern::new(&rest.to_string_lossy()).ok().filter(|_| self.is_pattern());
        pattern.zip(file.strip_prefix(literal).ok()).is_some_and(|(it, file)| it.matches_path_with(file, OPTIONS))
    }

    /// The files that match now, in order of name.
    pub fn matches(&self) -> Result<Vec<PathBuf>> {
        let (literal, rest) = self.split();
        if literal == self.as_path() {
            return Ok(literal.is_file().then(|| literal.to_owned()).into_iter().collect());
        }
        let pattern = Path::new(&glob::Pattern::escape(&literal.to_string_lossy())).join(rest);
        let found = glob::glob_with(&pattern.to_string_lossy(), OPTIONS).map_err(|error| {
            Error::bad_job(format!("`{}` is no pattern: {}", rest.display(), error.msg))
                .with_cure("write it like in/*.csv")
        })?;
        let found = found.map(|path| path.map_err(|error| Error::io("list the folder", error.path(), error.error())));
        let mut files = found.collect::<Result<Vec<_>>>()?;
        files.retain(|path| path.is_file());
        files.sort();
        Ok(files)
    }

    /// Like `matches`, but it is an error if none does.
    pub fn require(&self) -> Result<Vec<PathBuf>> {
        let none = || {
            Error::fatal("no such file")
                .at(Place::file(self.as_path()))
                .with_cure("check the path, then run the same command again")
        };
        Some(self.matches()?).filter(|files| !files.is_empty()).ok_or_else(none)
    }
}

impl<P: Into<JobPath>> From<P> for FilePattern {
    fn from(path: P) -> Self {
        Self(path.into())
    }
}
