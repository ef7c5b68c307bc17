//! The inputs and outputs of `SshCompose`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use ssh_link::{
    base::{Failure, hint},
    remote::{compose::Project, files::Modes, release::Activation},
    spec::{Limit, check_surroundings, filled},
};

use super::{FileInputs, Owners, Placement, source::Source, ssh_directory::check_exclusions};
use crate::{
    framework::{property::Property, resource::Definition, schema::example},
    resources::host::Declared,
};

const HEALTH_SECONDS: u32 = 120;
static UNSET: Property<Option<String>> = Property { value: None, is_secret: false, is_known: true };
static NO_OWNERS: Owners = Owners {
    owner: Property { value: None, is_secret: false, is_known: true },
    group: Property { value: None, is_secret: false, is_known: true },
};

/// A Docker Compose project, copied from a local folder and run with the host's `docker compose`. If the new release does not
/// come up, the earlier files, variables and images run again, and the update fails.
///
/// A service is made again when its settings, its image, or a file that it mounts has changed. `refresh` sees a stopped,
/// missing or unhealthy service, and edited files. A delete removes the containers, and never a volume.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SshCompose {
    /// The folder on the host that gets the contents of `source`, and in which Compose runs. A relative path or `~/` starts
    /// at the user's home. A new path replaces the resource, so the old files go only when the update has passed.
    path: Property<String>,
    /// The local folder with the compose file, relative to the project. It may be made during the update.
    source: Property<String>,
    /// What to leave out, as the lines of a `.gitignore` at the top of `source`. `.git` is left out at any depth,
    /// unless a line such as `!.git` names it.
    #[schemars(extend("bulky" = true))]
    exclude: Property<Option<Vec<String>>>,
    /// The compose files, as for `-f`, from the top of `source`. Default: those that Compose finds by itself.
    files: Property<Option<Vec<String>>>,
    /// The project's name, as for `-p`. Its volumes are named after it. Default: the `name` in the compose file, or else
    /// the name of that file's folder on the host.
    project: Property<Option<String>>,
    /// The profiles to turn on, as for `--profile`.
    profiles: Property<Option<Vec<String>>>,
    /// Variables for `${NAME}` in the compose files, such as an `imageId`. They are never written to a file.
    environment: Property<Option<BTreeMap<String, String>>>,
    /// When one of these changes, deploy again.
    triggers: Property<Option<Vec<serde_json::Value>>>,
    /// How long the services may take to turn healthy, once their images are there. Default: 120.
    #[schemars(range(min = 1, max = 86400))]
    health_seconds: Property<Option<u32>>,
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "describes the public part of the state")]
pub struct Outputs {
    /// The `path` input, once the project runs.
    path: String,
    /// A digest of the names, contents, executable bits and symlinks in `source`.
    digest: String,
}

impl FileInputs for SshCompose {
    const DEFINITION: Definition =
        Definition::public::<Declared<Self>, Outputs>("ssh:index:SshCompose", example!("ssh_compose"));

    fn check(&self) -> Result<(), Failure> {
        self.placement().validate(Some(&self.source))?;
        check_exclusions(self.exclude.as_deref())?;
        for (field, names) in [("files", &self.files), ("profiles", &self.profiles)] {
            for (index, name) in names.iter().flatten().enumerate() {
                let field = &format!("{field}[{index}]");
                Limit::Name.check(field, Some(name))?;
                if matches!(name.trim(), "" | "-") || name.trim().contains(char::is_control) {
                    return Err(Failure::input(field, "is not a name"));
                }
            }
        }
        let project = filled(self.project.as_ref());
        Limit::Name.check("project", project)?;
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
        if project.is_some_and(|name| name.starts_with(['-', '_']) || !name.chars().all(is_allowed)) {
            return Err(Failure::input("project", "is not a name that Compose takes")
                .hint(hint!("use small letters, digits, `-` and `_`, and start with a letter or a digit")));
        }
        check_surroundings(self.environment.as_ref().unwrap_or(&BTreeMap::new()), "", None)
    }

    fn source(&self) -> Option<Source> {
        Some(Source::Folder {
            path: self.source.known()?.clone(),
            exclude: self.exclude.known()?.clone().unwrap_or_default(),
        })
    }

    fn placement(&self) -> Placement<'_> {
        let Self { path, source, .. } = self;
        Placement {
            path,
            mode: &UNSET,
            owners: &NO_OWNERS,
            has_secret_content: source.is_secret,
            content_input: "source",
        }
    }

    fn modes(&self) -> Modes {
        Modes::default()
    }

    fn activation(&self) -> Option<Activation> {
        let trimmed = |names: &Option<Vec<String>>| names.iter().flatten().map(|name| name.trim().to_owned()).collect();
        Some(Activation::Compose(Project {
            files: trimmed(&self.files),
            name: filled(self.project.as_ref()).map(str::to_owned),
            profiles: trimmed(&self.profiles),
            environment: (*self.environment).clone().unwrap_or_default(),
            health_seconds: self.health_seconds.unwrap_or(HEALTH_SECONDS),
        }))
    }

    fn activates_otherwise_than(&self, old: &Self) -> bool {
        self.files.filled_differs_from(&old.files)
            || self.project.filled_differs_from(&old.project)
            || self.profiles.filled_differs_from(&old.profiles)
            || self.environment.filled_differs_from(&old.environment)
            || self.triggers.filled_differs_from(&old.triggers)
    }

    fn has_secret_names(&self) -> bool {
        self.project.is_secret || self.environment.is_secret || self.source.is_secret
    }
}
