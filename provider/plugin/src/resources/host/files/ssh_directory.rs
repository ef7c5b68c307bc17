//! The inputs and outputs of `SshDirectory`.

use schemars::JsonSchema;
use serde::Deserialize;
use ssh_link::{
    base::Failure,
    remote::{
        files::{Exclusions, Modes, executable},
        release::Activation,
    },
    spec::Limit,
};

use super::{FileInputs, Owners, Placement, activation_by, check_one_of, source::Source};
use crate::{
    framework::{assets::Archive, property::Property, resource::Definition, schema::example},
    resources::host::Declared,
};

/// A local folder, copied to a host with its executable bits, symlinks and empty folders.
///
/// Only what changed is sent, and each file appears whole or not at all. A file that leaves `source` is removed if this
/// resource made it, and what others put in the folder stays. `refresh` sees changes on the host, and the next `up`
/// repairs them.
#[derive(Deserialize, JsonSchema)]
pub struct SshDirectory {
    #[serde(flatten)]
    owners: Owners,
    /// The folder on the host that gets the contents of `source`. A relative path or `~/` starts at the user's home.
    /// Missing folders are made. Without `activate`, a new path replaces the resource, so the old files go only when the update has passed.
    path: Property<String>,
    /// The local folder, relative to the project, with up to 200,000 files and folders, nested up to 100 deep. It may be
    /// made during the update. Give either this or `archive`.
    source: Property<Option<String>>,
    /// A Pulumi archive whose files are copied: a folder, a tar, tar.gz or zip file, or a map of assets. A remote one is
    /// fetched with this machine's `curl`.
    archive: Property<Option<Archive>>,
    /// What to leave out, as the lines of a `.gitignore` at the top of `source`. `.git` is left out at any depth,
    /// unless a line such as `!.git` names it.
    #[schemars(extend("bulky" = true))]
    exclude: Property<Option<Vec<String>>>,
    /// The mode of the files, in octal. An executable file may also be run, and a folder entered, by whoever may read the
    /// files. By default a new file gets `"0644"` and a new folder `"0755"`, less what its source denies to the group and
    /// others, and a file that was there before keeps its mode.
    mode: Property<Option<String>>,
    /// A command that runs at first and when files have changed, as an `SshCommand` would. If it fails, the earlier files come back, it runs again, and
    /// the update fails. The host does that by itself, so the command may cut the connection.
    #[schemars(extend("command" = true))]
    activate: Property<Option<String>>,
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "describes the public part of the state")]
pub struct Outputs {
    /// The `path` input, once the files are there.
    path: String,
    /// A digest of the names, contents, executable bits and symlinks in `source`. It is known in a preview if `source`
    /// exists, and does not depend on the files' times or owners.
    digest: String,
}

impl FileInputs for SshDirectory {
    const DEFINITION: Definition =
        Definition::public::<Declared<Self>, Outputs>("ssh:index:SshDirectory", example!("ssh_directory"));

    fn check(&self) -> Result<(), Failure> {
        let Self { source, archive, .. } = self;
        self.placement().validate(source.as_deref())?;
        check_one_of(&[
            ("source", source.is_some(), source.is_known),
            ("archive", archive.is_some(), archive.is_known),
        ])?;
        check_exclusions(self.exclude.as_deref())
    }

    fn source(&self) -> Option<Source> {
        let exclude = self.exclude.known()?.clone().unwrap_or_default();
        match &*self.archive {
            Some(archive) => Some(Source::Archive { archive: archive.content(), exclude }),
            None => Some(Source::Folder { path: (*self.source).clone()?, exclude }),
        }
    }

    fn placement(&self) -> Placement<'_> {
        let Self { path, mode, owners, source, archive, .. } = self;
        let content_input = if archive.is_some() || !archive.is_known { "archive" } else { "source" };
        Placement { path, mode, owners, has_secret_content: source.is_secret || archive.is_secret, content_input }
    }

    fn activation(&self) -> Option<Activation> {
        activation_by(&self.activate)
    }

    fn modes(&self) -> Modes {
        let given = self.placement().given_mode().map(|mode| [mode, executable(mode)]);
        Modes { given, is_secret: self.archive.is_secret }
    }
}

pub fn check_exclusions(patterns: Option<&[String]>) -> Result<(), Failure> {
    let patterns = patterns.unwrap_or_default();
    Limit::Script.check("exclude", Some(patterns.concat()))?;
    Exclusions::new(patterns).map(drop)
}
