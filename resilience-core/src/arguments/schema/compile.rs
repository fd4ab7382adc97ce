//! Builds the graph from a JSON Schema.

use std::collections::HashMap;
use std::ops::{Bound, RangeInclusive};

use jsonschema::Draft;
use serde_json::{Map, Value};

use super::formats::{FORMATS, UNCOMMON_FORMATS, integer_range};
use super::nesting::children;
use super::node::{Pattern, as_integer};
use super::normal::target;
use super::{ANY, Field, Graph, NEVER, Node, NodeIndex, Shape, Types};

/// Keywords that assert something which the graph does not check.
pub(super) const UNCOMMON: [&str; 17] = [
    "$dynamicRef",
    "$recursiveRef",
    "contains",
    "contentEncoding",
    "contentMediaType",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "if",
    "maxProperties",
    "minProperties",
    "multipleOf",
    "not",
    "propertyNames",
    "unevaluatedItems",
    "unevaluatedProperties",
    "uniqueItems",
];

#[derive(Clone, Copy, PartialEq)]
pub(in crate::arguments) enum Origin {
    /// The schema comes from a Rust type, so a numeric `format` such as `uint8` implies bounds.
    Derived,
    Written(Draft),
}

impl Graph {
    pub(in crate::arguments) fn compile(schema: &Value, origin: Origin) -> Result<Self, String> {
        let mut compiler = Compiler {
            document: schema,
            origin,
            draft: if let Origin::Written(draft) = origin { draft } else { Draft::Draft202012 },
            nodes: vec![Node::anything(), Node { types: Types::NONE, ..Node::anything() }],
            targets: HashMap::new(),
            pending: Vec::new(),
            exclusive: Vec::new(),
        };
        let root = compiler.add(schema);
        while let Some((id, schema)) = compiler.pending.pop() {
            compiler.nodes[id].shape = Shape::Same(compiler.add(schema));
        }
        let mut graph = Self { nodes: compiler.nodes.into(), root, is_complete: false };
        graph.simplify_unions(&compiler.exclusive)?;
        graph.is_complete = graph.nodes.iter().all(|node| !node.uncommon);
        if !graph.types(root).has(Types::OBJECT) {
            return Err("the schema must describe an object, since arguments are named".to_owned());
        }
        Ok(graph)
    }
}

struct Compiler<'a> {
    document: &'a Value,
    origin: Origin,
    draft: Draft,
    nodes: Vec<Node>,
    targets: HashMap<&'a str, NodeIndex>,
    /// Reference targets still to be compiled. A work list keeps a long chain of them off the
    /// stack.
    pending: Vec<(NodeIndex, &'a Value)>,
    /// The unions that are `oneOf`.
    exclusive: Vec<NodeIndex>,
}

impl<'a> Compiler<'a> {
    fn push(&mut self, node: Node) -> NodeIndex {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn opaque(&mut self) -> NodeIndex {
        self.push(Node { uncommon: true, ..Node::anything() })
    }

    fn add_each(&mut self, schemas: Option<&'a Value>) -> Vec<NodeIndex> {
        schemas
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .map(|schema| self.add(schema))
            .collect()
    }

    fn add(&mut self, schema: &'a Value) -> NodeIndex {
        let Some(keywords) = schema.as_object() else {
            return if *schema == false { NEVER } else { ANY };
        };
        if !std::ptr::eq(schema, self.document) && self.starts_resource(schema) {
            return self.opaque();
        }
        let reference =
            keywords.get("$ref").and_then(Value::as_str).map(|reference| self.reference(reference));
        if let Some(id) = reference.filter(|_| self.draft <= Draft::Draft7) {
            return id;
        }
        let mut parts: Vec<NodeIndex> =
            self.own_rules(keywords).map(|node| self.push(node)).into_iter().collect();
        parts.extend(reference);
        parts.extend(self.add_each(keywords.get("allOf")));
        for keyword in
            ["anyOf", "oneOf"].into_iter().filter(|keyword| keywords.contains_key(*keyword))
        {
            let branches = self.add_each(keywords.get(keyword));
            let union = self.push(Node::with_shape(Shape::Any(branches)));
            self.exclusive.extend((keyword == "oneOf").then_some(union));
            parts.push(union);
        }
        match parts[..] {
            [] => ANY,
            [only] => only,
            _ => self.push(Node::with_shape(Shape::All(parts))),
        }
    }

    /// Inside a subschema with an identifier of its own, `#` no longer means the document.
    fn starts_resource(&self, schema: &Value) -> bool {
        let keyword = if self.draft == Draft::Draft4 { "id" } else { "$id" };
        schema[keyword].as_str().is_some_and(|id| !id.starts_with('#'))
            || schema["$schema"].is_string()
    }

    fn reference(&mut self, reference: &'a str) -> NodeIndex {
        if let Some(&id) = self.targets.get(reference) {
            return id;
        }
        let mut ancestors = reference
            .match_indices('/')
            .skip(1)
            .filter_map(|(at, _)| target(self.document, &reference[..at]));
        let id = match target(self.document, reference) {
            Some(schema) if !ancestors.any(|ancestor| self.starts_resource(ancestor)) => {
                let id = self.push(Node::anything());
                self.pending.push((id, schema));
                id
            }
            _ => self.opaque(),
        };
        self.targets.insert(reference, id);
        id
    }

    /// The node for a subschema's own constraints, or `None` if it only refers to or combines
    /// others.
    fn own_rules(&mut self, keywords: &'a Map<String, Value>) -> Option<Node> {
        let mut node = Node::anything();
        let mut asserts = false;
        for (keyword, value) in keywords {
            match keyword.as_str() {
                "type" => node.types = node.types & named_types(value),
                "enum" => restrict_choices(&mut node, value.as_array().map_or(&[], Vec::as_slice)),
                "const" if self.draft > Draft::Draft4 => {
                    restrict_choices(&mut node, std::slice::from_ref(value))
                }
                "minimum" => raise_floor(
                    &mut node,
                    value,
                    keywords.get("exclusiveMinimum") == Some(&true.into()),
                ),
                "maximum" => lower_ceiling(
                    &mut node,
                    value,
                    keywords.get("exclusiveMaximum") == Some(&true.into()),
                ),
                "exclusiveMinimum" => raise_floor(&mut node, value, true),
                "exclusiveMaximum" => lower_ceiling(&mut node, value, true),
                "minLength" | "maxLength" => {
                    node.length = sizes(keywords, "minLength", "maxLength")
                }
                "minItems" | "maxItems" => node.count = sizes(keywords, "minItems", "maxItems"),
                "format" => self.format(&mut node, value.as_str().unwrap_or_default()),
                "pattern" => {
                    node.pattern = value.as_str().and_then(Pattern::new).map(Box::new);
                    node.uncommon |= node.pattern.is_none();
                }
                "prefixItems" if self.draft >= Draft::Draft202012 => {
                    node.prefix = self.add_each(Some(value))
                }
                "items" if value.is_array() => {
                    node.prefix = self.add_each(Some(value));
                    node.items =
                        keywords.get("additionalItems").map_or(ANY, |schema| self.add(schema));
                }
                "items" => node.items = self.add(value),
                "properties" | "required" | "additionalProperties" | "patternProperties" => {}
                other if UNCOMMON.contains(&other) => node.uncommon = true,
                _ => continue,
            }
            asserts = true;
        }
        self.members(&mut node, keywords);
        asserts.then_some(node)
    }

    fn format(&self, node: &mut Node, name: &str) {
        node.format = FORMATS.iter().find(|format| format.name == name);
        node.uncommon |= UNCOMMON_FORMATS.contains(&name);
        if self.origin != Origin::Derived {
            return;
        }
        if let Some(range) = integer_range(name) {
            node.integers =
                *range.start().max(node.integers.start())..=*range.end().min(node.integers.end());
        } else if name == "float" {
            raise_floor(node, &f64::from(f32::MIN).into(), false);
            lower_ceiling(node, &f64::from(f32::MAX).into(), false);
        }
    }

    fn members(&mut self, node: &mut Node, keywords: &'a Map<String, Value>) {
        let entries =
            |keyword: &str| keywords.get(keyword).and_then(Value::as_object).into_iter().flatten();
        node.others = keywords.get("additionalProperties").map_or(ANY, |schema| self.add(schema));
        for (source, schema) in entries("patternProperties") {
            node.uncommon = true;
            match Pattern::new(source) {
                Some(pattern) => node.patterned.push((pattern, self.add(schema))),
                None => node.others = ANY,
            }
        }
        for (name, schema) in entries("properties") {
            let default = schema.get("default").cloned();
            node.fields.push(Field::new(name, self.add(schema), false, default));
        }
        node.fields.sort_by(|a, b| a.name.cmp(&b.name));
        let required = keywords.get("required").and_then(Value::as_array).into_iter().flatten();
        for name in required.filter_map(Value::as_str) {
            match node.fields.binary_search_by(|field| field.name.as_str().cmp(name)) {
                Ok(at) => node.fields[at].required = true,
                Err(at) => {
                    node.fields.insert(at, Field::new(name, node.other(name), true, None));
                }
            }
        }
        node.required = node.fields.iter().filter(|field| field.required).count();
        let mut defaults = node.fields.iter().filter_map(|field| field.default.as_ref());
        node.has_defaults = defaults.any(|default| !default.is_null());
    }
}

fn named_types(names: &Value) -> Types {
    match names.as_str() {
        Some("null") => Types::NULL,
        Some("boolean") => Types::BOOLEAN,
        Some("integer") => Types::INTEGER,
        Some("number") => Types::NUMBER,
        Some("string") => Types::STRING,
        Some("array") => Types::ARRAY,
        Some("object") => Types::OBJECT,
        _ => children(names).fold(Types::NONE, |types, name| types | named_types(name)),
    }
}

fn restrict_choices(node: &mut Node, choices: &[Value]) {
    let types = choices.iter().fold(Types::NONE, |types, choice| {
        types | named_types(&super::normal::type_of(choice).into())
    });
    node.types = node.types & if types.has(Types::NUMBER) { types | Types::NUMBER } else { types };
    if node.choices.is_some() || types.has(Types::ARRAY | Types::OBJECT) {
        node.uncommon = true;
    } else {
        node.choices = Some(choices.to_vec());
    }
}

fn sizes(keywords: &Map<String, Value>, least: &str, most: &str) -> RangeInclusive<usize> {
    let size = |keyword| keywords.get(keyword).and_then(Value::as_f64).map(|size| size as usize);
    size(least).unwrap_or(0)..=size(most).unwrap_or(usize::MAX)
}

fn raise_floor(node: &mut Node, limit: &Value, exclusive: bool) {
    let Some(float) = limit.as_f64() else { return };
    let whole = as_integer(limit);
    let least = whole.map_or(float.ceil() as i128, |whole| whole + i128::from(exclusive));
    node.integers = least.max(*node.integers.start())..=*node.integers.end();
    // A large integer bound is rounded when it becomes a float. The direction of the rounding
    // decides whether the float bound is inclusive.
    let exclusive = whole
        .filter(|&whole| whole != float as i128)
        .map_or(exclusive, |whole| (float as i128) < whole);
    if !matches!(node.floats.0, Bound::Included(old) | Bound::Excluded(old) if old > float || old == float && !exclusive)
    {
        node.floats.0 = if exclusive { Bound::Excluded(float) } else { Bound::Included(float) };
    }
}

fn lower_ceiling(node: &mut Node, limit: &Value, exclusive: bool) {
    let Some(float) = limit.as_f64() else { return };
    let whole = as_integer(limit);
    let most = whole.map_or(float.floor() as i128, |whole| whole - i128::from(exclusive));
    node.integers = *node.integers.start()..=most.min(*node.integers.end());
    let exclusive = whole
        .filter(|&whole| whole != float as i128)
        .map_or(exclusive, |whole| float as i128 > whole);
    if !matches!(node.floats.1, Bound::Included(old) | Bound::Excluded(old) if old < float || old == float && !exclusive)
    {
        node.floats.1 = if exclusive { Bound::Excluded(float) } else { Bound::Included(float) };
    }
}
