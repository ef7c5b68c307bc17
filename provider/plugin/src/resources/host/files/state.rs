//! The state of `SshFile`, `SshDirectory` and `SshCompose`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ssh_link::remote::files::{FileRecord, Tree};

use super::{FileInputs, Placement, release::ReleaseRecord};
use crate::{
    framework::property::Property,
    resources::host::{Fingerprint, Machine},
};

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct State {
    pub(super) path: Property<String>,
    pub(super) digest: Property<String>,
    /// Of what was copied. It is absent while a copy is unfinished.
    #[serde(rename = "__copied")]
    pub(super) copied: Fingerprint,
    #[serde(rename = "__files")]
    pub(super) files: Property<EncodedRecord>,
    /// Only where the files come with an activation.
    #[serde(rename = "__release")]
    pub(super) release: Property<Option<ReleaseRecord>>,
}

/// It keeps its text, since one in an earlier format would otherwise look changed.
#[derive(Clone, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct EncodedRecord {
    record: Arc<FileRecord>,
    pub encoded: String,
}

impl Default for EncodedRecord {
    fn default() -> Self {
        FileRecord::empty().into()
    }
}

impl From<FileRecord> for EncodedRecord {
    fn from(record: FileRecord) -> Self {
        Self { encoded: record.encode(), record: Arc::new(record) }
    }
}

impl TryFrom<String> for EncodedRecord {
    type Error = &'static str;

    fn try_from(encoded: String) -> Result<Self, Self::Error> {
        Ok(Self { record: Arc::new(FileRecord::decode(&encoded).ok_or("not a list of files")?), encoded })
    }
}

impl From<EncodedRecord> for String {
    fn from(record: EncodedRecord) -> Self {
        record.encoded
    }
}

impl State {
    pub(super) fn record(&self) -> &FileRecord {
        &self.files.record
    }

    pub(super) fn record_on(&self, machine: Machine) -> FileRecord {
        if machine == Machine::New { self.record().emptied() } else { self.record().clone() }
    }

    /// With no record yet. `tree` is `None` where it is not known.
    pub(super) fn of_content(inputs: &impl FileInputs, tree: Option<&Tree>) -> Self {
        let Placement { path, has_secret_content, .. } = inputs.placement();
        let known = |text: String| Property::from(text).with_secrecy(has_secret_content);
        Self {
            path: path.clone(),
            digest: tree.map_or(Property::<String>::default().with_secrecy(has_secret_content), |tree| {
                known(tree.digest().to_owned())
            }),
            copied: tree.map(|tree| known(tree.fingerprint(inputs.modes()))).unwrap_or_default(),
            ..Self::default()
        }
    }

    pub(super) fn with_same_content(&self, now: &Placement) -> Self {
        Self { path: now.path.clone(), files: self.files.clone().with_secrecy(record_is_secret(now)), ..self.clone() }
    }

    pub(super) fn with_record(self, record: FileRecord, now: &Placement) -> Self {
        Self { files: Property::from(EncodedRecord::from(record)).with_secrecy(record_is_secret(now)), ..self }
    }

    /// The record has the names of the project and its images, which may come from the path or other inputs.
    pub(super) fn with_release(self, record: ReleaseRecord, inputs: &impl FileInputs) -> Self {
        let is_secret = inputs.has_secret_names() || inputs.placement().path.is_secret;
        Self { release: Property::from(Some(record)).with_secrecy(is_secret), ..self }
    }

    pub(super) fn halfway(&self, record: FileRecord, now: &Placement, keeps_content: bool) -> Self {
        let mut state = self.with_same_content(now).with_record(record, now);
        state.digest.is_known = true;
        state.copied = if keeps_content { state.copied } else { Fingerprint::default() };
        // The record may still hold the hash of an earlier content that was secret.
        state.files.is_secret |= self.files.is_secret;
        state
    }

    pub(super) fn refreshed(mut self, record: FileRecord) -> Self {
        if record != *self.record() {
            self.files = Property::from(EncodedRecord::from(record)).with_secrecy(self.files.is_secret);
        }
        self
    }
}

/// The record has the path and the owners, and hashes from which a short secret could be guessed.
fn record_is_secret(now: &Placement) -> bool {
    now.has_secret_content || now.path.is_secret || now.owners.owner.is_secret || now.owners.group.is_secret
}
