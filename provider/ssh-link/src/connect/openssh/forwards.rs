//! Learning from `ssh`'s log whether a forwarded stream opened.
//!
//! `ssh` accepts a connection to a forward's socket before the server has answered, and names the new channel only by a
//! number in its log. So one connection is made at a time, until the log has given it a number. The server's answer,
//! which can take minutes, is then awaited without holding up the next one.

use std::{collections::HashMap, sync::Mutex};

use tokio::sync::oneshot;

use crate::{base::lock, session::OpenError};

type Outcome = Result<(), OpenError>;
/// Resolves when the server has opened the stream or has refused to.
pub type Answer = oneshot::Receiver<Outcome>;

#[derive(Default)]
pub struct Forwards(Mutex<Pending>);

#[derive(Default)]
struct Pending {
    unnumbered: Option<oneshot::Sender<Answer>>,
    unanswered: HashMap<u32, oneshot::Sender<Outcome>>,
}

impl Forwards {
    /// Call this just before connecting. It resolves when the log shows the next new channel.
    pub fn expect(&self) -> oneshot::Receiver<Answer> {
        let (sender, numbered) = oneshot::channel();
        lock(&self.0).unnumbered = Some(sender);
        numbered
    }

    pub fn unanswered(&self) -> usize {
        lock(&self.0).unanswered.len()
    }

    pub fn read(&self, line: &str) {
        let Some((number, event)) = line.split_once("channel ").and_then(|(_, rest)| rest.split_once(": ")) else {
            return;
        };
        let (Ok(number), mut pending) = (number.parse(), lock(&self.0)) else { return };
        if event.starts_with("new ") && event.contains("direct-") {
            if let Some(unnumbered) = pending.unnumbered.take() {
                let (sender, answer) = oneshot::channel();
                pending.unanswered.insert(number, sender);
                let _ = unnumbered.send(answer);
            }
        } else if let Some(outcome) = outcome(event)
            && let Some(sender) = pending.unanswered.remove(&number)
        {
            let _ = sender.send(outcome);
        }
    }
}

fn outcome(event: &str) -> Option<Outcome> {
    if event.starts_with("open confirm") {
        return Some(Ok(()));
    }
    let reason = event.strip_prefix("open failed: ")?;
    Some(Err(match reason.split_once(": ").unwrap_or((reason, "")) {
        ("connect failed", said) => OpenError::Refused(said.into()),
        (_, said) => OpenError::Forbidden(said.into()),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stream_gets_its_own_answer_in_whatever_order_they_come() {
        let forwards = Forwards::default();
        let [mut silent, mut refused, mut opened] = [2, 3, 4].map(|number| {
            let mut numbered = forwards.expect();
            forwards.read(&format!("channel {number}: new direct-tcpip [direct-tcpip] (inactive timeout: 0)"));
            numbered.try_recv().unwrap()
        });
        forwards.read("channel 4: open confirm rwindow 2097152 rmax 32768");
        forwards.read("channel 3: open failed: connect failed: Connection refused");
        assert!(matches!(opened.try_recv(), Ok(Ok(()))));
        assert!(matches!(refused.try_recv(), Ok(Err(OpenError::Refused(said))) if said == "Connection refused"));
        assert_eq!(forwards.unanswered(), 1);
        assert_eq!(silent.try_recv().unwrap_err(), oneshot::error::TryRecvError::Empty);
    }
}
