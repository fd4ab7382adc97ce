//! The schema of a tool's result, where its type has one.
//!
//! The inherent method wins over the trait's, but only where it applies.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::descriptor::Description;

impl<D, T: JsonSchema> Description<D, T> {
    pub fn output_schema(self) -> Option<fn() -> Value> {
        Some(written::<T>)
    }
}

pub trait Schemaless: Sized {
    fn output_schema(self) -> Option<fn() -> Value> {
        None
    }
}

impl<D, T> Schemaless for Description<D, T> {}

fn written<T: JsonSchema>() -> Value {
    // Clients that know only draft 7 refuse a schema that names a later one.
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.meta_schema = None);
    settings.for_serialize().into_generator().into_root_schema_for::<T>().to_value()
}
