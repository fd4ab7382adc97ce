//! Says in words what a schema allows.

use std::ops::{Bound, RangeInclusive};

use serde_json::Value;

use crate::arguments::schema::{ANY, Field, Graph, Node, NodeIndex, Shape, Types};

/// How far into lists and objects a description goes.
const LEVELS: usize = 2;

pub(super) fn wanted(graph: &Graph, id: NodeIndex) -> String {
    describe(graph, id, LEVELS)
}

fn describe(graph: &Graph, id: NodeIndex, levels: usize) -> String {
    let each = |ids: &[NodeIndex], joint: &str| {
        let mut parts: Vec<_> = ids.iter().map(|&id| describe(graph, id, levels)).collect();
        parts.dedup();
        parts.join(joint)
    };
    match &graph[id].shape {
        Shape::Plain => plain(graph, &graph[id], levels),
        Shape::Same(inner) | Shape::Nullable(inner) => describe(graph, *inner, levels),
        Shape::All(parts) => each(parts, ", and also "),
        Shape::Any(branches) => each(branches, ", or "),
    }
}

fn plain(graph: &Graph, node: &Node, levels: usize) -> String {
    if let Some(choices) = &node.choices {
        let choices: Vec<_> = choices
            .iter()
            .filter(|c| !c.is_null() || choices.len() == 1)
            .map(Value::to_string)
            .collect();
        return format!(
            "{}{}",
            if choices.len() == 1 { "" } else { "one of " },
            choices.join(", ")
        );
    }
    let forms: [(Types, &dyn Fn() -> String); 5] = [
        (Types::BOOLEAN, &|| "true or false".to_owned()),
        (Types::NUMBER, &|| number(node)),
        (Types::STRING, &|| string(node)),
        (Types::ARRAY, &|| list(graph, node, levels)),
        (Types::OBJECT, &|| object(graph, node, levels)),
    ];
    let forms: Vec<_> =
        forms.iter().filter(|(types, _)| node.types.has(*types)).map(|(_, form)| form()).collect();
    if forms.is_empty() { "null".to_owned() } else { forms.join(", or ") }
}

fn number(node: &Node) -> String {
    if !node.types.has(Types::FRACTION) {
        return match (*node.integers.start(), *node.integers.end()) {
            (i128::MIN, i128::MAX) => "an integer".to_owned(),
            (least, i128::MAX) => format!("an integer of at least {least}"),
            (i128::MIN, most) => format!("an integer of at most {most}"),
            (least, most) => format!("an integer from {least} to {most}"),
        };
    }
    let limit = |bound, inclusive: &str, exclusive: &str| {
        let (words, limit): (_, f64) = match bound {
            Bound::Included(limit) => (inclusive, limit),
            Bound::Excluded(limit) => (exclusive, limit),
            Bound::Unbounded => return None,
        };
        Some(if limit.abs() < 1e16 {
            format!(" {words} {limit}")
        } else {
            format!(" {words} {limit:e}")
        })
    };
    let limits =
        [limit(node.floats.0, "at least", "above"), limit(node.floats.1, "at most", "below")];
    let limits: Vec<_> = limits.into_iter().flatten().collect();
    format!("a number{}{}", if limits.is_empty() { "" } else { " that is" }, limits.join(" and"))
}

fn string(node: &Node) -> String {
    let kind = node.format.map_or("a string", |format| format.wanted);
    let pattern = node.pattern.as_ref().map(|pattern| format!(" that matches {}", pattern.source));
    format!("{kind}{}{}", size(&node.length, "character"), pattern.unwrap_or_default())
}

fn list(graph: &Graph, node: &Node, levels: usize) -> String {
    let inner = |id| describe(graph, id, levels - 1);
    let items = match node.prefix[..] {
        _ if levels == 0 => String::new(),
        [] if node.items == ANY => String::new(),
        [] => format!(", each {}", inner(node.items)),
        _ => format!(
            ": [{}]",
            node.prefix.iter().map(|&id| inner(id)).collect::<Vec<_>>().join("; ")
        ),
    };
    format!("a JSON list{}{items}", size(&node.count, "item"))
}

fn object(graph: &Graph, node: &Node, levels: usize) -> String {
    let key = |field: &Field| match graph.resolve(field.node).choices.as_deref() {
        Some([tag]) => format!("{}: {tag}", field.name),
        _ => format!("{}{}", field.name, if field.required { "" } else { "?" }),
    };
    match node.fields[..] {
        _ if levels == 0 => "an object".to_owned(),
        [] if node.others == ANY || !node.is_map() || !node.patterned.is_empty() => {
            "an object".to_owned()
        }
        [] => {
            format!("an object whose values are each {}", describe(graph, node.others, levels - 1))
        }
        _ => {
            format!("an object {{{}}}", node.fields.iter().map(key).collect::<Vec<_>>().join(", "))
        }
    }
}

fn size(range: &RangeInclusive<usize>, unit: &str) -> String {
    let counted = |count: usize| format!("{count} {unit}{}", if count == 1 { "" } else { "s" });
    match (*range.start(), *range.end()) {
        (0, usize::MAX) => String::new(),
        (least, usize::MAX) => format!(" of at least {}", counted(least)),
        (least, most) if least == most => format!(" of {}", counted(most)),
        (0, most) => format!(" of at most {}", counted(most)),
        (least, most) => format!(" of {least} to {}", counted(most)),
    }
}
