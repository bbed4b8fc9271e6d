//! The job XML schema: which attributes and children each element has, and in what order.

use std::collections::HashSet;

use sprag_core::{Result, did_you_mean};

use super::tree::Tag;

/// Each namespace with its `version`.
const VERSIONS: [(&str, &str); 2] =
    [("https://jakarta.ee/xml/ns/jakartaee", "2.0"), ("http://xmlns.jcp.org/xml/ns/javaee", "1.0")];

/// An element's required attributes, optional attributes and children. As in a DTD, `|` parts the
/// names that may stand at one place among the children, `?` means at most one and `*` any number.
fn grammar(element: &str) -> [&'static str; 3] {
    match element {
        "job" => ["id version", "restartable", "properties? listeners? decision|flow|split|step*"],
        "step" => [
            "id",
            "next start-limit allow-start-if-complete",
            "properties? listeners? batchlet|chunk? partition? next|end|fail|stop*",
        ],
        "flow" => ["id", "next", "decision|flow|split|step* next|end|fail|stop*"],
        "split" => ["id", "next", "flow*"],
        "decision" => ["id ref", "", "properties? next|end|fail|stop*"],
        "chunk" => [
            "",
            "checkpoint-policy item-count time-limit skip-limit retry-limit",
            "reader processor? writer checkpoint-algorithm? skippable-exception-classes? \
             retryable-exception-classes? no-rollback-exception-classes?",
        ],
        classes if classes.ends_with("-exception-classes") => ["", "", "include* exclude*"],
        "include" | "exclude" => ["class", "", ""],
        "partition" => ["", "", "mapper|plan? collector? analyzer? reducer?"],
        "plan" => ["", "partitions threads", "properties*"],
        "listeners" => ["", "", "listener*"],
        "properties" => ["", "partition", "property*"],
        "property" => ["name value", "", ""],
        "next" => ["on to", "", ""],
        "end" | "fail" => ["on", "exit-status", ""],
        "stop" => ["on", "exit-status restart", ""],
        _artifact => ["ref", "", "properties?"],
    }
}

fn names(slot: &str) -> impl Iterator<Item = &str> {
    slot.trim_end_matches(['?', '*']).split('|')
}

fn spell(slot: &str) -> String {
    names(slot).map(|name| format!("<{name}>")).collect::<Vec<_>>().join(" or ")
}

pub(super) fn check(root: &Tag) -> Result<()> {
    let version = VERSIONS.iter().find(|(namespace, _)| *namespace == root.namespace && root.name == "job");
    let Some((namespace, version)) = version else {
        let (namespace, version) = VERSIONS[0];
        return Err(root
            .error("this is no Jakarta Batch job")
            .with_cure(format!(r#"start it with <job id="NAME" xmlns="{namespace}" version="{version}">"#)));
    };
    if let Some(given) = root.attribute("version").filter(|given| given.value != *version) {
        return Err(given
            .error(format!("the namespace {namespace} has the version {version}"))
            .with_cure("write that"));
    }
    let mut ids = HashSet::new();
    for tag in root.descendants() {
        if tag.namespace != *namespace {
            return Err(tag
                .error(format!("<{}> is not in the job's namespace", tag.name))
                .with_cure("remove its xmlns"));
        }
        check_attributes(tag)?;
        check_children(tag)?;
        let Some(id) = tag.attribute("id") else { continue };
        if !id.value.starts_with(|first: char| first.is_alphabetic() || first == '_')
            || !id.value.chars().all(|letter| letter.is_alphanumeric() || "_-.".contains(letter))
        {
            return Err(id
                .error(format!("`{}` is no XML id", id.value))
                .with_cure("start with a letter, and use only letters, digits, `_`, `-` and `.`"));
        }
        if !ids.insert(&id.value) {
            return Err(id.error(format!("the id `{}` stands twice", id.value)).with_cure("rename one"));
        }
    }
    Ok(())
}

fn check_attributes(tag: &Tag) -> Result<()> {
    let [required, optional, _] = grammar(&tag.name);
    let known = || required.split_whitespace().chain(optional.split_whitespace());
    if let Some(unknown) = tag.attributes.iter().find(|given| !known().any(|name| name == given.name)) {
        return Err(unknown
            .error(format!("<{}> has no attribute `{}`", tag.name, unknown.name))
            .with_cure(did_you_mean(&unknown.name, known())));
    }
    match required.split_whitespace().find(|name| tag.attribute(name).is_none()) {
        Some(name) => Err(tag.error(format!("<{}> lacks the attribute `{name}`", tag.name)).with_cure("add it")),
        None => Ok(()),
    }
}

fn check_children(tag: &Tag) -> Result<()> {
    let slots: Vec<&str> = grammar(&tag.name)[2].split_whitespace().collect();
    let mut filled = Vec::new();
    for child in &tag.children {
        let Some(slot) = slots.iter().position(|slot| names(slot).any(|name| name == child.name)) else {
            return Err(child
                .error(format!("<{}> cannot stand in <{}>", child.name, tag.name))
                .with_cure(did_you_mean(&child.name, slots.iter().copied().flat_map(names))));
        };
        match filled.last() {
            Some(last) if slot < *last => {
                let cause = format!("<{}> must come before {}", child.name, spell(slots[*last]));
                return Err(child.error(cause).with_cure("move it up"));
            }
            Some(last) if slot == *last && !slots[slot].ends_with('*') => {
                let cause = format!("<{}> holds only one {}", tag.name, spell(slots[slot]));
                return Err(child.error(cause).with_cure("remove one"));
            }
            _ => filled.push(slot),
        }
    }
    match (0..slots.len()).find(|slot| !slots[*slot].ends_with(['?', '*']) && !filled.contains(slot)) {
        Some(slot) => Err(tag.error(format!("<{}> lacks {}", tag.name, spell(slots[slot]))).with_cure("add it")),
        None => Ok(()),
    }
}
