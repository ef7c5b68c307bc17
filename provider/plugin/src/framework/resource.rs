//! The traits that a resource, a component or a function implements.

use std::time::Duration;

use pulumi_rpc::{
    Value,
    proto::{ConstructRequest, ConstructResponse, DiffResponse, InvokeResponse},
};
use schemars::JsonSchema;
use ssh_link::route::Pins;
use tonic::Status;

use super::{
    context::Context,
    inputs::{self, Problems, Validate},
    line_ends,
    schema::{Example, Shape},
};

/// A custom resource. Only `definition` and `create` have no default.
#[tonic::async_trait]
pub trait Resource: Sync {
    fn definition(&self) -> Definition;

    /// Returns the inputs that the engine stores, and passes to every other call.
    async fn check(&self, _context: &Context, _urn: &str, inputs: Value) -> Result<Value, Problems> {
        (self.definition().check)(inputs)
    }

    /// By default, any changed input is an update in place.
    fn diff(&self, _context: &Context, old: Stored, inputs: &Value, _ignored: &Ignored) -> DiffResponse {
        pulumi_rpc::diff(&old.inputs, inputs)
    }

    /// The host keys in the old state that still count after `change`. They also speak for new resources on that host.
    fn host_keys(&self, _change: &Change) -> Option<Pins> {
        None
    }

    /// Returns the new state. In a preview, an output that is left out is unknown.
    async fn create(&self, context: &Context, change: Change) -> Result<Value, Status>;

    /// `None` means that the resource is gone. By default there is nothing to read back.
    async fn read(&self, _context: &Context, subject: Subject) -> Result<Option<Stored>, Status> {
        Ok(Some(subject.stored))
    }

    /// The state with which an imported resource starts. By default it cannot be imported.
    fn import(&self) -> Option<Stored> {
        None
    }

    /// By default it does what `create` does.
    async fn update(&self, context: &Context, change: Change) -> Result<Value, Status> {
        self.create(context, change).await
    }

    /// By default there is nothing to remove.
    async fn delete(&self, _context: &Context, _subject: Subject) -> Result<(), Status> {
        Ok(())
    }
}

/// A resource that is made of others.
#[tonic::async_trait]
pub trait Component: Sync {
    fn definition(&self) -> Definition;

    async fn construct(&self, context: &Context, request: ConstructRequest) -> Result<ConstructResponse, Status>;
}

#[tonic::async_trait]
pub trait Function: Sync {
    fn definition(&self) -> Definition;

    async fn invoke(&self, context: &Context, arguments: Value, preview: bool) -> Result<InvokeResponse, Status>;
}

/// The name and the types of one member of the package.
pub struct Definition {
    pub token: &'static str,
    check: fn(Value) -> Result<Value, Problems>,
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
    pub fn public<Inputs: Validate, Outputs: JsonSchema + 'static>(token: &'static str, example: Example) -> Self {
        let published = Published { inputs: Shape::of::<Inputs>, outputs: Shape::of::<Outputs>, example };
        Self { published: Some(published), ..Self::private::<Inputs>(token) }
    }

    pub fn private<Inputs: Validate>(token: &'static str) -> Self {
        let check = |inputs| inputs::check::<Inputs>(inputs).map(|checked| checked.value);
        Self { token, check, inputs: Shape::of::<Inputs>, published: None }
    }

    /// For a private member whose inputs the plugin itself makes.
    pub fn unchecked(token: &'static str) -> Self {
        Self { token, check: Ok, inputs: || &Shape::Any, published: None }
    }

    /// Old or new inputs, in a form in which two that mean the same are equal.
    pub fn comparable(&self, inputs: Value) -> Value {
        line_ends::normalise(inputs, (self.inputs)()).with_assets_as_hashes()
    }

    /// Adds the secret outputs that a preview's `state` lacks, as unknown. With CLI 3.280, a saved plan fails if an
    /// unknown value that was not marked turns out to be secret.
    pub fn mark_unknown_secrets(&self, state: &mut Value) {
        let (Some(published), Value::Object(state)) = (&self.published, state) else { return };
        for field in (published.outputs)().fields().iter().filter(|field| field.secret) {
            state.entry(field.name.clone()).or_insert_with(|| Value::Unknown.into_secret());
        }
    }
}

/// A resource as it is in the stack's state.
#[derive(Clone, Default)]
pub struct Stored {
    pub inputs: Value,
    pub state: Value,
}

/// A resource that is refreshed or deleted.
pub struct Subject {
    pub urn: String,
    pub stored: Stored,
    /// From `customTimeouts`.
    pub time_limit: Option<Duration>,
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

/// A create, or an update in place.
#[derive(Default)]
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

impl Change {
    /// False for a create, and with a CLI that is too old to send the old inputs.
    pub fn has_old_inputs(&self) -> bool {
        self.old.inputs != Value::Null
    }

    /// Whether an update gives another value, or an unknown one, to the input at `path`. Becoming secret is not that.
    pub fn changes(&self, path: &[&str]) -> bool {
        let [old, new] =
            [&self.old.inputs, &self.inputs].map(|inputs| path.iter().fold(inputs.clone(), |at, name| at.field(name)));
        self.has_old_inputs() && (new.has_unknowns() || old.to_json() != new.to_json())
    }
}
