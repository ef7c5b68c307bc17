//! What to do about a client that stops reading.
//!
//! russh refills a channel's window on receipt, so the only back-pressure is to stop the whole connection. Cutting the
//! stalled stream loses its data, so that is done only for the sake of a neighbour that is really waiting.

use std::time::Duration;

use tokio::time::Instant;

/// How long a client may read nothing while a neighbour waits.
const LIMIT: Duration = Duration::from_secs(5);
/// The same for a neighbour that opened too late to be steered to another connection, or that has just sat out a cut.
const SHORT_LIMIT: Duration = Duration::from_millis(700);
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

    fn is_newcomer(&self, stalled: &Self, since: Instant) -> bool {
        self.opened > stalled.opened && self.opened + JUST_BEFORE > since
    }

    /// `since` is when the connection stopped.
    fn is_waiting(&self, stalled: &Self, since: Instant) -> bool {
        let awaits_reply = self.bytes_since_sent == 0 && (self.has_sent || self.is_newcomer(stalled, since));
        let was_flowing = self.received.is_some_and(|received| {
            received + LIMIT > since && (received > self.sent + FLOW_AFTER || self.bytes_since_sent > FLOW_BYTES)
        });
        !self.backed_up && (awaits_reply || was_flowing)
    }
}

/// The limit that `stalled` has exceeded, if it is to be cut now.
pub fn exceeded(
    stalled: &Activity,
    neighbours: impl Iterator<Item = Activity>,
    since: Instant,
    last_cut: Option<Instant>,
) -> Option<Duration> {
    let follows_a_cut = last_cut.is_some_and(|cut| cut + JUST_BEFORE > since);
    let limit =
        |waiting: Activity| if follows_a_cut || waiting.is_newcomer(stalled, since) { SHORT_LIMIT } else { LIMIT };
    let limit = neighbours.filter(|neighbour| neighbour.is_waiting(stalled, since)).map(limit).min()?;
    (stalled.drained.elapsed() >= limit).then_some(limit)
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_waiting_neighbour_gets_a_stalled_stream_cut() {
        let [mut idle, mut following, mut asking] = [Activity::new(); 3];
        for stream in [&mut idle, &mut following, &mut asking] {
            stream.send();
            stream.receive(100);
        }
        advance(Duration::from_secs(2)).await;
        following.receive(10);
        let (stalled, since) = (Activity::new(), Instant::now());
        advance(Duration::from_millis(10)).await;
        let newcomer = Activity::new();
        asking.send();
        let verdicts =
            || [idle, following, asking, newcomer].map(|one| exceeded(&stalled, [one].into_iter(), since, None));

        advance(Duration::from_secs(1)).await;
        assert_eq!(verdicts(), [None, None, None, Some(SHORT_LIMIT)]);
        assert_eq!(exceeded(&stalled, [asking].into_iter(), since, Some(since)), Some(SHORT_LIMIT));
        advance(Duration::from_secs(600)).await;
        assert_eq!(verdicts(), [None, Some(LIMIT), Some(LIMIT), Some(SHORT_LIMIT)]);
    }
}
