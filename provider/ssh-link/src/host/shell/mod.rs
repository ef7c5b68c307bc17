//! A `sh` on the host that runs the scripts that we send to its standard input, one at a time.
//!
//! A script is sent as one compound command, so one that is cut short does not run at all. A shell reads its input
//! ahead, and would swallow data that followed a script. So each script ends by reading lines, a byte at a time. An
//! empty line lets the shell go on to the next script. Any other is a script itself, which finds what follows it unread.

mod account;
mod pipes;
mod reply;
pub mod script;
mod sudo;

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};
use tokio_util::{sync::CancellationToken, task::task_tracker::TaskTrackerToken};

pub use self::{
    account::Account,
    pipes::{Channel, Sink},
    reply::ReplyReader,
    sudo::SudoRefusal,
};
use self::{
    pipes::{Input, NO_INPUT, Pipes},
    script::FORK,
};
use super::journal;
use crate::{
    base::{Cause, Deadline, Failure, Stage, cleanup, hint, process::Tail, shell, text},
    pool::Lease,
    session::{End, Request, Session},
};

const AWAIT_NEXT: &str = r#"while IFS= read -r line || exit; [ -n "$line" ]; do eval "$line"; done"#;
const SKIPPED: &str = "skipped";
const UNFED: &str = "unfed";
/// A longer script is not sent as a line, which a shell reads slowly and bash parses in quadratic time.
const MAX_LINE_BYTES: usize = 64 * 1024;
/// A login script that waits for input would otherwise hold us for ever.
const START_LIMIT: Duration = Duration::from_secs(60);
/// A shell that has answered this recently is used without asking whether it is still there.
const FRESH_FOR: Duration = Duration::from_secs(1);

/// What a script printed, and its status.
#[derive(Default)]
pub struct Answer {
    pub status: u32,
    pub stdout: Vec<u8>,
    pub stderr: Tail,
}

impl Answer {
    fn take(&mut self, channel: Channel, bytes: &[u8]) {
        match channel {
            Channel::Stdout => self.stdout.extend_from_slice(bytes),
            Channel::Stderr => self.stderr.push(bytes),
        }
    }
}

pub enum Launched {
    Shell(Box<Shell>),
    /// The account ran something, and it was no POSIX `sh`.
    NoSh,
    /// Dropbear does this now and then, while another channel ends.
    ClosedAtOnce,
}

/// The request that starts a shell, and that shell's mark. It can be sent again without harm.
pub fn launch_request(user: &str) -> (Request, String) {
    let mark = format!("{:032x}", fastrand::u128(..));
    (Request::Relay(shell::in_sh(&starting(&Account::greeting(user), &mark))), mark)
}

pub async fn await_greeting(lease: Lease, mark: String, deadline: Deadline) -> Result<Launched, Failure> {
    let (session, mut answer) = (lease.session().clone(), Answer::default());
    let mut pipes = Pipes::new(lease, mark);
    let deadline = deadline.at_most(START_LIMIT);
    let greeted = deadline.run(pipes.exchange("", NO_INPUT, &mut |channel, bytes| answer.take(channel, bytes))).await;
    match greeted {
        Some(Ok(_)) => Ok(Account::read(&answer.stdout)
            .map_or(Launched::NoSh, |account| Launched::Shell(Box::new(Shell::new(pipes, account))))),
        Some(Err(End { lost: Some(reason), .. })) => Err(session.lost(&reason)),
        Some(Err(end)) => Ok(if end.is_unexplained() { Launched::ClosedAtOnce } else { Launched::NoSh }),
        None => Err(not_started(&session, deadline)
            .quoting("host says", &format!("{}\n{}", String::from_utf8_lossy(&answer.stdout), answer.stderr.text()))),
    }
}

pub fn not_started(session: &Session, deadline: Deadline) -> Failure {
    Failure::new(Stage::Session, Cause::Fatal, text!("`sh` did not start within {}", deadline.describe()))
        .hint(hint!("check for a forced command, or a login script, that waits for input"))
        .at(&session.place)
}

/// Prints `greeting` as a first reply, and goes on to read scripts.
fn starting(greeting: &str, mark: &str) -> String {
    format!("{greeting}; {}; exec sh -s", pipes::ending_a_reply(mark, ""))
}

pub struct Shell {
    /// `None` only while the shell is dropped.
    pipes: Option<Pipes>,
    session: Arc<Session>,
    pub account: Account,
    /// If it came through sudo, the digest of the user and of the password that was offered.
    pub elevated_with: Option<String>,
    state: State,
    /// A script has changed the groups of the user who logged in, and only a new login gets the new ones.
    pub has_outdated_groups: bool,
    /// Is held until the shell has been closed, so that its user can wait for that.
    pub closing: Option<TaskTrackerToken>,
    /// Only once this is cancelled does dropping the shell end the command that it runs.
    pub stop: CancellationToken,
    pub(super) journal: journal::Access,
    /// The next reply shows that these have run.
    posted: Vec<oneshot::Sender<()>>,
}

#[derive(Clone, Copy)]
enum State {
    IdleSince(Instant),
    Running,
    /// It takes no more scripts.
    Spent,
}

impl Shell {
    fn new(pipes: Pipes, account: Account) -> Self {
        Self {
            session: pipes.lease.session().clone(),
            pipes: Some(pipes),
            account,
            elevated_with: None,
            state: State::IdleSince(Instant::now()),
            has_outdated_groups: false,
            closing: None,
            stop: CancellationToken::new(),
            journal: journal::Access::default(),
            posted: Vec::new(),
        }
    }

    pub fn login_user(&self) -> &str {
        &self.session.peer.user
    }

    pub fn is_idle(&self) -> bool {
        matches!(self.state, State::IdleSince(_)) && self.pipes.as_ref().is_some_and(Pipes::is_open)
    }

    /// A command that is sent into a dead link has to count as perhaps run, so it pays to ask first.
    pub async fn is_alive(&mut self) -> bool {
        let is_fresh = matches!(self.state, State::IdleSince(since) if since.elapsed() < FRESH_FOR);
        self.is_idle() && (is_fresh || self.ask(":").await.is_ok())
    }

    /// Runs `script` in a subshell, and returns its status. Its descriptor 3 gets a line if the shell is dropped meanwhile.
    pub async fn run(&mut self, script: &str, sink: Sink<'_>) -> Result<u32, Failure> {
        Ok(self.run_if(":", script, sink).await?.unwrap_or(u32::MAX))
    }

    /// A condition that fails if a new `ssh` might get other groups or variables than this shell has.
    pub fn is_current(&self) -> String {
        self.account.is_current()
    }

    /// Runs a last script as [`Self::run_if`] would, once all of `data` is in the host's memory. It
    /// has that on its descriptor 7. Another script must have run before it.
    pub async fn run_with_data(
        &mut self,
        condition: &str,
        script: &str,
        data: &[u8],
        sink: Sink<'_>,
    ) -> Result<Option<u32>, Failure> {
        let (running, unfed) =
            (self.running_if(condition, script, "7<&0")?, pipes::ending_a_reply(&self.pipes()?.mark, UNFED));
        // `tail` holds its input until that ends, and drops the first byte only if every other has come.
        let (data, setsid) = ([b"01\n", data].concat(), if self.account.has_setsid { "setsid" } else { "" });
        let receiving = format!("head -c {} | {setsid} tail -c {} 2>/dev/null", data.len(), data.len() - 1);
        let checking = format!(r#"read -r line; if [ "$line" = 1 ]; then {running}; else {unfed}; fi"#);
        let line = self.last_line(&format!("({receiving} | {{ {checking}; }}) 3<&0")).await?;
        self.state = State::Running;
        let reply = self.exchange(&line, Input::Bytes(&data), sink).await?;
        self.state = State::Spent;
        if reply == UNFED {
            return Err(Failure::input("stdin", "could not be held in the host's memory, so nothing was run")
                .hint(hint!("check that the host has `head -c` and `tail -c`, or copy the text with an `SshFile`")));
        }
        Ok(self.status_in(&reply))
    }

    /// As [`Self::run`], but it returns `None` if `condition` fails. That runs in the shell itself, so what it defines stays.
    pub async fn run_if(&mut self, condition: &str, script: &str, sink: Sink<'_>) -> Result<Option<u32>, Failure> {
        let request = format!("\n{{ {}; {AWAIT_NEXT}; }}\n", self.running_if(condition, script, "3<&0")?);
        self.state = State::Running;
        let reply = self.exchange(&request, NO_INPUT, sink).await?;
        self.state = State::IdleSince(Instant::now());
        Ok(self.status_in(&reply))
    }

    fn running_if(&mut self, condition: &str, script: &str, input: &str) -> Result<String, Failure> {
        // No group opens anything to root, and a command notices a new one by itself.
        let is_root = self.account.uid == 0 && self.elevated_with.is_none();
        let groups =
            if is_root { String::new() } else { format!("$({})", account::listing_groups(&self.session.peer.user)) };
        let end = pipes::ending_a_reply(&self.pipes()?.mark, &format!("$status:$groups:{groups}"));
        let running = format!(
            "{FORK}; if {condition}; then (\nfork\n{script}\n) {input} </dev/null; status=$?; else status={SKIPPED}; fi"
        );
        Ok(format!("groups=${{groups-{groups}}}; {running}; {end}"))
    }

    fn status_in(&mut self, reply: &str) -> Option<u32> {
        let mut fields = reply.split(':');
        let status = fields.next().unwrap_or_default();
        self.has_outdated_groups = fields.next() != fields.next();
        (status != SKIPPED).then(|| status.parse().unwrap_or(u32::MAX))
    }

    pub async fn ask(&mut self, script: &str) -> Result<Answer, Failure> {
        self.ask_if(":", script).await
    }

    pub(super) async fn ask_if(&mut self, condition: &str, script: &str) -> Result<Answer, Failure> {
        let mut answer = Answer::default();
        let status = self.run_if(condition, script, &mut |channel, bytes| answer.take(channel, bytes)).await?;
        Ok(Answer { status: status.unwrap_or(u32::MAX), ..answer })
    }

    /// Has `script` run in the shell itself before the next one, and waits for nothing. `confirm` is used at the next reply.
    pub(super) async fn post(&mut self, script: &str, confirm: oneshot::Sender<()>) {
        let line = script::on_one_line(&format!("{{ {script}; }} </dev/null >/dev/null 2>&1"));
        if let Ok(pipes) = self.pipes()
            && pipes.post(&line).await.is_ok()
        {
            self.posted.push(confirm);
        }
    }

    pub(super) fn has_posted(&self) -> bool {
        !self.posted.is_empty()
    }

    /// Runs a last script, with `input` as its standard input. Another script must have run before it.
    ///
    /// `replaced` is a large file that the script removes. The shell holds it open, so that the reply does not wait
    /// until its blocks are freed.
    pub async fn feed(
        mut self,
        script: &str,
        input: mpsc::Receiver<Vec<u8>>,
        replaced: Option<&str>,
    ) -> Result<Answer, Failure> {
        let end = pipes::ending_a_reply(&self.pipes()?.mark, "$status");
        let holding =
            |file| format!(r#"held={}; [ ! -f "$held" ] || [ ! -r "$held" ] || exec 8<"$held"; "#, script::word(file));
        let holding = replaced.map(holding).unwrap_or_default();
        let line = self.last_line(&format!("{holding}(\nfork\n{script}\n); status=$?; {end}")).await?;
        self.state = State::Spent;
        let mut answer = Answer::default();
        let status =
            self.exchange(&line, Input::Last(input), &mut |channel, bytes| answer.take(channel, bytes)).await?;
        Ok(Answer { status: status.parse().unwrap_or(u32::MAX), ..answer })
    }

    /// The shell ends after it, so that no data which it has left unread is taken for a script.
    async fn last_line(&mut self, script: &str) -> Result<String, Failure> {
        if script.len() < MAX_LINE_BYTES {
            return Ok(script::on_one_line(script) + "; exit\n");
        }
        self.ask_if(&format!("last_script() {{\n{script}\n}}"), ":").await?;
        Ok("last_script; exit\n".into())
    }

    /// Gives the shell's place, and its streams, to `command`.
    pub async fn become_relay(mut self, command: &str) -> Result<Lease, Failure> {
        self.ask(":").await?;
        let leaving = self.leaving_the_journal();
        let cut = || self.session.lost(&"our `sh` there has ended".into());
        let pipes = self.pipes.take().ok_or_else(cut)?;
        pipes.hand_over(&script::on_one_line(&format!("{leaving}exec {command}"))).await.map_err(|_| cut())
    }

    async fn exchange(&mut self, request: &str, input: Input<'_>, sink: Sink<'_>) -> Result<String, Failure> {
        let replied = self.pipes()?.exchange(request, input, sink).await;
        for posted in self.posted.drain(..).filter(|_| replied.is_ok()) {
            let _ = posted.send(());
        }
        replied.map_err(|end| {
            self.state = State::Spent;
            self.session.lost(&end.lost.clone().unwrap_or_else(|| text!("our `sh` there {}", end.describe())))
        })
    }

    fn pipes(&mut self) -> Result<&mut Pipes, Failure> {
        self.pipes.as_mut().ok_or_else(|| self.session.lost(&"we closed the stream".into()))
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        let (is_running, closing) =
            (matches!(self.state, State::Running) && self.stop.is_cancelled(), self.closing.take());
        if let Some(pipes) = self.pipes.take() {
            cleanup::spawn(async move {
                pipes.close(is_running).await;
                drop(closing);
            });
        }
    }
}
