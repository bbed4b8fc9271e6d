//! `csvItemReader` and `csvItemWriter`.

use sprag_core::settings::Node;
use sprag_core::{Reader, Result, Writer};

use super::cells::{self, Side};
use super::{files, fitted, is_list, narrowed};
use crate::xml::adapt::{Format, Wanted};
use crate::xml::artifact::{Artifact, Property, Settings};

/// The delimiter and the line end of `preference`.
fn preference(artifact: &Artifact<'_>) -> Result<(Option<Node>, (&'static str, &'static str))> {
    let (lf, crlf) = (("lf", "\n"), ("crlf", "\r\n"));
    let Some(given) = artifact.get("preference") else { return Ok((None, crlf)) };
    let (delimiter, line_end) = match given.text() {
        "STANDARD_PREFERENCE" => (",", crlf),
        "EXCEL_PREFERENCE" => (",", lf),
        "EXCEL_NORTH_EUROPE_PREFERENCE" => (";", lf),
        "TAB_PREFERENCE" => ("tab", lf),
        _ => {
            let cure = "write STANDARD_PREFERENCE, EXCEL_PREFERENCE, EXCEL_NORTH_EUROPE_PREFERENCE or TAB_PREFERENCE";
            return Err(given.error("is unknown").with_cure(cure));
        }
    };
    Ok((Some(given.saying(delimiter)), line_end))
}

/// The settings that reader and writer share.
fn dialect(artifact: &Artifact<'_>) -> Result<Settings> {
    Ok(Settings::default()
        .with("delimiter", artifact.node("delimiterChar").or(preference(artifact)?.0))
        .with("quote", artifact.node("quoteChar"))
        .with("encoding", artifact.node("charset")))
}

pub(super) fn reader(artifact: &Artifact<'_>) -> Result<Box<dyn Reader>> {
    artifact.ignore("endOfLineSymbols quoteMode encoder");
    let resource = artifact.required("resource")?;
    let mut settings = dialect(artifact)?
        .with("path", resource.input()?)
        .with("trim", artifact.node("surroundingSpacesNeedQuotes"))
        .with("comments", artifact.get("commentMatcher").map(comment_prefix).transpose()?);
    if artifact.read("headerless")? == Some(true) {
        // With no header to show the delimiter, it is not guessed.
        let is_given = artifact.get("delimiterChar").or(artifact.get("preference")).is_some();
        settings = settings.with("header", resource.saying("false"));
        settings = settings.with("delimiter", (!is_given).then(|| resource.saying(",")));
    }
    let cells = artifact.get("cellProcessors").map(|given| cells::change(given, Side::Reader)).transpose()?;
    let names = artifact.get("nameMapping").filter(|_| !is_list(artifact));
    let changes = cells.into_iter().chain(names.map(|names| Wanted::listed_in(names).by_position(false)));
    narrowed(artifact, artifact.connect(&artifact.registry().readers, "csv", settings)?, 1, changes.collect())
}

fn comment_prefix(matcher: &Property) -> Result<Node> {
    let (kind, prefix) = matcher.text().trim().split_once('\'').unwrap_or_default();
    match (kind.to_lowercase().replace(' ', "").as_str(), prefix.strip_suffix('\'')) {
        ("startswith" | "startwith" | "starts" | "start", Some(prefix)) => Ok(matcher.listing([prefix])),
        _ => Err(matcher.unsupported("with this value ", "write it like starts with '#'")),
    }
}

pub(super) fn writer(artifact: &Artifact<'_>) -> Result<Box<dyn Writer>> {
    artifact.ignore("commentMatcher");
    artifact.refuse("writeComments", "remove it")?;
    for (name, plain) in [("quoteMode", "default"), ("encoder", "default"), ("surroundingSpacesNeedQuotes", "false")] {
        if let Some(given) = artifact.get(name).filter(|given| !given.text().eq_ignore_ascii_case(plain)) {
            return Err(given.unsupported("with this value ", "remove it: fields are quoted where they must be"));
        }
    }
    let resource = artifact.required("resource")?;
    let (line_end, ending) = artifact.get("endOfLineSymbols").map_or(Ok(preference(artifact)?.1), files::line_end)?;
    let writer = files::guarded(artifact, resource, Format::Lines(ending), |path, header| {
        let settings = dialect(artifact)?.with("path", path).with("line_end", resource.saying(line_end));
        let settings = settings.with("header", resource.saying(header.to_string()));
        artifact.connect(&artifact.registry().writers, "csv", settings)
    })?;

    let (header, names) = (artifact.get("header"), artifact.get("nameMapping"));
    let columns = match (header.or(names), names.or(header)) {
        (Some(header), _) if is_list(artifact) => Some(Wanted::listed_in(header).by_position(false)),
        (Some(header), Some(names)) if header.list().len() != names.list().len() => {
            return Err(names.error("and `header` differ in length").with_cure("give one name for each title"));
        }
        (Some(header), Some(names)) => Some(Wanted::listed_in(names).by_name(header.list())),
        _ => None,
    };
    let cells = artifact.get("cellProcessors").map(|given| cells::change(given, Side::Writer)).transpose()?;
    Ok(fitted(writer, columns.into_iter().chain(cells).collect()))
}
