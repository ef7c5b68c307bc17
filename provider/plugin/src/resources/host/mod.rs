//! The resources that work on a host. Each implements [`HostResource`], and they share one lifecycle.

mod access;
pub mod command;
mod credentials;
#[cfg(test)]
mod example;
pub mod files;
mod history;
pub mod image;
mod inputs;
mod lifecycle;
mod operation;
pub mod read;
mod tags;
#[cfg(test)]
mod testing;

use pulumi_rpc::Urn;
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use ssh_link::{
    base::Failure,
    host::{
        HostLogins,
        journal::{Claim, Holder, KnownClaims},
    },
    remote::{files::Neighbours, images::SharedImages},
};

pub use self::lifecycle::Lifecycle;
use self::{
    access::{Host, Stop},
    credentials::Credentials,
    history::Machine,
    inputs::Declared,
    operation::Operation,
    tags::{Tag, TagUse, Tags},
};
use crate::framework::{
    log::Logger,
    property::Property,
    resource::{Definition, Ignored},
};

/// Implemented by the struct of a resource's own inputs, whose doc comment describes the resource. Each field is a [`Property`].
///
/// The lifecycle adds the inputs of a login, waits for the host, keeps its keys, and deals with one that is down, gone or new.
#[tonic::async_trait]
pub trait HostResource: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// The outputs, and the private fields, whose names start with `__`: no preview shows those.
    type State: Default + Serialize + DeserializeOwned + Send + Sync;
    /// What `plan` can ask `apply` to do.
    type Work: Send + Sync;
    /// What `prepare` reads on this machine.
    type Source: Default + Send;

    const DEFINITION: Definition;

    /// It is asked for a diff, for a preview, before a login and again after it, and must not touch anything.
    fn plan(change: &Change<Self>) -> Plan<Self>;

    async fn apply(change: &Change<Self>, work: Self::Work, source: Self::Source, host: &Host) -> Outcome<Self>;

    /// For a refresh. `None` means that the resource is gone.
    async fn observe(stored: Stored<Self>, host: &Host) -> Result<Option<Self::State>, Stop>;

    async fn remove(stored: Stored<Self>, host: &Host) -> Result<(), Stop>;

    /// The rules that a type alone cannot state. An input that is unknown looks absent, or has a placeholder.
    fn validate(&self) -> Result<(), Failure> {
        Ok(())
    }

    /// The private input that identifies the local content which the inputs name.
    const FINGERPRINT: &str = "__fingerprint";

    /// Local content is read for `Check`, and not for a diff, which must show only the host's changes in a refresh.
    async fn fingerprint(_: &Declared<Self>, _: &SharedOnHosts, _: &Logger) -> Result<Fingerprint, Failure> {
        Ok(Fingerprint::default())
    }

    /// Runs before the wait for the host, so that what is missing here fails at once.
    async fn prepare(_: &Change<Self>, _: &Self::Work, _: &Host) -> Result<Self::Source, Failure> {
        Ok(Self::Source::default())
    }

    /// Adds to the planned `state` what the local content shows.
    async fn preview(_: &Change<Self>, state: Self::State, _: &Host) -> Result<Self::State, Failure> {
        Ok(state)
    }

    /// What `stored` holds on its host. Pulumi compares every resource that stays before it deletes any.
    fn claim(_stored: &Stored<Self>, _urn: &str) -> Option<Claim> {
        None
    }

    /// The image tags that the resource gives or runs on its host, once the change has led to this state.
    fn tags(_: &Change<Self>, _: &Self::State) -> Option<TagUse> {
        None
    }

    /// The input whose change needs a new resource, so that the old one goes only when the whole update has passed.
    fn replacing_input(_: &Change<Self>, _urn: &str, _: &SharedOnHosts) -> Option<&'static str> {
        None
    }

    /// The state with which an imported resource starts. By default it cannot be imported.
    fn import() -> Option<Self::State> {
        None
    }
}

/// Unknown while the content cannot be read.
pub type Fingerprint = Property<String>;

pub struct Stored<R: HostResource> {
    pub inputs: Declared<R>,
    pub state: R::State,
}

pub struct Change<R: HostResource> {
    pub new: Declared<R>,
    /// For a create, the new inputs with the default state.
    pub old: Stored<R>,
    pub ignored: Ignored,
    /// Until the login, what the inputs lead one to expect.
    pub machine: Machine,
    /// The image tags that the resources before this one in the operation give on its host.
    pub given_tags: Vec<Tag>,
}

impl<R: HostResource> Change<R> {
    /// Whether `~` and a relative path lead into another user's home than before.
    pub fn has_another_home(&self) -> bool {
        self.new.home_user() != self.old.inputs.home_user()
    }
}

pub struct Plan<R: HostResource> {
    /// `None` if the host has all that is wanted.
    pub work: Option<R::Work>,
    /// Without work, the new state. With it, as much of that as is known beforehand.
    pub state: R::State,
    /// The input that a diff shows as changed, for work that no changed input explains.
    pub outdated_input: Option<&'static str>,
}

pub type Outcome<R> = Result<<R as HostResource>::State, Unfinished<<R as HostResource>::State>>;

/// Why `apply` failed, and what the engine is to store.
pub enum Unfinished<State> {
    /// The old state still holds.
    Untouched(Stop),
    /// The second state is stored if the first is too large for an error.
    WithOldInputs(Failure, [State; 2]),
    /// The new inputs may name another host.
    WithNewInputs(Failure, State),
}

impl<State, E: Into<Stop>> From<E> for Unfinished<State> {
    fn from(error: E) -> Self {
        Self::Untouched(error.into())
    }
}

/// What the host resources of one operation share.
#[derive(Default)]
pub struct SharedOnHosts {
    pub logins: HostLogins,
    pub operation: Operation,
    claims: KnownClaims,
    deletes: command::Deletes,
    predecessors: files::Predecessors,
    releases: files::Releases,
    credentials: Credentials,
    neighbours: Neighbours,
    trees: files::Trees,
    images: SharedImages,
    tags: Tags,
}

/// `instance` is a random name in state, which tells a resource from its replacement.
fn holder(urn: &str, instance: &str) -> Holder {
    Holder::new(&Urn(urn).stack(), urn, instance)
}
