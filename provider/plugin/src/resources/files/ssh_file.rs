//! The inputs and outputs of `SshFile`.

use pulumi_rpc::Value;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ssh_link::{
    base::{Failure, hint},
    remote::files::Modes,
    spec::parse_mode,
};

use super::{FileInputs, Placement, given_mode, source::Source, state::has_secret_content};
use crate::framework::{inputs::Validate, resource::Definition, schema::example};

/// A file on a host. It appears whole or not at all, and is never readable beyond its mode on the way.
///
/// `refresh` sees a changed content, mode or owner, and the next `up` repairs it. A file that was there before is
/// overwritten, keeps its rights, and stays when this resource is removed.
#[derive(Deserialize, JsonSchema)]
pub struct Inputs {
    #[serde(flatten)]
    placement: Placement,
    /// The file's path on the host. A relative path or `~/` starts at the user's home. Missing folders are made, and a
    /// symlink at this path is replaced.
    path: String,
    /// The file's text. Give either this or `source`.
    content: Option<String>,
    /// A local file to copy, relative to the project. It may be made during the update.
    source: Option<String>,
    /// The file's mode, in octal. By default a new file gets `"0644"`, or `"0600"` if the content is secret, and is
    /// executable or private if `source` is. A file that was there before keeps its mode, except that secret or private
    /// content takes away the access of others.
    mode: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The `path` input, once the file is there.
    path: String,
    /// The SHA-256 of the content, in hex. It is known in a preview if the content is, and secret if the content is.
    digest: String,
}

impl Validate for Inputs {
    fn validate(&self) -> Result<(), Failure> {
        self.placement.validate(&self.path, self.source.as_deref())?;
        if self.path.ends_with('/') || matches!(self.path.rsplit('/').next(), Some("." | "~")) {
            return Err(
                Failure::input("path", "names a folder").hint(hint!("give the file's whole path, with its name"))
            );
        }
        if self.content.is_some() && self.source.is_some() {
            return Err(Failure::input("content", "and `source` are both set").hint(hint!("keep one of them")));
        }
        parse_mode(self.mode.as_ref()).map(drop)
    }

    fn validate_when_known(&self) -> Result<(), Failure> {
        if self.content.is_none() && self.source.is_none() {
            return Err(Failure::input("content", "or `source` is required"));
        }
        Ok(())
    }
}

impl FileInputs for Inputs {
    fn definition() -> Definition {
        Definition::public::<Self, Outputs>("ssh:index:SshFile", example!("ssh_file"))
    }

    fn source(inputs: &Value) -> Option<Source> {
        let text = inputs.field("content").as_str().map(|text| Source::Text(text.to_owned()));
        text.or_else(|| Some(Source::File(inputs.field("source").as_str()?.to_owned())))
    }

    fn placement(&self) -> &Placement {
        &self.placement
    }

    fn path(&self) -> &str {
        &self.path
    }

    fn modes(inputs: &Value) -> Modes {
        Modes { given: given_mode(inputs).map(|mode| [mode, mode]), is_secret: has_secret_content(inputs) }
    }
}
