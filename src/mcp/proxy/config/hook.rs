//! A `verify` or a `compensate` as it is written: another tool, its arguments, and how to read it.

use super::document::Node;
use super::mistake::{Mistake, Place};
use super::template::Template;

#[derive(Clone, Debug)]
pub(crate) struct Hook {
    pub(crate) tool: String,
    /// Without these, the tool gets the call's arguments that it has parameters for.
    pub(crate) arguments: Option<Vec<Field>>,
    pub(crate) reading: Reading,
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) value: Template,
    pub(crate) place: Place,
}

/// How a lookup's answer tells whether the write happened.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reading {
    /// The path of what was found, in an answer that is JSON.
    pub(crate) found: Option<String>,
    /// What a record has in order to be this write's.
    pub(crate) matching: Vec<Field>,
    /// Words of an answer which say that it happened.
    pub(crate) present: Option<Field>,
    /// Words of an answer or an error which say that it did not.
    pub(crate) absent: Option<Field>,
}

impl Hook {
    pub(super) fn read(node: &Node, is_lookup: bool) -> Result<Self, Mistake> {
        if !node.is_table() {
            let tool = node.text().map_err(|_| node.expected("a tool's name, or a table"))?;
            return Ok(Self {
                tool: tool.to_owned(),
                arguments: None,
                reading: Reading::default(),
            });
        }
        if !is_lookup {
            node.parts(["tool", "arguments"])?;
        }
        let [tool, arguments, found, matching, present, absent] =
            node.parts(["tool", "arguments", "found", "matching", "present", "absent"])?;
        let words = |node: &Node| match node.text()?.trim() {
            "" => Err(node.expected("some words to look for")),
            _ => Ok(Field::of(node)),
        };
        let fields = |node: &Node| Ok(node.entries()?.iter().map(Field::of).collect::<Vec<_>>());
        let reading = Reading {
            found: found.map(Node::text).transpose()?.map(str::to_owned),
            matching: matching.map(fields).transpose()?.unwrap_or_default(),
            present: present.map(words).transpose()?,
            absent: absent.map(words).transpose()?,
        };
        let tool =
            tool.ok_or_else(|| node.expected(r#"the tool to call, as in `tool = "..."`"#))?;
        let arguments = arguments.map(fields).transpose()?;
        Ok(Self { tool: tool.text()?.to_owned(), arguments, reading })
    }
}

impl Field {
    fn of(node: &Node) -> Self {
        Self { name: node.key.clone(), value: Template(node.value()), place: node.place.clone() }
    }
}
