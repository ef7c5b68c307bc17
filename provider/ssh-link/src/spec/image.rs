//! A Docker image and the daemon that is to get it, as users write them.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{DockerTarget, Limit};
use crate::base::{Failure, hint};

const MAX_REPOSITORY_BYTES: usize = 255;
const MAX_TAG_BYTES: usize = 128;
/// As `docker images` prints it.
const SHORT_ID_DIGITS: usize = 12;

/// How to reach the Docker daemon on the host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DockerDaemon {
    /// The Docker command on the host, such as `sudo -n docker`, `podman` or a full path. Words are split as a shell
    /// would, and nothing is expanded. Default: `docker`.
    #[schemars(extend("command" = true))]
    pub command: Option<String>,
    /// The daemon's socket on the host. Default: whichever daemon the command talks to.
    pub socket_path: Option<String>,
}

impl DockerDaemon {
    pub(crate) fn as_target(&self) -> Result<DockerTarget, Failure> {
        Limit::Line.check("docker.command", self.command.as_ref())?;
        Limit::Name.check("docker.socketPath", self.socket_path.as_ref())?;
        Ok(DockerTarget { command: self.command.clone(), socket_path: self.socket_path.clone(), listen: None })
    }
}

/// An image's name or id. Its text is safe in the path of a URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageReference {
    pub text: String,
    /// `None` for an id, and for a digest without a tag.
    pub name: Option<ImageName>,
}

/// A name that can be given to an image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageName {
    /// As it was typed, so perhaps without `:latest`.
    pub text: String,
    pub repository: String,
    pub tag: String,
}

impl ImageReference {
    pub fn parse(text: &str) -> Result<Self, Failure> {
        let text = text.trim();
        let is_hex = |digits: &str| digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        let id = text.strip_prefix("sha256:").unwrap_or(text);
        let name = match text.split_once("@sha256:") {
            _ if is_hex(id) && (SHORT_ID_DIGITS..=64).contains(&id.len()) => None,
            Some((name, digest)) if is_hex(digest) && digest.len() == 64 => {
                Some(ImageName::parse("image", name)?).filter(|name| name.text != name.repository)
            }
            _ => Some(ImageName::parse("image", text)?),
        };
        Ok(Self { text: text.to_owned(), name })
    }

    pub fn as_id(&self) -> Option<&str> {
        Some(self.text.as_str()).filter(|text| self.name.is_none() && !text.contains('@'))
    }

    /// What to ask Docker for. Without its tag, a missing name such as `db` would be taken for the start of an id.
    pub fn exact(&self) -> String {
        let bare = self.name.as_ref().filter(|name| name.repository == self.text);
        bare.map_or_else(|| self.text.clone(), |name| format!("{}:{}", name.repository, name.tag))
    }
}

impl ImageName {
    pub fn parse(field: &str, text: &str) -> Result<Self, Failure> {
        let text = text.trim();
        let (repository, tag) = text.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((text, "latest"));
        let is_id = repository == "sha256" || (text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit()));
        if is_id || !is_repository(repository) || !is_tag(tag) {
            let problem = if text.is_empty() { "is empty" } else { "is not a name that Docker takes for an image" };
            return Err(Failure::input(field, problem)
                .hint(hint!("write it like `app:dev` or `team/app:1.2`, with no capital letters before the tag")));
        }
        Ok(Self { text: text.to_owned(), repository: repository.to_owned(), tag: tag.to_owned() })
    }

    /// The same for every spelling of one name.
    pub fn canonical(&self) -> String {
        let repository = ["docker.io/", "index.docker.io/"].iter().find_map(|hub| self.repository.strip_prefix(hub));
        let repository = repository.unwrap_or(&self.repository);
        format!(
            "{}:{}",
            repository.strip_prefix("library/").filter(|rest| !rest.contains('/')).unwrap_or(repository),
            self.tag
        )
    }
}

fn is_repository(text: &str) -> bool {
    let is_registry = |first: &str| {
        let (host, port) = first.split_once(':').unwrap_or((first, "0"));
        let is_label = |label: &str| {
            !label.is_empty()
                && label.trim_matches('-') == label
                && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        };
        first.contains(['.', ':'])
            && host.split('.').all(is_label)
            && port.bytes().all(|byte| byte.is_ascii_digit())
            && !port.is_empty()
    };
    let is_word = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_part = |part: &str| {
        let is_joint = |joint: &str| matches!(joint, "." | "_" | "__") || joint.chars().all(|c| c == '-');
        part.starts_with(is_word) && part.ends_with(is_word) && part.split(is_word).all(is_joint)
    };
    let path = text.split_once('/').filter(|(first, _)| is_registry(first)).map_or(text, |(_, path)| path);
    text.len() <= MAX_REPOSITORY_BYTES && path.split('/').all(is_part)
}

fn is_tag(text: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    text.len() <= MAX_TAG_BYTES && text.starts_with(is_word) && text.chars().all(|c| is_word(c) || ".-".contains(c))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_reference_gives_its_name_if_it_has_one() {
        let digest = format!("sha256:{}", "ab".repeat(32));
        for (text, expected) in [
            ("app", Some("app:latest")),
            (" app:Dev\n", Some("app:Dev")),
            ("docker.io/library/app:1", Some("app:1")),
            ("localhost:5000/a__b/c--d.e", Some("localhost:5000/a__b/c--d.e:latest")),
            (&format!("app:1@{digest}"), Some("app:1")),
            (&format!("app@{digest}"), None),
            (&digest, None),
            ("0123456789ab", None),
        ] {
            let name = ImageReference::parse(text).unwrap().name;
            assert_eq!(name.map(|name| name.canonical()).as_deref(), expected, "{text}");
        }
        for text in ["", "App", "app:", "a//b", "a..b", "../a", "app@sha256:ab", "a b", "app:-x", "-app", "sha256:xyz"]
        {
            assert!(ImageReference::parse(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(14), ..ProptestConfig::default() })]

        #[test]
        fn what_passes_cannot_leave_its_place_in_a_url(text in "(a|a|1|\\.|/|:|-|_|@|\\?|%| |\n|é){0,7}") {
            if let Ok(ImageReference { text, .. }) = ImageReference::parse(&text) {
                prop_assert!(text.chars().all(|c| c.is_ascii_alphanumeric() || "./:-_".contains(c)));
                prop_assert!(text.split('/').all(|part| part.starts_with(|c: char| c.is_ascii_alphanumeric())));
            }
        }
    }
}
