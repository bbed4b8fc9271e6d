//! A layout and a framing, checked against each other. Readers and writers of flat files start from this.

use std::sync::Arc;

use sprag_core::{Error, Result};

use crate::structure::{MOST_BYTES, Structure};
use crate::{Charset, Framing, Layout, RecordType, RecordTypes, Widths};

/// What a flat file's reader and writer both say of it.
#[derive(Clone, Copy)]
pub(crate) struct Declared<'a> {
    pub layout: Option<&'a Layout>,
    pub framing: Option<Framing>,
    pub charset: Charset,
    pub widths: Option<Widths>,
    pub trim: bool,
}

/// One type of record.
pub(crate) struct Part<'a> {
    pub name: &'a str,
    pub layout: Option<&'a Layout>,
    pub declared: Option<&'a RecordType>,
    /// The field that tells it from the others, and what that holds.
    pub mark: Option<(&'a str, &'a str)>,
    pub structure: Option<Arc<Structure>>,
    /// Whether the widths of its structure count characters.
    pub counts_characters: bool,
}

pub(crate) struct Shape<'a> {
    pub header: Option<Part<'a>>,
    pub details: Vec<Part<'a>>,
    pub trailer: Option<Part<'a>>,
    /// Never `Fixed`, which has become a `Length`.
    pub framing: Framing,
}

impl<'a> Declared<'a> {
    pub fn shape(self) -> Result<Shape<'a>> {
        let mut shape = Shape { header: None, details: Vec::new(), trailer: None, framing: Framing::Lines };
        if let Some(Layout::Records(types)) = self.layout {
            types.check()?;
            let part = |name: &'a str, declared: &'a RecordType| {
                let about = |error: Error| error.about(format_args!("the record type `{name}`"));
                let mark = types.by.as_deref().zip(declared.when.as_deref());
                Ok::<_, Error>(Part {
                    declared: Some(declared),
                    mark,
                    ..self.part(name, Some(&declared.layout)).map_err(about)?
                })
            };
            shape.header = types.header.as_ref().map(|header| part("header", header)).transpose()?;
            shape.details = types.details.iter().map(|(name, detail)| part(name, detail)).collect::<Result<_>>()?;
            shape.trailer = types.trailer.as_ref().map(|trailer| part("trailer", trailer)).transpose()?;
        } else {
            shape.details.push(self.part("", self.layout)?);
        }
        shape.framing = self.framing(&shape)?;
        if self.framing.is_none() && shape.framing != Framing::Lines {
            let parts = shape.header.iter_mut().chain(&mut shape.details).chain(&mut shape.trailer);
            parts.for_each(|part| part.counts_characters = false);
        }
        Ok(shape)
    }

    fn part(self, name: &'a str, layout: Option<&'a Layout>) -> Result<Part<'a>> {
        let is_text = match layout {
            Some(Layout::Fixed(fields)) => fields.values().all(|field| field.stored.is_none()),
            Some(Layout::Records(_)) => Err(Error::bad_job("`records` cannot be nested").with_cure("list all in one"))?,
            _ => false,
        };
        let structure = layout.map(|layout| Structure::of(layout, self.charset, self.trim)).transpose()?.flatten();
        if structure.is_some() && !is_text && self.widths == Some(Widths::Characters) && !self.charset.is_single_byte()
        {
            return Err(
                Error::bad_job("copybooks, `stored` numbers and prefixes count bytes").with_cure("remove `widths`")
            );
        }
        // A record of one length in bytes cannot be divided by characters.
        let is_by_bytes = matches!(self.framing, Some(Framing::Fixed | Framing::Layout));
        let counts_characters = is_text && self.widths != Some(Widths::Bytes) && !is_by_bytes;
        if is_by_bytes && self.widths == Some(Widths::Characters) && !self.charset.is_single_byte() {
            return Err(Error::bad_job("this `framing` counts bytes").with_cure("remove `widths`"));
        }
        Ok(Part { name, layout, declared: None, mark: None, structure: structure.map(Arc::new), counts_characters })
    }

    fn framing(self, shape: &Shape<'_>) -> Result<Framing> {
        let structures: Option<Vec<&Structure>> = shape.parts().map(|part| part.structure.as_deref()).collect();
        let longest = structures.iter().flatten().map(|structure| structure.size).max().unwrap_or(0);
        let any = |test: fn(&Layout) -> bool| shape.parts().any(|part| part.layout.is_some_and(test));
        let is_no_text = any(|layout| matches!(layout, Layout::Copybook(_))) || self.charset.ebcdic().is_some();
        let framing = match (self.framing, &structures) {
            (Some(Framing::Fixed | Framing::Layout), None) => {
                return Err(Error::bad_job("this layout does not say how long a record is")
                    .with_cure("set `framing` to a length, as in `{length: 80}`"));
            }
            (Some(framing), _) => framing,
            (None, Some(all)) if is_no_text || all.iter().any(|structure| structure.is_binary()) => match all {
                _ if all.iter().all(|one| one.size == longest && one.stretching.is_empty()) => Framing::Fixed,
                _ if any(|layout| matches!(layout, Layout::Variable(_))) => Framing::Layout,
                _ => {
                    return Err(Error::bad_job(
                        "these records differ in length, so the layout does not say where each starts",
                    )
                    .with_cure(
                        "set `framing` to `rdw` or `bdw` (RECFM=V or VB), `fixed` (each is filled up to the \
                             longest), `layout` (each follows the last at once) or `lines`",
                    ));
                }
            },
            (None, _) => Framing::Lines,
        };
        let is_in_range = |length| (1..=MOST_BYTES).contains(&length);
        match framing {
            Framing::Lines => Ok(framing),
            _ if self.charset.is_utf16() => {
                Err(Error::bad_job("UTF-16 is read as lines").with_cure("remove `framing`"))
            }
            Framing::Prefix(prefix) => prefix.most().map(|_| framing),
            Framing::Fixed if is_in_range(longest) => Ok(Framing::Length(longest as u32)),
            Framing::Length(length) if is_in_range(length as usize) => Ok(framing),
            Framing::Fixed | Framing::Length(_) => {
                Err(Error::bad_job("a record of fixed length has 1 to 16,777,216 bytes").with_cure("mend `framing`"))
            }
            Framing::Layout | Framing::Rdw | Framing::Bdw => Ok(framing),
        }
    }
}

impl<'a> Shape<'a> {
    pub fn parts(&self) -> impl Iterator<Item = &Part<'a>> {
        self.header.iter().chain(&self.details).chain(&self.trailer)
    }
}

impl RecordTypes {
    fn check(&self) -> Result<()> {
        let all = self.header.iter().chain(self.details.values()).chain(&self.trailer);
        let mut marks: Vec<_> = all.filter_map(|one| one.when.as_deref().map(str::trim)).collect();
        marks.sort_unstable();
        if self.details.is_empty() {
            Err(Error::bad_job("`details` is empty").with_cure("describe the records that make rows"))
        } else if self.by.is_none() && !marks.is_empty() {
            Err(Error::bad_job("`when` needs a field to look at").with_cure("name it in `by`"))
        } else if let Some(pair) = marks.windows(2).find(|pair| pair[0] == pair[1]) {
            Err(Error::bad_job(format!("two types of record have `when: {}`", pair[0])).with_cure("change one"))
        } else {
            Ok(())
        }
    }
}
