//! The shape of a Rust type, read from its JSON Schema. Checking inputs and writing the Pulumi schema both use it.

use std::{any::TypeId, collections::BTreeMap, sync::Mutex};

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::Value as Json;

#[derive(Clone, Debug)]
pub enum Shape {
    Any,
    Bool,
    String,
    Number {
        whole: bool,
        min: Option<f64>,
        max: Option<f64>,
    },
    Blob {
        is_archive: bool,
    },
    List(Box<Shape>),
    /// Any keys, each with a value of this shape.
    Map(Box<Shape>),
    Enum(Named<Variant>),
    Object(Named<Field>),
}

#[derive(Clone, Debug)]
pub struct Named<T> {
    pub name: String,
    pub description: String,
    pub members: Vec<T>,
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub value: String,
    pub description: String,
}

#[derive(Clone, Debug)]
#[allow(clippy::struct_excessive_bools, reason = "each is a mark of its own")]
pub struct Field {
    pub name: String,
    pub description: String,
    pub shape: Shape,
    pub required: bool,
    pub secret: bool,
    /// A tunnel takes this from its inputs as they are now, and not from what it recorded.
    pub credential: bool,
    /// It is a command for a shell.
    pub command: bool,
    /// It can be large, and neither a refresh nor a delete needs it.
    pub bulky: bool,
}

impl Shape {
    /// Worked out once for each type, since that takes far longer than checking a request against it.
    pub fn of<T: JsonSchema + 'static>() -> &'static Self {
        static SHAPES: Mutex<BTreeMap<TypeId, &'static Shape>> = Mutex::new(BTreeMap::new());
        ssh_link::base::lock(&SHAPES).entry(TypeId::of::<T>()).or_insert_with(|| {
            let root = SchemaSettings::draft2020_12().into_generator().into_root_schema_for::<T>().to_value();
            Box::leak(Box::new(Self::read(&root, &root, &T::schema_name())))
        })
    }

    pub fn fields(&self) -> &[Field] {
        match self {
            Self::Object(object) => &object.members,
            _ => &[],
        }
    }

    fn read(schema: &Json, root: &Json, name: &str) -> Self {
        if let Some(inner) = schema["anyOf"].get(0) {
            return Self::read(inner, root, name);
        }
        if let Some(name) = schema["$ref"].as_str().and_then(|path| path.strip_prefix("#/$defs/")) {
            return Self::read(&root["$defs"][name], root, name);
        }
        if let Some(is_archive) = schema["isArchive"].as_bool() {
            return Self::Blob { is_archive };
        }
        let name = name.to_owned();
        if let Some(variants) = schema["oneOf"].as_array() {
            let variant = |variant: &Json| Variant {
                value: variant["const"].as_str().unwrap_or_default().to_owned(),
                description: description(variant),
            };
            let members = variants.iter().map(variant).collect();
            return Self::Enum(Named { name, description: description(schema), members });
        }
        match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
            Some("boolean") => Self::Bool,
            Some("string") => Self::String,
            Some(kind @ ("integer" | "number")) => Self::Number {
                whole: kind == "integer",
                min: schema["minimum"].as_f64(),
                max: schema["maximum"].as_f64(),
            },
            Some("array") => Self::List(Box::new(Self::read(&schema["items"], root, &name))),
            Some("object") if schema["properties"].is_null() && !schema["additionalProperties"].is_null() => {
                Self::Map(Box::new(Self::read(&schema["additionalProperties"], root, &name)))
            }
            Some("object") => {
                let field = |(name, field): (&String, &Json)| Field {
                    name: name.clone(),
                    description: description(field),
                    shape: Self::read(field, root, name),
                    required: !is_optional(field)
                        && schema["required"].as_array().is_some_and(|all| all.iter().any(|r| r == name)),
                    secret: field["secret"] == true,
                    credential: field["credential"] == true,
                    command: field["command"] == true,
                    bulky: field["bulky"] == true,
                };
                let members = schema["properties"].as_object().into_iter().flatten().map(field).collect();
                Self::Object(Named { name, description: description(schema), members })
            }
            _ => Self::Any,
        }
    }
}

/// An `Option` is `anyOf: [the type, null]`, or `type: [the type, "null"]`.
fn is_optional(schema: &Json) -> bool {
    schema["anyOf"].is_array() || schema["type"].is_array()
}

/// A doc comment with its paragraphs unwrapped.
fn description(schema: &Json) -> String {
    let paragraphs = schema["description"].as_str().unwrap_or_default().split("\n\n");
    paragraphs.map(|paragraph| paragraph.replace('\n', " ")).collect::<Vec<_>>().join("\n\n")
}
