//! The definition of a package's member, and what the engine's requests say about a resource.

use std::time::Duration;

use pulumi_rpc::Value;
use schemars::JsonSchema;
use tonic::Status;

use super::{
    inputs::{self, Problems, Validate},
    line_ends,
    schema::{Example, Shape},
};

/// The name and the types of one member of the package.
pub struct Definition {
    pub token: &'static str,
    pub check: fn(Value) -> Result<Value, Problems>,
    inputs: fn() -> &'static Shape,
    /// `None` for what only the plugin itself registers or calls.
    pub published: Option<Published>,
}

pub struct Published {
    /// The doc comment on this type describes the whole member.
    pub inputs: fn() -> &'static Shape,
    pub outputs: fn() -> &'static Shape,
    pub example: Example,
}

impl Definition {
    pub const fn public<Inputs: Validate, Outputs: JsonSchema + 'static>(
        token: &'static str,
        example: Example,
    ) -> Self {
        let published = Published { inputs: Shape::of::<Inputs>, outputs: Shape::of::<Outputs>, example };
        Self { published: Some(published), ..Self::private::<Inputs>(token) }
    }

    pub const fn private<Inputs: Validate>(token: &'static str) -> Self {
        let check = |inputs| inputs::check::<Inputs>(inputs).map(|checked| checked.value);
        Self { token, check, inputs: Shape::of::<Inputs>, published: None }
    }

    /// For a private member whose inputs the plugin itself makes.
    pub fn unchecked(token: &'static str) -> Self {
        Self { token, check: Ok, inputs: || &Shape::Any, published: None }
    }

    /// Old or new inputs, in a form in which two that mean the same are equal. An asset or archive whose content is
    /// copied has to stay whole, so its resource's diff sees to that one.
    pub fn comparable(&self, inputs: Value) -> Value {
        let shape = (self.inputs)();
        let copied = shape.fields().iter().filter(|field| matches!(field.shape, Shape::Blob { .. }));
        let copied: Vec<_> = copied.map(|field| (field.name.clone(), inputs.field(&field.name))).collect();
        let mut inputs = line_ends::normalise(inputs, shape).with_assets_as_hashes();
        if let Value::Object(fields) = &mut inputs {
            fields.extend(copied.into_iter().filter(|(_, value)| *value != Value::Null));
        }
        inputs
    }

    /// `state` as the engine gets it: in a preview, the secret outputs that it lacks are added as unknown. With CLI 3.280,
    /// a saved plan fails if an unknown value that was not marked turns out to be secret.
    pub fn outputs(&self, mut state: Value, preview: bool) -> Value {
        let (true, Some(published), Value::Object(fields)) = (preview, &self.published, &mut state) else {
            return state;
        };
        for field in (published.outputs)().fields().iter().filter(|field| field.secret) {
            fields.entry(field.name.clone()).or_insert_with(|| Value::Unknown.into_secret());
        }
        state
    }
}

/// A resource as it is in the stack's state.
#[derive(Clone, Default)]
pub struct Stored {
    pub inputs: Value,
    pub state: Value,
}

/// A resource's `ignoreChanges`. The engine itself keeps the old values of those inputs, but knows nothing of what they
/// stand for, such as a file's content here or on the host.
#[derive(Clone, Default)]
pub struct Ignored(pub Vec<String>);

impl Ignored {
    pub fn covers(&self, input: &str) -> bool {
        self.0.iter().map(|path| path.trim_matches(['[', '"', ']'])).any(|name| name == input || name == "*")
    }
}

/// A request about one resource. In a refresh or a delete, the new inputs are the old ones.
#[derive(Clone, Default)]
pub struct Change {
    pub urn: String,
    pub id: String,
    pub inputs: Value,
    /// Both parts are null for a create.
    pub old: Stored,
    pub ignored: Ignored,
    pub preview: bool,
    /// From `customTimeouts`.
    pub time_limit: Option<Duration>,
}

pub fn damaged_state() -> Status {
    Status::invalid_argument(
        "the state of this resource is damaged, or from a newer plugin; after `pulumi state delete` of it, the next `up` \
         makes it afresh",
    )
}

impl Change {
    pub fn is_update(&self) -> bool {
        self.old.inputs != Value::Null
    }

    /// Whether an update gives another value, or an unknown one, to the input at `path`. Becoming secret is not that.
    pub fn changes(&self, path: &[&str]) -> bool {
        let [old, new] =
            [&self.old.inputs, &self.inputs].map(|inputs| path.iter().fold(inputs.clone(), |at, name| at.field(name)));
        self.is_update() && (new.has_unknowns() || old.to_json() != new.to_json())
    }
}
