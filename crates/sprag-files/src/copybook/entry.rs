//! A copybook's words as a tree of data description entries.

use std::iter::Peekable;
use std::vec::IntoIter;

use sprag_core::{Error, Place, Result};

use super::words::Word;
use crate::Sign;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Usage {
    Display,
    Packed,
    Binary,
    Native,
}

pub(super) struct Occurs {
    pub least: usize,
    pub most: usize,
    /// The counter's name, and then the names that qualify it.
    pub depending_on: Vec<String>,
}

#[derive(Default)]
pub(super) struct Entry {
    pub level: u8,
    /// As a column's; empty for FILLER.
    pub name: String,
    pub line: u64,
    pub picture: Option<String>,
    pub usage: Option<Usage>,
    pub sign: Option<Sign>,
    pub occurs: Option<Occurs>,
    pub redefines: Option<String>,
    pub value: Option<String>,
    pub is_justified: bool,
    pub children: Vec<Entry>,
}

/// `COMPANY-NAME` as `company_name`.
pub(super) fn column_name(word: &str) -> String {
    word.to_lowercase().replace('-', "_").replace(':', "")
}

pub(super) fn wrong(line: u64, cause: impl std::fmt::Display, cure: &str) -> Error {
    Error::bad_job(cause).with_cure(cure).at(Place { line: Some(line), ..Place::default() })
}

pub(super) fn unsupported(line: u64, what: impl std::fmt::Display) -> Error {
    wrong(line, format!("{what} is not supported"), "describe these bytes another way in a copy, for example as PIC X")
}

fn usage(word: &str) -> Option<Usage> {
    Some(match &*word.replace("COMPUTATIONAL", "COMP") {
        "DISPLAY" => Usage::Display,
        "COMP-3" | "PACKED-DECIMAL" => Usage::Packed,
        "COMP" | "COMP-4" | "BINARY" => Usage::Binary,
        "COMP-5" => Usage::Native,
        _ => return None,
    })
}

/// Whether the word starts a clause or ends an entry, supported or not, and so is no name.
fn is_keyword(word: &str) -> bool {
    const KEYWORDS: &str = ". PIC PICTURE USAGE OCCURS REDEFINES VALUE VALUES SIGN LEADING TRAILING JUST JUSTIFIED \
        BLANK SYNC SYNCHRONIZED INDEXED ASCENDING DESCENDING DEPENDING INDEX POINTER NATIONAL DISPLAY-1 RENAMES \
        EXTERNAL GLOBAL GROUP-USAGE BINARY-CHAR BINARY-SHORT BINARY-LONG BINARY-DOUBLE FLOAT-SHORT FLOAT-LONG COMP-X";
    let is_comp =
        word.replace("COMPUTATIONAL", "COMP").strip_prefix("COMP-").is_some_and(|it| it.parse::<u8>().is_ok());
    is_comp || usage(word).is_some() || KEYWORDS.split(' ').any(|keyword| keyword == word)
}

struct Parser {
    words: Peekable<IntoIter<Word>>,
    line: u64,
}

/// The entries at the top, each with those below it.
pub(super) fn parse(words: Vec<Word>) -> Result<Vec<Entry>> {
    let mut parser = Parser { words: words.into_iter().peekable(), line: 1 };
    let mut open = vec![Entry::default()];
    while parser.words.peek().is_some() {
        if let Some(entry) = parser.entry()? {
            close(&mut open, entry.level);
            open.push(entry);
        }
    }
    close(&mut open, 1);
    Ok(open.pop().unwrap_or_default().children)
}

/// Hands the open entries of this level or below to their groups.
fn close(open: &mut Vec<Entry>, level: u8) {
    while let Some(done) = open.pop_if(|last| last.level >= level)
        && let Some(group) = open.last_mut()
    {
        group.children.push(done);
    }
}

impl Parser {
    fn next(&mut self) -> Result<String> {
        let ends = || wrong(self.line, "the copybook ends within an entry", "end each entry with a full stop");
        let word = self.words.next().ok_or_else(ends)?;
        self.line = word.line;
        Ok(word.text)
    }

    fn accept(&mut self, choices: &[&str]) -> bool {
        self.words.next_if(|word| choices.contains(&&*word.text)).is_some()
    }

    fn name(&mut self) -> Option<String> {
        let is_name = |word: &Word| {
            let is_spelled = word.text.chars().all(|letter| letter.is_alphanumeric() || "-_:#@$".contains(letter));
            is_spelled && word.text.contains(char::is_alphabetic) && !is_keyword(&word.text)
        };
        self.words.next_if(is_name).map(|word| column_name(&word.text))
    }

    fn needed_name(&mut self, clause: &str) -> Result<String> {
        self.name().ok_or_else(|| wrong(self.line, format!("{clause} names no item"), "add its name"))
    }

    fn count(&mut self) -> Result<usize> {
        let word = self.next()?;
        word.parse().map_err(|_| wrong(self.line, format!("expected a count, found `{word}`"), "give OCCURS a number"))
    }

    /// The next entry, unless it takes no bytes.
    fn entry(&mut self) -> Result<Option<Entry>> {
        let word = self.next()?;
        let level = match word.parse() {
            Ok(level @ 1..=49) => level,
            Ok(88) => {
                let mut has_value = false;
                loop {
                    match &*self.next()? {
                        "." => return Ok(None),
                        "VALUE" | "VALUES" if !has_value => has_value = true,
                        word if is_keyword(word) => Err(wrong(self.line, "a level 88 has no end", "add a full stop"))?,
                        _ => {}
                    }
                }
            }
            Ok(level @ (66 | 77 | 78)) => return Err(unsupported(self.line, format!("level {level}"))),
            _ if word == "." => return Ok(None),
            _ if matches!(&*word, "COPY" | "REPLACE" | "EXEC") => {
                return Err(wrong(self.line, format!("{word} is not supported"), "put the entries themselves here"));
            }
            _ => {
                let cure = "give data description entries only, all in fixed format or all in free format";
                return Err(wrong(self.line, format!("expected a level number, found `{word}`"), cure));
            }
        };
        let mut entry = Entry { level, line: self.line, ..Entry::default() };
        entry.name = self.name().filter(|name| name != "filler").unwrap_or_default();
        loop {
            match &*self.next()? {
                "." => return Ok(Some(entry)),
                word => self.clause(word, &mut entry)?,
            }
        }
    }

    fn clause(&mut self, word: &str, entry: &mut Entry) -> Result<()> {
        match word {
            "IS" | "USAGE" | "SIGN" | "GLOBAL" | "EXTERNAL" => {}
            "PIC" | "PICTURE" if entry.picture.is_none() => {
                self.accept(&["IS"]);
                entry.picture = Some(self.next()?);
            }
            "REDEFINES" => entry.redefines = Some(self.needed_name(word)?),
            "OCCURS" => entry.occurs = Some(self.occurs()?),
            "ASCENDING" | "DESCENDING" | "INDEXED" => while self.name().is_some() {},
            "VALUE" => {
                self.accept(&["IS"]);
                let all = if self.accept(&["ALL"]) { "ALL " } else { "" };
                entry.value = Some(format!("{all}{}", self.next()?));
            }
            "JUST" | "JUSTIFIED" => {
                self.accept(&["RIGHT"]);
                entry.is_justified = true;
            }
            "LEADING" | "TRAILING" => {
                entry.sign = Some(match (word, self.accept(&["SEPARATE"])) {
                    ("LEADING", false) => Sign::Leading,
                    ("LEADING", true) => Sign::LeadingSeparate,
                    (_, false) => Sign::Trailing,
                    (_, true) => Sign::TrailingSeparate,
                });
                self.accept(&["CHARACTER"]);
            }
            "BLANK" => return Err(unsupported(self.line, "BLANK WHEN ZERO")),
            _ if usage(word).is_some() => entry.usage = usage(word),
            _ if word.parse::<u8>().is_ok() => {
                let cure = "end the entry with one, within column 72 in fixed format";
                return Err(wrong(entry.line, "this entry has no full stop", cure));
            }
            _ => return Err(unsupported(self.line, format!("`{word}`"))),
        }
        Ok(())
    }

    fn occurs(&mut self) -> Result<Occurs> {
        let first = self.count()?;
        let upper = if self.accept(&["TO"]) { Some(self.count()?) } else { None };
        let mut occurs =
            Occurs { least: upper.map_or(0, |_| first), most: upper.unwrap_or(first), depending_on: vec![] };
        self.accept(&["TIMES"]);
        if self.accept(&["DEPENDING"]) {
            self.accept(&["ON"]);
            occurs.depending_on.push(self.needed_name("DEPENDING ON")?);
            while self.accept(&["OF", "IN"]) {
                occurs.depending_on.push(self.needed_name("DEPENDING ON")?);
            }
        }
        if occurs.most == 0 || occurs.least > occurs.most || (upper.is_some() && occurs.depending_on.is_empty()) {
            return Err(wrong(self.line, "this OCCURS has no size", "write OCCURS 5, or OCCURS 0 TO 5 DEPENDING ON N"));
        }
        Ok(occurs)
    }
}
