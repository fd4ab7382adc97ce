//! TOML and JSON as one tree, in which each value knows its line.

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use jsonc_parser::ast::Value as Json;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};
use serde_json::Value;
use toml::de::{DeTable, DeValue};

use super::mistake::{Mistake, Place, suggest};

#[derive(Clone, Debug)]
pub(super) struct Node {
    /// An item of a list has the list's key.
    pub(super) key: String,
    pub(super) place: Place,
    content: Content,
}

#[derive(Clone, Debug)]
enum Content {
    Scalar(Value),
    List(Vec<Node>),
    Table(Vec<Node>),
}

struct Source<'a> {
    text: &'a str,
    file: Place,
    line_breaks: Vec<usize>,
}

pub(super) fn is_json(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    extension.eq_ignore_ascii_case("json") || extension.eq_ignore_ascii_case("jsonc")
}

pub(super) fn text_of(path: &Path) -> Result<String, String> {
    let bytes = std::fs::read(path).map_err(|error| format!("cannot be read: {error}"))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err("is not UTF-8 text; save it as UTF-8".to_owned()),
    }
}

/// Reads JSON, with the comments and last commas that editors allow, or else TOML.
pub(super) fn read(path: &Path) -> Result<Node, Mistake> {
    let file = Place::whole(path.display());
    let text = text_of(path).map_err(|why| file.mistake(format!("the file {why}")))?;
    let line_breaks = text.match_indices('\n').map(|(offset, _)| offset).collect();
    let source = Source { text: &text, file, line_breaks };
    let content = if is_json(path) {
        let parsed =
            jsonc_parser::parse_to_ast(&text, &CollectOptions::default(), &ParseOptions::default());
        let parsed = parsed.map_err(|error| source.malformed(error.range().start, error.kind()))?;
        parsed.value.map_or(Ok(Content::Table(Vec::new())), |root| source.json("", root))?
    } else {
        let root = DeTable::parse(&text).map_err(|error| {
            source.malformed(error.span().map_or(0, |span| span.start), error.message())
        })?;
        source.toml("", DeValue::Table(root.into_inner()))
    };
    Ok(Node { key: path.display().to_string(), place: source.file, content })
}

impl Source<'_> {
    fn place(&self, offset: usize) -> Place {
        let line = self.line_breaks.partition_point(|end| *end < offset) + 1;
        Place { line: Some(line), ..self.file.clone() }
    }

    fn malformed(&self, offset: usize, why: impl Display) -> Mistake {
        let (why, place) = (why.to_string(), self.place(offset));
        let line = place.line.and_then(|line| self.text.lines().nth(line - 1)).unwrap_or_default();
        let is_typeset = |letter: char| {
            !letter.is_ascii() && (letter.is_whitespace() || "“”‘’".contains(letter))
        };
        let cure = match line.chars().find(|letter| is_typeset(*letter)) {
            Some(letter) => {
                format!("; replace U+{:04X} with a plain space or quote", letter as u32)
            }
            None if line.starts_with("```") => "; remove the lines with ```".to_owned(),
            None if why.contains("escape") || why.contains("unicode") => {
                "; write each backslash of a path twice".to_owned()
            }
            None => String::new(),
        };
        place.mistake(format!("{why}{cure}"))
    }

    fn toml(&self, key: &str, value: DeValue<'_>) -> Content {
        let node = |key: &str, offset, value| Node {
            key: key.to_owned(),
            place: self.place(offset),
            content: self.toml(key, value),
        };
        Content::Scalar(match value {
            DeValue::String(text) => text.into(),
            DeValue::Boolean(flag) => flag.into(),
            DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| number.as_str().into(), Value::from),
            DeValue::Float(number) => number.as_str().parse::<f64>().ok().into(),
            DeValue::Datetime(time) => time.to_string().into(),
            DeValue::Array(items) => {
                let items = items.into_iter();
                return Content::List(
                    items.map(|item| node(key, item.span().start, item.into_inner())).collect(),
                );
            }
            DeValue::Table(table) => {
                let mut entries: Vec<_> = table.into_iter().collect();
                entries.sort_by_key(|(key, _)| key.span().start);
                let entries = (entries.into_iter())
                    .map(|(key, value)| node(key.get_ref(), key.span().start, value.into_inner()));
                return Content::Table(entries.collect());
            }
        })
    }

    fn json(&self, key: &str, value: Json<'_>) -> Result<Content, Mistake> {
        let node = |key: &str, offset, value| {
            let content = self.json(key, value)?;
            Ok::<_, Mistake>(Node { key: key.to_owned(), place: self.place(offset), content })
        };
        Ok(Content::Scalar(match value {
            Json::StringLit(text) => text.value.into(),
            Json::BooleanLit(flag) => flag.value.into(),
            // JSON's numbers only become arguments and variables, where `1.10` is not `1.1`.
            Json::NumberLit(number) => number.value.into(),
            Json::NullKeyword(_) => Value::Null,
            Json::Array(list) => {
                let items = list.elements.into_iter().map(|item| node(key, item.start(), item));
                return items.collect::<Result<_, _>>().map(Content::List);
            }
            Json::Object(object) => {
                let given = object.properties.into_iter();
                let entries = (given.filter(|entry| entry.value.as_null_keyword().is_none()))
                    .map(|entry| node(entry.name.as_str(), entry.name.start(), entry.value));
                return entries.collect::<Result<_, _>>().map(Content::Table);
            }
        }))
    }
}

impl Node {
    pub(super) fn mistake(&self, message: impl Display) -> Mistake {
        self.place.mistake(message)
    }

    pub(super) fn expected(&self, what: &str) -> Mistake {
        self.mistake(format!("`{}` takes {what}", self.key))
    }

    /// This entry's key is none of the `known`.
    pub(super) fn unknown(&self, kind: &str, known: &[&str]) -> Mistake {
        let cure = suggest(&self.key, known.iter().copied());
        self.mistake(format!("`{}` is no {kind}; {cure}", self.key))
    }

    fn scalar(&self) -> &Value {
        match &self.content {
            Content::Scalar(value) => value,
            _ => &Value::Null,
        }
    }

    pub(super) fn is(&self, word: &str) -> bool {
        self.scalar() == word
    }

    pub(super) fn is_table(&self) -> bool {
        matches!(self.content, Content::Table(_))
    }

    pub(super) fn entries(&self) -> Result<&[Self], Mistake> {
        match &self.content {
            Content::Table(entries) => Ok(entries),
            _ => Err(self.expected("a table of names and values")),
        }
    }

    /// The entries of a table that may have only these keys.
    pub(super) fn parts<const N: usize>(
        &self,
        keys: [&str; N],
    ) -> Result<[Option<&Self>; N], Mistake> {
        match self.entries()?.iter().find(|entry| !keys.contains(&&*entry.key)) {
            Some(stray) => Err(stray.unknown(&format!("part of `{}`", self.key), &keys)),
            None => Ok(keys.map(|key| self.get(key))),
        }
    }

    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        self.entries().ok()?.iter().rfind(|entry| entry.key == key)
    }

    /// A list of one needs no brackets.
    pub(super) fn items(&self) -> &[Self] {
        match &self.content {
            Content::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub(super) fn text(&self) -> Result<&str, Mistake> {
        self.scalar().as_str().ok_or_else(|| self.expected("text in quotes"))
    }

    pub(super) fn texts(&self) -> Result<Vec<String>, Mistake> {
        self.items().iter().map(|item| item.text().map(str::to_owned)).collect()
    }

    /// Text, or a number or a flag as it is spelled.
    pub(super) fn word(&self) -> Result<String, Mistake> {
        match self.scalar() {
            plain @ (Value::Bool(_) | Value::Number(_)) => Ok(plain.to_string()),
            _ => self.text().map(str::to_owned),
        }
    }

    pub(super) fn flag(&self) -> Result<bool, Mistake> {
        self.scalar().as_bool().ok_or_else(|| self.expected("true or false, without quotes"))
    }

    pub(super) fn count<T: TryFrom<u64>>(&self) -> Result<T, Mistake> {
        (self.scalar().as_u64().and_then(|count| count.try_into().ok()))
            .ok_or_else(|| self.expected("a whole number such as 3, without quotes"))
    }

    pub(super) fn number(&self) -> Result<f64, Mistake> {
        self.scalar().as_f64().ok_or_else(|| self.expected("a number, without quotes"))
    }

    pub(super) fn duration(&self) -> Result<Duration, Mistake> {
        let text =
            self.text().map_err(|_| self.expected(r#"a duration such as "5s" or "2min""#))?;
        resilience_rules::parse_duration(text).map_err(|error| self.mistake(error))
    }

    pub(super) fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, Mistake> {
        let word = self.text()?;
        let found = choices.iter().find(|(name, _)| *name == word);
        found.map(|(_, choice)| *choice).ok_or_else(|| {
            let cure = suggest(word, choices.iter().map(|(name, _)| *name));
            self.mistake(format!("`{}` cannot be {word:?}; {cure}", self.key))
        })
    }

    pub(super) fn value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Self::value).collect(),
            Content::Table(entries) => {
                entries.iter().map(|entry| (entry.key.as_str(), entry.value())).collect()
            }
        }
    }
}
