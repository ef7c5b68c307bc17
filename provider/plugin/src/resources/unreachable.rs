//! The hosts that the user has declared gone for good.

use ssh_link::spec::Address;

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
