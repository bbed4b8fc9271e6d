use sprag_core::ErrorKind;
use sprag_expr::Select;

use crate::{apply, batch, each_row};

fn nested(before: &str, after: &str, depth: usize) -> String {
    format!("{}n{}", before.repeat(depth), after.repeat(depth))
}

const FORMS: [(&str, &str); 7] = [
    ("(", ")"),
    ("", " + 0"),
    ("", "::int"),
    ("coalesce(", ", 0)"),
    ("CASE WHEN n > 0 THEN ", " END"),
    ("length(", ")"),
    ("floor(", ")"),
];

#[test]
fn the_deepest_expression_runs_on_an_ordinary_stack() {
    for (before, after) in FORMS {
        assert_eq!(each_row(&nested(before, after, 126), &batch(&["n int"], &["1"])), ["1"], "{before}{after}");
    }
}

#[test]
fn expressions_past_a_limit_are_refused() {
    let deep = FORMS.iter().flat_map(|(before, after)| [129, 2500].map(|depth| nested(before, after, depth)));
    let others = [nested("", "+1", 32_000), nested("NOT ", "", 200), nested("abs(", ")", 60), "1".repeat(70_000)];
    for expression in deep.chain(others) {
        let error = apply(&Select::named([("x", &expression)]), &batch(&["n int"], &["1"])).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::BadJob);
        assert!(error.cure().unwrap().contains("`set`"), "{error}");
    }
}

#[test]
fn a_long_list_is_no_deep_expression() {
    let list: Vec<_> = (0..5000).map(|item| (item * 2).to_string()).collect();
    let input = batch(&["n int"], &["9998", "9999"]);
    assert_eq!(each_row(&format!("n IN ({})", list.join(", ")), &input), ["true", "false"]);
}

/// A parser that backtracks would take for ever over these.
#[test]
fn deep_nonsense_is_refused() {
    let openers =
        ["(", "NOT ", "CAST(", "INTERVAL ", "floor(", "position(", "trim(", "n IN (", "ARRAY<", "CASE ", "- "];
    for (opener, depth) in openers.iter().flat_map(|opener| [(opener, 60), (opener, 6000)]) {
        let expression = format!("{}+ ,{}", opener.repeat(depth), " END".repeat(depth.min(60)));
        let error = apply(&Select::named([("x", expression)]), &batch(&["n int"], &["1"])).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::BadJob);
    }
}
