//! `osCommandBatchlet`.

use sprag_core::{Result, Task};

use crate::xml::artifact::{Artifact, Property, Settings};

pub(super) fn task(artifact: &Artifact<'_>) -> Result<Box<dyn Task>> {
    artifact.refuse("streamHandler", "remove it: the command's output goes to sprag's own")?;
    let args = match (artifact.get("commandLine"), artifact.get("commandArray")) {
        (None, Some(array)) => {
            array.listing(array.arguments(|letter| letter == ',', "")?.iter().map(|item| item.trim()))
        }
        _ => {
            let line = artifact.required("commandLine")?;
            line.listing(line.arguments(char::is_whitespace, "\"'")?)
        }
    };
    let environment = |given: &Property| {
        let variables: Settings = given.pairs()?.into_iter().map(|(name, value)| (name, given.saying(value))).collect();
        Result::<_>::Ok(variables.at(&given.place))
    };
    let here = || std::env::current_dir().map(|folder| artifact.reference.saying(folder.to_string_lossy()));
    let timeout = artifact.read::<u32>("timeoutSeconds")?.filter(|seconds| *seconds > 0);
    let settings = Settings::default()
        .with("args", args)
        .with("folder", artifact.get("workingDir").map_or_else(here, |folder| Ok(folder.output()))?)
        .with("env", artifact.get("environment").map(environment).transpose()?)
        .with("timeout", timeout.map(|seconds| artifact.reference.saying(format!("{seconds}s"))))
        .with("ok", artifact.get("commandOkExitValues").map(|codes| codes.listing(codes.list())));
    artifact.connect(&artifact.registry().tasks, "command", settings)
}
