//! How JSON values nest.

use serde_json::{Map, Value};

const DEEPEST_SCHEMA: usize = 200;

/// Refuses a schema whose nesting would overflow the stack of whatever walks it.
pub(in crate::arguments) fn check_depth(schema: &Value) -> Result<(), String> {
    fn fits(value: &Value, levels: usize) -> bool {
        levels > 0 && children(value).all(|child| fits(child, levels - 1))
    }
    fits(schema, DEEPEST_SCHEMA)
        .then_some(())
        .ok_or(format!("the schema nests more than {DEEPEST_SCHEMA} levels"))
}

pub(super) fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(Map::values))
}
