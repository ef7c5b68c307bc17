//! The inputs and outputs of `SshFile`.

use schemars::JsonSchema;
use serde::Deserialize;
use ssh_link::{
    base::{Failure, hint},
    remote::files::Modes,
};

use super::{FileInputs, Owners, Placement, source::Source};
use crate::{
    framework::{property::Property, resource::Definition, schema::example},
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
    /// symlink at this path is replaced. A new path replaces the resource, so the old file goes only when the update has passed.
    path: Property<String>,
    /// The file's text. Give either this or `source`.
    #[schemars(extend("bulky" = true))]
    content: Property<Option<String>>,
    /// A local file to copy, relative to the project. It may be made during the update.
    source: Property<Option<String>>,
    /// The file's mode, in octal. By default a new file gets `"0644"`, or `"0600"` if the content is secret, and is
    /// executable or private if `source` is. A file that was there before keeps its mode, except that secret or private
    /// content takes away the access of others.
    mode: Property<Option<String>>,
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
        if self.content.is_some() && self.source.is_some() {
            return Err(Failure::input("content", "and `source` are both set").hint(hint!("keep one of them")));
        }
        if self.content.known() == Some(&None) && self.source.known() == Some(&None) {
            return Err(Failure::input("content", "or `source` is required"));
        }
        Ok(())
    }

    fn source(&self) -> Option<Source> {
        (*self.content).clone().map(Source::Text).or_else(|| (*self.source).clone().map(Source::File))
    }

    fn placement(&self) -> Placement<'_> {
        Placement {
            path: &self.path,
            mode: &self.mode,
            owners: &self.owners,
            has_secret_content: self.content.is_secret || self.source.is_secret,
            content_input: if self.content.known() == Some(&None) { "source" } else { "content" },
        }
    }

    fn modes(&self) -> Modes {
        let placement = self.placement();
        Modes { given: placement.given_mode().map(|mode| [mode, mode]), is_secret: placement.has_secret_content }
    }
}
