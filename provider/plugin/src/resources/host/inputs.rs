//! The inputs that every host resource has, joined with its own.

use std::{borrow::Cow, ops::Deref};

use pulumi_rpc::Value;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value as Json;
use ssh_link::{
    base::Failure,
    host::HostId,
    route::Pins,
    spec::{Address, Limit, Sudo},
};

use super::Fingerprint;
use crate::{
    framework::{
        inputs::{Decode, Validate},
        property::{self, Property},
        schema::Shape,
    },
    resources::waiting::WaitInputs,
};

/// A resource's own inputs. Each field is a [`Property`], and the struct's doc comment describes the resource.
pub trait HostInputs: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// The rules that a type alone cannot state. An input that is unknown looks absent, or has a placeholder.
    fn validate(&self) -> Result<(), Failure> {
        Ok(())
    }
}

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
pub struct Declared<I> {
    own: I,
    pub(super) host: HostSettings,
    pub sudo: Property<Option<bool>>,
    /// As far as the inputs say. One that ssh_config may choose counts as the default.
    pub login_user: String,
    pub fingerprint: Fingerprint,
}

impl<I> Deref for Declared<I> {
    type Target = I;

    fn deref(&self) -> &I {
        &self.own
    }
}

impl HostSettings {
    pub fn id(&self, pins: &Pins) -> HostId {
        let machine = self.machine.clone().filter(|id| !id.is_empty());
        HostId { host_key: pins.target().unwrap_or_default().to_owned(), machine }
    }
}

impl<I: HostInputs> Decode for Declared<I> {
    fn decode(marked: &Value, plain: Json) -> Option<Self> {
        #[derive(Deserialize)]
        struct MarkedSudo {
            sudo: Property<Option<bool>>,
        }
        let host = HostSettings::deserialize(&plain).ok()?;
        let field = |name: &str| (name.to_owned(), plain[name].clone());
        let MarkedSudo { sudo } = property::decode(marked, [field("sudo")])?;
        let own = property::decode(marked, Shape::of::<I>().fields().iter().map(|own| field(&own.name)))?;
        let target = &host.wait.connection.target;
        let in_host = Address::parse(&target.host).ok().and_then(|address| address.user);
        let login_user = in_host.or_else(|| Some(target.user.as_ref()?.trim().to_owned())).unwrap_or("root".into());
        Some(Self { own, host, sudo, login_user, fingerprint: Fingerprint::default() })
    }
}

impl<I: HostInputs> Validate for Declared<I> {
    fn validate(&self) -> Result<(), Failure> {
        self.host.wait.validate()?;
        self.host.sudo.validate()?;
        Limit::Name.check("machine", self.host.machine.as_ref())?;
        self.own.validate()
    }
}

impl<I: JsonSchema> JsonSchema for Declared<I> {
    fn schema_name() -> Cow<'static, str> {
        I::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        #[derive(JsonSchema)]
        #[allow(dead_code, reason = "only its schema is used")]
        struct Both<I> {
            #[serde(flatten)]
            host: HostSettings,
            #[serde(flatten)]
            own: I,
        }
        let mut schema = Both::<I>::json_schema(generator);
        schema.insert("description".into(), I::json_schema(generator).remove("description").unwrap_or_default());
        schema
    }
}
