//! What a writer may do to its database, so that the same step's reader does not take it for input.

use crate::text::Token;

#[derive(Clone, Debug, Default)]
pub(crate) struct Effect {
    /// The tables that it changes.
    pub tables: Vec<String>,
    pub inserts: bool,
    /// The columns that its updates may set.
    pub sets: Vec<String>,
}

impl Effect {
    pub fn of_statement(tokens: &[Token<'_>]) -> Self {
        let mut effect = Self::default();
        let mut setting = false;
        for (index, token) in tokens.iter().enumerate() {
            let rest = &tokens[index + 1..];
            if token.is_any(&["INTO", "UPDATE"]) {
                let qualified = rest.get(1).is_some_and(|next| next.is("."));
                effect.tables.extend(rest.get(if qualified { 2 } else { 0 }).and_then(Token::name).map(Into::into));
                effect.inserts |= token.is("INTO");
            }
            setting = token.is("SET") || (setting && !(token.depth == 0 && token.is_any(&["FROM", "WHERE"])));
            if setting && token.depth == 0 && rest.first().is_some_and(|next| next.is("=")) {
                effect.sets.extend(token.name().map(Into::into));
            }
        }
        effect
    }

    /// Whether a query with these tokens and key columns may come to see keys that this writer made.
    pub fn may_add_keys(&self, query: &[Token<'_>], key: &[&str]) -> bool {
        let is_among = |name: &str, names: &[String]| names.iter().any(|other| other.eq_ignore_ascii_case(name));
        query.iter().filter_map(Token::name).any(|name| is_among(&name, &self.tables))
            && (self.inserts || key.iter().any(|column| is_among(column, &self.sets)))
    }
}
