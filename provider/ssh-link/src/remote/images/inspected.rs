//! What a Docker daemon says of an image, and of itself.

use std::fmt;

use serde::Deserialize;
use time::{OffsetDateTime, format_description::well_known::Rfc3339};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Platform {
    #[serde(alias = "os")]
    pub os: String,
    /// The daemon's `/version` has the short name.
    #[serde(alias = "Arch", alias = "architecture")]
    architecture: String,
    #[serde(alias = "variant")]
    variant: String,
}

impl Platform {
    /// Go's name for it. Some tools write the kernel's.
    pub fn architecture(&self) -> &str {
        match self.architecture.as_str() {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        }
    }

    /// For 32-bit ARM, whose versions each run the programs of the earlier ones only.
    pub fn arm_version(&self) -> Option<u8> {
        self.variant.strip_prefix('v')?.parse().ok().filter(|_| self.architecture == "arm")
    }

    /// `machine` is as `uname -m` prints it, such as `armv6l`.
    pub fn take_variant_from(&mut self, machine: &str) {
        machine.strip_prefix("arm").and_then(|rest| rest.get(..2)).unwrap_or_default().clone_into(&mut self.variant);
    }

    /// As the value of a request's `platform`.
    pub fn to_json(&self) -> String {
        let variant = self.arm_version().map(|_| &self.variant);
        serde_json::json!({"os": self.os, "architecture": self.architecture(), "variant": variant}).to_string()
    }

    /// An image that holds only data may name no platform.
    pub fn runs_on(&self, host: &Self) -> bool {
        let fits = |own: &str, other: &str| matches!(own, "" | "unknown") || other.is_empty() || own == other;
        let is_too_new = self.arm_version().zip(host.arm_version()).is_some_and(|(own, other)| own > other);
        !is_too_new && fits(&self.os, &host.os) && fits(self.architecture(), host.architecture())
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.os, self.architecture())?;
        self.arm_version().map_or(Ok(()), |version| write!(f, "/v{version}"))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Inspected {
    /// The digest of its configuration or, in the containerd store, of its manifest.
    pub id: String,
    #[serde(flatten)]
    platform: Platform,
    created: Option<String>,
    repo_tags: Option<Vec<String>>,
    repo_digests: Option<Vec<String>>,
    #[serde(rename = "RootFS", default)]
    root: Root,
    /// Only the containerd store has these.
    manifests: Option<Vec<Manifest>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Root {
    layers: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Manifest {
    #[serde(rename = "ID")]
    id: String,
    kind: String,
    available: bool,
    image_data: ImageData,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct ImageData {
    platform: Platform,
}

impl Inspected {
    pub fn request(reference: &str) -> String {
        format!("GET /images/{reference}/json?manifests=1")
    }

    /// The digests of the unpacked layers, lowest first. They are the same in every store.
    pub fn layers(&self) -> &[String] {
        self.root.layers.as_deref().unwrap_or_default()
    }

    /// One for each platform whose layers are there.
    fn available(&self) -> impl Iterator<Item = &Manifest> {
        self.manifests.iter().flatten().filter(|one| one.kind == "image" && one.available)
    }

    pub fn manifest_digests(&self) -> impl Iterator<Item = &str> {
        self.available().map(|one| one.id.as_str())
    }

    pub fn is_in_a_containerd_store(&self) -> bool {
        self.manifests.is_some()
    }

    pub fn is_for(&self, platform: &Platform) -> bool {
        self.platform.to_string() == platform.to_string()
    }

    /// The containerd store also lists an image whose layers never came.
    pub fn is_whole(&self) -> bool {
        self.manifests.is_none() || self.available().next().is_some()
    }

    pub fn has_one_platform(&self) -> bool {
        self.available().count() <= 1
    }

    /// False for an image that was pulled for another platform than the daemon's own, which then shows nothing of it.
    pub fn is_described(&self) -> bool {
        self.manifests.is_none() || !self.layers().is_empty()
    }

    pub fn runs_on(&self, host: &Platform) -> bool {
        self.is_described() && self.platform.runs_on(host)
    }

    pub fn platforms(&self) -> String {
        let listed: Vec<_> = self.available().map(|one| one.image_data.platform.to_string()).collect();
        if listed.is_empty() { self.platform.to_string() } else { listed.join(" and ") }
    }

    /// Unlike the id, this stays the same over builds that differ only in their attestations.
    pub fn content_id(&self) -> String {
        let listed: Vec<_> = self.manifest_digests().collect();
        if listed.is_empty() { self.id.clone() } else { listed.join(",") }
    }

    /// In seconds since 1970. A reproducible build says 0.
    pub fn created(&self) -> Option<u64> {
        let moment = OffsetDateTime::parse(self.created.as_ref()?, &Rfc3339).ok()?;
        u64::try_from(moment.unix_timestamp()).ok().filter(|seconds| *seconds > 0)
    }

    pub fn has_a_name(&self) -> bool {
        let mut names = self.repo_tags.iter().chain(&self.repo_digests).flatten();
        names.any(|name| !name.starts_with("moby-dangling@"))
    }
}
