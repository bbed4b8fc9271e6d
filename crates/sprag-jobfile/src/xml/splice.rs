//! Values that are code. A parameter may be all of one; within one it stays a single value.

use std::ops::Range;

use sprag_core::Result;

use super::artifact::Property;

/// Each character with its offset, and the quote that is open before it.
pub(super) fn quoting(text: &str, backslash_escapes: bool) -> impl Iterator<Item = (usize, char, Option<char>)> {
    text.char_indices().scan(Quotes { backslash_escapes, ..Quotes::default() }, |quotes, (at, letter)| {
        let open = quotes.open;
        quotes.pass(letter);
        Some((at, letter, open))
    })
}

#[derive(Default)]
struct Quotes {
    backslash_escapes: bool,
    open: Option<char>,
    escaped: bool,
}

impl Quotes {
    fn pass(&mut self, letter: char) {
        match (self.open, letter) {
            _ if self.escaped => self.escaped = false,
            (Some(_), '\\') => self.escaped = self.backslash_escapes,
            (None, '\'' | '"') => self.open = Some(letter),
            (Some(open), _) if open == letter => self.open = None,
            _ => {}
        }
    }
}

/// Whether it is numbers or bare names, parted by commas.
fn is_plain(value: &str) -> bool {
    let is_word = |word: &str| {
        let word = word.strip_prefix('-').unwrap_or(word);
        !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || "_.".contains(letter))
    };
    value.split(',').map(str::trim).all(is_word)
}

impl Property {
    /// The parts from outside the job file, unless one is the whole value.
    fn spliced(&self) -> &[Range<usize>] {
        match &self.value.outside[..] {
            [only] if only.len() == self.text().len() => &[],
            parts => parts,
        }
    }

    /// The text, with each spliced part that stands within quotes passed through `escape`.
    fn escaped(&self, backslash_escapes: bool, escape: impl Fn(&str, char) -> Option<String>) -> Result<String> {
        let (text, mut out, mut done) = (self.text(), String::new(), 0);
        let mut quotes = Quotes { backslash_escapes, ..Quotes::default() };
        for part in self.spliced() {
            text[done..part.start].chars().for_each(|letter| quotes.pass(letter));
            out += &text[done..part.start];
            let value = &text[part.clone()];
            let starts_comment = out.ends_with('-') && value.starts_with('-');
            let safe = match quotes.open {
                Some(quote) => escape(value, quote).filter(|_| !quotes.escaped),
                None => (is_plain(value) && !starts_comment).then(|| value.to_owned()),
            };
            out += &safe.ok_or_else(|| {
                self.error("takes a value from outside the job file that could act as code").with_cure(
                    "outside quotes it must be a number or a name, and in SQL or CQL it can hold no backslash; \
                     or pass the whole text as one parameter",
                )
            })?;
            done = part.end;
        }
        Ok(out + &text[done..])
    }

    /// As SQL or CQL. Whether a backslash escapes depends on the server, so none is let in.
    pub fn sql(&self) -> Result<String> {
        let doubled = |value: &str, quote: char| value.replace(quote, &format!("{quote}{quote}"));
        self.escaped(false, |value, quote| (!value.contains('\\')).then(|| doubled(value, quote)))
    }

    /// As JSON, from the shell's spelling with bare keys and single quotes.
    pub fn json(&self) -> Result<String> {
        let text = self.escaped(true, |value, _| {
            let quoted = serde_json::Value::from(value).to_string();
            Some(quoted[1..quoted.len() - 1].replace('\'', r"\u0027"))
        })?;
        let (mut out, mut word) = (String::new(), String::new());
        for (_, letter, open) in quoting(&text, true) {
            if open.is_none() && (letter.is_alphanumeric() || letter.is_whitespace() || "_$.".contains(letter)) {
                word.push(letter);
                continue;
            }
            let word = std::mem::take(&mut word);
            out += &if letter == ':' && !word.trim().is_empty() { format!("\"{}\"", word.trim()) } else { word };
            let is_escaped = || out.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1;
            match (open, letter) {
                (Some(_), '\'') if is_escaped() => out += "u0027",
                (None | Some('\''), '\'') => out.push('"'),
                (Some('\''), '"') if !is_escaped() => out += "\\\"",
                _ => out.push(letter),
            }
        }
        Ok(out + &word)
    }

    /// As a command's arguments, parted where the job file has a separator outside `quotes`.
    pub fn arguments(&self, is_separator: impl Fn(char) -> bool, quotes: &str) -> Result<Vec<String>> {
        let (mut arguments, mut current, mut open) = (Vec::new(), None::<String>, None);
        let mut parts = self.spliced().iter().peekable();
        for (at, letter) in self.text().char_indices() {
            while parts.next_if(|part| part.end <= at).is_some() {}
            match open {
                _ if parts.peek().is_some_and(|part| part.start <= at) => current.get_or_insert_default().push(letter),
                None if is_separator(letter) => arguments.extend(current.take()),
                None if quotes.contains(letter) => (open, current) = (Some(letter), current.or(Some(String::new()))),
                Some(quote) if quote == letter => open = None,
                _ => current.get_or_insert_default().push(letter),
            }
        }
        match open {
            Some(_) => Err(self.error("has a quote that is not closed").with_cure("close it")),
            None => Ok(arguments.into_iter().chain(current).collect()),
        }
    }
}
