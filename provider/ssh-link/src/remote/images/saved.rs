//! Finding an image's configuration and layers in the output of `docker save`, old or new.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
};

use serde::Deserialize;

pub const MAX_DOCUMENT_BYTES: u64 = 16 * 1024 * 1024;
/// Enough to tell how a layer is compressed.
pub const MAGIC_BYTES: u64 = 4;

pub struct Saved {
    pub configuration: Vec<u8>,
    /// Lowest first.
    pub layers: Vec<Layer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub offset: u64,
    pub size: u64,
}

impl Span {
    pub fn read(self, mut file: &File) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; usize::try_from(self.size).map_err(io::Error::other)?];
        file.seek(SeekFrom::Start(self.offset))?;
        file.read_exact(&mut bytes).map(|()| bytes)
    }
}

pub struct Layer {
    pub span: Span,
    /// Of the bytes as they are here, compressed or not.
    pub digest: String,
    /// As it ends a media type: `gzip`, `zstd` or nothing.
    pub compression: &'static str,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listing {
    config: String,
    layers: Option<Vec<String>>,
}

impl Saved {
    /// `unpacked` are the digests that the daemon gives for the image's layers.
    pub fn read(file: &File, unpacked: &[String]) -> io::Result<Self> {
        let files = files_in(file)?;
        let span = |name: &str| files.get(name).copied().ok_or_else(|| io::Error::other(format!("it lacks {name}")));
        let start = |span: Span, limit: u64| Span { size: span.size.min(limit), ..span }.read(file);
        let document = |name: &str| start(span(name)?, MAX_DOCUMENT_BYTES);
        let mut found = None;
        for listing in serde_json::from_slice::<Vec<Listing>>(&document("manifest.json")?)? {
            let (configuration, names) = (document(&listing.config)?, listing.layers.unwrap_or_default());
            if names.len() == unpacked.len() && has_layers(&configuration, unpacked)? {
                found = Some((configuration, names));
            }
        }
        let (configuration, names) = found.ok_or_else(|| io::Error::other("it holds other layers than the image"))?;
        let mut layers = Vec::new();
        for (name, unpacked) in names.iter().zip(unpacked) {
            let span = span(name)?;
            let compression = compression_of(&start(span, MAGIC_BYTES)?);
            let by_name = name.strip_prefix("blobs/sha256/").filter(|_| !compression.is_empty());
            let digest = by_name.map_or_else(|| unpacked.clone(), |digits| format!("sha256:{digits}"));
            layers.push(Layer { span, digest, compression });
        }
        Ok(Self { configuration, layers })
    }
}

pub fn has_layers(configuration: &[u8], unpacked: &[String]) -> io::Result<bool> {
    let listed = &serde_json::from_slice::<serde_json::Value>(configuration)?["rootfs"]["diff_ids"];
    Ok(listed.as_array().map_or(&[][..], Vec::as_slice) == unpacked)
}

pub fn compression_of(start: &[u8]) -> &'static str {
    match start {
        [0x1f, 0x8b, 8, ..] => "gzip",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => "zstd",
        _ => "",
    }
}

/// A layer that an image has twice is a link to its first copy.
fn files_in(mut archive: &File) -> io::Result<HashMap<String, Span>> {
    archive.rewind()?;
    let (mut files, mut links) = (HashMap::new(), Vec::new());
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_start_matches("../").to_owned();
    for entry in tar::Archive::new(archive).entries_with_seek()? {
        let entry = entry?;
        let name = text(&entry.path_bytes());
        match entry.link_name_bytes() {
            Some(target) => links.push((name, text(&target))),
            None => drop(files.insert(name, Span { offset: entry.raw_file_position(), size: entry.size() })),
        }
    }
    for (name, target) in links {
        files.extend(files.get(&target).copied().map(|span| (name, span)));
    }
    Ok(files)
}
