//! What to do about a client that stops reading.
//!
//! russh refills a channel's window on receipt, so the only back-pressure is to stop the whole connection. Cutting the
//! stalled stream loses its data, so the less sign there is that a neighbour is waiting, the longer that is put off.

use std::time::Duration;

use tokio::time::Instant;

/// How long a client may read nothing while a neighbour waits.
const LIMIT: Duration = Duration::from_secs(5);
/// The same for a neighbour that opened too late to be steered to another connection, or that has just sat out a cut.
const SHORT_LIMIT: Duration = Duration::from_millis(700);
/// The same for a neighbour that looks idle. What the host has sent it since is behind the stalled data, unseen.
const LONG_LIMIT: Duration = Duration::from_secs(30);
const JUST_BEFORE: Duration = Duration::from_secs(1);
/// Data that comes this long after the client last spoke, or this much of it, is a flow and not one reply.
const FLOW_AFTER: Duration = Duration::from_millis(500);
const FLOW_BYTES: usize = 256 * 1024;

/// What a stream has been doing.
#[derive(Clone, Copy)]
pub struct Activity {
    opened: Instant,
    sent: Instant,
    received: Option<Instant>,
    bytes_since_sent: usize,
    has_sent: bool,
    /// When its client last took data, or had none to take.
    pub drained: Instant,
    /// Its own client is far behind.
    pub backed_up: bool,
}

impl Activity {
    pub fn new() -> Self {
        let now = Instant::now();
        Self {
            opened: now,
            sent: now,
            received: None,
            bytes_since_sent: 0,
            has_sent: false,
            drained: now,
            backed_up: false,
        }
    }

    pub fn send(&mut self) {
        (self.sent, self.has_sent, self.bytes_since_sent) = (Instant::now(), true, 0);
    }

    pub fn receive(&mut self, bytes: usize) {
        (self.received, self.bytes_since_sent) = (Some(Instant::now()), self.bytes_since_sent.saturating_add(bytes));
    }

    /// How long this stream puts up with `stalled`. `since` is when the connection stopped.
    fn patience(&self, stalled: &Self, since: Instant) -> Duration {
        let is_newcomer = self.opened > stalled.opened && self.opened + JUST_BEFORE > since;
        let awaits_reply = self.bytes_since_sent == 0 && (self.has_sent || is_newcomer);
        let was_flowing = self.received.is_some_and(|received| {
            received + LIMIT > since && (received > self.sent + FLOW_AFTER || self.bytes_since_sent > FLOW_BYTES)
        });
        match (awaits_reply || was_flowing, is_newcomer) {
            (true, true) => SHORT_LIMIT,
            // A newcomer that looks idle may have had only the start of its reply.
            (true, false) | (false, true) => LIMIT,
            (false, false) => LONG_LIMIT,
        }
    }
}

/// The limit that `stalled` has exceeded, if it is to be cut now.
pub fn exceeded(
    stalled: &Activity,
    neighbours: impl Iterator<Item = Activity>,
    since: Instant,
    last_cut: Option<Instant>,
) -> Option<Duration> {
    // The waits of a pile-up must not add up. A client that asked after the cut is no part of it.
    let follows_a_cut = last_cut.is_some_and(|cut| cut + JUST_BEFORE > since && stalled.sent <= cut);
    let patience = neighbours.filter(|other| !other.backed_up).map(|other| other.patience(stalled, since)).min()?;
    let limit = if follows_a_cut { SHORT_LIMIT } else { patience };
    (stalled.drained.elapsed() >= limit).then_some(limit)
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_stalled_stream_is_cut_the_sooner_the_surer_it_is_that_a_neighbour_waits() {
        let [mut idle, mut following, mut asking] = [Activity::new(); 3];
        for stream in [&mut idle, &mut following, &mut asking] {
            stream.send();
            stream.receive(100);
        }
        advance(Duration::from_secs(2)).await;
        following.receive(10);
        let (stalled, since) = (Activity::new(), Instant::now());
        advance(Duration::from_millis(10)).await;
        let [newcomer, mut greeted] = [Activity::new(); 2];
        greeted.receive(10);
        let behind = Activity { backed_up: true, ..following };
        asking.send();
        let verdicts = || {
            [behind, idle, following, asking, greeted, newcomer]
                .map(|one| exceeded(&stalled, [one].into_iter(), since, None))
        };

        advance(Duration::from_secs(1)).await;
        assert_eq!(verdicts(), [None, None, None, None, None, Some(SHORT_LIMIT)]);
        assert_eq!(exceeded(&stalled, [asking].into_iter(), since, Some(since)), Some(SHORT_LIMIT));
        let asked_later = Activity { sent: asking.sent, ..stalled };
        assert_eq!(exceeded(&asked_later, [idle].into_iter(), since, Some(since)), None);
        advance(Duration::from_secs(600)).await;
        assert_eq!(verdicts(), [None, Some(LONG_LIMIT), Some(LIMIT), Some(LIMIT), Some(LIMIT), Some(SHORT_LIMIT)]);
        assert_eq!(exceeded(&stalled, std::iter::empty(), since, None), None);
    }
}
