//! Naming the files that an update will touch.

use ssh_link::{
    base::{Text, text, value},
    remote::files::Differences,
};

use crate::framework::log::Logger;

const MAX_NAMES_SHOWN: usize = 20;

/// What is lost comes first.
pub fn name_the_files(
    logger: &Logger,
    Differences { removed, removed_in_short, closed, added, changed }: &Differences,
) {
    let removed = if removed.len() > MAX_NAMES_SHOWN { removed_in_short } else { removed };
    for (verb, names) in [("remove", removed), ("make private", closed), ("add", added), ("change", changed)] {
        // The one file of an `SshFile` has the empty name.
        if names.iter().any(|name| !name.is_empty()) {
            logger.info(&text!("will {} {}", verb, listed(names)));
        }
    }
    if closed.iter().any(String::is_empty) {
        logger.info(&"will make the file private, as its source is".into());
    }
}

pub fn listed(names: &[String]) -> Text {
    let shown = Text::join(names.iter().take(MAX_NAMES_SHOWN).map(value), ", ");
    if names.len() > MAX_NAMES_SHOWN { text!("{} and {} more", shown, names.len() - MAX_NAMES_SHOWN) } else { shown }
}
