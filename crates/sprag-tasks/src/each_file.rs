//! One partition for each file.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use sprag_core::column::Scalar;
use sprag_core::settings::FilePattern;
use sprag_core::{Context, Params, Partitioner, Result};

/// One partition for each file that matches, with the parameters `file` (its path) and `file_name`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct EachFile(pub FilePattern);

fn params(file: &Path) -> Params {
    let name = file.file_name().unwrap_or_default();
    [("file", file.as_os_str()), ("file_name", name)]
        .map(|(key, text)| (key.to_owned(), Scalar::text(&text.to_string_lossy())))
        .into()
}

impl Partitioner for EachFile {
    fn example(&self, _: &Context) -> Result<Params> {
        Ok(params(self.0.as_path()))
    }

    fn plan(&self, _: &Context) -> Result<Vec<Params>> {
        Ok(self.0.require()?.iter().map(|file| params(file)).collect())
    }
}
