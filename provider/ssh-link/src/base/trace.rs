//! How far an attempt has come, readable while it runs.

use std::{
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::FutureExt;
use tokio::{
    sync::{Notify, futures::Notified},
    time::Instant,
};

use super::{
    Failure, Place, Stage, Text, lock,
    process::Tail,
    sleep_until_some,
    stall::{Circumstances, Obstacle, never_got_a_turn},
};

/// An attempt that has been in one stage for this long says more than the failure before it.
pub const STALLED_AFTER: Duration = Duration::from_millis(1500);

/// A stage that an attempt entered, and the time it spent there.
#[derive(Clone, Debug)]
pub struct Step {
    pub place: Place,
    pub stage: Stage,
    pub took: Duration,
}

/// Whom an attempt is waiting for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activity {
    /// The other side.
    #[default]
    Working,
    /// The retry policy, after an earlier failure.
    Paced,
    /// Our own other attempts, of which only so many run at once.
    Queued,
    /// A person, who has to sign in at a link that the server sent.
    SigningIn,
    /// A command that shows whether the account can be used. It has a short limit of its own.
    Deciding,
}

impl Activity {
    fn stops_the_clock(self) -> bool {
        matches!(self, Self::Queued | Self::SigningIn)
    }
}

pub struct Trace {
    began: Instant,
    state: Mutex<State>,
    changed: Notify,
}

struct State {
    entered: Vec<(Place, Stage, Instant)>,
    activity: Activity,
    /// When the stage, the check or the activity last changed.
    since: Instant,
    /// The time spent in queues that the attempt has left.
    queued: Duration,
    check: u8,
    circumstances: Circumstances,
    extra_connects: u32,
    warnings: Vec<Text>,
}

impl Default for Trace {
    fn default() -> Self {
        let state = State {
            entered: Vec::new(),
            activity: Activity::Working,
            since: Instant::now(),
            queued: Duration::ZERO,
            check: 0,
            circumstances: Circumstances::default(),
            extra_connects: 0,
            warnings: Vec::new(),
        };
        Self { began: Instant::now(), state: Mutex::new(state), changed: Notify::new() }
    }
}

impl Trace {
    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.state));
        self.changed.notify_waiters();
    }

    /// Resolves at the first change after this call.
    pub fn changed(&self) -> Notified<'_> {
        self.changed.notified()
    }

    /// The attempt turns to the next hop, and has done nothing there yet.
    pub fn approach(&self, place: &Place) {
        self.update(|trace| {
            if trace.entered.last().is_some_and(|(last, ..)| last != place) {
                trace.circumstances = Circumstances::default();
            }
        });
        self.enter(place, Stage::Input);
    }

    pub fn enter(&self, place: &Place, stage: Stage) {
        self.update(|trace| {
            if trace.entered.last().is_none_or(|(last_place, last, _)| last_place != place || *last < stage) {
                (trace.circumstances.heard, trace.since) = (None, Instant::now());
                trace.entered.push((place.clone(), stage, Instant::now()));
            }
        });
    }

    /// Names the check that is running, and its position among the checks, from 1.
    pub fn enter_check(&self, place: &Place, position: u8, name: &'static str) {
        self.enter(place, Stage::Check);
        self.update(|trace| {
            (trace.check, trace.circumstances.check, trace.since) = (position, Some(name), Instant::now());
        });
    }

    /// The position of the latest check, or 0 before the first.
    pub fn check(&self) -> u8 {
        lock(&self.state).check
    }

    pub fn through(&self, jump_host: &Place) {
        self.update(|trace| trace.circumstances.jump_host = Some(jump_host.clone()));
    }

    pub fn through_proxy_command(&self, stderr: Arc<Tail>) {
        self.update(|trace| trace.circumstances.proxy_command_stderr = Some(stderr));
    }

    /// For a queue behind a login that this attempt needs too, whose trouble is then this attempt's.
    pub fn explain_queue_with(&self, obstacle: Obstacle) {
        lock(&self.state).circumstances.ahead_in_queue.push(obstacle);
    }

    /// Keeps what the other side said, in case this stage stalls.
    pub fn heard(&self, evidence: Text) {
        self.update(|trace| trace.circumstances.heard = Some(evidence));
    }

    /// Awaits `delay`, which is our own doing and not the host's.
    pub async fn delayed<T>(&self, activity: Activity, delay: impl Future<Output = T>) -> T {
        let mut delay = pin!(delay);
        if let Some(over) = delay.as_mut().now_or_never() {
            return over;
        }
        self.switch_to(activity);
        let over = delay.await;
        self.switch_to(Activity::Working);
        over
    }

    fn switch_to(&self, activity: Activity) {
        self.update(|trace| (trace.queued, trace.activity, trace.since) = (trace.queued(), activity, Instant::now()));
    }

    /// Awaits `answer`, which the server gives only once someone has signed in at `link`.
    pub async fn signing_in<T>(&self, link: String, answer: impl Future<Output = T>) -> T {
        lock(&self.state).circumstances.sign_in_link = Some(link);
        let answer = self.delayed(Activity::SigningIn, answer).await;
        lock(&self.state).circumstances.sign_in_link = None;
        answer
    }

    pub fn activity(&self) -> Activity {
        lock(&self.state).activity
    }

    /// Resolves once `limit` has passed, not counting the time in queues or at a sign-in link.
    pub async fn worked_for(&self, limit: Duration) {
        let (started, queued_before) = (Instant::now(), lock(&self.state).queued());
        loop {
            let changed = self.changed();
            let end = started.checked_add(limit).filter(|_| !self.activity().stops_the_clock());
            let end = end.map(|end| end + lock(&self.state).queued.saturating_sub(queued_before));
            tokio::select! {
                biased;
                () = changed => {}
                () = sleep_until_some(end) => return,
            }
        }
    }

    pub fn count_extra_connect(&self) {
        lock(&self.state).extra_connects += 1;
    }

    pub fn extra_connects(&self) -> u32 {
        lock(&self.state).extra_connects
    }

    pub fn warn(&self, warning: Text) {
        lock(&self.state).warnings.push(warning);
    }

    pub fn warnings(&self) -> Vec<Text> {
        lock(&self.state).warnings.clone()
    }

    pub fn steps(&self) -> Vec<Step> {
        let trace = lock(&self.state);
        let ends = trace.entered.iter().skip(1).map(|(_, _, at)| *at).chain([Instant::now()]);
        let step = |((place, stage, at), end): (&(Place, Stage, Instant), Instant)| Step {
            place: place.clone(),
            stage: *stage,
            took: end - *at,
        };
        trace.entered.iter().zip(ends).map(step).filter(|step| step.stage != Stage::Input).collect()
    }

    pub fn stage(&self) -> Option<Stage> {
        lock(&self.state).entered.last().map(|(_, stage, _)| *stage)
    }

    /// When the attempt last moved on.
    pub fn since(&self) -> Instant {
        lock(&self.state).since
    }

    /// Blames the stage that the attempt is in.
    pub fn stalled(&self) -> Failure {
        let trace = lock(&self.state);
        match trace.entered.last() {
            Some((place, stage, _)) => trace.circumstances.explain(*stage).at(place),
            None => trace.circumstances.explain(Stage::Input),
        }
    }

    /// Explains an attempt that had not stalled when its time ran out. If we held it back, the host is not to blame.
    pub fn cut_short(&self) -> Failure {
        let (was_held_back, obstacles) = {
            let trace = lock(&self.state);
            let mostly_queued = trace.queued() > self.began.elapsed() / 2;
            (trace.activity != Activity::Working || mostly_queued, trace.circumstances.ahead_in_queue.clone())
        };
        let stalled = self.stalled();
        if !was_held_back {
            return stalled;
        }
        let failure = obstacles.iter().find_map(|obstacle| obstacle()).unwrap_or_else(never_got_a_turn);
        stalled.place.iter().fold(failure, Failure::at)
    }
}

impl State {
    fn queued(&self) -> Duration {
        self.queued + if self.activity.stops_the_clock() { self.since.elapsed() } else { Duration::ZERO }
    }
}
