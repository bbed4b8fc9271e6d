//! Comparisons and conditions.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::{boolean, cmp, zip::zip};
use arrow::datatypes::Float64Type;
use sprag_core::Result;
use sprag_core::column::{Type, Value};

use crate::coerce::{to_bool, unify};
use crate::node::{Kind, Node};
use crate::number;
use crate::run::{Arg, Work};

#[derive(Clone, Copy)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    pub fn of(self, left: Node, right: Node) -> Result<Node> {
        Ok(Node::apply(Type::Bool, unify(vec![left, right])?.1, move |args, work| Ok(Arc::new(self.run(args, work)?))))
    }

    fn run(self, args: &[Arg], work: &Work) -> Result<BooleanArray> {
        let (left, right) = (&args[0], &args[1]);
        let by_order = |order: &dyn Fn(usize, usize) -> Ordering| {
            let holds = |row| self.holds(order(left.index(row), right.index(row)));
            BooleanArray::new(BooleanBuffer::collect_bool(work.rows, holds), work.nulls(args))
        };
        Ok(match (left.ty, self) {
            (Type::Numeric, _) => {
                let (left, right) = (left.array.as_string::<i32>(), right.array.as_string::<i32>());
                by_order(&|one, other| number::order(left.value(one), right.value(other)))
            }
            // Arrow tells -0 from 0, and one NaN from another.
            (Type::Double, _) => {
                let [left, right] = [left, right].map(|arg| arg.array.as_primitive::<Float64Type>());
                by_order(&|one, other| {
                    let (one, other) = (left.value(one), right.value(other));
                    one.partial_cmp(&other).unwrap_or_else(|| one.is_nan().cmp(&other.is_nan()))
                })
            }
            (_, Self::Equal) => cmp::eq(left, right)?,
            (_, Self::Unequal) => cmp::neq(left, right)?,
            (_, Self::Less) => cmp::lt(left, right)?,
            (_, Self::AtMost) => cmp::lt_eq(left, right)?,
            (_, Self::Greater) => cmp::gt(left, right)?,
            (_, Self::AtLeast) => cmp::gt_eq(left, right)?,
        })
    }

    fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
        }
    }

    /// The value that beats all others in this comparison. NULLs take no part.
    pub fn winner(self, nodes: Vec<Node>) -> Result<Node> {
        let (ty, nodes) = unify(nodes)?;
        Ok(Node::apply(ty, nodes, move |args, work| {
            args[1..].iter().try_fold(args[0].spread(work.rows)?, |best, next| -> Result<ArrayRef> {
                let pair = [next.clone(), Arg { ty, array: best, fixed: false }];
                let wins = boolean::or_kleene(&self.run(&pair, work)?, &boolean::is_null(&pair[1].array)?)?;
                Ok(zip(&wins, next, &pair[1])?)
            })
        }))
    }
}

/// `IN`: whether the first node equals any of the others.
pub fn is_among(nodes: Vec<Node>) -> Result<Node> {
    const SHORT: usize = 8;
    let (ty, mut nodes) = unify(nodes)?;
    let spelled = |node: &Node| Some(node.fixed().filter(|value| *value != Value::Null)?.to_string().into_bytes());
    // Equal values of the other types are spelled alike.
    if nodes.len() > SHORT
        && !matches!(ty, Type::Numeric | Type::Double)
        && let Some(known) = nodes[1..].iter().map(spelled).collect::<Option<HashSet<Vec<u8>>>>()
    {
        nodes.truncate(1);
        return Ok(Node::apply(Type::Bool, nodes, move |args, work| {
            let (value, mut text) = (args[0].reader()?, Vec::new());
            let found = BooleanBuffer::collect_bool(work.rows, |row| {
                text.clear();
                value(row).write_text(&mut text);
                known.contains(&text)
            });
            Ok(Arc::new(BooleanArray::new(found, work.nulls(args))))
        }));
    }
    Ok(Node::apply(Type::Bool, nodes, |args, work| {
        let subject = Arg { array: args[0].spread(work.rows)?, fixed: false, ..args[0] };
        let mut found = BooleanArray::new(BooleanBuffer::new_unset(work.rows), None);
        for item in &args[1..] {
            found = boolean::or_kleene(&found, &Comparison::Equal.run(&[subject.clone(), item.clone()], work)?)?;
        }
        Ok(Arc::new(found))
    }))
}

/// `IS NOT DISTINCT FROM`: equality in which NULL is a value like any other.
pub fn is_same(left: Node, right: Node) -> Result<Node> {
    let both_null = logic(false, is_null(left.clone()), is_null(right.clone()))?;
    coalesce(vec![Comparison::Equal.of(left, right)?, both_null])
}

pub fn is_null(node: Node) -> Node {
    Node::apply(Type::Bool, [node], |args, _| Ok(Arc::new(boolean::is_null(&args[0].array)?)))
}

pub fn not(node: Node) -> Result<Node> {
    Ok(Node::apply(Type::Bool, [to_bool(node)?], |args, _| Ok(Arc::new(boolean::not(args[0].array.as_boolean())?))))
}

/// OR if `decisive` is true, AND if it is false.
pub fn logic(decisive: bool, left: Node, right: Node) -> Result<Node> {
    Ok(Node::new(Type::Bool, Kind::Logic { decisive, left: to_bool(left)?, right: to_bool(right)? }))
}

pub fn coalesce(nodes: Vec<Node>) -> Result<Node> {
    let (ty, nodes) = unify(nodes)?;
    Ok(Node::new(ty, Kind::Coalesce(nodes)))
}

/// `CASE`. There is one more result than conditions: the last is for all other rows.
pub fn case(conditions: Vec<Node>, results: Vec<Node>) -> Result<Node> {
    let (ty, mut results) = unify(results)?;
    let other = results.remove(conditions.len());
    let conditions = conditions.into_iter().map(to_bool).collect::<Result<Vec<_>>>()?;
    Ok(Node::new(ty, Kind::Case(conditions.into_iter().zip(results).collect(), other)))
}
