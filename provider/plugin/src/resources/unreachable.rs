//! The ways out when the host in state can no longer be reached.

use ssh_link::{
    base::{Hint, hint},
    spec::Address,
};

pub const DELETE_UNREACHABLE: &str = "PULUMI_SSH_DELETE_UNREACHABLE";

pub fn is_listed_as_gone(host: &str) -> bool {
    std::env::var(DELETE_UNREACHABLE).is_ok_and(|list| lists(&list, host))
}

/// An entry may be `host` as it was typed, or the bare name or address in it.
fn lists(list: &str, host: &str) -> bool {
    let bare = Address::parse(host).map(|address| address.host).unwrap_or_default();
    list.split(',').map(str::trim).any(|entry| {
        !entry.is_empty() && (entry.eq_ignore_ascii_case(host.trim()) || entry.eq_ignore_ascii_case(&bare))
    })
}

pub fn credentials_in_state() -> Hint {
    hint!(
        "`refresh`, `destroy` and `up --refresh` use the credentials in state. If the program has newer ones, \
         run a plain `up`, or add `--run-program`"
    )
}

#[cfg(test)]
mod tests {
    use super::lists;

    #[test]
    fn only_a_whole_entry_lists_a_host() {
        assert!(lists("a, 10.0.0.5", "root@10.0.0.5:22\n"));
        assert!(lists("VM:2222", "vm:2222"));
        for list in ["", ",", "true", "*", "10.0.0.50", "10.0.0.5:23"] {
            assert!(!lists(list, "10.0.0.5:22"), "{list}");
        }
    }
}
