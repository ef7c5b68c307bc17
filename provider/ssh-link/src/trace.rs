//! How far an attempt has come, readable while it runs.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::time::Instant;

use crate::{Cause, Failure, Place, Stage, failure::printable, process::Tail, sync::lock};

/// A stage that an attempt entered, and the time it spent there.
#[derive(Clone, Debug)]
pub struct Step {
    pub place: Place,
    pub stage: Stage,
    pub took: Duration,
}

#[derive(Default)]
pub struct Trace(Mutex<State>);

#[derive(Default)]
struct State {
    entered: Vec<(Place, Stage, Instant)>,
    doing: Option<String>,
    check: u8,
    /// When the attempt last moved on.
    since: Option<Instant>,
    heard: Option<(&'static str, String)>,
    /// The jump host or proxy that is making the connection for us.
    middleman: Option<Place>,
    proxy_command_stderr: Option<Arc<Tail>>,
    held_back: bool,
    extra_connects: u32,
    warnings: Vec<String>,
}

impl Trace {
    pub fn enter(&self, place: &Place, stage: Stage) {
        let mut trace = lock(&self.0);
        trace.doing = None;
        if trace.entered.last().is_none_or(|(last_place, last, _)| last_place != place || *last < stage) {
            (trace.heard, trace.since) = (None, Some(Instant::now()));
            trace.entered.push((place.clone(), stage, Instant::now()));
        }
    }

    /// The attempt waits for its turn at `place`.
    pub fn queue(&self, place: &Place) {
        self.enter(place, Stage::Input);
        let mut trace = lock(&self.0);
        (trace.middleman, trace.proxy_command_stderr) = (None, None);
    }

    pub fn through(&self, middleman: &Place) {
        lock(&self.0).middleman = Some(middleman.clone());
    }

    pub fn through_proxy_command(&self, stderr: Arc<Tail>) {
        lock(&self.0).proxy_command_stderr = Some(stderr);
    }

    /// Names the check that is running, and its position among the checks, from 1.
    pub fn doing(&self, place: &Place, position: u8, what: &str) {
        self.enter(place, Stage::Check);
        let mut trace = lock(&self.0);
        trace.check = position;
        (trace.doing, trace.since) = (Some(what.to_owned()), Some(Instant::now()));
    }

    /// The position of the latest check, or 0 before the first.
    pub fn check(&self) -> u8 {
        lock(&self.0).check
    }

    /// Keeps something that the other side said, as evidence in case this stage stalls.
    pub fn heard(&self, label: &'static str, text: &str) {
        lock(&self.0).heard = Some((label, text.to_owned()));
    }

    /// While true, the retry policy is what delays the attempt, not the host.
    pub fn hold_back(&self, held_back: bool) {
        let mut trace = lock(&self.0);
        (trace.held_back, trace.since) = (held_back, Some(Instant::now()));
    }

    pub fn is_held_back(&self) -> bool {
        lock(&self.0).held_back
    }

    pub fn count_extra_connect(&self) {
        lock(&self.0).extra_connects += 1;
    }

    pub fn take_extra_connects(&self) -> u32 {
        std::mem::take(&mut lock(&self.0).extra_connects)
    }

    pub fn warn(&self, warning: String) {
        lock(&self.0).warnings.push(warning);
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.0).warnings)
    }

    pub fn steps(&self) -> Vec<Step> {
        let trace = lock(&self.0);
        let ends = trace.entered.iter().skip(1).map(|(_, _, at)| *at).chain([Instant::now()]);
        let step = |((place, stage, at), end): (&(Place, Stage, Instant), Instant)| Step {
            place: place.clone(),
            stage: *stage,
            took: end - *at,
        };
        trace.entered.iter().zip(ends).map(step).filter(|step| step.stage != Stage::Input).collect()
    }

    pub fn stage(&self) -> Option<Stage> {
        lock(&self.0).entered.last().map(|(_, stage, _)| *stage)
    }

    /// How long the attempt has been in its present stage.
    pub fn stalled_for(&self) -> Duration {
        lock(&self.0).since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// What to report if the attempt is ended where it stands.
    pub fn stalled(&self) -> Failure {
        let trace = lock(&self.0);
        let Some((place, stage, _)) = trace.entered.last() else {
            return Failure::new(Stage::Connect, Cause::NoAnswer, "the time ran out before a connection was tried")
                .hint("raise `timeoutSeconds`");
        };
        match (stage, &trace.middleman, &trace.proxy_command_stderr) {
            (Stage::Connect, Some(middleman), _) => {
                return Failure::new(*stage, Cause::NoAnswer, "nothing answered")
                    .evidence(format!("dialled by: {middleman}"))
                    .hint(format!(
                        "check that the host is running, and that its firewall lets {middleman} reach the SSH port"
                    ))
                    .at(place);
            }
            // Tools such as cloudflared ask for a login on stderr, and wait.
            (Stage::Banner, _, Some(stderr)) => {
                let (stderr, summary) = (stderr.text(), "the proxy command gave no SSH version line");
                let last_words = stderr.trim().lines().last().map(|line| format!(", and says: {}", printable(line)));
                return Failure::new(*stage, Cause::Refused, format!("{summary}{}", last_words.unwrap_or_default()))
                    .quoting("stderr", &stderr)
                    .hint("run the command by hand: it may want you to sign in first. If it is only slow, raise `perDialTimeout`")
                    .at(place);
            }
            _ => {}
        }
        let slow = "if the host is only slow, raise `perDialTimeout`";
        let (cause, summary, hint) = match stage {
            Stage::Input => (
                Cause::NoAnswer,
                "an earlier attempt on this host is not over yet".into(),
                "raise `timeoutSeconds`: all waits on one host share a pace, so that it does not lock us out",
            ),
            Stage::Resolve => {
                (Cause::NoAnswer, "the name lookup did not finish".into(), "check this machine's DNS, or use the IP")
            }
            Stage::Connect => (Cause::NoAnswer, "nothing answered".into(), crate::carrier::FIREWALL_HINT),
            Stage::Banner => (
                Cause::Refused,
                "the connection was accepted, but no SSH version line came".into(),
                "check that `port` is sshd's and not a load balancer's; if the host is only slow, raise `perDialTimeout`",
            ),
            Stage::KeyExchange | Stage::HostKey => (
                Cause::Refused,
                "the server sent its version line and then stalled".into(),
                "the host may be overloaded, or the path may drop large packets (MTU); if it is only slow, raise `perDialTimeout`",
            ),
            Stage::Login => (Cause::Rejected, "the login did not finish in time".into(), slow),
            Stage::Session | Stage::Check => (
                Cause::NotReady,
                format!("{} has not finished", trace.doing.as_deref().unwrap_or("the check")),
                "raise `timeoutSeconds`, or use a check that ends by itself",
            ),
        };
        let (label, heard) = trace.heard.clone().unwrap_or_default();
        Failure::new(if *stage == Stage::Input { Stage::Connect } else { *stage }, cause, summary)
            .quoting(label, &heard)
            .hint(hint)
            .at(place)
    }
}
