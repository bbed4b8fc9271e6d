//! Finding the passwords of a job. Job XML cannot declare one, so they are known by where they end up.

use std::collections::{HashMap, HashSet};

use sprag_core::secrets::is_secret_name;

use super::substitute::expression;
use super::tree::Tag;

/// The operators and names whose values reach a password, directly or through properties.
pub(super) struct Passwords<'a>(HashSet<(&'a str, &'a str)>);

impl<'a> Passwords<'a> {
    pub fn of(root: &'a Tag) -> Self {
        let (mut sources, mut open) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for tag in root.descendants() {
            let (Some(name), Some(value)) = (tag.attribute("name"), tag.attribute("value")) else { continue };
            let (text, mut done, mut is_password) = (value.value.as_str(), 0, false);
            for (start, _) in text.match_indices("#{") {
                let Ok(Some((operator, source, after))) = expression(&text[start..]) else { continue };
                let before = text.get(done..start).unwrap_or("");
                // A default stands where its expression does.
                is_password = if before == "?:" { is_password } else { stands_for_password(before, after) };
                if is_password || is_secret_name(&name.value) {
                    open.push((operator, source));
                }
                sources.entry(name.value.as_str()).or_default().push((operator, source));
                done = text.len() - after.len();
            }
        }
        let mut found = HashSet::new();
        while let Some((operator, name)) = open.pop() {
            if found.insert((operator, name)) && matches!(operator, "jobProperties" | "partitionPlan") {
                open.extend(sources.remove(name).unwrap_or_default());
            }
        }
        Self(found)
    }

    pub fn has_parameter(&self, name: &str) -> bool {
        self.0.contains(&("jobParameters", name))
    }

    pub fn has_plan_property(&self, name: &str) -> bool {
        self.0.contains(&("partitionPlan", name))
    }
}

/// Whether what stands between these texts follows `password=` or the like, or is a URL's password.
fn stands_for_password(before: &str, after: &str) -> bool {
    let label = before.trim_end_matches(['=', ':', ' ', '\'', '"']);
    let word = label.rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or("");
    let after = after.strip_prefix("?:").map_or(after, |default| default.split_once(';').unwrap_or_default().1);
    (label.len() < before.len() && is_secret_name(word)) || (before.ends_with(':') && after.starts_with('@'))
}

/// The lines of the tags that speak of a password. It goes by the text alone, as the XML may be malformed.
pub(super) fn lines(text: &str) -> HashSet<u64> {
    let (mut lines, mut line) = (HashSet::new(), 1);
    let mut continues = false;
    for tag in text.split('<') {
        let is_sensitive = continues
            || tag.split(|letter: char| !letter.is_alphanumeric()).any(is_secret_name)
            || (tag.contains("jdbc:") && tag.contains('@'));
        let breaks = |text: &str| text.matches('\n').count() as u64;
        lines.extend((line..=line + breaks(tag.trim_end())).filter(|_| is_sensitive));
        line += breaks(tag);
        // A password may hold a `<` that is not escaped.
        continues = is_sensitive && !tag.contains('>');
    }
    lines
}
