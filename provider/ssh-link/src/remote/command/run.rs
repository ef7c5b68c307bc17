//! Seeing a command through to its end: starting it, or picking up the run that the journal has, over any number of logins.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{
    Command, CommandEnd, Identity, Output, Role,
    claims::Verdict,
    line_ends,
    marks::{Marks, Piece},
    plain,
    run_record::{Finding, judge},
    script::{self, Attempt, Refusal},
};
use crate::{
    base::{Cause, Failure, Stage, cleanup, hint, random_name, text, value},
    host::{
        HostClient,
        journal::Fields,
        shell::{Channel, Shell, script::word},
    },
    session::End,
};

/// How many shells a command may find outdated, one after the other. Then it runs in the next one as that is.
const MAX_OUTDATED_SHELLS: usize = 3;
/// Without a sign of life from the command in between. A link that drops at every upload would hold us for ever.
const MAX_LOSSES: usize = 5;
/// A shell cannot wait for a process that another shell has started.
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// To reach the host, and for the 5 s that a command has to end.
const STOP_LIMITS: [Duration; 2] = [Duration::from_secs(3), Duration::from_secs(7)];

/// The statuses after HUP, KILL and TERM, with which a shutdown or the end of a session ends a command.
const KILLED: [u32; 3] = [129, 137, 143];

enum Step {
    Start,
    Look,
    End(CommandEnd),
}

/// What is known of the command on the host.
#[derive(Clone, Default, PartialEq, Eq)]
pub enum Progress {
    #[default]
    NotSent,
    /// Its earlier version runs, under this process id.
    Queued(String),
    Sent,
    Started,
}

#[allow(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Run<'a> {
    command: &'a Command<'a>,
    host: &'a HostClient,
    output: &'a Output,
    /// `None` once it has turned out that the host cannot keep a journal.
    identity: Option<&'a Identity<'a>>,
    pub progress: Progress,
    /// There is a journal, which may have the command's claim, but no room in it for the run.
    pub had_no_room: bool,
    /// The host has, since the command ran.
    pub has_rebooted: bool,
    /// The one whose output we have.
    attempt: String,
    /// It was started through another shell, so dropping ours does not end it.
    is_followed: bool,
    /// Since the last start, and on this login.
    has_looked: bool,
    losses: usize,
    outdated_shells: usize,
}

impl<'a> Run<'a> {
    pub fn new(command: &'a Command<'a>, host: &'a HostClient, output: &'a Output) -> Self {
        let (progress, had_no_room, attempt, is_followed, has_looked, losses, outdated_shells) = Default::default();
        let identity = command.identity.as_ref();
        Self {
            command,
            host,
            output,
            identity,
            progress,
            had_no_room,
            has_rebooted: false,
            attempt,
            is_followed,
            has_looked,
            losses,
            outdated_shells,
        }
    }

    pub async fn see_through(&mut self) -> Result<CommandEnd, Failure> {
        let mut step = Step::Start;
        loop {
            let shell = match self.host.shell().await {
                Ok(Some(shell)) => shell,
                Ok(None) if self.progress == Progress::NotSent => return self.run_plainly().await,
                Ok(None) => return Ok(CommandEnd::Unreachable(self.host.session().lost(&"no `sh` starts".into()))),
                Err(failure) if self.may_have_run() => return Ok(CommandEnd::Unreachable(failure)),
                Err(failure) => return Err(failure),
            };
            let next = if matches!(step, Step::Start) { self.start(shell).await } else { self.look(shell).await };
            step = match next {
                Ok(Step::End(end)) => return Ok(end),
                Ok(next) => next,
                Err(failure) if failure.cause == Cause::Fatal => return Err(failure),
                Err(failure) if self.identity.is_none() && self.may_have_run() => return Ok(CommandEnd::Cut(failure)),
                Err(failure) if self.losses == MAX_LOSSES => {
                    return if self.may_have_run() { Ok(CommandEnd::Unreachable(failure)) } else { Err(failure) };
                }
                Err(_) => {
                    (self.losses, self.has_looked) = (self.losses + 1, false);
                    self.host.reporter().status(&"the connection was lost; logging in again".into());
                    if self.progress == Progress::NotSent { Step::Start } else { Step::Look }
                }
            };
        }
    }

    pub fn may_have_run(&self) -> bool {
        matches!(self.progress, Progress::Sent | Progress::Started)
    }

    /// The script that removes the run from the journal. That does `also` first, unless the run has gone already.
    pub fn forgetting(&self, also: &str) -> Option<String> {
        let resource = &self.identity?.claimant.holder.resource;
        Some(format!("j_is_attempt {resource} {} && {{ {also}\nj_forget_run {resource}; }}", word(&self.attempt)))
    }

    /// After Ctrl-C or a timeout.
    pub async fn stop(&self) {
        let Some(identity) = self.identity.filter(|_| self.is_followed && !cleanup::is_exiting()) else { return };
        let resource = &identity.claimant.holder.resource;
        if self.command.is_a_release() {
            return interrupt(self.host, resource, &self.attempt).await;
        }
        ask_briefly(self.host, &format!("j_stop_run {resource} {}", word(&self.attempt))).await;
    }

    async fn run_plainly(&mut self) -> Result<CommandEnd, Failure> {
        plain::check(self.command, self.host)?;
        if let Some(Identity { role: Role::Delete(claim), claimant, .. }) = self.identity.take()
            && let Verdict::Skip(successor) = claim.judge(claimant, None).await?
        {
            return Ok(CommandEnd::Skipped(successor));
        }
        self.progress = Progress::Sent;
        plain::run(self.command, self.host, self.output).await
    }

    async fn start(&mut self, mut shell: Shell) -> Result<Step, Failure> {
        if self.command.reboot.is_some() && shell.account.uid != 0 {
            return Err(Failure::input("reboot", "is set, and only root may reboot the host")
                .hint(hint!("set `sudo: true` on this command")));
        }
        let (mut voiding, mut opening) = (String::new(), None);
        match &self.command.identity {
            Some(Identity { role: Role::Delete(claim), claimant, .. }) => {
                match claim.judge(claimant, Some(&mut shell)).await? {
                    Verdict::Skip(successor) => return Ok(self.then(shell, Step::End(CommandEnd::Skipped(successor)))),
                    Verdict::Wait => {
                        return Ok(self.pause(shell, "a command with the same `delete`", Step::Start).await);
                    }
                    Verdict::Run(script) => voiding = script,
                }
            }
            _ if shell.has_a_journal() => {}
            _ => {
                // That saves a round trip. If the script is refused for it, its data would be sent twice.
                opening = script::data(self.command).is_none().then(|| shell.opening_unasked()).flatten();
                if opening.is_none() {
                    shell.ask_in_journal(":").await?;
                }
            }
        }
        self.identity = self.identity.filter(|_| shell.has_a_journal());
        (self.attempt, self.is_followed, self.has_looked) = (random_name(), false, false);
        let attempt = Attempt { name: &self.attempt.clone(), identity: self.identity, voiding: &voiding };
        let current = if self.outdated_shells < MAX_OUTDATED_SHELLS { shell.is_current() } else { ":".into() };
        let condition = format!("{}\n{current}", opening.unwrap_or_default());
        let (status, refusal) = self.send(&mut shell, &attempt, &condition).await?;
        if status.is_none() || refusal.is_some() {
            self.progress = Progress::NotSent;
        }
        match (status, refusal) {
            (None, _) => {
                self.host.discard_shells();
                self.outdated_shells += 1;
                Ok(Step::Start)
            }
            (Some(status), None) => Ok(Step::End(self.ended(shell, status).await)),
            (_, Some(Refusal::HasNews)) => Ok(self.then(shell, Step::Start)),
            (_, Some(Refusal::HasARun | Refusal::NoJournal)) => Ok(self.then(shell, Step::Look)),
            (_, Some(Refusal::BeingUndone)) => Ok(self.pause(shell, "another command's `delete`", Step::Start).await),
            (_, Some(Refusal::NoRoom)) => {
                (self.identity, self.had_no_room) = (None, true);
                Ok(self.then(shell, Step::Start))
            }
            (_, Some(Refusal::NoDirectory)) => {
                let directory = value(self.command.directory.unwrap_or_default());
                let problem = text!("names {}, which is missing on the host or closed to this user", directory);
                Err(Failure::input("directory", problem)
                    .hint(hint!("make the folder first, with a resource that this one depends on")))
            }
        }
    }

    /// The status is `None` if the shell is outdated, and has run nothing.
    async fn send(
        &mut self,
        shell: &mut Shell,
        attempt: &Attempt<'_>,
        condition: &str,
    ) -> Result<(Option<u32>, Option<Refusal>), Failure> {
        let script = script::running(self.command, shell, attempt);
        let (output, mut marks, mut refusal) = (self.output, Marks::new(attempt.name), None);
        output.clear();
        self.progress = Progress::Sent;
        let sink = &mut |channel, bytes: &[u8]| {
            for line in output.push_marked(&mut marks, channel, bytes) {
                match line.as_str() {
                    "started" => self.progress = Progress::Started,
                    "exited" => output.note_exit(),
                    other => refusal = Refusal::named(other),
                }
            }
        };
        let status = match script::data(self.command) {
            Some(data) => shell.run_with_data(condition, &script, data, sink).await,
            None => shell.run_if(condition, &script, sink).await,
        };
        output.push(Channel::Stderr, &marks.finish());
        match &status {
            Err(failure) if failure.stage == Stage::Input => self.progress = Progress::NotSent,
            Err(_) => self.is_followed = true,
            Ok(_) => {}
        }
        Ok((status?, refusal))
    }

    async fn look(&mut self, mut shell: Shell) -> Result<Step, Failure> {
        let Some(identity) = self.identity else { return Ok(self.then(shell, Step::Start)) };
        let (resource, mark, offsets) = (&identity.claimant.holder.resource, random_name(), self.output.fetched());
        let look = if std::mem::replace(&mut self.has_looked, true) { "later" } else { "first" };
        let following = format!("j_follow {resource} {mark} {} {} {look}", offsets[0], offsets[1]);
        let script = format!("[ -n \"$j_dir\" ] || exit\n{}{following}", self.host.unconfirmed().script());
        let printed = shell.ask_in_journal(&script).await?.stdout;
        let (line, pieces) = printed.split_at(memchr::memchr(b'\n', &printed).map_or(0, |end| end + 1));
        let run = (!line.is_empty()).then(|| Fields::parse(&String::from_utf8_lossy(line)));
        let (finding, run) = (judge(run.as_ref(), &identity.key()), run.unwrap_or_default());
        if matches!(finding, Finding::Running | Finding::Finished(_) | Finding::CutShort | Finding::Damaged) {
            let is_another = std::mem::replace(&mut self.attempt, run.get("attempt").to_owned()) != self.attempt;
            (self.progress, self.is_followed, self.losses) = (Progress::Sent, true, 0);
            self.has_rebooted = run.has("rebooted");
            if is_another {
                let news = text!("picking up the `{}` that an earlier operation has started", self.command.field);
                self.host.reporter().info(&news);
            }
            if run.has("supervisor") {
                self.progress = Progress::Started;
            }
            if is_another && offsets != [0, 0] {
                self.output.clear();
                return Ok(self.then(shell, Step::Look));
            }
            self.take_output(&mark, pieces);
        }
        let by_logind = shell.account.kills_user_processes && shell.account.uid != 0 && !self.has_rebooted;
        let cut_short = |status| CommandEnd::CutShort { status, by_logind };
        let end = match finding {
            // Something has removed the journal.
            Finding::Nothing | Finding::Outdated if self.progress == Progress::Started => cut_short(None),
            Finding::Nothing | Finding::Outdated => {
                if finding == Finding::Outdated {
                    run.get("attempt").clone_into(&mut self.attempt);
                    shell.ask(&self.forgetting("").unwrap_or_default()).await?;
                }
                (self.progress, self.is_followed) = (Progress::NotSent, false);
                return Ok(self.then(shell, Step::Start));
            }
            Finding::EarlierVersionRuns => {
                let process = run.get("supervisor").split('-').next().unwrap_or_default();
                (self.progress, self.is_followed, self.losses) = (Progress::Queued(process.to_owned()), false, 0);
                return Ok(self.pause(shell, "an earlier run of this resource", Step::Look).await);
            }
            Finding::Running => {
                if run.has("status") {
                    self.output.note_exit();
                }
                self.host.give_back(shell);
                sleep(LOOK_EVERY).await;
                return Ok(Step::Look);
            }
            Finding::Finished(0) if run.has("incomplete") => CommandEnd::OutputLost,
            Finding::Finished(status) if KILLED.contains(&status) => cut_short(Some(status)),
            Finding::Finished(status) => return Ok(Step::End(self.ended(shell, status).await)),
            Finding::CutShort => cut_short(None),
            Finding::Damaged => CommandEnd::DamagedRecord,
        };
        Ok(self.then(shell, Step::End(end)))
    }

    /// Each piece that `j_follow` has printed starts with its stream and offset.
    fn take_output(&self, mark: &str, printed: &[u8]) {
        let (mut marks, mut parts) = (Marks::new(mark), Vec::<(u64, Channel, Vec<u8>)>::new());
        let mut pieces = marks.push(printed);
        pieces.push(Piece::Output(marks.finish()));
        for piece in pieces {
            match piece {
                Piece::Line(line) => {
                    let (name, offset) = line.split_once(' ').unwrap_or_default();
                    let channel = if name == "stdout" { Channel::Stdout } else { Channel::Stderr };
                    parts.push((offset.parse().unwrap_or_default(), channel, Vec::new()));
                }
                Piece::Output(bytes) => parts.last_mut().into_iter().for_each(|part| part.2.extend(&bytes)),
            }
        }
        parts.sort_by_key(|(offset, ..)| *offset);
        for (offset, channel, bytes) in parts.iter().filter(|(.., bytes)| !bytes.is_empty()) {
            self.output.push_fetched(*channel, *offset, bytes);
        }
    }

    async fn ended(&self, mut shell: Shell, status: u32) -> CommandEnd {
        let end = End { status: Some(status), ..End::default() };
        let mut bad_script = None;
        if !end.succeeded() && !self.command.is_a_release() {
            let folder = shell.account.absolute(self.command.directory.unwrap_or("~"));
            bad_script = line_ends::find_script(&mut shell, &folder, self.command.text, status, self.output).await;
        }
        // Without `setsid` the command ran in the shell's process group. Stopping a later one would end its daemons too.
        if shell.account.has_setsid || shell.has_outdated_groups {
            self.host.give_back(shell);
        }
        match bad_script {
            Some(script) => CommandEnd::BadScript(end, script),
            None => CommandEnd::Ended(end),
        }
    }

    fn then(&self, shell: Shell, step: Step) -> Step {
        self.host.give_back(shell);
        step
    }

    async fn pause(&self, shell: Shell, awaited: &'static str, step: Step) -> Step {
        self.host.reporter().status(&text!("waiting for {}, which is still running on the host", awaited));
        self.host.give_back(shell);
        sleep(LOOK_EVERY).await;
        step
    }
}

/// Has a release that another shell has started go back.
pub async fn interrupt(host: &HostClient, resource: &str, attempt: &str) {
    ask_briefly(host, &format!("j_interrupt_run {resource} {}", word(attempt))).await;
}

async fn ask_briefly(host: &HostClient, script: &str) {
    if let Ok(Ok(Some(mut shell))) = timeout(STOP_LIMITS[0], host.shell()).await {
        let _ = timeout(STOP_LIMITS[1], shell.ask_in_journal(script)).await;
    }
}
