//! Running a user's command once.

mod claims;
mod line_ends;
mod marks;
mod output;
mod plain;
mod reboot;
mod run;
mod run_record;
mod script;

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;

pub use self::claims::{CommandClaim, Successor};
use self::{
    output::Output,
    run::{Progress, Run},
};
pub(super) use self::{
    run::interrupt,
    script::{exporting, starting},
};
use crate::{
    base::{Cause, Failure, Hint, Stage, digest, hint, quote, text, value},
    host::{HostClient, journal::Claimant},
    session::End,
    spec::{Logging, Reboot},
};

#[derive(Default)]
pub struct Command<'a> {
    /// The input that it came from.
    pub field: &'static str,
    pub text: &'a str,
    /// A secret command is kept out of the arguments of the login shell.
    pub is_secret: bool,
    pub environment: BTreeMap<String, String>,
    pub stdin: &'a str,
    pub directory: Option<&'a str>,
    pub reboot: Option<Reboot>,
    pub logging: Option<Logging>,
    /// With this limit, the standard output is a result that no message tells of. The command is stopped beyond it.
    pub private_stdout: Option<usize>,
    /// Without this, the command is not in the journal, and cannot be picked up after a cut.
    pub identity: Option<Identity<'a>>,
}

/// What tells a run from any other.
pub struct Identity<'a> {
    pub claimant: &'a Claimant<'a>,
    pub role: Role<'a>,
    /// All that makes the command run again when it changes. The journal gets only its digest.
    pub version: String,
}

#[derive(Clone, Copy)]
pub enum Role<'a> {
    /// Its success makes the claim.
    Work(&'a CommandClaim),
    /// It is skipped while it would undo another command's work.
    Delete(&'a CommandClaim),
    /// The text is our own script for `sh`, which has to be given the time to go back when it is stopped.
    Release,
}

impl Identity<'_> {
    pub(super) fn key(&self) -> String {
        digest([&self.claimant.holder.resource, &self.version])[..32].to_owned()
    }
}

#[derive(Default)]
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
    /// If that was asked for, in place of the two. It may be longer than its limit.
    pub private_stdout: Vec<u8>,
    /// If there is one, the `delete` was not run.
    pub successor: Option<Successor>,
}

pub struct Unfinished {
    pub failure: Failure,
    pub may_have_run: bool,
    /// It has ended, and not with success.
    pub has_failed: bool,
}

/// How a command that was sent came to its end.
enum CommandEnd {
    Ended(End),
    /// It failed, and this script that it names has Windows line ends.
    BadScript(End, String),
    Skipped(Successor),
    /// The link was lost, and there is no journal.
    Cut(Failure),
    /// The link was lost, and did not come back.
    Unreachable(Failure),
    /// Something other than the command itself ended it, while we were not connected.
    CutShort {
        status: Option<u32>,
        /// logind ends this user's commands after a logout.
        by_logind: bool,
    },
    DamagedRecord,
    /// It succeeded while the link was down, and the host could not store what it printed.
    OutputLost,
    /// Its private output is too long, so it is being stopped.
    OverTheLimit,
}

impl Command<'_> {
    /// After a success, call [`HostClient::send_receipt`].
    pub fn run<'f>(&'f self, host: &'f HostClient) -> BoxFuture<'f, Result<Printed, Unfinished>> {
        Box::pin(async move {
            let mut output = Output::new(self.logging, self.private_stdout);
            output.counts_stdout = !self.is_a_release();
            if let Some(Identity { role: Role::Work(_) | Role::Release, claimant, .. }) = &self.identity {
                claimant.note_run();
            }
            let mut run = Run::new(self, host, &output);
            let showing = async {
                output.show_until_over_the_limit(host.reporter()).await;
                host.stop();
            };
            let running = async {
                tokio::select! {
                    end = run.see_through() => end,
                    () = showing => Ok(CommandEnd::OverTheLimit),
                }
            };
            let end = host.run_unless_interrupted(Stage::Command, running).await;
            output.show(host.reporter());
            let has_failed = match &end {
                Err(_) | Ok(CommandEnd::Cut(_) | CommandEnd::Unreachable(_)) => false,
                // If only its reboot fails, the next `up` takes this result and goes on from there.
                Ok(CommandEnd::Ended(end)) => !end.succeeded(),
                Ok(_) => true,
            };
            let outcome = match end {
                Ok(end) => self.conclude(end, &run, host, &output).await,
                Err(failure) => {
                    let failure = output.explain_wait(self.interrupted(failure, &run));
                    run.stop().await;
                    Err(output.quoted_in(failure, false))
                }
            };
            // A failure is reported once, so the next `up` runs the command again.
            if outcome.is_err()
                && has_failed
                && let Some(forgetting) = run.forgetting("")
            {
                host.owe_receipt(forgetting);
            }
            outcome.map_err(|failure| Unfinished { failure, may_have_run: run.may_have_run(), has_failed })
        })
    }

    async fn conclude(
        &self,
        end: CommandEnd,
        run: &Run<'_>,
        host: &HostClient,
        output: &Output,
    ) -> Result<Printed, Failure> {
        let ours = |summary| Failure::new(Stage::Command, Cause::Fatal, summary).at(&host.session().place);
        let lost = |mut failure: Failure| {
            failure.stage = Stage::Command;
            failure.summary = text!("{} while `{}` was running, so it may have run", &failure.summary, self.field);
            failure
        };
        let failure = match end {
            CommandEnd::Ended(end) if end.succeeded() => return self.finish(run, host, output).await,
            CommandEnd::Ended(end) => return Err(self.failed(&end, host, output)),
            CommandEnd::BadScript(end, script) => {
                return Err(line_ends::blame(self.failed(&end, host, output), &script));
            }
            CommandEnd::OverTheLimit => return Ok(output.finish(None)),
            CommandEnd::Skipped(successor) => return Ok(Printed { successor: Some(successor), ..Printed::default() }),
            CommandEnd::Cut(failure) => lost(failure)
                .evidence("it was sent once, and may still be running. The host could keep no journal of it")
                .hint(hint!(
                    "check on the host what it did, since the next run of Pulumi sends it again; \
                     if the command reboots the host, leave that to `reboot`"
                )),
            CommandEnd::Unreachable(failure) => {
                let summary = text!("the connection was lost during `{}`, and did not come back", self.field);
                let mut lost = ours(summary).evidence(failure.headline());
                lost.evidence.extend(failure.grounds().cloned());
                lost.hint(hint!(
                    "once the host answers, run the same Pulumi command again. It picks this run up, and starts no second one"
                ))
            }
            CommandEnd::CutShort { status, by_logind } => {
                let how = status.map_or("without a status".into(), |status| {
                    text!("with status {} while the connection was down", status)
                });
                let failure = ours(text!("`{}` was cut short, so it may have run in part", self.field))
                    .evidence(text!("it ended {}, as when the host reboots or something kills the whole session", how));
                if by_logind {
                    failure
                        .evidence("logind has `KillUserProcesses=yes`, and so ends this user's commands after a logout")
                        .hint(hint!(
                            "run `loginctl enable-linger {}` as root on the host, and then Pulumi again",
                            value(&host.session().peer.user)
                        ))
                } else {
                    failure.hint(run_again())
                }
            }
            CommandEnd::DamagedRecord => {
                ours(text!("the journal on the host has a damaged record of `{}`, so it may have run", self.field))
                    .hint(run_again())
            }
            CommandEnd::OutputLost => {
                let summary = text!("`{}` succeeded, but its output was lost with the connection", self.field);
                ours(summary).evidence("the host could not store it, as when its disk is full").hint(run_again())
            }
        };
        Err(output.quoted_in(failure, false))
    }

    fn interrupted(&self, failure: Failure, run: &Run) -> Failure {
        match &run.progress {
            Progress::NotSent => failure,
            Progress::Queued(process) => failure.evidence(text!(
                "`{}` was not sent, since an earlier run of this resource goes on under the process {}",
                self.field,
                quote(process)
            )),
            Progress::Sent | Progress::Started => {
                failure.evidence(text!("`{}` was sent once and then stopped, so it may have run in part", self.field))
            }
        }
    }

    fn failed(&self, end: &End, host: &HostClient, output: &Output) -> Failure {
        let failure = Failure::new(Stage::Command, Cause::Fatal, text!("`{}` {}", self.field, end.describe()))
            .hint(advice_on(&output.end_of_stderr()));
        output.quoted_in(failure, true).at(&host.session().place)
    }

    async fn finish(&self, run: &Run<'_>, host: &HostClient, output: &Output) -> Result<Printed, Failure> {
        if let Some(when) = self.reboot.filter(|_| !run.has_rebooted) {
            let next = if run.forgetting("").is_some() { "goes on with the reboot" } else { "runs it again" };
            let note = text!("`{}` itself succeeded, and the next `up` {}", self.field, next);
            let rebooted = host.run_unless_interrupted(Stage::Command, reboot::reboot(host, when)).await;
            rebooted.map_err(|failure| failure.evidence(note))?;
        }
        let claiming = match &self.identity {
            Some(Identity { role: Role::Work(claim), claimant, .. }) => claim.make(claimant),
            Some(Identity { role: Role::Delete(_), claimant, .. }) => claimant.leaving(),
            _ => String::new(),
        };
        if let Some(receipt) = run.forgetting(&claiming).or(run.had_no_room.then_some(claiming)) {
            // Another instance of the resource may remove the run of a `delete` first. Its claim has to go even then.
            let deleted = self.identity.as_ref().filter(|identity| matches!(identity.role, Role::Delete(_)));
            let releasing = deleted.map(|identity| identity.claimant.holder.releasing() + "\n");
            host.owe_receipt(releasing.unwrap_or_default() + &receipt);
        }
        Ok(output.finish(Some(host.reporter()).filter(|_| self.identity.is_some() && !self.is_a_release())))
    }

    fn is_a_release(&self) -> bool {
        matches!(self.identity, Some(Identity { role: Role::Release, .. }))
    }
}

/// apt's words are translated, but the paths of its locks and the number of the error are not.
fn advice_on(stderr: &str) -> Hint {
    let locks = ["/var/lib/dpkg/lock", "/var/lib/apt/lists/lock", "/var/cache/apt/archives/lock"];
    if !locks.iter().any(|lock| stderr.contains(lock)) {
        hint!("fix what the output names, and run Pulumi again, which runs the whole command again")
    } else if stderr.contains("(13: ") {
        hint!("apt needs root, so set `sudo: true`")
    } else {
        hint!(
            "another apt is at work, as it often is after a boot. To wait for it, move `apt-get update --error-on=any` to `until.command`, and \
             give any other apt-get the option `-o DPkg::Lock::Timeout=600`"
        )
    }
}

fn run_again() -> Hint {
    hint!(
        "if the command is safe to repeat, run Pulumi again, which starts it afresh; if it reboots the host, leave that to \
         `reboot`"
    )
}
