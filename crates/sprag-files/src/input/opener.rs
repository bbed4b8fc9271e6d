//! From a reader of one file to a reader of a pattern, or of its own rejects.

use std::sync::Arc;

use sprag_core::column::loose_name;
use sprag_core::settings::FilePattern;
use sprag_core::{Block, Context, Error, RecordBatch, Result, Resume, Rows, SchemaRef, Source};

use super::{Input, Location, files, mended};

/// Opens one file in a reader's format.
pub(super) type Opener<T> = Arc<dyn Fn(Location<'_>, &Context, Resume<'_>) -> Result<Box<dyn Source<T>>> + Send + Sync>;

/// Opens all that `input` names, each file through `open_one`.
pub(crate) fn open<T: Fit>(
    input: Input<'_>,
    cx: &Context,
    resume: Resume<'_>,
    open_one: impl Fn(Location<'_>, &Context, Resume<'_>) -> Result<Box<dyn Source<T>>> + Send + Sync + 'static,
) -> Result<Box<dyn Source<T>>> {
    let (open_one, charset): (Opener<T>, _) = (Arc::new(open_one), input.charset);
    let open_any: Opener<T> = Arc::new(move |location, cx, resume| match location {
        Location::Path(path) if mended::is_rejects(path, &cx.key) => mended::open(path, charset, cx, resume, &open_one),
        _ => open_one(location, cx, resume),
    });
    match input.location {
        Location::Path(path) if FilePattern::from(path).is_pattern() => files::open(&path.into(), cx, resume, open_any),
        location => open_any(location, cx, resume),
    }
}

/// Rows whose columns may stand in another order from one file to the next.
pub(crate) trait Fit: Rows {
    /// Gives a block of the shape `found` the shape `wanted`.
    fn fit(block: Block<Self>, found: &Self::Shape, wanted: &Self::Shape) -> Result<Block<Self>>;
}

impl<T: Send + 'static> Fit for Vec<T> {
    fn fit(block: Block<Self>, (): &(), (): &()) -> Result<Block<Self>> {
        Ok(block)
    }
}

impl Fit for RecordBatch {
    fn fit(block: Block, found: &SchemaRef, wanted: &SchemaRef) -> Result<Block> {
        if found == wanted {
            return Ok(block);
        }
        let schema = Arc::clone(wanted);
        if block.records == 0 {
            return Ok(block.then(|chunk| chunk.map(|_| Ok(Self::new_empty(schema)))));
        }
        let order = order_of(found, wanted).ok_or_else(|| {
            let [found, wanted] = [found, wanted].map(|schema| <Self as Rows>::columns(schema).join(", "));
            Error::fatal(format!("this file has the columns `{found}`, but the first has `{wanted}`"))
                .with_cure("declare the `columns` that all files have")
        })?;
        Ok(block.then(move |chunk| {
            chunk.map(|rows| Ok(Self::try_new(schema, order.iter().map(|at| Arc::clone(rows.column(*at))).collect())?))
        }))
    }
}

/// Where each wanted column is found, if both have the same.
fn order_of(found: &SchemaRef, wanted: &SchemaRef) -> Option<Vec<usize>> {
    let loose: Vec<String> = found.fields().iter().map(|field| loose_name(field.name())).collect();
    let mut is_taken = vec![false; loose.len()];
    let order = wanted.fields().iter().map(|field| {
        let name = loose_name(field.name());
        let at = found.index_of(field.name()).ok().or_else(|| loose.iter().position(|other| *other == name))?;
        let is_alike = found.field(at).clone().with_name(field.name()) == **field;
        (is_alike && !std::mem::replace(&mut is_taken[at], true)).then_some(at)
    });
    order.collect::<Option<Vec<_>>>().filter(|order| order.len() == loose.len())
}
