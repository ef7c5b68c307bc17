//! How the outermost hop is reached.

use crate::{
    base::{Text, digest, own, shell, text},
    formats::tokens::{self, MAX_EXPANDED_BYTES, Problem, Variables},
    spec::{ProxyUrl, Secret},
};

#[derive(Clone)]
pub enum Carrier {
    Direct,
    Proxy(ProxyUrl),
    /// A shell command with its tokens filled in. With `ProxyUseFdpass`, it hands over a connected socket.
    Command {
        line: Secret,
        passes_socket: bool,
    },
}

impl Carrier {
    /// Equal for two carriers that lead into the same network.
    pub(super) fn network(&self) -> String {
        match self {
            Self::Direct => String::new(),
            Self::Proxy(proxy) => format!("{}:{}", proxy.host, proxy.port),
            Self::Command { line, .. } => digest([line.expose()]),
        }
    }
}

/// Fills in `values`, such as `('h', host)`. The error completes a sentence about the command.
pub(super) fn fill_in(template: &str, values: &[(char, &str)]) -> Result<Secret, Text> {
    let lookup = |token, before: &str| {
        let (_, value) = values.iter().find(|(name, _)| *name == token).ok_or(Problem::UnknownToken(Some(token)))?;
        let quoted = shell::quote(value);
        // Inside quotes the text is likely to be read by a second shell, for which we cannot quote.
        let can_quote = !cfg!(windows) && shlex::split(before).is_some();
        if value.starts_with('-') || (quoted != *value && !can_quote) {
            return Err(Problem::UnsafeValue(token));
        }
        Ok(quoted.into_owned())
    };
    match tokens::expand(template, Variables::Keep, lookup) {
        Ok(command) => Ok(command.into()),
        Err(Problem::UnsafeValue(token)) => {
            let what = if token == 'r' { "user" } else { "host" };
            Err(text!("uses %{}, and this {} would not stay plain text there", own(token), what))
        }
        Err(Problem::TooLong) => Err(text!("is longer than {} KiB", MAX_EXPANDED_BYTES / 1024)),
        Err(_) => Err("has a `%` that is not one of %h, %p, %r, %n, %k and %%".into()),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn expand(template: &str, user: &str) -> Option<String> {
        fill_in(template, &[('h', "vm"), ('r', user)]).ok().map(|command| command.expose().to_owned())
    }

    #[test]
    fn values_stay_text_or_are_refused() {
        assert_eq!(expand("nc %h 100%% \"%h\" ${X}", "").unwrap(), "nc vm 100% \"vm\" ${X}");
        assert_eq!(expand(r#"x "a" \" %r"#, "$(id) b").unwrap(), r#"x "a" \" '$(id) b'"#);
        for (template, user) in [
            ("sh -c \"x %r\"", "$(id)"),
            ("x '%r'", "a'b"),
            (r"x \%r", "$(id)"),
            ("x %r", "-oX"),
            ("x %z", ""),
            ("x %", ""),
        ] {
            assert!(expand(template, user).is_none(), "{template}");
        }
    }
}
