//! Reading a query's own ORDER BY, so that ordering it by key cannot lose that order.

use super::{Kind, Token};

/// The result columns that the outermost ORDER BY names, each with whether it descends.
/// Fails with the first term that is anything else.
pub(crate) fn ordered_columns(tokens: &[Token<'_>], names: &[&str]) -> Result<Vec<(usize, bool)>, String> {
    let mut tokens = tokens;
    while let [rest @ .., last] = tokens
        && last.is(";")
    {
        tokens = rest;
    }
    while let [first, inside @ .., _] = tokens
        && first.is("(")
        && inside.iter().all(|token| token.depth > first.depth)
    {
        tokens = inside;
    }
    let depth = tokens.first().map_or(0, |first| first.depth);
    let clause = |start: &str, ends: &[&str]| {
        let from = tokens.iter().position(|token| token.depth == depth && token.is(start))? + 1;
        let length = tokens[from..].iter().position(|token| token.depth == depth && token.is_any(ends));
        Some(&tokens[from..length.map_or(tokens.len(), |length| from + length)])
    };
    let is_comma = |token: &Token<'_>| token.depth == depth && token.is(",");
    let Some([_by, terms @ ..]) = clause("ORDER", &["LIMIT", "OFFSET", "FETCH", "FOR", "LOCK"]) else {
        return Ok(Vec::new());
    };
    let selected = match clause("SELECT", &["FROM"]).unwrap_or_default() {
        [first, rest @ ..] if first.is_any(&["DISTINCT", "ALL"]) => rest,
        all => all,
    };
    let selected: Vec<_> = selected.split(is_comma).collect();
    let column = |whole: &[Token<'_>]| {
        // Keys are never NULL, so where NULLs would go does not matter.
        let term = match whole {
            [term @ .., nulls, _] if nulls.is("NULLS") => term,
            term => term,
        };
        let (term, descends) = match term {
            [term @ .., last] if last.is_any(&["ASC", "DESC"]) => (term, last.is("DESC")),
            term => (term, false),
        };
        let spelled = || whole.iter().map(|token| token.text).collect::<Vec<_>>().join(" ").replace(" . ", ".");
        Ok((resolve(term, &selected, names).ok_or_else(spelled)?, descends))
    };
    terms.split(is_comma).map(column).collect()
}

fn resolve(term: &[Token<'_>], selected: &[&[Token<'_>]], names: &[&str]) -> Option<usize> {
    let named = |token: &Token<'_>| super::find_name(&token.name()?, names.iter().copied());
    let same = |one: &[Token<'_>], other: &[Token<'_>]| {
        let is_same = |(a, b): (&Token<'_>, &Token<'_>)| a.text == b.text || (a.kind == Kind::Word && a.is(b.text));
        one.len() == other.len() && one.iter().zip(other).all(is_same)
    };
    if let [only] = term
        && let Some(index) = only.text.parse::<usize>().map_or_else(|_| named(only), |number| number.checked_sub(1))
    {
        return Some(index).filter(|index| *index < names.len());
    }
    let selects = |item: &&[Token<'_>]| match *item {
        [expression @ .., word, _] if word.is("AS") => same(expression, term),
        [expression @ .., alias] if same(expression, term) => alias.kind != Kind::Symbol,
        // `SELECT id ... ORDER BY c.id`
        [only] if matches!(term, [_, dot, _] if dot.is(".")) => same(std::slice::from_ref(only), &term[2..]),
        whole => same(whole, term),
    };
    let has_star = |item: &&[Token<'_>]| item.last().is_some_and(|last| last.is("*"));
    match (selected.iter().position(selects), term) {
        (Some(index), _) if !selected[..index].iter().any(has_star) => Some(index),
        (Some(index), _) if !selected[index..].iter().any(has_star) => {
            (names.len() + index).checked_sub(selected.len())
        }
        (None, [table, dot, name]) if dot.is(".") => {
            let covers = |item: &&[Token<'_>]| has_star(item) && (item.len() == 1 || item[0].is(table.text));
            named(name).filter(|_| selected.iter().any(covers))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::dialect::Dialect;

    #[test]
    fn terms_are_tied_to_result_columns_or_refused() {
        let order = |sql| super::ordered_columns(&crate::text::scan(sql, Dialect::Postgres).unwrap(), &["a", "b"]);
        assert_eq!(order("SELECT a, row_number() OVER (ORDER BY z) b FROM t"), Ok(vec![]));
        assert_eq!(order("SELECT a, b FROM t ORDER BY B DESC NULLS LAST, 1 LIMIT 5;"), Ok(vec![(1, true), (0, false)]));
        assert_eq!(
            order("(SELECT t.x AS a, f(y, 1) b FROM t ORDER BY f(y, 1), t.x)"),
            Ok(vec![(1, false), (0, false)])
        );
        assert_eq!(order("SELECT t.* FROM t, u ORDER BY t.b"), Ok(vec![(1, false)]));
        assert_eq!(order("SELECT t.a, t.b FROM t, u ORDER BY u.a"), Err("u.a".to_owned()));
        assert_eq!(order("SELECT a, b FROM t ORDER BY a COLLATE \"C\""), Err("a COLLATE \"C\"".to_owned()));
    }
}
