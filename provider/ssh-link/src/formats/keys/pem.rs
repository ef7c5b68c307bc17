//! Finding the private key in PEM text. Line breaks mean nothing here, since pasting often loses them.

use super::KeyError;
use super::pem_cipher::PemCipher;
use super::text::{decode_base64, unescape};

const BEGIN: &str = "-----BEGIN ";
const END: &str = "-----END ";
const DASHES: &str = "-----";

pub(super) struct Block {
    pub label: String,
    pub cipher: Option<PemCipher>,
    pub bytes: Vec<u8>,
}

/// The first private key block. Parameters, certificates and prose around it are passed over.
pub(super) fn find_private_block(text: &str) -> Result<Option<Block>, KeyError> {
    let text = unescape(text).split_whitespace().collect::<Vec<_>>().join(" ");
    let mut blocks = text.split(BEGIN).skip(1).map(|block| block.split_once(DASHES).unwrap_or((block, "")));
    let Some((label, rest)) = blocks.find(|(label, _)| label.ends_with("PRIVATE KEY")) else {
        return Ok(None);
    };
    let (body, _) = rest.split_once(END).ok_or(KeyError::Truncated)?;
    let (cipher, body) = match body.split_once("DEK-Info:") {
        Some((_, header)) => PemCipher::parse(header).map(|(cipher, body)| (Some(cipher), body))?,
        None => (None, body),
    };
    let bytes = decode_base64(body).ok_or(KeyError::Corrupt)?;
    Ok(Some(Block { label: label.to_owned(), cipher, bytes }))
}
