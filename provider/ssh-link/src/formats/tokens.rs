//! Expanding `%h` and its kin, and `${VARIABLE}`, as ssh_config and proxy commands use them.

use std::env;

/// Longer than any path, host name or proxy command. It keeps a line full of tokens from filling the memory.
pub const MAX_EXPANDED_BYTES: usize = 32 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variables {
    Expand,
    Keep,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Problem {
    /// `None` is a `%` at the very end.
    UnknownToken(Option<char>),
    /// The token's value would be read as more than text where it stands.
    UnsafeValue(char),
    Unclosed,
    Unset(String),
    TooLong,
}

/// `lookup` gets a token's letter and the text expanded so far. There is one pass, so what a token or variable stands
/// for is never expanded again.
pub fn expand(
    text: &str,
    variables: Variables,
    lookup: impl Fn(char, &str) -> Result<String, Problem>,
) -> Result<String, Problem> {
    let mut expanded = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '%' => match chars.next() {
                Some('%') => expanded.push('%'),
                Some(token) => expanded += &lookup(token, &expanded)?,
                None => return Err(Problem::UnknownToken(None)),
            },
            '$' if variables == Variables::Expand && chars.as_str().starts_with('{') => {
                let (name, rest) = chars.as_str()[1..].split_once('}').ok_or(Problem::Unclosed)?;
                expanded += &env::var(name).map_err(|_| Problem::Unset(name.into()))?;
                chars = rest.chars();
            }
            c => expanded.push(c),
        }
        if expanded.len() > MAX_EXPANDED_BYTES {
            return Err(Problem::TooLong);
        }
    }
    Ok(expanded)
}
