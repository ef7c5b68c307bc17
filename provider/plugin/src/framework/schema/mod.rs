//! The Pulumi package schema, made from the Rust types.

mod examples;
mod shape;

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json, json};

pub(crate) use self::examples::example;
pub use self::{
    examples::Example,
    shape::{Field, Shape},
};
use super::{
    release::{self, VERSION},
    resource::{Definition, Published},
};

pub fn of(resources: Vec<Definition>, components: Vec<Definition>, functions: Vec<Definition>) -> Json {
    let mut types = Types::default();
    let mut publish = |members: Vec<Definition>, describe: fn(&mut Types, &Published) -> Json| -> Map<_, _> {
        let entry = |member: Definition| Some((member.token.to_owned(), describe(&mut types, &member.published?)));
        members.into_iter().filter_map(entry).collect()
    };
    let (mut resources, functions) = (publish(resources, Types::resource), publish(functions, Types::function));
    resources.extend(publish(components, Types::component));
    let mut package = json!({
        "name": "ssh",
        "displayName": "SSH",
        "version": VERSION,
        "description": "Wait for SSH on a host that is still booting, run commands and copy files and images there, and \
                        reach its Docker daemon or any port through a tunnel that also works during refresh and destroy.",
        "keywords": ["pulumi", "ssh", "tunnel", "docker", "category/utility", "kind/native"],
        "license": "Apache-2.0",
        "publisher": "pulumi-ssh",
        "provider": { "description": "The provider for the ssh package. It has no configuration." },
        "types": types.0,
        "resources": resources,
        "functions": functions,
        "language": {
            "nodejs": { "packageName": "pulumi-ssh", "respectSchemaVersion": true },
            "python": {
                "packageName": "pulumi_ssh",
                "respectSchemaVersion": true,
                "pyproject": { "enabled": true },
                "inputTypes": "classes-and-dicts",
            },
            "go": {
                "importBasePath": format!("{}/ssh", release::go_module()),
                "respectSchemaVersion": true,
                "generateExtraInputTypes": true,
            },
            "csharp": { "respectSchemaVersion": true },
            // The generator's Gradle files would make up an address for the project.
            "java": { "buildFiles": "none" },
        },
    });
    for (key, value) in [
        ("repository", release::repository_url()),
        ("pluginDownloadURL", release::plugin_download_url()),
        ("logoUrl", release::logo_url()),
    ] {
        if let Some(value) = value {
            package[key] = value.into();
        }
    }
    package
}

fn description(member: &Published) -> String {
    let Shape::Object(inputs) = (member.inputs)() else { return String::new() };
    examples::after(&inputs.description, member.example)
}

/// The named types met so far.
#[derive(Default)]
struct Types(BTreeMap<String, Json>);

impl Types {
    fn function(&mut self, function: &Published) -> Json {
        json!({
            "description": description(function),
            "inputs": self.object((function.inputs)().fields()),
            "outputs": self.object((function.outputs)().fields()),
        })
    }

    fn resource(&mut self, member: &Published) -> Json {
        let mut resource = self.object((member.outputs)().fields());
        let mut input_object = self.object((member.inputs)().fields());
        resource["description"] = description(member).into();
        resource["inputProperties"] = input_object["properties"].take();
        resource["requiredInputs"] = input_object["required"].take();
        resource
    }

    /// For a secret output of a component, the Java and .NET generators write code that does not compile. The plugin
    /// marks such a value itself, so the schema only has to say so in words.
    fn component(&mut self, member: &Published) -> Json {
        let mut component = self.resource(member);
        component["isComponent"] = true.into();
        for field in (member.outputs)().fields().iter().filter(|field| field.secret) {
            let description = format!("{} It is a secret.", field.description);
            let mut property = self.reference(&field.shape);
            property["description"] = description.into();
            component["properties"][&field.name] = property;
        }
        component
    }

    fn object(&mut self, fields: &[Field]) -> Json {
        let properties: Map<_, _> = fields.iter().map(|field| (field.name.clone(), self.property(field))).collect();
        let required: Vec<_> = fields.iter().filter(|field| field.required).map(|field| &field.name).collect();
        json!({ "type": "object", "properties": properties, "required": required })
    }

    /// Defaults stay in the descriptions: an SDK would bake a schema `default` into users' state.
    fn property(&mut self, field: &Field) -> Json {
        let mut property = self.reference(&field.shape);
        property["description"] = field.description.as_str().into();
        if field.secret {
            property["secret"] = true.into();
        }
        property
    }

    fn reference(&mut self, shape: &Shape) -> Json {
        match shape {
            Shape::Any => json!({ "$ref": "pulumi.json#/Any" }),
            Shape::Blob { is_archive: true } => json!({ "$ref": "pulumi.json#/Archive" }),
            Shape::Blob { is_archive: false } => json!({ "$ref": "pulumi.json#/Asset" }),
            Shape::Bool => json!({ "type": "boolean" }),
            Shape::String => json!({ "type": "string" }),
            Shape::Number { whole, .. } => json!({ "type": if *whole { "integer" } else { "number" } }),
            Shape::List(item) => json!({ "type": "array", "items": self.reference(item) }),
            Shape::Map(item) => json!({ "type": "object", "additionalProperties": self.reference(item) }),
            Shape::Enum(named) => {
                let values: Vec<_> = named
                    .members
                    .iter()
                    .map(|one| json!({ "value": one.value, "description": one.description }))
                    .collect();
                let reference =
                    self.define(&named.name, &named.description, json!({ "type": "string", "enum": values }));
                // A TypeScript object literal widens an enum's value to `string`.
                json!({ "type": "string", "oneOf": [{ "type": "string" }, reference] })
            }
            Shape::Object(named) => {
                let object = self.object(&named.members);
                self.define(&named.name, &named.description, object)
            }
        }
    }

    fn define(&mut self, name: &str, description: &str, mut definition: Json) -> Json {
        definition["description"] = description.into();
        self.0.insert(format!("ssh:index:{name}"), definition);
        json!({ "$ref": format!("#/types/ssh:index:{name}") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_map_is_an_object_with_any_keys() {
        assert_eq!(
            Types::default().reference(Shape::of::<BTreeMap<String, u16>>()),
            json!({ "type": "object", "additionalProperties": { "type": "integer" } })
        );
    }
}
