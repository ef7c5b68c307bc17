//! Undoing what editors, shells and secret stores do to a key's text.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::{KeyError, MAX_KEY_BYTES};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Without the space, BOM and quotes around it.
pub(crate) fn unquote(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '"' | '\'' | '`' | '“' | '”'))
}

/// The unquoted text, if its size could be a key's.
pub(super) fn content(text: &str) -> Result<&str, KeyError> {
    match unquote(text) {
        "" => Err(KeyError::Empty),
        _ if text.len() > MAX_KEY_BYTES => Err(KeyError::TooLarge),
        content => Ok(content),
    }
}

/// Turns a literal `\n`, `\r` or `\t`, escaped any number of times, into a space. Only for text in which a
/// backslash has no other meaning.
pub(super) fn unescape(text: &str) -> String {
    text.replace("\\n", " ").replace("\\r", " ").replace("\\t", " ").replace('\\', "")
}

/// Decodes base64 however it is wrapped.
pub(super) fn decode_base64(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.split_whitespace().collect::<String>()).ok()
}

pub(super) fn encode_base64(bytes: &[u8]) -> String {
    BASE64.encode(bytes)
}

pub(super) fn looks_like_path(text: &str) -> bool {
    const ENDINGS: [&str; 4] = [".pem", ".ppk", ".key", ".pub"];
    let is_one_short_line = text.len() < 260 && !text.contains('\n');
    let has_folder = text.starts_with(['/', '~']) || text.contains('\\') || (text.contains('/') && text.contains('.'));
    let has_key_name =
        text.starts_with("id_") || text.contains("/id_") || ENDINGS.iter().any(|end| text.ends_with(end));
    is_one_short_line && (has_folder || has_key_name)
}
