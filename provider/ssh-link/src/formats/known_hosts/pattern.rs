//! OpenSSH's patterns, as known_hosts and ssh_config use them.

use wildcard::WildcardBuilder;

/// `*` matches any run of bytes and `?` any one. Letter case counts.
pub fn matches_pattern(pattern: &str, text: &str) -> bool {
    WildcardBuilder::new(pattern.as_bytes()).without_escape().build().is_ok_and(|built| built.is_match(text.as_bytes()))
}

/// True when some pattern matches and none of those that start with `!` does.
pub fn matches_pattern_list<'a>(patterns: impl IntoIterator<Item = &'a str>, text: &str) -> bool {
    let mut matched = false;
    for pattern in patterns {
        match pattern.strip_prefix('!') {
            Some(negated) if matches_pattern(negated, text) => return false,
            Some(_) => {}
            None => matched = matched || matches_pattern(pattern, text),
        }
    }
    matched
}
