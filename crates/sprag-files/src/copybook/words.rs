//! A copybook's text as words, without its comments and margins.

use std::borrow::Cow;

/// The columns of fixed format: a sequence number, an indicator, and the text.
const INDICATOR: usize = 6;
const MARGIN: usize = 72;

pub(super) struct Word {
    /// In upper case, unless it is a literal, which keeps its opening quote. A full stop is a word.
    pub text: String,
    pub line: u64,
}

fn expand_tabs(line: &str) -> Vec<char> {
    let mut columns = Vec::new();
    for letter in line.chars().filter(|letter| !matches!(letter, '\r' | '\u{feff}' | '\u{1a}')) {
        if letter == '\t' { columns.resize(columns.len() / 8 * 8 + 8, ' ') } else { columns.push(letter) }
    }
    columns
}

/// Whether every line leaves its first seven columns to a sequence number and an indicator.
pub(super) fn looks_fixed(text: &str) -> bool {
    text.lines().map(expand_tabs).all(|line| {
        let start: String = line.iter().take(INDICATOR).collect();
        let first = start.split_whitespace().next().unwrap_or_default();
        let is_level = (1..=2).contains(&first.len()) && first.bytes().all(|byte| byte.is_ascii_digit());
        !is_level
            && (start.trim_start().starts_with('*') || line.get(INDICATOR).is_none_or(|it| " */-Dd".contains(*it)))
    })
}

/// Each line's number and program text, with continuation lines joined to it.
fn lines(text: &str, is_fixed: bool) -> Vec<(u64, Cow<'_, str>)> {
    let mut lines: Vec<(u64, Cow<'_, str>)> = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let line = line.trim_matches(['\u{feff}', '\u{1a}']);
        if line.trim_start().starts_with('*') {
            continue;
        } else if !is_fixed {
            lines.push((number, line.into()));
            continue;
        }
        let mut columns = expand_tabs(line);
        columns.resize(MARGIN, ' ');
        let code: String = columns[INDICATOR + 1..].iter().collect();
        match (columns[INDICATOR], lines.last_mut()) {
            ('-', Some((_, before))) => {
                let (code, before) = (code.trim_start(), before.to_mut());
                let rest = code.strip_prefix(['\'', '"']).unwrap_or_else(|| {
                    before.truncate(before.trim_end().len());
                    code
                });
                before.push_str(rest);
            }
            (' ', _) if !code.trim_start().starts_with('*') => lines.push((number, code.into())),
            _ => {}
        }
    }
    lines
}

/// The words, or the line of a literal that is not closed.
pub(super) fn split(text: &str, is_fixed: bool) -> Result<Vec<Word>, u64> {
    let mut words = Vec::new();
    for (line, code) in lines(text, is_fixed) {
        let mut rest = code.trim_start();
        if rest.get(..8).is_some_and(|start| start.eq_ignore_ascii_case(">>SOURCE")) {
            continue;
        }
        while !rest.is_empty() && !rest.starts_with("*>") {
            let end = rest.find(|letter: char| letter.is_whitespace() || "'\"".contains(letter)).unwrap_or(rest.len());
            let mut push = |text: String| words.push(Word { text, line });
            if let Some(quote) = rest[end..].chars().next().filter(|letter| !letter.is_whitespace()) {
                let mut literal = format!("{}'", rest[..end].to_uppercase());
                rest = &rest[end..];
                loop {
                    let (part, after) = rest[1..].split_once(quote).ok_or(line)?;
                    literal.push_str(part);
                    rest = after;
                    if !rest.starts_with(quote) {
                        break;
                    }
                    literal.push(quote);
                }
                push(literal);
            } else {
                let word = &rest[..end];
                let bare = word.strip_suffix(['.', ',', ';']).unwrap_or(word).to_uppercase();
                // These only lay out a listing.
                if matches!(&*bare, "EJECT" | "SKIP1" | "SKIP2" | "SKIP3") {
                    rest = rest[end..].trim_start();
                    continue;
                }
                [bare, if word.ends_with('.') { "." } else { "" }.into()]
                    .into_iter()
                    .filter(|it| !it.is_empty())
                    .for_each(push);
                rest = &rest[end..];
            }
            rest = rest.trim_start();
        }
    }
    Ok(words)
}
