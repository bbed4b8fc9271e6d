//! Readers that give one item at a time.

use std::time::{Duration, Instant};

use futures::{Stream, StreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sprag_core::{
    Block, Chunk, Context, Endpoint, Error, ErrorKind, Numbered, Reader, Result, Resume, Source, Stage, from_state,
    runtime, to_state,
};

/// A slow source still reaches its commits.
const BLOCK_TIME: Duration = Duration::from_millis(50);

/// What an item is taken to hold on the heap, for want of a way to ask.
const ASSUMED_ITEM_BYTES: usize = 128;

/// An open input that can say where it is. [`Items`] makes a reader of it.
pub trait ItemReader: Send + 'static {
    /// What it reads.
    type Item: Send + 'static;
    /// What it needs in order to go on after the last item read, such as a key.
    type State: Serialize + DeserializeOwned;

    /// The next item, or `None` at the end. After a bad-record error it is asked for the item after that.
    fn read(&mut self) -> Result<Option<Self::Item>>;

    /// Its state after the last `read`.
    fn state(&self) -> Self::State;
}

type Open<R> = dyn Fn(&Context, Option<<R as ItemReader>::State>) -> Result<R> + Send + Sync;

/// A reader made from an [`ItemReader`].
pub struct Items<R: ItemReader> {
    name: String,
    open: Box<Open<R>>,
    block: usize,
}

impl<R: ItemReader> Items<R> {
    /// `name` says which data it reads. `open` gets the state of the last commit, or `None` at the start.
    pub fn new(
        name: impl Into<String>,
        open: impl Fn(&Context, Option<R::State>) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), open: Box::new(open), block: 1024 }
    }

    /// Sets how many items go to a worker at once, 1,024 by default. Lower it for items of many kilobytes.
    #[must_use]
    pub fn block(self, items: usize) -> Self {
        Self { block: items.max(1), ..self }
    }
}

#[derive(Serialize, Deserialize)]
struct Position<S> {
    read: u64,
    state: S,
}

impl<R: ItemReader> Reader<Vec<R::Item>> for Items<R> {
    fn endpoint(&self) -> Endpoint {
        Endpoint::named(&self.name)
    }

    fn open(&self, cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source<Vec<R::Item>>>> {
        let position = resume.position.map(from_state::<Position<R::State>>).transpose()?;
        let read = position.as_ref().map_or(0, |position| position.read);
        let reader = (self.open)(cx, position.map(|position| position.state))?;
        Ok(Box::new(ItemSource { cx: cx.clone(), reader, read, block: self.block, ended: false }))
    }
}

struct ItemSource<R> {
    cx: Context,
    reader: R,
    read: u64,
    block: usize,
    ended: bool,
}

impl<R: ItemReader> Source<Vec<R::Item>> for ItemSource<R> {
    fn shape(&self) {}

    fn read(&mut self, limit: usize) -> Result<Option<Block<Vec<R::Item>>>> {
        let (mut items, mut bad, mut records) = (Vec::new(), Vec::new(), 0usize);
        let start = Instant::now();
        // Reading the clock costs as much as a cheap item, so it is read less often as the block grows.
        while !self.ended
            && records < limit.min(self.block)
            && !(records.is_power_of_two() && start.elapsed() > BLOCK_TIME)
        {
            match self.cx.repeating(Stage::Read, || self.reader.read()) {
                Ok(Some(item)) => items.push(item),
                Ok(None) => self.ended = true,
                Err(error) if error.kind() == ErrorKind::BadRecord => bad.push((records as u32, error)),
                Err(error) => return Err(error),
            }
            records = items.len() + bad.len();
        }
        if records == 0 {
            return Ok(None);
        }
        let origins = Numbered(self.read + 1);
        self.read += records as u64;
        let position = to_state(&Position { read: self.read, state: self.reader.state() })?;
        Ok(Some(Block::new(records, records * ASSUMED_ITEM_BYTES, Some(position), || {
            Ok(Chunk::new(items, bad, origins))
        })))
    }
}

/// An input that is resumed by counting: it is read again from the start, and the committed items are passed over.
///
/// Input that ends before the checkpoint is an error. Any other change is not noticed: if items
/// before the checkpoint are added, removed or reordered, some are lost or written twice. Use it
/// only for input that stays the same; otherwise implement [`ItemReader`] with a real key.
pub struct Counted<T> {
    next: Box<dyn FnMut() -> Result<Option<T>> + Send>,
    count: u64,
}

impl<T: Send + 'static> Counted<T> {
    /// A reader from "read the next item". `open` starts the input from its beginning, once for each attempt.
    pub fn reader<N>(
        name: impl Into<String>,
        open: impl Fn(&Context) -> Result<N> + Send + Sync + 'static,
    ) -> Items<Self>
    where
        N: FnMut() -> Result<Option<T>> + Send + 'static,
    {
        let name = name.into();
        Items::new(name.clone(), move |cx, committed| {
            let mut counted = Self { next: Box::new(open(cx)?), count: 0 };
            let committed = committed.unwrap_or(0);
            while counted.count < committed {
                match counted.read() {
                    Ok(None) => {
                        return Err(Error::fatal(format!(
                            "{name} ends after {} items, but {committed} were committed",
                            counted.count
                        ))
                        .with_cure(
                            "restore the input, or abandon the execution to start afresh; nothing was written",
                        ));
                    }
                    Err(error) if error.kind() != ErrorKind::BadRecord => return Err(error),
                    _ => {}
                }
            }
            Ok(counted)
        })
    }

    /// A reader of the items of an iterator, which `items` makes anew for each attempt.
    pub fn iter<I>(name: impl Into<String>, items: impl Fn() -> I + Send + Sync + 'static) -> Items<Self>
    where
        I: IntoIterator<Item = T, IntoIter: Send + 'static>,
    {
        Self::reader(name, move |_| {
            let mut items = items().into_iter();
            Ok(move || Ok(items.next()))
        })
    }

    /// A reader of the items of an async stream, which `items` makes anew for each attempt.
    pub fn stream<S>(name: impl Into<String>, items: impl Fn() -> S + Send + Sync + 'static) -> Items<Self>
    where
        S: Stream<Item = Result<T>> + Send + 'static,
    {
        Self::reader(name, move |_| {
            let _in_runtime = runtime::handle().enter();
            let mut items = items().boxed();
            Ok(move || runtime::block_on(items.next()).transpose())
        })
    }
}

impl<T: Send + 'static> ItemReader for Counted<T> {
    type Item = T;
    type State = u64;

    fn read(&mut self) -> Result<Option<T>> {
        let item = (self.next)();
        self.count +=
            u64::from(item.as_ref().map_or_else(|error| error.kind() == ErrorKind::BadRecord, Option::is_some));
        item
    }

    fn state(&self) -> u64 {
        self.count
    }
}
