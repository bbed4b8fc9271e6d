//! A query, its columns and its key; and the SQL that reads it in key order from any point.

use serde_json::Value as Json;
use sprag_core::column::{Columns, Scalar, Type};
use sprag_core::settings::Code;
use sprag_core::{Error, Result, did_you_mean};

use super::key;
use crate::connection::{Link, ResultColumn, blameless};
use crate::dialect::Dialect;
use crate::mapper::{Mapping, Statement};
use crate::packed::Packed;
use crate::text::{Template, find_name, ordered_columns, scan};

/// A column that the reader gives.
#[derive(Clone, Debug)]
pub(super) struct Picked {
    pub name: String,
    /// Its place in the query's own result.
    pub index: usize,
    pub result: ResultColumn,
}

#[derive(Clone, Debug)]
pub(super) struct Selection {
    pub dialect: Dialect,
    pub code: Code,
    pub sql: Template,
    pub columns: Vec<Picked>,
    /// The names of all the query's own columns.
    result_names: Vec<String>,
    /// Indexes into `columns`, in the order of sorting, each with whether it descends. Empty if there is no key.
    pub key: Vec<(usize, bool)>,
}

impl Selection {
    pub fn describe(link: &Link, statement: &Statement, sql: Template) -> Result<Self> {
        let code = statement.code.clone();
        let here = |error: Error| blameless(error).at(code.place.clone());
        let results = link.with(|connection| connection.describe(&sql)).map_err(here)?.columns;
        let result_names: Vec<String> = results.iter().map(|column| column.name.clone()).collect();
        let pick = |index: usize, name: &str| Picked { name: name.to_owned(), index, result: results[index].clone() };
        let as_is = (0..results.len()).map(|index| pick(index, &result_names[index]));
        let columns: Vec<Picked> = match &statement.result {
            Mapping::All => as_is.collect(),
            Mapping::First => as_is.take(1).collect(),
            Mapping::Properties { pairs, others } => {
                let names = result_names.iter().map(String::as_str);
                let mapped = pairs.iter().map(|(column, property)| match find_name(column, names.clone()) {
                    Some(index) => Ok(pick(index, property)),
                    None => Err(code
                        .error(format!("the result map names the column `{column}`, which the statement does not give"))
                        .with_cure(did_you_mean(column, names.clone()))),
                });
                let mapped: Vec<Picked> = mapped.collect::<Result<_>>()?;
                let rest = as_is.filter(|column| *others && mapped.iter().all(|other| other.index != column.index));
                mapped.iter().cloned().chain(rest).collect()
            }
        };
        if columns.is_empty() {
            return Err(code.error("this statement gives no rows").with_cure("give a SELECT"));
        }
        let mut seen = std::collections::HashSet::new();
        if let Some(twice) = columns.iter().find(|column| !seen.insert(&column.name)) {
            return Err(code
                .error(format!("the query has two columns named `{}`", twice.name))
                .with_cure("rename one with AS"));
        }
        Ok(Self { dialect: link.database.dialect, code, sql, columns, result_names, key: Vec::new() })
    }

    pub fn find(&self, name: &str, setting: &str) -> Result<usize> {
        let names = self.columns.iter().map(|column| column.name.as_str());
        find_name(name, names.clone()).ok_or_else(|| {
            Error::fatal(format!("`{setting}` names `{name}`, which is no column of the query"))
                .with_cure(did_you_mean(name, names))
        })
    }

    /// The columns as the reader gives them, with `types` in place of the database's own.
    pub fn shape(&self, types: &Columns) -> Result<Columns> {
        let mut columns: Vec<_> = self.columns.iter().map(|column| (&column.name, column.result.ty.into())).collect();
        for (name, declared) in types.iter() {
            columns[self.find(name, "types")?].1 = declared.clone();
        }
        Ok(columns.into_iter().collect::<Columns>())
    }

    /// Takes these columns for the key: first in the order and directions of the query's ORDER BY, then as given.
    pub fn keyed_by(mut self, key: &[(usize, bool)]) -> Result<Self> {
        let refuse = |term: &str| {
            let names: Vec<_> = key.iter().map(|(column, _)| self.columns[*column].name.as_str()).collect();
            let cure = "order by key columns only, or select that value too and make it part of the key";
            self.code
                .error(format!("the query is ordered by `{term}`, which is not in its key `{}`", names.join("`, `")))
                .with_cure(cure)
        };
        let names: Vec<&str> = self.result_names.iter().map(String::as_str).collect();
        let mut order = Vec::new();
        for (index, descends) in
            ordered_columns(&scan(&self.code.text, self.dialect)?, &names).map_err(|term| refuse(&term))?
        {
            match key.iter().find(|(column, _)| self.columns[*column].index == index) {
                Some((column, _)) if self.columns[*column].result.sorts_apart => {
                    return Err(self
                        .code
                        .error(format!("the order of the enum `{}` cannot be resumed", names[index]))
                        .with_cure("select it as `COLUMN + 0` and order by that, or leave the ORDER BY out"));
                }
                Some((column, _)) => order.push((*column, descends)),
                // After the whole key, a further term changes nothing.
                None if order.len() >= key.len() => {}
                None => return Err(refuse(names[index])),
            }
        }
        for (column, descends) in order.iter().chain(key) {
            if self.key.iter().all(|(other, _)| other != column) {
                self.key.push((*column, *descends));
            }
        }
        Ok(self)
    }

    /// The key's columns, in the order in which they are selected.
    pub fn key_columns(&self) -> impl Iterator<Item = (usize, &Picked)> {
        self.columns.iter().enumerate().filter(|(index, _)| self.key.iter().any(|(column, _)| column == index))
    }

    /// A row's key: an object, or the lone value if the key has one column.
    pub fn key_of(&self, rows: &Packed, row: usize) -> Json {
        let part = |column: usize| key::to_json(rows.value(row, column));
        match self.key[..] {
            [(column, _)] => part(column),
            _ => self.key_columns().map(|(index, column)| (column.name.clone(), part(index))).collect(),
        }
    }

    /// A saved key as values to bind, each with its column's index.
    pub fn restore(&self, saved: &Json) -> Result<Vec<(usize, Scalar)>> {
        let (names, types): (Vec<&str>, Vec<Type>) =
            self.key_columns().map(|(_, it)| (it.name.as_str(), it.result.ty)).unzip();
        let parts = self.key_columns().zip(key::parts(saved, &names, &types)?);
        parts
            .map(|((index, column), part)| {
                Ok((index, key::restore(part, &column.name, column.result.ty, self.dialect)?))
            })
            .collect()
    }

    fn sorted(&self, column: usize) -> String {
        let ResultColumn { name, sorts_apart, .. } = &self.columns[column].result;
        let name = format!("sprag_rows.{}", self.dialect.quote(name));
        if *sorts_apart { format!("CONCAT({name})") } else { name }
    }

    pub fn order(&self) -> String {
        let term = |(column, descends): &(usize, bool)| self.sorted(*column) + if *descends { " DESC" } else { "" };
        self.key.iter().map(term).collect::<Vec<_>>().join(", ")
    }

    /// The condition that a row comes after `key`: a tuple comparison, spelled out for mixed directions and so
    /// that every database can use an index.
    fn follows(&self, key: &[(usize, Scalar)]) -> Template {
        let compare = |sql: Template, column: usize, sign: &str| {
            let mut sql = sql.sql(format!("{} {sign} ", self.sorted(column)));
            for (_, value) in key.iter().filter(|(other, _)| *other == column) {
                sql = match &self.columns[column].result.cast {
                    Some(cast) => sql.sql("CAST(").value(value.clone()).sql(format!(" AS {cast})")),
                    None => sql.value(value.clone()),
                };
            }
            sql
        };
        let mut sql = Template::from("(");
        for (position, (column, descends)) in self.key.iter().enumerate() {
            let [from, past] = if *descends { ["<=", "<"] } else { [">=", ">"] };
            sql = if position + 1 < self.key.len() {
                compare(compare(sql, *column, from).sql(" AND ("), *column, past).sql(" OR ")
            } else {
                compare(sql, *column, past)
            };
        }
        sql.sql(")".repeat(self.key.len()))
    }

    /// `SELECT list FROM query`, for the rows after one key and up to another.
    pub fn between(
        &self,
        list: &str,
        after: Option<&[(usize, Scalar)]>,
        until: Option<&[(usize, Scalar)]>,
    ) -> Template {
        let mut sql = Template::from(format!("SELECT {list} FROM (")).append(&self.sql).sql(") sprag_rows WHERE 1 = 1");
        for (joint, key) in [(" AND ", after), (" AND NOT ", until)] {
            if let Some(key) = key {
                sql = sql.sql(joint).append(&self.follows(key));
            }
        }
        sql
    }

    pub fn list(&self) -> String {
        self.dialect.quote_all(self.columns.iter().map(|column| &column.result.name), ", ")
    }

    /// Fails if any key is NULL, or stands twice by the database's own comparison.
    pub fn require_unique(&self, link: &Link) -> Result<()> {
        let names: Vec<_> = self.key_columns().map(|(_, column)| self.dialect.quote(&column.result.name)).collect();
        let (list, nulls) = (names.join(", "), names.join(" IS NULL OR "));
        let sql = self
            .between(&list, None, None)
            .sql(format!(" GROUP BY {list} HAVING count(*) > 1 OR {nulls} IS NULL LIMIT 1"));
        let found = link.with(|connection| connection.rows(&sql))?;
        if found.len() == 0 {
            return Ok(());
        }
        Err(self.unusable(found.row(0).map(key::to_json).collect()))
    }

    /// The error for a key that holds a NULL, or else is repeated.
    pub fn unusable(&self, parts: Vec<Json>) -> Error {
        let fault = if parts.contains(&Json::Null) { "holds a NULL" } else { "is repeated" };
        let parts: Vec<_> =
            self.key_columns().zip(parts).map(|((_, column), part)| format!("{} = {part}", column.name)).collect();
        Error::fatal(format!("the key {} {fault}, so a resume could lose rows", parts.join(", ")))
            .with_cure("make the key unique and never NULL: add a column to it, or narrow the query")
            .at(self.code.place.clone())
    }
}
