//! Arguments with every shape that serde has.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Drawing {
    pub shapes: Vec<Shape>,
    pub origin: Option<(i32, String)>,
    pub size: Option<[u16; 2]>,
    pub layers: Option<BTreeMap<String, Layer>>,
    pub by_number: Option<BTreeMap<u32, bool>>,
    pub labels: Option<BTreeSet<String>>,
    pub tree: Option<Tree>,
    pub width: Option<Width>,
    pub fill: Option<Fill>,
    pub step: Option<Step>,
    #[serde(default = "ten")]
    pub copies: u32,
}

fn ten() -> u32 {
    10
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Shape {
    Circle { radius: u8 },
    RoundedBox { side: u8, corner_radius: Option<f64> },
    Group(Layer),
    Dot,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Layer {
    pub z_index: i64,
    #[serde(flatten)]
    pub look: Look,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Look {
    pub is_visible: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Tree {
    pub value: u8,
    #[serde(default)]
    pub children: Vec<Tree>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Width {
    Pixels(u16),
    Range { from: u16, to: u16 },
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fill {
    /// Nothing is painted.
    Clear,
    Gray(u8),
    Rgb(u8, u8, u8),
    Image {
        file_name: String,
    },
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "op", content = "with")]
pub(crate) enum Step {
    Move(i8),
    Stop,
}

/// A union at the root, beside a shared field.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Command {
    pub id: u64,
    #[serde(flatten)]
    pub shape: Shape,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct One<T> {
    pub it: T,
}
