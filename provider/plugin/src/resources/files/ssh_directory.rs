//! The inputs and outputs of `SshDirectory`.

use pulumi_rpc::Value;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ssh_link::{
    base::Failure,
    remote::files::exclusions,
    spec::{Limit, parse_mode},
};

use super::{FileInputs, Placement, source::Source};
use crate::framework::{inputs::Validate, resource::Definition, schema::example};

/// A local folder, copied to a host with its executable bits, symlinks and empty folders.
///
/// Only what changed is sent, and each file appears whole or not at all. A file that leaves `source` is removed if this
/// resource made it, and what others put in the folder stays. `refresh` sees changes on the host, and the next `up`
/// repairs them.
#[derive(Deserialize, JsonSchema)]
pub struct Inputs {
    #[serde(flatten)]
    placement: Placement,
    /// The folder on the host that gets the contents of `source`. A relative path or `~/` starts at the user's home.
    /// Missing folders are made.
    path: String,
    /// The local folder, relative to the project, with up to 200,000 files and folders, nested up to 100 deep. It may be
    /// made during the update.
    source: String,
    /// What to leave out, as the lines of a `.gitignore` at the top of `source`. Default: nothing, not even `.git`.
    exclude: Option<Vec<String>>,
    /// The mode of the files, in octal. An executable file may also be run by whoever may read it. Folders are made with
    /// `"0755"`. Default: `"0644"`.
    mode: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The `path` input, once the files are there.
    path: String,
    /// A digest of the names, contents, executable bits and symlinks in `source`. It is known in a preview if `source`
    /// exists, and does not depend on the files' times or owners.
    digest: String,
}

impl Validate for Inputs {
    fn validate(&self) -> Result<(), Failure> {
        self.placement.validate(&self.path, Some(&self.source))?;
        let patterns = self.exclude.as_deref().unwrap_or_default();
        Limit::Script.check("exclude", Some(patterns.concat()))?;
        exclusions(patterns)?;
        parse_mode(self.mode.as_ref()).map(drop)
    }
}

impl FileInputs for Inputs {
    fn definition() -> Definition {
        Definition::public::<Self, Outputs>("ssh:index:SshDirectory", example!("ssh_directory"))
    }

    fn source(inputs: &Value) -> Option<Source> {
        let exclude = Some(inputs.field("exclude")).filter(|exclude| !exclude.has_unknowns())?;
        let exclude = serde_json::from_value(exclude.to_json()).unwrap_or_default();
        Some(Source::Folder { path: inputs.field("source").as_str()?.to_owned(), exclude })
    }

    fn placement(&self) -> &Placement {
        &self.placement
    }

    fn path(&self) -> &str {
        &self.path
    }

    fn modes(&self, _is_secret: bool) -> Result<[u32; 2], Failure> {
        let mode = parse_mode(self.mode.as_ref())?.unwrap_or(0o644);
        Ok([mode, mode | (mode & 0o444) >> 2])
    }
}
