//! The inputs that every host resource has, joined with its own.

use std::ops::Deref;

use pulumi_rpc::Value;
use schemars::{JsonSchema, Schema, schema_for};
use serde::Deserialize;
use serde_json::Value as Json;
use ssh_link::{
    base::{Failure, hint, text},
    spec::{Address, Limit, Sudo},
};

use super::{Fingerprint, HostResource};
use crate::{
    framework::{
        inputs::{Decode, Validate},
        property::{self, Property},
        schema::Shape,
    },
    resources::waiting::WaitInputs,
};

#[derive(Clone, Deserialize, JsonSchema)]
pub struct HostSettings {
    #[serde(flatten)]
    pub wait: WaitInputs,
    /// The id of the VM. When it changes, this is made afresh on the new machine, and nothing is deleted on either one.
    pub machine: Option<String>,
    #[serde(flatten)]
    pub sudo: Sudo,
}

/// All the inputs of a resource. Its own are reached through `Deref`.
#[derive(JsonSchema)]
#[schemars(transform = described_as::<I>)]
pub struct Declared<I> {
    #[serde(flatten)]
    pub(super) host: HostSettings,
    #[serde(flatten)]
    own: I,
    /// The user whom `sudo` or `sudoUser` leads to.
    #[schemars(skip)]
    pub sudo: Property<Option<String>>,
    /// As far as the inputs say. One that ssh_config may choose counts as the default.
    #[schemars(skip)]
    pub login_user: String,
    #[schemars(skip)]
    pub fingerprint: Fingerprint,
}

fn described_as<I: JsonSchema>(schema: &mut Schema) {
    schema.insert("description".into(), schema_for!(I).remove("description").unwrap_or_default());
}

impl<I> Declared<I> {
    pub(super) fn working_user(&self) -> String {
        self.sudo.as_ref().unwrap_or(&self.login_user).clone()
    }

    pub(super) fn home_user(&self) -> &str {
        self.host.sudo.user().unwrap_or(&self.login_user)
    }
}

impl<I> Deref for Declared<I> {
    type Target = I;

    fn deref(&self) -> &I {
        &self.own
    }
}

impl<I: HostResource> Decode for Declared<I> {
    fn decode(marked: &Value, plain: Json) -> Option<Self> {
        let host = HostSettings::deserialize(&plain).ok()?;
        let field = |name: &str| (name.to_owned(), plain[name].clone());
        let is_known = ["sudo", "sudoUser"].iter().all(|name| !marked.field(name).has_unknowns());
        let sudo = Property { is_known, ..host.sudo.is_on().then(|| host.sudo.user().unwrap_or("root").into()).into() };
        let own = property::decode(marked, Shape::of::<I>().fields().iter().map(|own| field(&own.name)))?;
        let target = &host.wait.connection.target;
        let in_host = Address::parse(&target.host).ok().and_then(|address| address.user);
        let login_user = in_host.or_else(|| Some(target.user.as_ref()?.trim().to_owned())).unwrap_or("root".into());
        Some(Self { own, host, sudo, login_user, fingerprint: Fingerprint::default() })
    }
}

impl<I: HostResource> Validate for Declared<I> {
    fn validate(&self, _: bool) -> Result<(), Failure> {
        self.host.wait.validate()?;
        self.host.sudo.validate()?;
        Limit::Name.check("machine", self.host.machine.as_ref())?;
        self.own.validate()
    }
}

/// `given` has each input that the content can come from: its name, whether it is set, and whether it is known.
pub fn check_one_of(given: &[(&'static str, bool, bool)]) -> Result<(), Failure> {
    match given.iter().filter(|(_, is_set, _)| *is_set).collect::<Vec<_>>()[..] {
        [(first, ..), (second, ..), ..] => {
            Err(Failure::input(first, text!("and `{}` are both set", *second)).hint(hint!("keep one of them")))
        }
        [] if given.iter().all(|(.., is_known)| *is_known) => {
            Err(Failure::input(given[0].0, text!("or `{}` is required", given[1].0)))
        }
        _ => Ok(()),
    }
}
