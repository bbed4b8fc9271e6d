//! From a syntax tree to typed nodes.

mod functions;
mod operators;

use chrono::{DateTime, Utc};
use sprag_core::column::{Type, Value};
use sprag_core::{Error, ErrorKind, Result};
use sqlparser::ast::{self, CaseWhen, CastKind, DataType, Expr, UnaryOperator};

use crate::compare::{self, Comparison};
use crate::node::Node;
use crate::number::{self, Fraction};
use crate::{coerce, parse, text, time};

/// Forms such as BETWEEN use an operand twice, so nesting them doubles the work at each level.
const MAX_OPERATIONS: usize = 100_000;

/// A name in an expression. The parts of a dotted one are joined by dots.
pub enum Name<'a> {
    Bare(&'a str),
    Parameter(&'a str),
}

pub struct Binder<'a> {
    pub names: &'a dyn Fn(Name<'_>) -> Result<Node>,
    pub now: DateTime<Utc>,
}

fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::bad_job(format!("`{what}` is not part of sprag's expressions")).with_cure("see docs/expressions.md")
}

fn negate_if(negated: bool, node: Node) -> Result<Node> {
    if negated { compare::not(node) } else { Ok(node) }
}

impl Binder<'_> {
    /// Binds a whole expression. What would fail in every row is a bad job.
    pub fn root(&self, tree: &Expr) -> Result<Node> {
        let node = self.node(tree).map_err(|error| match error.kind() {
            ErrorKind::BadRecord => error.with_kind(ErrorKind::BadJob).with_class(crate::VALUE_ERROR),
            _ => error,
        })?;
        match node.failure() {
            Some(error) => Err(error.clone().with_kind(ErrorKind::BadJob).with_class(crate::VALUE_ERROR)),
            None if node.size > MAX_OPERATIONS => {
                Err(parse::too_large(format_args!("takes more than {MAX_OPERATIONS} operations")))
            }
            None => Ok(node),
        }
    }

    fn node(&self, tree: &Expr) -> Result<Node> {
        self.fraction(tree)?.settle()
    }

    fn nodes<'t>(&self, trees: impl IntoIterator<Item = &'t Expr>) -> Result<Vec<Node>> {
        trees.into_iter().map(|tree| self.node(tree)).collect()
    }

    /// Binds a part, and leaves a division in it open.
    fn fraction(&self, tree: &Expr) -> Result<Fraction> {
        match tree {
            Expr::Nested(inner) => self.fraction(inner),
            Expr::BinaryOp { left, op, right } => self.binary(left, op, right),
            Expr::UnaryOp { op: UnaryOperator::Plus, expr } => Ok(coerce::to_number(self.node(expr)?)?.into()),
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => match &**expr {
                Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) => {
                    Ok(number::literal(&format!("-{digits}"))?.into())
                }
                _ => self.fraction(expr)?.negate(),
            },
            Expr::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Expr::Function(call) => self.function(call),
            _ => self.plain(tree).map(Fraction::from),
        }
    }

    fn plain(&self, tree: &Expr) -> Result<Node> {
        match tree {
            Expr::Identifier(name) => (self.names)(Name::Bare(&name.value)),
            Expr::CompoundIdentifier(parts) => {
                (self.names)(Name::Bare(&parts.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join(".")))
            }
            Expr::Value(value) => self.value(&value.value),
            Expr::TypedString(typed) => coerce::cast(self.value(&typed.value.value)?, type_named(&typed.data_type)?),
            Expr::Cast { kind, expr, data_type, format: None } => self.cast(kind, expr, type_named(data_type)?),
            Expr::AtTimeZone { timestamp, time_zone } => {
                time::in_zone(self.node(timestamp)?, &self.node(time_zone)?, None)
            }
            Expr::Interval(_) => Err(Error::bad_job("an interval is no value of its own")
                .with_cure("add it to a date or timestamp, or subtract it from one")),
            Expr::Extract { .. }
            | Expr::Ceil { .. }
            | Expr::Floor { .. }
            | Expr::Position { .. }
            | Expr::Substring { .. }
            | Expr::Trim { .. }
            | Expr::Overlay { .. } => self.keyword_function(tree),
            _ => self.predicate(tree),
        }
    }

    fn predicate(&self, tree: &Expr) -> Result<Node> {
        let is = |inner, truth| {
            compare::is_same(coerce::to_bool(self.node(inner)?)?, Node::literal(Type::Bool, Value::Bool(truth))?)
        };
        match tree {
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => compare::not(self.node(expr)?),
            Expr::IsNull(inner) | Expr::IsUnknown(inner) => self.fraction(inner)?.null_test(),
            Expr::IsNotNull(inner) | Expr::IsNotUnknown(inner) => compare::not(self.fraction(inner)?.null_test()?),
            Expr::IsTrue(inner) | Expr::IsFalse(inner) => is(inner, matches!(tree, Expr::IsTrue(_))),
            Expr::IsNotTrue(inner) | Expr::IsNotFalse(inner) => {
                is(inner, matches!(tree, Expr::IsNotTrue(_))).and_then(compare::not)
            }
            Expr::IsDistinctFrom(left, right) | Expr::IsNotDistinctFrom(left, right) => {
                let same = compare::is_same(self.node(left)?, self.node(right)?)?;
                negate_if(matches!(tree, Expr::IsDistinctFrom(..)), same)
            }
            Expr::InList { expr, list, negated } => {
                negate_if(*negated, compare::is_among(self.nodes([&**expr].into_iter().chain(list))?)?)
            }
            Expr::Between { expr, negated, low, high } => negate_if(*negated, self.between(expr, low, high)?),
            Expr::Like { negated, any: false, expr, pattern, escape_char: None }
            | Expr::ILike { negated, any: false, expr, pattern, escape_char: None } => {
                let any_case = matches!(tree, Expr::ILike { .. });
                negate_if(*negated, text::matches(self.node(expr)?, self.node(pattern)?, any_case)?)
            }
            _ => Err(unsupported(tree)),
        }
    }

    fn between(&self, value: &Expr, low: &Expr, high: &Expr) -> Result<Node> {
        let value = self.fraction(value)?;
        let above = value.clone().compare(Comparison::AtLeast, self.fraction(low)?)?;
        compare::logic(false, above, value.compare(Comparison::AtMost, self.fraction(high)?)?)
    }

    fn cast(&self, kind: &CastKind, value: &Expr, to: Type) -> Result<Node> {
        let value = self.fraction(value)?;
        let value = if to == Type::Double { value.approximate() } else { value.settle() }?;
        match kind {
            CastKind::Cast | CastKind::DoubleColon => coerce::cast(value, to),
            CastKind::TryCast | CastKind::SafeCast => coerce::try_cast(value, to),
        }
    }

    fn case(&self, operand: Option<&Expr>, arms: &[CaseWhen], other: Option<&Expr>) -> Result<Fraction> {
        let operand = operand.map(|operand| self.fraction(operand)).transpose()?;
        let (mut conditions, mut results) = (Vec::new(), Vec::new());
        for CaseWhen { condition, result } in arms {
            conditions.push(match &operand {
                Some(operand) => operand.clone().compare(Comparison::Equal, self.fraction(condition)?)?,
                None => self.node(condition)?,
            });
            results.push(self.fraction(result)?);
        }
        results.push(other.map_or_else(|| Ok(Node::null(Type::Text).into()), |other| self.fraction(other))?);
        Fraction::case(conditions, results)
    }

    fn value(&self, value: &ast::Value) -> Result<Node> {
        match value {
            ast::Value::Null => Ok(Node::null(Type::Text)),
            ast::Value::Boolean(truth) => Node::literal(Type::Bool, Value::Bool(*truth)),
            ast::Value::Number(digits, _) => number::literal(digits),
            ast::Value::SingleQuotedString(text)
            | ast::Value::EscapedStringLiteral(text)
            | ast::Value::UnicodeStringLiteral(text) => Node::literal(Type::Text, Value::Text(text)),
            ast::Value::HexStringLiteral(digits) => Node::literal(Type::Bytes, Value::Text(&format!("\\x{digits}"))),
            ast::Value::Placeholder(name) => match name.strip_prefix(':') {
                Some(name) => (self.names)(Name::Parameter(name)),
                None => Err(unsupported(name).with_cure("write a parameter as `:name`")),
            },
            _ => Err(unsupported(value)),
        }
    }
}

/// One of sprag's types, by its own name or by the usual one in SQL.
fn type_named(name: &DataType) -> Result<Type> {
    match name.to_string().to_lowercase().as_str() {
        "varchar" | "string" | "character varying" => Ok(Type::Text),
        "boolean" => Ok(Type::Bool),
        "integer" | "int4" => Ok(Type::Int),
        "int8" => Ok(Type::BigInt),
        "double precision" | "float" | "float8" => Ok(Type::Double),
        "decimal" => Ok(Type::Numeric),
        "timestamp without time zone" => Ok(Type::Timestamp),
        "timestamp with time zone" => Ok(Type::TimestampTz),
        "bytea" => Ok(Type::Bytes),
        "jsonb" => Ok(Type::Json),
        own => own.parse(),
    }
}
