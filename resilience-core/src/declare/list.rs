//! What `toolbox!` lists.

use std::marker::PhantomData;
use std::mem::replace;
use std::sync::Arc;

use super::descriptor::same;
use super::{Declared, Free, Summary, ToolFn};
use crate::tool::Tool;
use crate::toolbox::Toolbox;

/// A type with a `#[tools]` block.
pub trait Tools {
    type Names: Names;

    fn tools(this: &Arc<Self>) -> Vec<Tool>;
}

/// The names that one entry of the list brings.
pub trait Names {
    const NAMES: &'static [&'static str];
}

impl<D: Declared> Names for D {
    const NAMES: &'static [&'static str] =
        if same(D::NAME, Summary::UNKNOWN) { &[] } else { &[D::NAME] };
}

pub struct Entry<N> {
    pub tools: Vec<Tool>,
    names: PhantomData<N>,
}

impl<N> Entry<N> {
    pub fn of<Kind>(listed: impl Listed<Kind, Names = N>) -> Self {
        Self { tools: listed.into_tools(), names: PhantomData }
    }
}

/// `Kind` is inferred. It only keeps the impls apart.
#[diagnostic::on_unimplemented(
    message = "this cannot be listed in `toolbox!`",
    label = "neither a `#[tool]` function nor an instance of a `#[tools]` type",
    note = "mark a function `#[tool]`; for methods, list an instance, by value or in an `Arc`",
    note = "add a `Tool` that is made at run time with `toolbox![..].with([tool])?`"
)]
pub trait Listed<Kind> {
    type Names: Names;

    fn into_tools(self) -> Vec<Tool>;
}

pub struct Function<Parameters>(PhantomData<Parameters>);
pub enum Owned {}
pub enum Shared {}

#[diagnostic::do_not_recommend]
impl<F: ToolFn<P, Descriptor: Free>, P> Listed<Function<P>> for F {
    type Names = F::Descriptor;

    fn into_tools(self) -> Vec<Tool> {
        alone(F::Descriptor::tool())
    }
}

/// Not generic, so that it is not compiled for each tool.
fn alone(tool: Tool) -> Vec<Tool> {
    vec![tool]
}

#[diagnostic::do_not_recommend]
impl<T: Tools> Listed<Owned> for T {
    type Names = T::Names;

    fn into_tools(self) -> Vec<Tool> {
        T::tools(&Arc::new(self))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Tools> Listed<Shared> for Arc<T> {
    type Names = T::Names;

    fn into_tools(self) -> Vec<Tool> {
        T::tools(&self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Tools> Listed<Shared> for &Arc<T> {
    type Names = T::Names;

    fn into_tools(self) -> Vec<Tool> {
        T::tools(self)
    }
}

pub fn type_of<T>(_: &T) -> PhantomData<T> {
    PhantomData
}

/// The first entry that repeats a name.
///
/// rustc interprets this, slowly enough that comparing every pair would hold up a large build. So
/// a name is only looked for among the earlier ones when its hash has been seen.
pub const fn first_repeat(entries: &[&[&str]]) -> Option<usize> {
    let mut seen = [false; HASHES];
    let mut entry = 0;
    while entry < entries.len() {
        let mut index = 0;
        while index < entries[entry].len() {
            let name = entries[entry][index];
            let (earlier, siblings) = (entries.split_at(entry).0, entries[entry].split_at(index).0);
            if replace(&mut seen[hash(name)], true)
                && (lists(earlier, name) || lists(&[siblings], name))
            {
                return Some(entry);
            }
            index += 1;
        }
        entry += 1;
    }
    None
}

const fn lists(mut entries: &[&[&str]], name: &str) -> bool {
    while let [entry, later @ ..] = entries {
        let mut names = *entry;
        while let [listed, others @ ..] = names {
            if same(listed, name) {
                return true;
            }
            names = others;
        }
        entries = later;
    }
    false
}

const HASHES: usize = 262_139;

const fn hash(name: &str) -> usize {
    let (mut hash, mut bytes) = (0, name.as_bytes());
    while let [byte, others @ ..] = bytes {
        hash = (hash * 257 + *byte as usize) % HASHES;
        bytes = others;
    }
    hash
}

/// The compiler has compared the names, so only a mistake in the program can fail here.
#[track_caller]
pub fn toolbox<const N: usize>(entries: [Vec<Tool>; N]) -> Toolbox {
    match Toolbox::new(entries.into_iter().flatten()) {
        Ok(toolbox) => toolbox,
        Err(error) => panic!("{error}"),
    }
}
