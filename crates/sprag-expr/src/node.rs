//! A bound expression: a tree in which every node has one of sprag's types.

use std::sync::Arc;

use arrow::array::{ArrayRef, new_null_array};
use sprag_core::column::{ColumnView, Scalar, Type, Value};
use sprag_core::{Error, Result};

use crate::run::{Arg, Frame, Work};

/// Computes a column from its arguments. It reports a bad row to [`Work`]; an error ends the step.
pub type Kernel = dyn Fn(&[Arg], &mut Work) -> Result<ArrayRef> + Send + Sync;

#[derive(Clone)]
pub struct Node {
    pub ty: Type,
    pub kind: Arc<Kind>,
    /// The number of nodes that a run visits. A shared one counts at each use.
    pub size: usize,
}

pub enum Kind {
    /// A value written in the expression. It takes its type from its surroundings.
    Literal(ArrayRef),
    /// Any other value that is the same in every row.
    Constant(ArrayRef),
    /// A part that fails whatever the row holds. That matters only if no guard keeps rows away from it.
    Failed(Error),
    Column(usize),
    Apply(Vec<Node>, Box<Kernel>),
    /// Conditions with their results, and the result for all other rows.
    Case(Vec<(Node, Node)>, Node),
    Coalesce(Vec<Node>),
    /// OR if `decisive` is true, AND if it is false.
    Logic {
        decisive: bool,
        left: Node,
        right: Node,
    },
}

impl Kind {
    /// The first is always one that runs on every row.
    fn children(&self) -> Vec<&Node> {
        match self {
            Self::Literal(_) | Self::Constant(_) | Self::Failed(_) | Self::Column(_) => Vec::new(),
            Self::Apply(args, _) | Self::Coalesce(args) => args.iter().collect(),
            Self::Case(arms, other) => arms.iter().flat_map(|(when, then)| [when, then]).chain([other]).collect(),
            Self::Logic { left, right, .. } => vec![left, right],
        }
    }
}

impl Node {
    /// A node, computed at once if it does not depend on the row.
    pub fn new(ty: Type, kind: Kind) -> Self {
        let children = kind.children();
        let unguarded = if matches!(kind, Kind::Apply(..)) { children.len() } else { 1 };
        if let Some(error) = children.iter().take(unguarded).find_map(|child| child.failure()) {
            return Self::new(ty, Kind::Failed(error.clone()));
        }
        let is_settled = |child: &&Node| child.fixed_array().is_some() || child.failure().is_some();
        let folds = !children.is_empty() && children.iter().all(is_settled);
        let size = children.iter().fold(1, |size: usize, child| size.saturating_add(child.size));
        let node = Self { ty, kind: Arc::new(kind), size };
        if !folds {
            return node;
        }
        let mut refused = Vec::new();
        let result = Frame::new(&[], 1).run(&node, &mut refused);
        let result = refused.into_iter().next().map_or(result, |refusal| Err(refusal.error));
        Self::new(ty, result.map_or_else(Kind::Failed, Kind::Constant))
    }

    pub fn apply(
        ty: Type,
        args: impl Into<Vec<Node>>,
        kernel: impl Fn(&[Arg], &mut Work) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        Self::new(ty, Kind::Apply(args.into(), Box::new(kernel)))
    }

    pub fn constant(value: &Scalar) -> Self {
        Self::new(value.ty(), Kind::Constant(Arc::clone(value.array())))
    }

    pub fn literal(ty: Type, value: Value<'_>) -> Result<Self> {
        Ok(Self::new(ty, Kind::Literal(Arc::clone(Scalar::new(ty, value)?.array()))))
    }

    pub fn integer(value: i64) -> Self {
        Self::new(Type::BigInt, Kind::Literal(Arc::new(arrow::array::Int64Array::from(vec![value]))))
    }

    pub fn null(ty: Type) -> Self {
        Self::new(ty, Kind::Literal(new_null_array(&ty.data_type(), 1)))
    }

    pub fn is_literal(&self) -> bool {
        matches!(*self.kind, Kind::Literal(_))
    }

    /// Whether it is the word NULL, which fits every type.
    pub fn is_null_literal(&self) -> bool {
        self.is_literal() && self.fixed() == Some(Value::Null)
    }

    pub fn fixed_array(&self) -> Option<&ArrayRef> {
        match &*self.kind {
            Kind::Literal(array) | Kind::Constant(array) => Some(array),
            _ => None,
        }
    }

    /// Its value, if that is the same in every row.
    pub fn fixed(&self) -> Option<Value<'_>> {
        Some(ColumnView::new(self.ty, self.fixed_array()?).ok()?.value(0))
    }

    /// Its text, where `what` cannot change from row to row.
    pub fn fixed_text(&self, what: &str) -> Result<&str> {
        match self.fixed() {
            Some(Value::Text(text)) => Ok(text),
            _ => Err(Error::bad_job(format!("{what} must be the same text in every row"))
                .with_cure("write it in single quotes, or as a parameter")),
        }
    }

    pub fn failure(&self) -> Option<&Error> {
        match &*self.kind {
            Kind::Failed(error) => Some(error),
            _ => None,
        }
    }

    /// The same values under another type that Arrow holds alike.
    pub fn relabel(self, ty: Type) -> Self {
        Self { ty, ..self }
    }
}
