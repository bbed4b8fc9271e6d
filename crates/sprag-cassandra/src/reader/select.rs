//! Taking a `SELECT` apart, to see whether it can be taken up after any row.

use crate::cql::{self, Token};
use crate::table::{Role, Table};

/// Functions of one row. Any other may be an aggregate, whose result would change with the ranges.
const ROW_FUNCTIONS: [&str; 10] = [
    "cast",
    "token",
    "ttl",
    "writetime",
    "maxwritetime",
    "tojson",
    "todate",
    "totimestamp",
    "tounixtimestamp",
    "blobastext",
];

/// CQL, with the cells of its markers.
#[derive(Clone, Default)]
pub struct Fragment {
    pub text: String,
    pub cells: Vec<u8>,
}

/// How a condition limits a column of the key.
#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    Equal,
    Above,
    Below,
}

/// One condition of the `WHERE` clause.
pub struct Relation {
    pub fragment: Fragment,
    /// The column of the primary key that it is about, by index.
    pub key: Option<(usize, Limit)>,
}

/// A query whose rows come in the order of token and key, each made from one row of the table.
pub struct Select {
    /// The query up to the end of the table's name, with any key column that it lacked added to the selection.
    pub head: String,
    pub relations: Vec<Relation>,
    /// For each column of the primary key, its index in a row.
    pub key_cells: Vec<usize>,
    /// Whether the conditions name one partition. Otherwise they say nothing of the partition key.
    pub is_one_partition: bool,
}

impl Select {
    /// `parameters` holds the cell of each marker; `star` names the columns that `*` gave.
    pub fn parse(tokens: &[Token], table: &Table, star: &[&str], parameters: &[u8]) -> Option<Self> {
        let from = cql::find(tokens, &["from"])?;
        let end = cql::find(tokens, &["allow"]).unwrap_or(tokens.len());
        let conditions = cql::find(tokens, &["where"]).unwrap_or(end);
        let selection = tokens.get(1..from)?;
        let is_modifier = |token: &Token| token.is("distinct") || token.is("json");
        let reshapes = |pair: &[Token]| pair[0].is("limit") || pair[1].is("by") && !pair[0].is_symbol(",");
        if selection.first().is_some_and(is_modifier)
            || tokens[from..].windows(2).any(reshapes)
            || cql::markers(selection).next().is_some()
            || cql::calls(selection).any(|name| !ROW_FUNCTIONS.contains(&name.as_str()))
        {
            return None;
        }

        let mut selectors: Vec<String> = match selection {
            [only] if only.is_symbol("*") => star.iter().map(|name| cql::quote(name)).collect(),
            _ => (selection.split(|token| token.depth == 0 && token.is_symbol(",")))
                .map(|selector| match selector {
                    [only] if only.name().and_then(|name| table.column(name)).is_some() => only.name().map(cql::quote),
                    _ => Some(cql::text(selector)),
                })
                .collect::<Option<_>>()?,
        };
        let mut key_cells = Vec::new();
        for name in table.columns.iter().filter(|column| column.is_key()).map(|column| cql::quote(&column.name)) {
            key_cells.push(selectors.iter().position(|selector| *selector == name).unwrap_or_else(|| {
                selectors.push(name);
                selectors.len() - 1
            }));
        }

        let mut parameters = crate::cells::Cells(parameters);
        let mut relations = Vec::new();
        let conditions = tokens.get(conditions + 1..end).into_iter();
        for relation in conditions.flat_map(|all| all.split(|token| token.depth == 0 && token.is("and"))) {
            let mut fragment = Fragment { text: cql::text(relation), cells: Vec::new() };
            let cells = parameters.by_ref().take(cql::markers(relation).count());
            cells.for_each(|cell| crate::cells::push(&mut fragment.cells, cell));
            relations.push(Relation { fragment, key: limit_on_key(relation, table)? });
        }

        let partition_columns = table.with_role(Role::PartitionKey).count();
        let on_partition = relations.iter().filter_map(|relation| relation.key).filter(|key| key.0 < partition_columns);
        let limits: Vec<Limit> = on_partition.map(|(_, limit)| limit).collect();
        let is_one_partition = limits == vec![Limit::Equal; partition_columns];
        let head = format!("SELECT {} FROM {}", selectors.join(", "), table.quoted());
        (partition_columns > 0 && (is_one_partition || limits.is_empty())).then_some(Self {
            head,
            relations,
            key_cells,
            is_one_partition,
        })
    }
}

/// `None` for a condition that cannot be combined with one on the key.
fn limit_on_key(relation: &[Token], table: &Table) -> Option<Option<(usize, Limit)>> {
    let [column, operator, ..] = relation else { return None };
    let index = table.columns.iter().position(|known| Some(known.name.as_str()) == column.name())?;
    if !table.columns[index].is_key() {
        return Some(None);
    }
    let limits = [("=", Limit::Equal), (">", Limit::Above), ("<", Limit::Below)];
    limits.into_iter().find(|(symbol, _)| operator.is_symbol(symbol)).map(|(_, limit)| Some((index, limit)))
}
