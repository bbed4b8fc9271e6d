//! Just enough of CQL's grammar to find markers and clauses. The server does the real parsing.

use scylla::statement::prepared::PreparedStatement;
use sprag_core::column::Scalar;
use sprag_core::settings::Code;
use sprag_core::{Params, Result, did_you_mean};

use crate::value::Encoder;

/// Functions that give another value each time, without their underscores.
const VOLATILE: [&str; 6] = ["now", "uuid", "currenttimestamp", "currentdate", "currenttime", "currenttimeuuid"];

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// A keyword, number or bare name, in lower case.
    Word(String),
    /// A name in double quotes, without them.
    Quoted(String),
    /// `:name`, or `?`.
    Marker(Option<String>),
    /// A string.
    Literal,
    Symbol(char),
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    /// Its text, after a space if any space or comment came before it. A marker's is `?`.
    text: String,
    /// How many brackets stand open around it.
    pub depth: usize,
}

impl Token {
    pub fn is(&self, word: &str) -> bool {
        matches!(&self.kind, Kind::Word(text) if text == word)
    }

    pub fn is_symbol(&self, symbols: &str) -> bool {
        matches!(self.kind, Kind::Symbol(symbol) if symbols.contains(symbol))
    }

    pub fn name(&self) -> Option<&str> {
        match &self.kind {
            Kind::Word(name) | Kind::Quoted(name) => Some(name),
            _ => None,
        }
    }
}

/// Cuts code into tokens, leaving out comments.
pub fn lex(code: &Code) -> Result<Vec<Token>> {
    let (mut tokens, mut open, mut spaced) = (Vec::<Token>::new(), Vec::new(), true);
    let mut rest = code.text.as_str();
    let unclosed = |what| code.error(format!("{what} is never closed")).with_cure("mend the CQL");
    while let Some(first) = rest.chars().next() {
        let closed_by = |end: &str| rest[2..].find(end).map(|at| at + 4);
        // In `{name:true}` the colon follows a key, and marks nothing.
        let follows_key = open.last() == Some(&'{')
            && tokens.last().is_some_and(|last| !matches!(last.kind, Kind::Symbol(_)) || last.is_symbol(")]}"));
        let (kind, length) = match first {
            _ if first.is_whitespace() => (None, first.len_utf8()),
            _ if rest.starts_with("--") || rest.starts_with("//") => (None, rest.find('\n').unwrap_or(rest.len())),
            _ if rest.starts_with("/*") => (None, closed_by("*/").ok_or_else(|| unclosed("a comment"))?),
            _ if rest.starts_with("$$") => (Some(Kind::Literal), closed_by("$$").ok_or_else(|| unclosed("a string"))?),
            '\'' => (Some(Kind::Literal), quoted_length(rest, '\'').ok_or_else(|| unclosed("a string"))?),
            '"' => {
                let length = quoted_length(rest, '"').ok_or_else(|| unclosed("a quoted name"))?;
                (Some(Kind::Quoted(rest[1..length - 1].replace("\"\"", "\""))), length)
            }
            '?' => (Some(Kind::Marker(None)), 1),
            ':' if !follows_key && rest[1..].starts_with(|next: char| next.is_alphabetic() || next == '_') => {
                let length = 1 + word_length(&rest[1..]);
                (Some(Kind::Marker(Some(rest[1..length].to_owned()))), length)
            }
            _ => match word_length(rest) {
                0 => (Some(Kind::Symbol(first)), first.len_utf8()),
                length => (Some(Kind::Word(rest[..length].to_lowercase())), length),
            },
        };
        let was_spaced = std::mem::replace(&mut spaced, kind.is_none());
        if let Some(kind) = kind {
            if matches!(kind, Kind::Symbol(')' | ']' | '}')) {
                open.pop();
            }
            let text = if matches!(kind, Kind::Marker(_)) { "?" } else { &rest[..length] };
            let depth = open.len();
            if matches!(kind, Kind::Symbol('(' | '[' | '{')) {
                open.push(first);
            }
            tokens.push(Token { kind, text: format!("{}{text}", if was_spaced { " " } else { "" }), depth });
        }
        rest = &rest[length..];
    }
    Ok(tokens)
}

fn word_length(text: &str) -> usize {
    text.find(|next: char| !next.is_alphanumeric() && next != '_').unwrap_or(text.len())
}

fn quoted_length(text: &str, quote: char) -> Option<usize> {
    let mut length = 0;
    // A doubled quote reads as the end of one piece and the start of the next.
    while text[length..].starts_with(quote) {
        length += text[length + 1..].find(quote)? + 2;
    }
    Some(length)
}

/// The statements of code, which semicolons part. A batch is one statement.
pub fn statements(code: &Code) -> Result<Vec<Vec<Token>>> {
    let (mut all, mut current) = (Vec::new(), Vec::<Token>::new());
    for token in lex(code)? {
        let in_batch = current.first().is_some_and(|first| first.is("begin"))
            && !matches!(&current[..], [.., apply, batch] if apply.is("apply") && batch.is("batch"));
        if token.is_symbol(";") && !in_batch {
            all.push(std::mem::take(&mut current));
        } else {
            current.push(token);
        }
    }
    all.push(current);
    all.retain(|statement| !statement.is_empty());
    Ok(all)
}

/// The one statement of code, which must start with one of `verbs`.
pub fn statement(code: &Code, verbs: &[&str]) -> Result<Vec<Token>> {
    match <[_; 1]>::try_from(statements(code)?) {
        Ok([only]) if verbs.iter().any(|verb| only[0].is(verb)) => Ok(only),
        _ => Err(code
            .error(format!("this must be one {} statement", verbs.join(" or ").to_uppercase()))
            .with_cure("other CQL belongs in a step with a `task:`")),
    }
}

/// The tokens as CQL, with `?` for every marker.
pub fn text(tokens: &[Token]) -> String {
    tokens.iter().map(|token| token.text.as_str()).collect::<String>().trim_start().to_owned()
}

/// The index of the first of these keywords outside brackets.
pub fn find(tokens: &[Token], words: &[&str]) -> Option<usize> {
    tokens.iter().position(|token| token.depth == 0 && words.iter().any(|word| token.is(word)))
}

/// Each marker's name; `None` for `?`.
pub fn markers(tokens: &[Token]) -> impl Iterator<Item = Option<&str>> {
    tokens.iter().filter_map(|token| match &token.kind {
        Kind::Marker(name) => Some(name.as_deref()),
        _ => None,
    })
}

/// The names of the functions that are called, without underscores.
pub fn calls(tokens: &[Token]) -> impl Iterator<Item = String> {
    tokens.windows(2).filter(|pair| pair[1].is_symbol("(")).filter_map(|pair| Some(pair[0].name()?.replace('_', "")))
}

/// The first function called that gives another value each time. All of them take no arguments.
pub fn volatile_call(tokens: &[Token]) -> Option<String> {
    let bare = tokens.windows(3).filter(|call| call[2].is_symbol(")"));
    bare.flat_map(|call| calls(&call[..2])).find(|name| VOLATILE.contains(&name.as_str()))
}

/// The columns that are added to, taken from or indexed, rather than set as a whole.
pub fn edited_columns(tokens: &[Token]) -> impl Iterator<Item = &str> {
    tokens.windows(2).filter(|pair| pair[0].depth == 0).filter_map(|pair| match pair {
        [column, next] if next.is_symbol("+-[") => column.name(),
        [before, column] if before.is_symbol("+") => column.name(),
        _ => None,
    })
}

pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The job parameter that each marker names.
pub fn parameters<'a>(code: &Code, tokens: &[Token], params: &'a Params) -> Result<Vec<&'a Scalar>> {
    let find = |name: Option<&str>| {
        let name = name.ok_or_else(|| code.error("`?` names no parameter").with_cure("write it as `:name`"))?;
        params.get(name).ok_or_else(|| {
            code.error(format!("`:{name}` is no parameter of the job")).with_cure(did_you_mean(name, params.keys()))
        })
    };
    markers(tokens).map(find).collect()
}

/// The cells for a statement's first markers, each of the type that the server wants there.
pub fn bind(statement: &PreparedStatement, parameters: &[&Scalar]) -> Result<Vec<u8>> {
    let mut cells = Vec::new();
    for (spec, parameter) in statement.get_variable_col_specs().iter().zip(parameters) {
        Encoder::new(spec, None).push_parameter(parameter, &mut cells)?;
    }
    Ok(cells)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markers_are_found_outside_strings_comments_and_literal_keys() {
        let code = "UPDATE t SET a = ':no''; :no', \"b:no\" = {on:true, 'k'::one}, -- :no\n c = $$ :no $$ /* :no */ \
                    WHERE d IN (:Two,?);";
        let tokens = statement(&code.into(), &["update"]).unwrap();
        assert_eq!(markers(&tokens).collect::<Vec<_>>(), [Some("one"), Some("Two"), None]);
        let sent = "UPDATE t SET a = ':no''; :no', \"b:no\" = {on:true, 'k':?}, c = $$ :no $$ WHERE d IN (?,?)";
        assert_eq!(text(&tokens), sent);
    }

    #[test]
    fn a_batch_is_one_statement() {
        let code = "TRUNCATE t; BEGIN BATCH DELETE FROM a WHERE k = 1; DELETE FROM b WHERE k = 1; APPLY BATCH;; DROP x";
        assert_eq!(statements(&code.into()).unwrap().iter().map(|tokens| tokens.len()).collect::<Vec<_>>(), [2, 20, 2]);
    }

    #[test]
    fn no_text_makes_the_lexer_panic() {
        let mut random = fastrand::Rng::with_seed(4);
        let pieces = ["'", "\"", "$", "-", "/", "*", ":", "é", "a", " ", "{", ")", ";", "\n", "?"];
        let lexed = (0..20_000).filter(|_| {
            let code: String = (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            statements(&code.into()).is_ok()
        });
        assert!((1..20_000).contains(&lexed.count()));
    }
}
