//! When the next connection to one hop may start. A pure value: the caller brings the clock.

use std::time::Duration;

use tokio::time::Instant;

/// A connect that has had no answer for this long gets a second one beside it.
pub const HEDGE_AFTER: Duration = Duration::from_millis(950);
/// A wait gives up this long after its first rejected login.
pub const REJECTION_PATIENCE: Duration = Duration::from_secs(180);
pub const AFTER_REJECTION: Duration = Duration::from_secs(REJECTION_GAPS[0]);

/// Seconds between the tries of a rejected login. A late key mostly comes soon, and a wrong user never comes right.
const REJECTION_GAPS: [u64; 11] = [6, 6, 7, 8, 10, 12, 15, 20, 25, 32, 40];
/// fail2ban's default memory.
const REJECTIONS_FORGOTTEN_AFTER: Duration = Duration::from_secs(600);
/// From 9.8 on, sshd adds this much penalty for a failed login, and shuts the address out when it has over 15 s. We
/// never hold more than two, which leaves one for the user's own `ssh`.
const PENALTY: Duration = Duration::from_secs(5);
/// sshd adds 1 s of penalty for a connection that ends before the login.
const AFTER_CUT_HANDSHAKE: Duration = Duration::from_millis(1500);
const WHILE_REFUSED: Duration = Duration::from_millis(220);
const MAX_JITTER: Duration = Duration::from_millis(60);
/// `ufw limit` rejects a connection while it has counted 6 in this window, and counts a rejected one twice.
const LIMITER_WINDOW: Duration = Duration::from_secs(30);
/// So three to a window get through.
const UNDER_LIMITER: Duration = Duration::from_millis(10_500);
/// Rejects that go on at that pace come from a plain rule, or from a limit that another process is using up too. So
/// after each run of this many, we leave it a whole window and one of its own gaps.
const REJECTS_BEFORE_GIVING_WAY: u32 = 6;
const PAST_THE_WINDOW: Duration = Duration::from_secs(31);

/// What the caller asks of the pace.
#[derive(Clone, Copy)]
pub struct Pace {
    /// The user's fixed cadence.
    pub poll: Option<Duration>,
    /// A limiter that resets or drops looks just like a host that is not up yet. So each time this long has passed
    /// in vain, one window is spent slowly enough for a limiter to let go.
    pub quiet_spell_after: Duration,
}

/// How a connection ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    LoggedIn,
    Silence,
    Refusal,
    Limiter,
    CutHandshake,
    Rejection,
}

/// How one user with one set of credentials last fared at this hop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    #[default]
    Untried,
    Rejected,
    Proven,
}

#[derive(Clone, Debug, Default)]
pub struct Policy {
    last_start: Option<Instant>,
    last_end: Option<(Outcome, Instant)>,
    /// The start of an unbroken run of connections that did not reach sshd.
    failing_since: Option<Instant>,
    /// Something has refused us since the last login, so silence may be a limiter's.
    was_refused: bool,
    /// The rejects in a row, once a limiter has shown itself.
    limiter_rejects: Option<u32>,
    /// The latest rejected login, and how many tries again have been rejected.
    rejected: Option<(Instant, usize)>,
    penalty_ends: Option<Instant>,
    jitter: f64,
}

impl Policy {
    /// `None` means at once. Only a login that was rejected itself keeps to the slow pace of rejections.
    pub fn next_start(&self, pace: Pace, standing: Standing) -> Option<Instant> {
        let penalty_allows = self.penalty_ends.filter(|_| standing != Standing::Proven).map(|ends| ends - PENALTY);
        let retry = self.rejected.filter(|_| standing == Standing::Rejected).map(|(at, retries)| {
            let gap = Duration::from_secs(REJECTION_GAPS[retries.min(REJECTION_GAPS.len() - 1)]);
            at + gap.max(pace.poll.unwrap_or_default())
        });
        self.after_last_connection(pace).max(penalty_allows).max(retry)
    }

    fn after_last_connection(&self, pace: Pace) -> Option<Instant> {
        let (start, (outcome, end)) = self.last_start.zip(self.last_end)?;
        let at_least = |gap: Duration| gap.max(pace.poll.unwrap_or_default());
        let failing_for = self.failing_since.map_or(Duration::ZERO, |since| start.saturating_duration_since(since));
        let cycle = pace.quiet_spell_after + LIMITER_WINDOW;
        let is_quiet_spell = failing_for.as_millis() % cycle.as_millis() >= pace.quiet_spell_after.as_millis();
        let gap = match (outcome, self.limiter_rejects, pace.poll) {
            (Outcome::LoggedIn | Outcome::Rejection, ..) => return None,
            (Outcome::CutHandshake, ..) => at_least(AFTER_CUT_HANDSHAKE),
            (Outcome::Limiter, Some(rejects), _) if rejects.is_multiple_of(REJECTS_BEFORE_GIVING_WAY) => {
                at_least(PAST_THE_WINDOW + UNDER_LIMITER.mul_f64(1.0 + self.jitter))
            }
            (Outcome::Limiter, ..) | (Outcome::Refusal, Some(_), _) => at_least(UNDER_LIMITER),
            (.., Some(poll)) => poll,
            (Outcome::Refusal, ..) if is_quiet_spell => UNDER_LIMITER,
            (Outcome::Refusal, ..) => WHILE_REFUSED + MAX_JITTER.mul_f64(self.jitter),
            // TCP repeats an unanswered connect by itself, so only a whole pause is quiet.
            (Outcome::Silence, ..) if is_quiet_spell && self.was_refused => return Some(end + PAST_THE_WINDOW),
            (Outcome::Silence, ..) => HEDGE_AFTER,
        };
        Some(start + gap)
    }

    /// `jitter` is a random number from 0 to 1.
    pub fn started(&mut self, now: Instant, jitter: f64) {
        // Any limiter has let go after a window with no connection from us.
        if self.last_end.is_some_and(|(_, end)| now - end > LIMITER_WINDOW) {
            self.failing_since = None;
        }
        self.rejected.take_if(|(at, _)| now - *at > REJECTIONS_FORGOTTEN_AFTER);
        (self.last_start, self.jitter) = (Some(now), jitter);
    }

    /// `standing` is that of the login before this connection.
    pub fn ended(&mut self, now: Instant, outcome: Outcome, standing: Standing) {
        self.last_end = Some((outcome, now));
        let is_failing = matches!(outcome, Outcome::Silence | Outcome::Refusal | Outcome::Limiter);
        self.failing_since = is_failing.then(|| self.failing_since.unwrap_or(now));
        self.was_refused = outcome != Outcome::LoggedIn && (self.was_refused || outcome != Outcome::Silence);
        self.limiter_rejects = match outcome {
            Outcome::Limiter => Some(self.limiter_rejects.unwrap_or(0) + 1),
            Outcome::LoggedIn => None,
            _ => self.limiter_rejects.map(|_| 0),
        };
        let is_retry = standing == Standing::Rejected;
        if outcome == Outcome::Rejection {
            self.rejected = Some((now, self.rejected.map_or(0, |(_, retries)| retries + usize::from(is_retry))));
            self.penalty_ends = Some(self.penalty_ends.map_or(now, |ends| ends.max(now)) + PENALTY);
        } else if outcome == Outcome::LoggedIn && is_retry {
            // One late key has come, so the others are likely there too.
            self.rejected = self.rejected.map(|(at, _)| (at, 0));
        }
    }
}
