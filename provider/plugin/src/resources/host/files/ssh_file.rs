//! The inputs and outputs of `SshFile`.

use schemars::JsonSchema;
use serde::Deserialize;
use ssh_link::{
    base::{Failure, hint},
    remote::{files::Modes, release::Activation},
};

use super::{FileInputs, Owners, Placement, activation_by, check_one_of, source::Source};
use crate::{
    framework::{assets::Asset, property::Property, resource::Definition, schema::example},
    resources::host::Declared,
};

/// A file on a host. It appears whole or not at all, and is never readable beyond its mode on the way.
///
/// `refresh` sees a changed content, mode or owner, and the next `up` repairs it. A file that was there before is
/// overwritten, keeps its rights, and stays when this resource is removed.
#[derive(Deserialize, JsonSchema)]
pub struct SshFile {
    #[serde(flatten)]
    owners: Owners,
    /// The file's path on the host. A relative path or `~/` starts at the user's home. Missing folders are made, and a
    /// symlink at this path is replaced. Without `activate`, a new path replaces the resource, so the old file goes only when the update has passed.
    path: Property<String>,
    /// The file's text. Give one of this, `source` and `asset`.
    #[schemars(extend("bulky" = true))]
    content: Property<Option<String>>,
    /// A local file to copy, relative to the project. It may be made during the update.
    source: Property<Option<String>>,
    /// A Pulumi asset to copy. A remote one is fetched with this machine's `curl`.
    asset: Property<Option<Asset>>,
    /// The file's mode, in octal. By default a new file gets `"0644"`, or `"0600"` if the content is secret, and is
    /// executable or private if `source` is. A file that was there before keeps its mode, except that secret or private
    /// content takes away the access of others.
    mode: Property<Option<String>>,
    /// A command that runs at first and when the file has changed, as an `SshCommand` would. If it fails, the earlier file comes back, it runs again, and
    /// the update fails. The host does that by itself, so the command may cut the connection.
    #[schemars(extend("command" = true))]
    activate: Property<Option<String>>,
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "describes the public part of the state")]
pub struct Outputs {
    /// The `path` input, once the file is there.
    path: String,
    /// The SHA-256 of the content, in hex. It is known in a preview if the content is, and secret if the content is.
    digest: String,
}

impl FileInputs for SshFile {
    const DEFINITION: Definition =
        Definition::public::<Declared<Self>, Outputs>("ssh:index:SshFile", example!("ssh_file"));

    fn check(&self) -> Result<(), Failure> {
        self.placement().validate(self.source.as_deref())?;
        if self.path.ends_with('/') || matches!(self.path.rsplit('/').next(), Some("." | "~")) {
            return Err(
                Failure::input("path", "names a folder").hint(hint!("give the file's whole path, with its name"))
            );
        }
        let Self { content, source, asset, .. } = self;
        check_one_of(&[
            ("content", content.is_some(), content.is_known),
            ("source", source.is_some(), source.is_known),
            ("asset", asset.is_some(), asset.is_known),
        ])
    }

    fn source(&self) -> Option<Source> {
        let asset = || self.asset.as_ref().map(|asset| Source::Asset(asset.content()));
        (*self.content).clone().map(Source::Text).or_else(|| (*self.source).clone().map(Source::File)).or_else(asset)
    }

    fn activation(&self) -> Option<Activation> {
        activation_by(&self.activate)
    }

    fn placement(&self) -> Placement<'_> {
        Placement {
            path: &self.path,
            mode: &self.mode,
            owners: &self.owners,
            has_secret_content: self.content.is_secret || self.source.is_secret || self.asset.is_secret,
            content_input: match self.content.known() {
                _ if self.asset.is_some() || !self.asset.is_known => "asset",
                Some(None) => "source",
                _ => "content",
            },
        }
    }

    fn modes(&self) -> Modes {
        let placement = self.placement();
        Modes { given: placement.given_mode().map(|mode| [mode, mode]), is_secret: placement.has_secret_content }
    }
}
