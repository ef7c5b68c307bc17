//! The Pulumi package schema, made from the Rust types.

mod examples;
mod shape;

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json, json};

pub use self::shape::{Field, Shape};
use crate::{VERSION, release, ssh_ready, tunnel, wait_for_ssh};

pub fn package() -> Json {
    let mut types = Types::default();
    let (inputs, outputs) = (Shape::of::<wait_for_ssh::Inputs>(), Shape::of::<wait_for_ssh::Outputs>());
    let wait_for_ssh = json!({
        "description": examples::after(description(&inputs), examples::WAIT_FOR_SSH),
        "inputs": types.object(inputs.fields()),
        "outputs": types.object(outputs.fields()),
    });
    let ssh_ready =
        types.resource(&Shape::of::<ssh_ready::Inputs>(), &Shape::of::<ssh_ready::Outputs>(), examples::SSH_READY);
    let mut ssh_tunnel =
        types.resource(&Shape::of::<tunnel::Inputs>(), &Shape::of::<tunnel::Outputs>(), examples::SSH_TUNNEL);
    ssh_tunnel["isComponent"] = true.into();

    let mut package = json!({
        "name": "ssh",
        "displayName": "SSH",
        "version": VERSION,
        "description": "Wait for SSH on a host that is still booting, and reach its Docker daemon or any port through \
                        a tunnel that also works during refresh and destroy.",
        "keywords": ["pulumi", "ssh", "tunnel", "docker", "category/utility", "kind/native"],
        "license": "Apache-2.0",
        "provider": { "description": "The provider for the ssh package. It has no configuration." },
        "types": types.0,
        "resources": { ssh_ready::TYPE: ssh_ready, tunnel::TYPE: ssh_tunnel },
        "functions": { wait_for_ssh::TOKEN: wait_for_ssh },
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
        },
    });
    for (key, value) in
        [("repository", release::repository_url()), ("pluginDownloadURL", release::plugin_download_url())]
    {
        if let Some(value) = value {
            package[key] = value.into();
        }
    }
    package
}

fn description(shape: &Shape) -> &str {
    match shape {
        Shape::Object(object) => &object.description,
        _ => "",
    }
}

/// The named types met so far.
#[derive(Default)]
struct Types(BTreeMap<String, Json>);

impl Types {
    fn resource(&mut self, inputs: &Shape, outputs: &Shape, example: examples::Sources) -> Json {
        let (mut resource, mut input_object) = (self.object(outputs.fields()), self.object(inputs.fields()));
        resource["description"] = examples::after(description(inputs), example).into();
        resource["inputProperties"] = input_object["properties"].take();
        resource["requiredInputs"] = input_object["required"].take();
        resource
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
            Shape::Bool => json!({ "type": "boolean" }),
            Shape::String => json!({ "type": "string" }),
            Shape::Number { whole, .. } => json!({ "type": if *whole { "integer" } else { "number" } }),
            Shape::List(item) => json!({ "type": "array", "items": self.reference(item) }),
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

    fn undescribed(path: &str, json: &Json, found: &mut Vec<String>) {
        for (key, value) in json.as_object().into_iter().flatten() {
            if (path.ends_with("roperties") || path.ends_with("types")) && value["description"] == "" {
                found.push(format!("{path}/{key}"));
            }
            assert_ne!(key, "default", "{path}");
            undescribed(&format!("{path}/{key}"), value, found);
        }
    }

    #[test]
    fn everything_is_described_and_nothing_has_a_default() {
        let mut found = Vec::new();
        undescribed("", &package(), &mut found);
        assert_eq!(found, [""; 0]);
    }

    #[test]
    fn keys_are_secret() {
        assert_eq!(package()["types"]["ssh:index:Connection"]["properties"]["privateKey"]["secret"], true);
    }
}
