//! The state of `SshDockerImage`. The engine shows no field whose name starts with `__`, and holds no plan to one.

use pulumi_rpc::{Map, Value};
use serde::{Deserialize, Serialize};
use serde_json::json;
use ssh_link::{remote::images::Held, route::Pins, spec::ImageName};
use tonic::Status;

use crate::resources::pins::PINS;

/// In the inputs, what identifies the content of `image` in the local daemon. It is absent where that lacks the image.
pub const LOCAL_ID: &str = "__localId";
pub const IMAGE_ID: &str = "imageId";
const RECORD: &str = "__image";

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// A random name, which tells a resource from its replacement.
    pub instance: String,
    /// The [`LOCAL_ID`] of what was copied.
    pub local_id: String,
    pub held: Held,
    /// Earlier images and names, which were still in use when this one came.
    pub earlier: Vec<Held>,
    /// A refresh has found our name gone, or on another image.
    pub is_displaced: bool,
}

impl Record {
    /// `None` if there is no state yet.
    pub fn of(state: &Value) -> Result<Option<Self>, Status> {
        state.field(RECORD).as_str().map(serde_json::from_str).transpose().map_err(|_| {
            Status::invalid_argument(
                "the record of the image in state is damaged, or from a newer plugin; after `pulumi state delete` of \
                 this resource, the next `up` makes it afresh",
            )
        })
    }

    pub fn everything(&self) -> Vec<Held> {
        self.earlier.iter().chain([&self.held]).cloned().collect()
    }

    /// `old` is the state before. Earlier names in the record may have been secret.
    pub fn into_state(self, inputs: &Value, name: Option<&ImageName>, pins: &Pins, old: &Value) -> Value {
        let is_secret = has_secret_name(inputs) || (!self.earlier.is_empty() && old.field(RECORD).is_secret());
        let mut state = outputs(inputs, name, Some(&self.held.id));
        state.insert(RECORD.into(), Value::String(json!(self).to_string()).secret_if(is_secret));
        state.insert(PINS.into(), json!(pins).into());
        Value::Object(state)
    }
}

/// What is not known is left out.
pub fn outputs(inputs: &Value, name: Option<&ImageName>, id: Option<&str>) -> Map {
    let name =
        name.map(|name| name.text.as_str()).or(id).map(|name| Value::from(name).secret_if(has_secret_name(inputs)));
    let known = [("name", name), (IMAGE_ID, id.map(Value::from))];
    known.into_iter().filter_map(|(field, value)| Some((field.to_owned(), value?))).collect()
}

fn has_secret_name(inputs: &Value) -> bool {
    ["image", "name"].iter().any(|name| inputs.field(name).is_secret())
}
