//! Cutting SQL into tokens, so that nothing inside a literal or a comment is taken for code.

use std::borrow::Cow;

use sprag_core::{Error, Result};

use crate::dialect::Dialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A keyword, a bare name or a number.
    Word,
    QuotedName,
    Literal,
    /// `:name` or `:"any name"`.
    Marker,
    Symbol,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
    /// How many brackets are open around it.
    pub depth: usize,
}

impl<'a> Token<'a> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether it is this keyword or symbol.
    pub fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    pub fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    /// The name that it spells, without quotes or colon.
    pub fn name(&self) -> Option<Cow<'a, str>> {
        let text = match self.kind {
            Kind::Word | Kind::QuotedName => self.text,
            Kind::Marker => &self.text[1..],
            Kind::Literal | Kind::Symbol => return None,
        };
        Some(match text.as_bytes()[0] {
            b'[' => text[1..text.len() - 1].into(),
            b'"' | b'`' => text[1..text.len() - 1].replace(&text[..1].repeat(2), &text[..1]).into(),
            _ => text.into(),
        })
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// The tokens of `sql`, less white space and comments.
pub(crate) fn scan(sql: &str, dialect: Dialect) -> Result<Vec<Token<'_>>> {
    let (mysql, postgres) = (dialect == Dialect::MySql, dialect == Dialect::Postgres);
    let (mut tokens, mut start, mut depth) = (Vec::new(), 0, 0usize);
    while start < sql.len() {
        let rest = &sql.as_bytes()[start..];
        let word = |from: usize| from + rest[from..].iter().take_while(|b| is_word_byte(**b) || **b == b'$').count();
        let line = || Some(rest.iter().position(|byte| *byte == b'\n').unwrap_or(rest.len()));
        // The colon of an array slice, as in `a[1:n]`, or of a label follows its operand directly.
        let may_mark = start == 0 || !is_word_byte(sql.as_bytes()[start - 1]);
        let (kind, length) = match rest {
            [space, ..] if space.is_ascii_whitespace() => (None, Some(1)),
            [b'-', b'-', after @ ..] if !mysql || after.first().is_none_or(u8::is_ascii_whitespace) => (None, line()),
            [b'#', ..] if mysql => (None, line()),
            [b'/', b'*', b'!', ..] if mysql => (Some(Kind::Literal), comment(rest, false)),
            [b'/', b'*', ..] => (None, comment(rest, postgres)),
            [b'\'', ..] => (Some(Kind::Literal), quoted(rest, mysql)),
            [b'e' | b'E', b'\'', ..] if postgres => (Some(Kind::Literal), quoted(&rest[1..], true).map(|n| n + 1)),
            [b'"', ..] => (Some(Kind::QuotedName), quoted(rest, mysql)),
            [b'`', ..] if !postgres => (Some(Kind::QuotedName), quoted(rest, false)),
            [b'[', ..] if dialect == Dialect::Sqlite => {
                (Some(Kind::QuotedName), sql[start..].find(']').map(|end| end + 1))
            }
            [b'$', ..] if postgres && let Some(tag) = dollar_tag(&sql[start..]) => {
                (Some(Kind::Literal), sql[start + tag.len()..].find(tag).map(|end| end + 2 * tag.len()))
            }
            [b':', b':', ..] => (Some(Kind::Symbol), Some(2)),
            [b':', b'"', ..] if may_mark => (Some(Kind::Marker), quoted(&rest[1..], false).map(|n| n + 1)),
            [b':', first, ..] if may_mark && is_word_byte(*first) && !first.is_ascii_digit() => {
                (Some(Kind::Marker), Some(word(1)))
            }
            [first, ..] if is_word_byte(*first) => (Some(Kind::Word), Some(word(0))),
            _ => (Some(Kind::Symbol), Some(1)),
        };
        let length = length.ok_or_else(|| {
            let line = sql[..start].matches('\n').count() + 1;
            Error::bad_job(format!("a quote or comment that opens in line {line} of the SQL is never closed"))
                .with_cure("close it")
        })?;
        let text = &sql[start..start + length];
        depth = depth.saturating_sub(usize::from(matches!(text, ")" | "]")));
        tokens.extend(kind.map(|kind| Token { kind, text, start, depth }));
        depth += usize::from(matches!(text, "(" | "["));
        start += length;
    }
    Ok(tokens)
}

/// The length of the quoted text that starts `text`. A doubled quote does not end it.
fn quoted(text: &[u8], backslash_escapes: bool) -> Option<usize> {
    let mut at = 1;
    loop {
        at += match *text.get(at)? {
            b'\\' if backslash_escapes => 2,
            byte if byte != text[0] => 1,
            _ if text.get(at + 1) == Some(&text[0]) => 2,
            _ => return Some(at + 1),
        };
    }
}

fn comment(text: &[u8], nests: bool) -> Option<usize> {
    let (mut at, mut open) = (2, 1);
    while open > 0 {
        (at, open) = match text.get(at..at + 2)? {
            b"*/" => (at + 2, open - 1),
            b"/*" if nests => (at + 2, open + 1),
            _ => (at + 1, open),
        };
    }
    Some(at)
}

/// The `$$` or `$tag$` that starts `text`.
fn dollar_tag(text: &str) -> Option<&str> {
    let end = 1 + text.bytes().skip(1).take_while(|byte| is_word_byte(*byte)).count();
    (text[end..].starts_with('$') && !text[1..].starts_with(|c: char| c.is_ascii_digit())).then(|| &text[..=end])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn markers(sql: &str, dialect: Dialect) -> Vec<String> {
        let tokens = scan(sql, dialect).unwrap();
        tokens.iter().filter(|token| token.kind == Kind::Marker).map(|token| token.name().unwrap().into()).collect()
    }

    #[test]
    fn only_markers_in_code_count() {
        let sql =
            r#"SELECT ':a''s', ":b", x::int, y[1:n], $f$ :c $f$, E'\' :d', :é, :"a b" /* :e /* :f */ :g */ -- :h"#;
        assert_eq!(markers(sql, Dialect::Postgres), ["é", "a b"]);
        assert_eq!(markers(r"SELECT 'a\' :b', `:c`, @v:=1, 2--:d # :e", Dialect::MySql), ["d"]);
        assert_eq!(markers(r"SELECT 'a\', :b, [:c]", Dialect::Sqlite), ["b"]);
    }

    #[test]
    fn any_text_scans_or_is_refused() {
        let pieces = ["'", "\"", "`", "\\", "$", ":", "é", "/*", "*/", "--", "\n", "[", "]", "(", ")", "e", "#", " "];
        let mut random = fastrand::Rng::with_seed(3);
        for dialect in [Dialect::Postgres, Dialect::MySql, Dialect::Sqlite].repeat(3000) {
            let sql: String = (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            for token in scan(&sql, dialect).unwrap_or_default() {
                assert_eq!(&sql[token.start..token.end()], token.text);
                assert!(token.name().is_none_or(|name| name.len() <= token.text.len()));
            }
        }
    }
}
