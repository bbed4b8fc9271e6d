//! Arithmetic on doubles. It never makes an infinity or a NaN out of numbers.

use sprag_core::column::{Type, Value};
use sprag_core::{Error, Result};

use super::{Operator, division_by_zero};
use crate::coerce::{cast, convert, to_number};
use crate::node::Node;

pub fn compute(operator: Operator, left: Node, right: Node) -> Result<Node> {
    pairwise(left, right, move |one, other| match operator {
        Operator::Add => Ok(one + other),
        Operator::Subtract => Ok(one - other),
        Operator::Multiply => Ok(one * other),
        _ if other == 0.0 => Err(division_by_zero()),
        Operator::Divide => Ok(one / other),
        Operator::Remainder => Ok(one % other),
    })
}

/// Applies `function` to two numbers as doubles.
pub fn pairwise(
    left: Node,
    right: Node,
    function: impl Fn(f64, f64) -> Result<f64> + Send + Sync + 'static,
) -> Result<Node> {
    let double = |node: Node| if node.is_literal() { cast(node, Type::Double) } else { convert(node, Type::Double) };
    Ok(Node::apply(Type::Double, [double(to_number(left)?)?, double(to_number(right)?)?], move |args, work| {
        let (left, right) = (args[0].reader()?, args[1].reader()?);
        work.fill(args, work.column(Type::Double)?, |row, out| {
            let (Value::Double(one), Value::Double(other)) = (left(row), right(row)) else {
                return out.push_value(Value::Null);
            };
            let result = function(one, other)?;
            if !result.is_finite() && one.is_finite() && other.is_finite() {
                return Err(Error::bad_record(format!("the result for {one:?} overflows a double or is undefined"))
                    .with_cure("guard it with CASE"));
            }
            out.push_value(Value::Double(result))
        })
    }))
}
