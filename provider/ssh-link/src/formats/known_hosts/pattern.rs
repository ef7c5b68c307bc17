//! OpenSSH's patterns, as known_hosts and ssh_config use them.

/// `*` matches any run of bytes and `?` any one. Letter case counts.
pub fn matches_pattern(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut in_pattern, mut in_text) = (0, 0);
    // Only the latest star ever needs to take more, which keeps the work to pattern times text.
    let mut after_star = None;
    while let Some(&byte) = text.get(in_text) {
        match pattern.get(in_pattern) {
            Some(b'*') => {
                in_pattern += 1;
                after_star = Some((in_pattern, in_text));
            }
            Some(&wanted) if wanted == b'?' || wanted == byte => {
                in_pattern += 1;
                in_text += 1;
            }
            _ => {
                let Some((star, taken)) = after_star else { return false };
                (in_pattern, in_text) = (star, taken + 1);
                after_star = Some((in_pattern, in_text));
            }
        }
    }
    pattern[in_pattern..].iter().all(|&byte| byte == b'*')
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
