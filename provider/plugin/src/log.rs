//! Messages to the engine's display, in order and with secrets taken out.

use std::{
    io::{self, Write},
    time::Duration,
};

use pulumi_rpc::{Engine, Value, proto::LogSeverity};
use ssh_link::{Failure, Reporter, spec::Address};
use tokio::sync::{mpsc, oneshot};
use tonic::Status;

const FLUSH_LIMIT: Duration = Duration::from_millis(500);

enum Entry {
    Message { severity: LogSeverity, urn: String, text: String, ephemeral: bool },
    Flush(oneshot::Sender<()>),
}

#[derive(Clone)]
pub struct Log(mpsc::UnboundedSender<Entry>);

impl Log {
    /// Without an engine, messages go to stderr.
    pub fn new(engine: Option<Engine>) -> Self {
        let (sender, mut entries) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Some(entry) = entries.recv().await {
                match (entry, &engine) {
                    (Entry::Message { severity, urn, text, ephemeral }, Some(engine)) => {
                        engine.log(severity, &urn, text, ephemeral).await;
                    }
                    (Entry::Message { severity, text, .. }, None) => print(severity, &text),
                    (Entry::Flush(done), _) => drop(done),
                }
            }
        });
        Self(sender)
    }

    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        let _ = self.0.send(Entry::Flush(done));
        let _ = tokio::time::timeout(FLUSH_LIMIT, flushed).await;
    }

    /// A voice for the resource `urn`, or for the stack if that is empty, which never says a secret in `inputs`.
    pub fn voice(&self, urn: &str, inputs: &Value) -> Voice {
        Voice { log: self.clone(), urn: urn.to_owned(), secrets: Secrets::of(inputs) }
    }
}

fn print(severity: LogSeverity, text: &str) {
    let label = match severity {
        LogSeverity::Debug => return,
        LogSeverity::Info => "",
        LogSeverity::Warning => "warning: ",
        LogSeverity::Error => "error: ",
    };
    let _ = writeln!(io::stderr(), "{label}{text}");
}

pub struct Voice {
    log: Log,
    urn: String,
    pub secrets: Secrets,
}

impl Voice {
    pub fn say(&self, severity: LogSeverity, text: &str, ephemeral: bool) {
        let (urn, text) = (self.urn.clone(), self.secrets.redact(text));
        let _ = self.log.0.send(Entry::Message { severity, urn, text, ephemeral });
    }

    pub fn failure(&self, failure: &Failure) -> Status {
        Status::unknown(self.secrets.redact(&failure.to_string()))
    }
}

impl Reporter for Voice {
    fn status(&self, text: &str) {
        self.say(LogSeverity::Info, text, true);
    }

    fn warn(&self, text: &str) {
        self.say(LogSeverity::Warning, text, false);
    }

    fn debug(&self, text: &str) {
        self.say(LogSeverity::Debug, text, false);
    }
}

/// Our messages never quote a credential. They do name hosts, which a program can mark secret, and quote the server,
/// which can repeat anything.
#[derive(Clone)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(inputs: &Value) -> Self {
        let mut secrets = Self(Vec::new());
        secrets.collect("", inputs, false);
        secrets.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets
    }

    fn collect(&mut self, name: &str, value: &Value, secret: bool) {
        match value {
            Value::Secret(inner) => self.collect(name, inner, true),
            Value::List(items) => items.iter().for_each(|item| self.collect(name, item, secret)),
            Value::Object(fields) => fields.iter().for_each(|(name, field)| self.collect(name, field, secret)),
            // Blanking a password such as "root" out of our own words would give it away.
            Value::String(text) if name.ends_with("assword") && (text.len() < 8 || text == "password") => {}
            Value::String(text) if secret && text.trim().len() >= 3 => {
                self.0.push(text.trim().to_owned());
                if let Some(password) = password_in_url(text).filter(|password| password.len() >= 8) {
                    self.0.push(password.to_owned());
                }
                if let Some(address) = Address::parse(text).ok().filter(|_| name == "host") {
                    self.0.extend([Some(address.host), address.user].into_iter().flatten());
                }
            }
            _ => {}
        }
    }

    pub fn redact(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| {
            let (mut redacted, mut rest) = (String::new(), text.as_str());
            while let Some((before, after)) = rest.split_once(secret.as_str()) {
                // A short secret inside a longer word is a coincidence.
                let inside_word = secret.len() < 8
                    && (before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric));
                redacted.extend([before, if inside_word { secret } else { "[secret]" }]);
                rest = after;
            }
            redacted + rest
        })
    }
}

fn password_in_url(text: &str) -> Option<&str> {
    Some(text.split_once("://")?.1.rsplit_once('@')?.0.split_once(':')?.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marked_values_are_blanked_out_of_messages() {
        let secret = |text| Value::from(text).into_secret();
        let inputs = Value::object([
            ("host", secret("ops@vm.internal:22")),
            ("password", secret("correct horse")),
            ("privateKeyPassword", secret("login")),
        ]);
        assert_eq!(
            Secrets::of(&inputs).redact("ops@vm.internal:2222 (login): it stops, saying correct horse"),
            "[secret]22 (login): it stops, saying [secret]"
        );
    }
}
