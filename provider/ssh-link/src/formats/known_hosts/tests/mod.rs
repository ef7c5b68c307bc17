mod certificates;
mod file;
mod input;
mod patterns;

use russh::keys::ssh_key::PublicKey;

use super::Presented;

fn plain(key: &PublicKey) -> Presented {
    Presented { key: key.clone(), certificate: None }
}
