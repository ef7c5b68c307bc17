//! The documents that describe one image, without a name, to `docker load`.
//!
//! The classic store reads `manifest.json`, and the containerd store reads `index.json`. It would take the former too,
//! but only with every layer.

use ring::digest::{SHA256, digest};
use serde_json::{Value as Json, json};

use super::saved::{Layer, Saved};

struct MediaTypes {
    manifest: &'static str,
    configuration: &'static str,
    layer: &'static str,
    /// What comes between that and the layer's compression.
    joint: &'static str,
}

/// Under these, Podman keeps a `HEALTHCHECK`.
const DOCKERS: MediaTypes = MediaTypes {
    manifest: "application/vnd.docker.distribution.manifest.v2+json",
    configuration: "application/vnd.docker.container.image.v1+json",
    layer: "application/vnd.docker.image.rootfs.diff.tar",
    joint: ".",
};

/// Only these have a name for zstd that containerd 1.7 knows.
const OCI: MediaTypes = MediaTypes {
    manifest: "application/vnd.oci.image.manifest.v1+json",
    configuration: "application/vnd.oci.image.config.v1+json",
    layer: "application/vnd.oci.image.layer.v1.tar",
    joint: "+",
};

fn media_types(saved: &Saved) -> MediaTypes {
    if saved.layers.iter().any(|layer| layer.compression == "zstd") { OCI } else { DOCKERS }
}

/// The id that the image gets in a classic store, and the one in a containerd store.
pub fn ids(saved: &Saved) -> [String; 2] {
    [sha256(&saved.configuration), sha256(&manifest(saved))]
}

/// Each with its path in the archive.
pub fn documents(saved: &Saved) -> [(String, Vec<u8>); 5] {
    let ([configuration_path, manifest_path], manifest) = (ids(saved).map(|id| path(&id)), manifest(saved));
    let layers: Vec<_> = saved.layers.iter().map(|layer| path(&layer.digest)).collect();
    let text = |name: &str, json: Json| (name.to_owned(), json.to_string().into_bytes());
    [
        text("oci-layout", json!({"imageLayoutVersion": "1.0.0"})),
        text(
            "index.json",
            json!({"schemaVersion": 2, "manifests": [descriptor(media_types(saved).manifest, &manifest)]}),
        ),
        text("manifest.json", json!([{"Config": configuration_path, "RepoTags": null, "Layers": layers}])),
        (configuration_path, saved.configuration.clone()),
        (manifest_path, manifest),
    ]
}

pub fn path(digest: &str) -> String {
    format!("blobs/{}", digest.replace(':', "/"))
}

fn manifest(saved: &Saved) -> Vec<u8> {
    let types = media_types(saved);
    let layer = |layer: &Layer| {
        let kind =
            [types.layer, if layer.compression.is_empty() { "" } else { types.joint }, layer.compression].concat();
        json!({"mediaType": kind, "digest": layer.digest, "size": layer.span.size})
    };
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": types.manifest,
        "config": descriptor(types.configuration, &saved.configuration),
        "layers": saved.layers.iter().map(layer).collect::<Vec<_>>(),
    });
    manifest.to_string().into()
}

fn sha256(content: &[u8]) -> String {
    format!("sha256:{}", hex::encode(digest(&SHA256, content)))
}

fn descriptor(kind: &str, content: &[u8]) -> Json {
    json!({"mediaType": kind, "digest": sha256(content), "size": content.len()})
}
