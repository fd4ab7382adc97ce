//! For each term, the tools that have it and how much it says about them (BM25F).

use std::collections::HashMap;

use foldhash::fast::RandomState;
use serde_json::Value;

use super::terms::{Form, each_term};
use crate::arguments::Definition;

/// The weight of the name, the description and the parameters, and how much their length dilutes it.
const FIELDS: [(f32, f32); 3] = [(2.0, 0.5), (1.0, 0.75), (0.3, 0.75)];

/// BM25's `k1`: the smaller, the less a term gains by being repeated.
const SATURATION: f32 = 2.0;

pub(super) struct Index {
    pub(super) tools: usize,
    /// Sorted by text.
    terms: Vec<Term>,
}

pub(super) struct Term {
    pub(super) text: String,
    /// The inverse document frequency.
    pub(super) rarity: f32,
    pub(super) postings: Vec<Posting>,
}

pub(super) struct Posting {
    pub(super) tool: usize,
    pub(super) strength: f32,
    /// The share of the tool's name that this term makes up, by rarity.
    pub(super) of_name: f32,
}

impl Index {
    pub(super) fn new(tools: &[Definition]) -> Self {
        let fields = Vec::from_iter(tools.iter().map(fields));
        let count = tools.len() as f32;
        let averages = [0, 1, 2]
            .map(|field| fields.iter().map(|it| it[field].len()).sum::<usize>() as f32 / count);
        let mut found: HashMap<String, Vec<Posting>, RandomState> = HashMap::default();
        for (tool, fields) in fields.into_iter().enumerate() {
            for (field, terms) in fields.into_iter().enumerate() {
                let ((weight, dilution), length) = (FIELDS[field], terms.len() as f32);
                let strength = weight / (1.0 - dilution + dilution * length / averages[field]);
                for (text, form) in terms {
                    let of_name = f32::from(field == 0 && form != Form::Joined);
                    let postings = found.entry(text).or_default();
                    match postings.last_mut().filter(|last| last.tool == tool) {
                        Some(last) => last.strength += strength,
                        None => postings.push(Posting { tool, strength, of_name }),
                    }
                }
            }
        }
        let mut terms = Vec::from_iter(found.into_iter().map(|(text, postings)| {
            let having = postings.len() as f32;
            Term { text, rarity: ((count - having + 0.5) / (having + 0.5)).ln_1p(), postings }
        }));
        // Sorted before anything is summed, so that every process rounds alike.
        terms.sort_unstable_by(|a, b| a.text.cmp(&b.text));
        let mut names = vec![0.0; tools.len()];
        for Term { rarity, postings, .. } in &terms {
            postings.iter().for_each(|posting| names[posting.tool] += posting.of_name * rarity);
        }
        for Term { rarity, postings, .. } in &mut terms {
            for Posting { tool, strength, of_name } in postings {
                *strength *= (SATURATION + 1.0) / (*strength + SATURATION);
                *of_name = if *of_name > 0.0 { *rarity / names[*tool] } else { 0.0 };
            }
        }
        Self { tools: tools.len(), terms }
    }

    pub(super) fn get(&self, text: &str) -> Option<&Term> {
        self.starting_with(text).next().filter(|term| term.text == text)
    }

    pub(super) fn starting_with<'a>(&'a self, start: &str) -> impl Iterator<Item = &'a Term> {
        let first = self.terms.partition_point(|term| term.text.as_str() < start);
        self.terms[first..].iter().take_while(move |term| term.text.starts_with(start))
    }
}

fn fields(tool: &Definition) -> [Vec<(String, Form)>; 3] {
    let mut parameters = Vec::new();
    prose_of(&tool.schema, &mut parameters);
    [&[&*tool.name][..], &[&*tool.description], &parameters].map(|texts| {
        let mut terms = Vec::new();
        texts.iter().for_each(|text| each_term(text, |term, form| terms.push((term, form))));
        terms
    })
}

/// The names, descriptions and allowed values of a schema's parameters, at any depth.
fn prose_of<'a>(schema: &'a Value, texts: &mut Vec<&'a str>) {
    schema.as_array().into_iter().flatten().for_each(|item| prose_of(item, texts));
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => {
                texts.extend(properties.keys().map(String::as_str));
                properties.values().for_each(|property| prose_of(property, texts));
            }
            ("description" | "const", Value::String(text)) => texts.push(text),
            ("enum", Value::Array(values)) => texts.extend(values.iter().filter_map(Value::as_str)),
            _ => prose_of(value, texts),
        }
    }
}
