//! The inputs and outputs of `SshDirectory`.

use pulumi_rpc::Value;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ssh_link::{
    base::Failure,
    remote::files::{Exclusions, Modes, executable},
    spec::{Limit, parse_mode},
};

use super::{FileInputs, Placement, given_mode, source::Source};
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
    /// What to leave out, as the lines of a `.gitignore` at the top of `source`. `.git` is left out at any depth,
    /// unless a line such as `!.git` names it.
    exclude: Option<Vec<String>>,
    /// The mode of the files, in octal. An executable file may also be run, and a folder entered, by whoever may read the
    /// files. By default a new file gets `"0644"` and a new folder `"0755"`, less what its source denies to the group and
    /// others, and a file that was there before keeps its mode.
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
        Exclusions::new(patterns)?;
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

    fn modes(inputs: &Value) -> Modes {
        Modes { given: given_mode(inputs).map(|mode| [mode, executable(mode)]), is_secret: false }
    }
}
