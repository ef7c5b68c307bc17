//! Pulumi's assets and archives, as inputs.

use std::{borrow::Cow, collections::BTreeMap, path::PathBuf};

use percent_encoding::percent_decode_str;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use ssh_link::remote::files;

/// One that the engine has stored has only its hash, and reads as empty.
#[derive(Deserialize)]
pub struct Blob<const IS_ARCHIVE: bool>(Fields);

pub type Asset = Blob<false>;
pub type Archive = Blob<true>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    #[serde(rename = "4dabf18193072939515e22adb298388d")]
    signature: String,
    text: String,
    path: String,
    uri: String,
    assets: Option<BTreeMap<String, Self>>,
}

impl<const IS_ARCHIVE: bool> JsonSchema for Blob<IS_ARCHIVE> {
    fn schema_name() -> Cow<'static, str> {
        if IS_ARCHIVE { "Archive" } else { "Asset" }.into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "isArchive": IS_ARCHIVE })
    }
}

impl Asset {
    pub fn content(&self) -> files::Asset {
        self.0.as_asset()
    }
}

impl Archive {
    pub fn content(&self) -> files::Archive {
        self.0.as_archive()
    }
}

impl Fields {
    /// A relative path starts at the program's folder, where the engine has started us.
    fn local_path(&self) -> Option<PathBuf> {
        let in_uri = self.uri.strip_prefix("file://").map(|rest| rest.strip_prefix("localhost").unwrap_or(rest));
        let in_uri = in_uri.map(|path| percent_decode_str(path).decode_utf8_lossy().into_owned());
        in_uri.or_else(|| (!self.path.is_empty()).then(|| self.path.clone())).map(PathBuf::from)
    }

    fn as_asset(&self) -> files::Asset {
        match self.local_path() {
            Some(path) => files::Asset::File(path),
            None if self.uri.is_empty() => files::Asset::Text(self.text.clone()),
            None => files::Asset::Url(self.uri.clone()),
        }
    }

    fn as_archive(&self) -> files::Archive {
        match self.local_path() {
            _ if self.signature == pulumi_rpc::ASSET_SIGNATURE => files::Archive::Asset(self.as_asset()),
            Some(path) => files::Archive::Path(path),
            None if self.uri.is_empty() => {
                let members = self.assets.iter().flatten().map(|(name, member)| (name.clone(), member.as_archive()));
                files::Archive::Members(members.collect())
            }
            None => files::Archive::Url(self.uri.clone()),
        }
    }
}
