//! Translates a schema for OpenAI's strict mode and for Gemini, which each take a small part of the standard.
//!
//! Maps, tuples and free-form objects are replaced by forms that the dialect can express. Reading
//! the arguments converts them back.

use serde_json::{Value, json};

use super::Dialect;
use super::remark::remark;
use super::root::{merged, requires};
use crate::arguments::schema::normal::{
    Keywords, normalise, one_or_list, split, type_names, type_of,
};

/// Each entry is a type, a constraint keyword, and whether strict mode and Gemini support it.
const CONSTRAINTS: [(&str, &str, bool, bool); 18] = [
    ("number", "minimum", true, true),
    ("number", "maximum", true, true),
    ("number", "exclusiveMinimum", true, false),
    ("number", "exclusiveMaximum", true, false),
    ("number", "multipleOf", true, false),
    ("string", "minLength", false, true),
    ("string", "maxLength", false, true),
    ("string", "pattern", true, false),
    ("array", "minItems", true, true),
    ("array", "maxItems", true, true),
    ("array", "uniqueItems", false, false),
    ("array", "contains", false, false),
    ("object", "minProperties", false, false),
    ("object", "maxProperties", false, false),
    ("object", "propertyNames", false, false),
    ("object", "dependentRequired", false, false),
    ("object", "dependentSchemas", false, false),
    ("object", "dependencies", false, false),
];
const STRICT_FORMATS: [&str; 9] =
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

const STRICT_PROPERTIES: usize = 5000;
const STRICT_CHOICES: usize = 1000;
const STRICT_LEVELS: usize = 10;
/// Gemini has no references, so a recursive type is unrolled this many times, up to
/// `UNROLLED_PROPERTIES` properties.
const UNROLLED: usize = 3;
const UNROLLED_PROPERTIES: usize = 500;

pub(super) struct Translation {
    pub(super) schema: Value,
    /// Whether the provider accepts the translation and a model can write every valid call under
    /// it.
    pub(super) is_faithful: bool,
}

pub(super) fn translate(schema: &Value, dialect: Dialect) -> Translation {
    let normal = normalise(schema);
    let is_faithful = normal.is_some();
    let mut root = merged(normal.unwrap_or_default());
    let definitions = root.remove("$defs").unwrap_or_default();
    let strict = dialect == Dialect::OpenAiStrict;
    let mut translator = Translator {
        strict,
        definitions: &definitions,
        open: Vec::new(),
        is_faithful,
        levels: 0,
        properties: 0,
        choices: 0,
    };

    let root = Value::Object(root);
    let is_free_form = root["properties"] == json!({}) && schema.get("properties").is_none();
    translator.is_faithful &= !is_free_form || root["additionalProperties"] == false;
    let mut translated = translator.record(&root);
    translator.constrain(&root, "object", &mut translated);
    annotate(&root, &mut translated);
    if let Some(definitions) = definitions.as_object().filter(|_| strict) {
        let each =
            definitions.iter().map(|(name, schema)| (name, translator.subschema(schema, false)));
        translated.insert("$defs".to_owned(), each.collect());
    }
    let is_too_large = strict
        && (translator.properties > STRICT_PROPERTIES || translator.choices > STRICT_CHOICES);
    Translation { schema: translated.into(), is_faithful: translator.is_faithful && !is_too_large }
}

struct Translator<'a> {
    /// `true` for OpenAI's strict mode, `false` for Gemini.
    strict: bool,
    definitions: &'a Value,
    /// The definitions being written out.
    open: Vec<String>,
    is_faithful: bool,
    levels: usize,
    properties: usize,
    choices: usize,
}

impl Translator<'_> {
    fn subschema(&mut self, schema: &Value, or_null: bool) -> Value {
        let (mut forms, mut nullable) = (Vec::new(), or_null);
        self.collect_forms(schema, &mut forms, &mut nullable);
        let mut translated = match &mut forms[..] {
            [] if self.strict => keywords(json!({"type": "null"})),
            [] => {
                keywords(json!({"type": "string", "nullable": true, "description": "Always null."}))
            }
            [only] if !self.strict || !only.contains_key("$ref") => {
                if nullable {
                    self.allow_null(only);
                }
                std::mem::take(only)
            }
            _ => {
                if nullable && self.strict {
                    forms.push(keywords(json!({"type": "null"})));
                } else if nullable {
                    forms.iter_mut().for_each(|form| self.allow_null(form));
                }
                keywords(json!({"anyOf": forms}))
            }
        };
        if schema.get("anyOf").is_some() || schema.get("$ref").is_some() {
            annotate(schema, &mut translated);
        }
        translated.into()
    }

    fn allow_null(&self, form: &mut Keywords) {
        if !self.strict {
            form.insert("nullable".to_owned(), true.into());
            return;
        }
        form["type"] = one_or_list([type_names(&form["type"]), vec!["null"]].concat());
        if let Some(Value::Array(choices)) = form.get_mut("enum") {
            choices.push(Value::Null);
        }
    }

    /// Appends a translated schema to `forms` for each alternative and type of `schema`.
    fn collect_forms(&mut self, schema: &Value, forms: &mut Vec<Keywords>, nullable: &mut bool) {
        for alternative in split(schema).into_iter().map(Value::Object) {
            if let Some(reference) = alternative["$ref"].as_str() {
                self.reference(reference, forms, nullable);
                continue;
            }
            let mut types = types_of(&alternative);
            if types.is_empty() {
                self.is_faithful = false;
                types = vec!["string", "number", "boolean"];
            }
            let first = forms.len();
            for name in types {
                match name {
                    "null" => *nullable = true,
                    _ => forms.extend(self.form(&alternative, name)),
                }
            }
            forms[first..].iter_mut().for_each(|form| annotate(&alternative, form));
        }
    }

    fn reference(&mut self, reference: &str, forms: &mut Vec<Keywords>, nullable: &mut bool) {
        let name = reference.trim_start_matches("#/$defs/");
        let repeats = self.open.iter().filter(|open| *open == name).count();
        if self.strict {
            forms.push(keywords(json!({"$ref": reference})));
        } else if repeats < UNROLLED
            && self.open.len() < 4 * UNROLLED
            && self.properties < UNROLLED_PROPERTIES
        {
            self.open.push(name.to_owned());
            self.properties += 1;
            self.collect_forms(&self.definitions[name], forms, nullable);
            self.open.pop();
        } else {
            self.is_faithful &= repeats > 0;
            forms
                .push(json_text(&format!("A further {name}, like those around it, as JSON text.")));
        }
    }

    /// Translates `schema` for the type `name`. `None` if it is an enum with no value of that type.
    fn form(&mut self, schema: &Value, name: &str) -> Option<Keywords> {
        let mut form = match name {
            "object" => self.object(schema),
            "array" => self.array(schema),
            _ => keywords(json!({"type": name})),
        };
        if let Some(choices) = choices_of(schema) {
            let has_type = |choice: &&Value| {
                type_of(choice) == name
                    || choice.is_number() && matches!(name, "number" | "integer")
            };
            let choices: Vec<_> = choices.iter().filter(has_type).cloned().collect();
            if choices.is_empty() {
                return None;
            } else if name == "string" || self.strict && !matches!(name, "array" | "object") {
                self.choices += choices.len();
                form.insert("enum".to_owned(), choices.into());
            } else {
                remark(&mut form, &format!("One of {}.", Value::from(choices)));
            }
        }
        self.constrain(schema, name, &mut form);
        Some(form)
    }

    fn constrain(&self, schema: &Value, name: &str, form: &mut Keywords) {
        let family = if name == "integer" { "number" } else { name };
        let is_stand_in = form["type"] != name;
        let of_type = CONSTRAINTS.iter().filter(|(of, ..)| *of == family);
        let mut rules: Vec<_> = of_type
            .map(|&(_, keyword, strict, gemini)| {
                (keyword, if self.strict { strict } else { gemini })
            })
            .collect();
        if let Some(format) = schema["format"].as_str().filter(|_| name == "string") {
            rules.push((
                "format",
                if self.strict { STRICT_FORMATS.contains(&format) } else { format == "date-time" },
            ));
        }
        rules.extend(["not", "if", "then", "else"].map(|keyword| (keyword, false)));
        let mut moved = Vec::new();
        for (keyword, is_held) in rules {
            match schema.get(keyword) {
                Some(_) if is_stand_in && is_held => {}
                Some(rule) if is_held && !rule.is_boolean() => {
                    drop(form.insert(keyword.to_owned(), rule.clone()))
                }
                Some(rule) => moved.push(format!("{keyword}: {rule}")),
                None => {}
            }
        }
        if !moved.is_empty() {
            remark(form, &format!("Must satisfy {}.", moved.join(", ")));
        }
    }

    fn array(&mut self, schema: &Value) -> Keywords {
        let items = match schema["prefixItems"].as_array().map(Vec::as_slice) {
            None | Some([]) => &schema["items"],
            Some(prefix) => {
                let is_closed = schema["items"] == false || schema["maxItems"] == prefix.len();
                self.is_faithful &= is_closed;
                if schema["maxItems"] != prefix.len()
                    || prefix.iter().any(|item| *item != prefix[0])
                {
                    let positions: Keywords = prefix
                        .iter()
                        .enumerate()
                        .map(|(at, item)| (at.to_string(), item.clone()))
                        .collect();
                    let required: Vec<_> = positions.keys().collect();
                    return self.record(&json!({"required": required, "properties": positions}));
                }
                &prefix[0]
            }
        };
        keywords(json!({"type": "array", "items": self.subschema(items, false)}))
    }

    fn object(&mut self, schema: &Value) -> Keywords {
        let is_filled =
            |keyword: &str| schema[keyword].as_object().is_some_and(|map| !map.is_empty());
        let rest = &schema["additionalProperties"];
        let is_map = is_filled("patternProperties") || is_filled("additionalProperties");
        if is_filled("properties") || !is_map && *rest == false && self.strict {
            return self.record(schema);
        }
        if !is_map
            || is_filled("patternProperties")
                && *rest != false
                && !is_filled("additionalProperties")
        {
            return json_text(if *rest == false {
                "The JSON text {}."
            } else {
                "An object, as JSON text."
            });
        }
        let patterned = schema["patternProperties"].as_object().into_iter().flatten();
        let mut entries: Vec<_> = patterned
            .map(|(pattern, value)| (json!({"type": "string", "pattern": pattern}), value))
            .collect();
        entries
            .extend(is_filled("additionalProperties").then(|| (json!({"type": "string"}), rest)));
        let entry = |(key, value): (Value, &Value)| json!({"type": "object", "properties": {"key": key, "value": value}, "required": ["key", "value"]});
        let items = self.subschema(
            &json!({"anyOf": entries.into_iter().map(entry).collect::<Vec<_>>()}),
            false,
        );
        keywords(
            json!({"type": "array", "items": items, "description": "The entries of a map, each key once."}),
        )
    }

    /// An object with fixed keys.
    fn record(&mut self, schema: &Value) -> Keywords {
        self.levels += 1;
        let takes_more = schema.get("patternProperties").is_some()
            || schema.get("additionalProperties").is_some_and(|rest| *rest != false);
        let is_undeclared = |name: &Value| {
            name.as_str().is_some_and(|name| schema["properties"].get(name).is_none())
        };
        let needs_more =
            schema["required"].as_array().is_some_and(|names| names.iter().any(is_undeclared));
        self.is_faithful &=
            !(takes_more || needs_more || self.strict && self.levels > STRICT_LEVELS);

        let (mut properties, mut required) = (Keywords::new(), Vec::new());
        for (name, property) in
            schema["properties"].as_object().into_iter().flatten().filter(|(_, it)| **it != false)
        {
            let is_required = requires(schema, name);
            self.properties += 1;
            properties.insert(name.clone(), self.subschema(property, self.strict && !is_required));
            required.extend((self.strict || is_required).then_some(name));
        }
        self.levels -= 1;
        let mut record =
            keywords(json!({"type": "object", "properties": properties, "required": required}));
        if self.strict {
            record.insert("additionalProperties".to_owned(), false.into());
        }
        record
    }
}

fn keywords(object: Value) -> Keywords {
    if let Value::Object(keywords) = object { keywords } else { Keywords::new() }
}

fn json_text(description: &str) -> Keywords {
    keywords(json!({"type": "string", "description": description}))
}

fn choices_of(schema: &Value) -> Option<&[Value]> {
    schema
        .get("const")
        .map(std::slice::from_ref)
        .or_else(|| schema["enum"].as_array().map(Vec::as_slice))
}

/// The stated types, or else those that the keywords imply. An empty list means any type.
fn types_of(schema: &Value) -> Vec<&str> {
    let mut types = type_names(&schema["type"]);
    if types.is_empty() {
        let implied = [("properties", "object"), ("items", "array"), ("prefixItems", "array")];
        types.extend(
            implied
                .iter()
                .filter(|(keyword, _)| schema.get(keyword).is_some())
                .map(|&(_, name)| name),
        );
        types.extend(
            choices_of(schema).into_iter().flatten().map(|choice| -> &str { type_of(choice) }),
        );
        types.sort_unstable();
        types.dedup();
    }
    types
}

/// Puts the author's description before our remarks, and the default after them.
fn annotate(schema: &Value, form: &mut Keywords) {
    if let Some(description) = schema["description"].as_str() {
        let remarks = form.insert("description".to_owned(), description.into());
        if let Some(remarks) = remarks.as_ref().and_then(Value::as_str) {
            remark(form, remarks);
        }
    }
    if let Some(default) = schema.get("default").filter(|default| !default.is_null()) {
        remark(form, &format!("Default: {default}."));
    }
}
