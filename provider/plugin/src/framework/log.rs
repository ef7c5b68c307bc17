//! Messages to the engine's display, in order and with secrets taken out.

use std::{
    io::{self, Write},
    time::Duration,
};

use pulumi_rpc::{Engine, Value, proto::LogSeverity};
use ssh_link::base::{Failure, Reporter, Secrets, Text};
use tokio::sync::{mpsc, oneshot};
use tonic::Status;

use super::secrets;

const FLUSH_LIMIT: Duration = Duration::from_millis(500);
const MAX_HEADLINE_CHARS: usize = 300;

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

    /// A logger for the resource `urn`, or for the stack if that is empty, which never shows a secret in `inputs`.
    pub fn logger(&self, urn: &str, inputs: &Value) -> Logger {
        Logger { log: self.clone(), urn: urn.to_owned(), secrets: secrets::of(inputs) }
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

#[derive(Clone)]
pub struct Logger {
    log: Log,
    urn: String,
    secrets: Secrets,
}

impl Logger {
    pub fn urn(&self) -> &str {
        &self.urn
    }

    pub fn render(&self, text: &Text) -> String {
        text.render(&self.secrets)
    }

    /// Unlike a status, this stays in the output.
    pub fn info(&self, text: &Text) {
        self.send(LogSeverity::Info, text, false);
    }

    pub fn error(&self, text: &Text) {
        self.send(LogSeverity::Error, text, false);
    }

    /// The error with which to answer the engine's request.
    pub fn failure(&self, failure: &Failure) -> Status {
        self.failure_as(failure, Status::unknown)
    }

    /// If the error that `build` makes of the message is too large for the engine, the message goes to the log instead.
    pub fn failure_as(&self, failure: &Failure, build: impl Fn(String) -> Status) -> Status {
        let whole = build(self.render(&failure.into()));
        if pulumi_rpc::fits_in_headers(&whole) {
            return whole;
        }
        self.error(&failure.into());
        build(self.render(&failure.headline()).chars().take(MAX_HEADLINE_CHARS).collect())
    }

    fn send(&self, severity: LogSeverity, text: &Text, ephemeral: bool) {
        let _ = self.log.0.send(Entry::Message { severity, urn: self.urn.clone(), text: self.render(text), ephemeral });
    }
}

impl Reporter for Logger {
    fn status(&self, text: &Text) {
        self.send(LogSeverity::Info, text, true);
    }

    fn info(&self, text: &Text) {
        Self::info(self, text);
    }

    fn warn(&self, text: &Text) {
        self.send(LogSeverity::Warning, text, false);
    }

    fn debug(&self, text: &Text) {
        self.send(LogSeverity::Debug, text, false);
    }
}
