//! Explaining a failed login.

use russh::keys::PublicKey;

use crate::{
    Cause, Failure, Stage, builtin::handler::State, failure::printable, keys::KeyError, login_advice, retry::Withheld,
    route::Hop,
};

#[derive(Default)]
pub struct Report {
    pub offered: Vec<&'static str>,
    tried: Vec<String>,
    partly_accepted: bool,
    pub keys_tried: Vec<PublicKey>,
    pub notes: Vec<String>,
    /// Set when the password was rejected, now or earlier.
    pub password: Option<Withheld>,
    pub instructions: String,
    /// A prompt that is not for the password.
    pub unanswered: Option<String>,
    pub expired: Option<(PublicKey, KeyError)>,
    pub may_need_sha1: bool,
}

impl Report {
    pub fn tried(&mut self, what: &str, accepted: bool) {
        self.partly_accepted |= accepted;
        self.tried.push(if accepted { format!("accepted: {what}") } else { format!("rejected: {what}") });
    }

    pub fn into_failure(self, hop: &Hop, connection: &State) -> Failure {
        let farewell = connection.farewell.as_deref().unwrap_or_default();
        let mut failure = self.verdict(hop, connection, farewell);
        if !self.offered.is_empty() {
            failure.evidence.push(format!("server offers: {}", self.offered.join(", ")));
        }
        failure.evidence.extend(self.tried);
        // Which files were read matters only if keys were wanted.
        if hop.credentials.password.is_none() || !self.keys_tried.is_empty() || self.password.is_none() {
            failure.evidence.extend(self.notes.iter().chain(&hop.credentials.notes).map(|note| printable(note)));
        }
        if self.may_need_sha1 {
            failure.hints.push("this server may take RSA keys only with SHA-1: set `legacyAlgorithms: true`".into());
        }
        failure
            .quoting("server banner", &connection.banner)
            .quoting("server says", &self.instructions)
            .quoting("disconnect reason", farewell)
    }

    fn verdict(&self, hop: &Hop, connection: &State, farewell: &str) -> Failure {
        let failure = |cause, summary: &str| Failure::new(Stage::Login, cause, summary);
        let (user, credentials) = (&hop.user, &hop.credentials);
        let takes_keys = self.offered.contains(&"publickey");
        // A key that is still on its way to the host is a reason to go on.
        let unless_a_key_may_come =
            if !self.keys_tried.is_empty() && !self.partly_accepted { Cause::Rejected } else { Cause::Fatal };
        if let Some(failure) =
            login_advice::from_server_words(&format!("{}\n{}\n{farewell}", connection.banner, self.instructions))
        {
            return failure;
        }
        if let Some(prompt) = &self.unanswered {
            return failure(unless_a_key_may_come, "the server asks for something other than the password")
                .quoting("prompt", prompt)
                .hint("use a key for this account; if the password has expired, change it once by hand");
        }
        // Yesterday's certificate for some other key is no reason to stop waiting for this one.
        if let Some((key, error)) = &self.expired
            && self.keys_tried.iter().all(|tried| tried.key_data() == key.key_data())
        {
            return failure(Cause::Fatal, &format!("the certificate {error}")).hint(error.hint());
        }
        if let Some(suspect) = credentials.suspect.as_ref().filter(|_| self.tried.is_empty() && takes_keys) {
            return suspect.clone();
        }
        if let Some(withheld) = self.password {
            let summary = if !self.keys_tried.is_empty() && !self.partly_accepted {
                "the key and the password were"
            } else {
                "the password was"
            };
            let (cause, next) = match withheld {
                Withheld::NotYet => (Cause::Rejected, "it is tried three times at most, and once in a preview"),
                Withheld::Spent => (unless_a_key_may_come, "it is not tried again, so that the account is not locked"),
            };
            let root =
                if user == "root" { "; sshd refuses root's password unless `PermitRootLogin` is yes" } else { "" };
            return failure(cause, &format!("{summary} rejected"))
                .evidence(next)
                .hint(format!("check `user` and `password`{root}"));
        }
        if self.offered.is_empty() {
            return failure(Cause::Rejected, "the server ended the connection during the login")
                .hint("it may still be booting; if this lasts, read sshd's log on the host");
        }
        let failure =
            login_advice::from_methods(user, &self.offered.join(", "), self.keys_tried.len(), self.partly_accepted);
        if credentials.password.is_some() && !self.partly_accepted {
            failure.evidence("`password` is set, but the server takes none (`PasswordAuthentication no`)")
        } else {
            failure
        }
    }
}
