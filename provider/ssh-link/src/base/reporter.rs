//! Where progress and warnings are shown.

use super::Text;

pub trait Reporter: Send + Sync {
    /// What we are waiting for. Each status replaces the one before.
    fn status(&self, text: &Text);
    /// What stays in the log, and is no cause for worry.
    fn info(&self, text: &Text) {
        self.status(text);
    }
    fn warn(&self, text: &Text);
    /// Detail for `--debug`, such as the whole diagnosis of an attempt that will be retried.
    fn debug(&self, text: &Text);
}
