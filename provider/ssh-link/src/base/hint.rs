//! What the reader of a failure should do next.

use super::{Text, text};

/// Made only by [`hint!`], so that tests/failures can find every one in the source and demand a test that follows it.
#[derive(Clone, Debug)]
pub struct Hint(#[doc(hidden)] pub Text);

/// Takes what `text!` takes.
#[macro_export]
#[doc(hidden)]
macro_rules! make_hint {
    ($words:literal $(,)?) => {
        $crate::base::Hint($words.into())
    };
    ($($template:tt)+) => {
        $crate::base::Hint($crate::base::text!($($template)+))
    };
}
pub use make_hint as hint;

impl Hint {
    /// For a message that is no [`Failure`](super::Failure), such as a warning.
    pub fn below(self, message: impl Into<Text>) -> Text {
        text!("{}\nhint: {}", message.into(), self)
    }
}

impl From<Hint> for Text {
    fn from(hint: Hint) -> Self {
        hint.0
    }
}
