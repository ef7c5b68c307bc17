//! Whether cloud-init has finished.
//!
//! `cloud-init status` alone is not enough. It says `error` from the first failed module on, while the rest still run,
//! and on some images it crashes for every user but root. So we also look at the files from which it works out its answer.

use std::sync::{Arc, Mutex};

use serde_json::Value as Json;

use super::Root;
use crate::{
    base::{Cause, Failure, SharedLooks, Stage, Text, Trace, hint, lock, shell, text},
    session::{End, Session},
};

/// Among the checks.
pub const POSITION: u8 = 1;
const SCRIPT: &str = include_str!("cloud_init.sh");
const FILES_MARK: &str = "pulumi-ssh files: ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// Passes unless an installed cloud-init is running.
    NotRunning,
    Done,
}

#[derive(Debug, PartialEq, Eq)]
enum State {
    NotStarted,
    Running,
    /// It has finished, and the host is about to reboot or power off.
    GoingDown,
    /// Or turned off.
    Done,
    Failed,
    NotInstalled,
    Unknown,
}

struct Answer<'a> {
    /// What `cloud-init status` printed.
    report: &'a str,
    /// The names in its folder under /run, and the script's own `going-down`. `None` if the host has no `sh` to run our script.
    files: Option<&'a str>,
    /// The text of result.json, which it writes last of all, or until then of status.json.
    result: &'a str,
}

pub async fn check(
    session: &Arc<Session>,
    root: Option<&dyn Root>,
    wanted: Wanted,
    looks: &Mutex<SharedLooks>,
    trace: &Trace,
) -> Result<(), Failure> {
    let script = shell::in_sh(&format!("{}; {}", shell::LOGIND, shell::trimmed(SCRIPT).replace('\n', "; ")));
    let (mut stdout, mut end) = session.run(&script).await?;
    if !stdout.contains(FILES_MARK) {
        // A restricted shell, or a forced command with a list of what it allows, may still run this.
        (stdout, end) = session.run("cloud-init status").await?;
    }
    // Root comes second, since cloud-init may be what installs sudo.
    if let Some(root) = root.filter(|_| Answer::parse(&stdout).state(&end) == State::Unknown) {
        (stdout, end) = root.run(session, &script).await?;
    }
    let answer = Answer::parse(&stdout);
    let verdict = judge(session, &answer, &end, wanted, trace);
    lock(looks).note(verdict.clone().err().filter(|_| answer.state(&end) == State::Running));
    verdict
}

fn judge(session: &Session, answer: &Answer, end: &End, wanted: Wanted, trace: &Trace) -> Result<(), Failure> {
    let failure = |cause, summary: Text| Failure::new(Stage::Check, cause, summary).quoting("stderr", &end.stderr);
    let read_the_log = hint!("read /var/log/cloud-init-output.log on the host, and correct what failed there");
    let unknown = |cause| {
        failure(cause, "this user cannot tell whether cloud-init has finished".into())
            .evidence(text!("`cloud-init status` {}, and /run/cloud-init does not say", end.describe()))
            .hint(hint!(
                "set `until.cloudInit` to false, and wait with an `until.command` \
                 such as \"sudo -n cloud-init status --wait\""
            ))
    };
    match (answer.state(end), wanted) {
        (State::Running, _) => Err(failure(Cause::NotReady, "cloud-init is still running".into())
            .quoting("after an error", &answer.errors_so_far())
            .hint(hint!("raise `timeoutSeconds`, or set `until.cloudInit` to false to go on without it"))),
        (State::GoingDown, _) => Err(failure(Cause::NotReady, "the host is about to reboot or power off".into())
            .hint(hint!("raise `timeoutSeconds`; if cloud-init's `power_state` powers the host off, take that out"))),
        _ if end.status.is_none() => {
            Err(failure(Cause::NotReady, text!("`cloud-init status` {}", end.describe())).hint(read_the_log))
        }
        (State::Unknown, Wanted::NotRunning) if answer.files.is_some() => {
            trace.warn(text!(
                "going on without waiting for cloud-init: {}",
                &unknown(Cause::NotReady).at(&session.place)
            ));
            Ok(())
        }
        (State::Done, _) | (_, Wanted::NotRunning) => Ok(()),
        (State::Failed, _) => Err(failure(Cause::Fatal, "cloud-init finished with an error".into())
            .quoting("cloud-init says", if answer.field("status").is_some() { answer.report } else { answer.result })
            .hint(read_the_log)),
        (State::NotInstalled, _) => Err(failure(Cause::Fatal, "cloud-init is not installed".into())
            .hint(hint!("remove `until.cloudInit`, or wait for something else with `until.command`"))),
        (State::NotStarted, _) => Err(failure(Cause::NotReady, "cloud-init has not started".into())
            .quoting("cloud-init says", answer.report)
            .hint(hint!("raise `timeoutSeconds`; if this image does not run cloud-init, remove `until.cloudInit`"))),
        (State::Unknown, _) => Err(unknown(Cause::Fatal).quoting("stdout", answer.report)),
    }
}

impl<'a> Answer<'a> {
    fn parse(stdout: &'a str) -> Self {
        let (report, rest) =
            stdout.split_once(FILES_MARK).map_or((stdout, None), |(report, rest)| (report, Some(rest)));
        let (files, result) = rest.map(|rest| rest.split_once('\n').unwrap_or((rest, ""))).unzip();
        Self { report, files, result: result.unwrap_or_default() }
    }

    fn field(&self, name: &str) -> Option<&str> {
        self.report.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(':')).map(str::trim)
    }

    fn has_file(&self, name: &str) -> bool {
        self.files.is_some_and(|files| files.split_whitespace().any(|file| file == name))
    }

    fn errors_so_far(&self) -> String {
        let status: Json = serde_json::from_str(self.result).unwrap_or_default();
        let stages = status["v1"].as_object().into_iter().flat_map(|stages| stages.values());
        let errors = stages.filter_map(|stage| stage["errors"].as_array()).flatten().filter_map(Json::as_str);
        errors.collect::<Vec<_>>().join("\n")
    }

    fn state(&self, end: &End) -> State {
        let status = self.field("status");
        // Newer versions ask systemd, and so know of a stage that died before it could write its result.
        let extended = self.field("extended_status").unwrap_or_default();
        let is_over = extended.ends_with("done") || status == Some("disabled");
        let is_midway = self.has_file("status.json") && !self.has_file("result.json") && !is_over;
        if is_midway || extended.ends_with("running") || status.is_some_and(|status| status.ends_with("running")) {
            return State::Running;
        }
        match status {
            _ if self.has_file("going-down") => State::GoingDown,
            Some("done" | "degraded done" | "disabled") => State::Done,
            Some("error" | "degraded error") => State::Failed,
            Some("not started" | "not run") => State::NotStarted,
            _ => self.state_in_files().unwrap_or(if end.status == Some(127) {
                State::NotInstalled
            } else {
                State::Unknown
            }),
        }
    }

    fn state_in_files(&self) -> Option<State> {
        if self.has_file("result.json") {
            let result: Json = serde_json::from_str(self.result).ok()?;
            return Some(if result["v1"]["errors"].as_array()?.is_empty() { State::Done } else { State::Failed });
        }
        self.has_file("disabled").then_some(State::Done).or(self.has_file("enabled").then_some(State::NotStarted))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_report_and_the_files_together_give_the_state() {
        for (report, files, expected) in [
            ("status: error\nextended_status: error - running", "", State::Running),
            ("status: error\nextended_status: error - done", "status.json", State::Failed),
            ("status: error\nextended_status: degraded error", "status.json", State::Running),
            ("status: error", "result.json status.json", State::Failed),
            ("status: done\nextended_status: degraded done", "result.json status.json", State::Done),
            ("status: disabled", "status.json", State::Done),
            ("", "result.json status.json\n{\"v1\": {\"errors\": []}}", State::Done),
            ("", "result.json status.json\n{\"v1\": {\"errors\": [\"apt\"]}}", State::Failed),
            ("", "result.json status.json", State::Unknown),
            ("", "status.json", State::Running),
            ("", "result.json status.json going-down", State::GoingDown),
            ("", "enabled", State::NotStarted),
            ("", "*", State::Unknown),
        ] {
            let (stdout, end) = (format!("{report}\n{FILES_MARK}{files}"), End { status: Some(1), ..End::default() });
            assert_eq!(Answer::parse(&stdout).state(&end), expected, "{stdout}");
        }
    }
}
