//! The text of a message, which remembers where each of its parts came from.
//!
//! Searching a finished message for secrets would also blank our own words, and a blank in a known sentence gives the
//! secret away. So a message becomes a string only in [`Text::render`], which hides secrets in the users' values and in
//! remote text, and leaves our own wording alone.

use std::{borrow::Cow, fmt, io, sync::Arc};

use super::Secrets;

const MAX_QUOTE_CHARS: usize = 400;
const MAX_VALUE_CHARS: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Text(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Part {
    Own(Cow<'static, str>),
    Value(Arc<str>),
    Quote(Arc<str>),
    /// What a value stands for, such as the address of a name.
    Derived {
        from: Arc<str>,
        shown: Arc<str>,
    },
    /// Our own words, from which a reader could tell what `value` is.
    About {
        value: &'static str,
        words: &'static str,
    },
}

/// Like `format!` with only `{}`. Each argument is a literal, a count or a [`Text`].
#[macro_export]
#[doc(hidden)]
macro_rules! fill_template {
    ($template:literal $(, $argument:expr)* $(,)?) => {{
        // Lets the compiler check that the arguments match the template.
        let _ = format_args!(concat!($template) $(, stringify!($argument))*);
        $crate::base::Text::fill($template, [$($crate::base::Text::from($argument)),*])
    }};
}
pub use fill_template as text;

/// Words that we composed and that hold no input, such as a field's path or a fingerprint.
pub fn own(words: impl fmt::Display) -> Text {
    Text(vec![Part::Own(words.to_string().into())])
}

/// One of the user's values, or something derived from one, such as a host, a port or a path.
pub fn value(value: impl fmt::Display) -> Text {
    Text(vec![Part::Value(value.to_string().into())])
}

/// What a server or another program said.
pub fn quote(said: &str) -> Text {
    Text(vec![Part::Quote(said.into())])
}

impl Text {
    #[doc(hidden)]
    pub fn fill(template: &'static str, arguments: impl IntoIterator<Item = Self>) -> Self {
        let (mut filled, mut arguments) = (Self::default(), arguments.into_iter());
        for words in template.split("{}") {
            filled.push(words);
            filled.push(arguments.next().unwrap_or_default());
        }
        filled.0.shrink_to_fit();
        filled
    }

    /// Shows `shown`, unless the value that it comes `from` is secret.
    pub(crate) fn derived(from: &str, shown: impl fmt::Display) -> Self {
        Self(vec![Part::Derived { from: from.into(), shown: shown.to_string().into() }])
    }

    /// `words` hold only where an input is `value`, so they are left out if that value is secret.
    pub(crate) fn about(value: &'static str, words: &'static str) -> Self {
        Self(vec![Part::About { value, words }])
    }

    pub fn join(items: impl IntoIterator<Item = Self>, separator: &'static str) -> Self {
        let mut joined = Self::default();
        for (index, item) in items.into_iter().enumerate() {
            joined.push(if index > 0 { separator } else { "" });
            joined.push(item);
        }
        joined
    }

    pub fn push(&mut self, more: impl Into<Self>) {
        self.0.extend(more.into().0);
    }

    pub fn render(&self, secrets: &Secrets) -> String {
        // Secrets are hidden first: cutting or joining lines could leave a part of one that no longer matches.
        let render = |part: &Part| match part {
            Part::Own(words) => words.to_string(),
            Part::Value(value) => one_line(&secrets.hide_in_value(value), MAX_VALUE_CHARS),
            Part::Quote(said) => printable(&secrets.hide_in_quote(said)),
            Part::Derived { from, shown } => secrets.hide_in_value(if secrets.has_value(from) { from } else { shown }),
            Part::About { value, .. } if secrets.has_value(value) => String::new(),
            Part::About { words, .. } => (*words).to_owned(),
        };
        self.0.iter().map(render).collect()
    }

    #[cfg(test)]
    pub(crate) fn plain(&self) -> String {
        self.render(&Secrets::default())
    }
}

impl From<&'static str> for Text {
    fn from(words: &'static str) -> Self {
        Self(if words.is_empty() { Vec::new() } else { vec![Part::Own(words.into())] })
    }
}

impl From<&Text> for Text {
    fn from(text: &Text) -> Self {
        text.clone()
    }
}

macro_rules! counts {
    ($($count:ty),*) => {$(
        impl From<$count> for Text {
            fn from(count: $count) -> Self {
                own(count)
            }
        }
    )*};
}
counts!(u32, u64, usize);

/// Remote text as one short line that cannot steer a terminal.
pub fn printable(text: &str) -> String {
    one_line(text, MAX_QUOTE_CHARS)
}

fn one_line(text: &str, max_chars: usize) -> String {
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let joined = lines.join(" | ");
    let inert = |c: char| match c {
        '\t' => ' ',
        c if c.is_control() => '?',
        c => c,
    };
    let mut shown: Vec<char> = joined.chars().map(inert).collect();
    if shown.len() > max_chars {
        // A traceback or a log has its cause in the last lines.
        let kept_at_start = max_chars / 4;
        shown.splice(kept_at_start..shown.len() - (max_chars - kept_at_start), ['…']);
    }
    shown.into_iter().collect()
}

/// An I/O error without its "(os error 111)".
pub fn describe(error: &io::Error) -> Text {
    let text = error.to_string();
    let mut chars = text.split(" (os error").next().unwrap_or_default().chars();
    own(chars.next().map(|first| first.to_lowercase().chain(chars).collect::<String>()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn secrets(values: &[&str]) -> Secrets {
        let mut secrets = Secrets::default();
        for value in values {
            secrets.add_value(value);
        }
        secrets
    }

    #[test]
    fn remote_text_is_short_and_inert() {
        assert_eq!(quote(" one\r\n\n\x1b[2Jtwo ").plain(), "one | ?[2Jtwo");
        assert_eq!(quote(&"é".repeat(9999)).plain().chars().count(), MAX_QUOTE_CHARS + 1);
        let cut = quote(&format!("Traceback\n{}PermissionError", "a frame\n".repeat(99))).plain();
        assert!(cut.starts_with("Traceback") && cut.ends_with("PermissionError"), "{cut}");
    }

    #[test]
    fn secrets_are_hidden_in_values_and_quotes_and_never_in_our_own_words() {
        let message =
            text!("none of {}'s keys (root, ubuntu) in {}: {}", value("root"), value("/root/k"), quote("no root"));
        assert_eq!(
            message.render(&secrets(&["root", "none"])),
            "none of [secret]'s keys (root, ubuntu) in /root/k: no [secret]"
        );
    }

    #[test]
    fn the_address_of_a_secret_name_is_secret() {
        let address = Text::derived("vm", "10.0.0.5");
        assert_eq!([address.plain(), address.render(&secrets(&["vm"]))], ["10.0.0.5", "[secret]"]);
    }

    #[test]
    fn a_remark_that_would_give_a_secret_away_is_left_out() {
        let remark = Text::about("root", "sshd refuses root");
        assert_eq!([remark.plain(), remark.render(&secrets(&["root"]))], ["sshd refuses root", ""]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), ..ProptestConfig::default() })]

        #[test]
        fn no_part_of_a_secret_survives_where_a_quote_is_cut(before in 0usize..420, secret in "[A-Z]{8,40}(\n[A-Z]{8,40})?") {
            let said = format!("{}{} after", "x".repeat(before), secret.replace('\n', "\r\n"));
            prop_assert!(!quote(&said).render(&secrets(&[&secret])).contains(char::is_uppercase));
        }
    }
}
