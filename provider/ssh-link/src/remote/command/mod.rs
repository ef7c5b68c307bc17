//! Running a user's command at most once.

mod line_ends;
mod output;
mod plain;
mod reboot;
mod script;

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering},
};

use self::output::Output;
use crate::{
    base::{Cause, Failure, Stage, hint, text, value},
    host::{
        HostClient,
        shell::{Shell, script::word},
    },
    session::End,
    spec::{Logging, Reboot},
};

/// How many shells a command may find outdated, one after the other. Then it runs in the next one as that is.
const MAX_OUTDATED_SHELLS: usize = 3;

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
}

#[derive(Default)]
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

pub struct Unfinished {
    pub failure: Failure,
    pub may_have_run: bool,
}

/// How a command that was sent came to its end.
enum CommandEnd {
    Ended(End),
    /// It failed, and this script that it names has Windows line ends.
    BadScript(End, String),
    Cut(Failure),
}

impl Command<'_> {
    pub async fn run(&self, host: &HostClient) -> Result<Printed, Unfinished> {
        let was_sent = AtomicBool::new(false);
        let ran = self.run_noting(host, &was_sent).await;
        ran.map_err(|failure| Unfinished { failure, may_have_run: was_sent.into_inner() })
    }

    async fn run_noting(&self, host: &HostClient, was_sent: &AtomicBool) -> Result<Printed, Failure> {
        let output = Output::new(self.logging);
        let running = async {
            tokio::select! {
                outcome = self.send(host, &output, was_sent) => outcome,
                never = output.keep_showing(host.reporter()) => match never {},
            }
        };
        let outcome = host.run_unless_interrupted(Stage::Command, running).await;
        output.show(host.reporter());
        let failure = match outcome {
            Ok(CommandEnd::Ended(end)) if end.succeeded() => return self.finish(host, &output).await,
            Ok(CommandEnd::Ended(end)) => return Err(self.failed(&end, host, &output)),
            Ok(CommandEnd::BadScript(end, script)) => {
                return Err(line_ends::blame(self.failed(&end, host, &output), &script));
            }
            Ok(CommandEnd::Cut(mut failure)) => {
                failure.stage = Stage::Command;
                failure.summary = text!("{} while `{}` was running, so it may have run", &failure.summary, self.field);
                failure.evidence("it was sent once, and may still be running").hint(hint!(
                    "check on the host what it did, since the next run of Pulumi sends it again; \
                     if the command reboots the host, leave that to `reboot`"
                ))
            }
            Err(failure) if was_sent.load(Ordering::Relaxed) => {
                failure.evidence(text!("`{}` was sent once and then stopped, so it may have run in part", self.field))
            }
            Err(failure) => return Err(failure),
        };
        Err(output.quoted_in(failure, false))
    }

    fn failed(&self, end: &End, host: &HostClient, output: &Output) -> Failure {
        let failure = Failure::new(Stage::Command, Cause::Fatal, text!("`{}` {}", self.field, end.describe()))
            .hint(hint!("fix what the output names, and run Pulumi again, which runs the whole command again"));
        output.quoted_in(failure, true).at(&host.session().place)
    }

    async fn finish(&self, host: &HostClient, output: &Output) -> Result<Printed, Failure> {
        if let Some(when) = self.reboot {
            let note = text!("`{}` itself succeeded, and the next `up` runs it again", self.field);
            let rebooted = host.run_unless_interrupted(Stage::Command, reboot::reboot(host, when)).await;
            rebooted.map_err(|failure| failure.evidence(note))?;
        }
        let [stdout, stderr] = output.finish(host.reporter());
        Ok(Printed { stdout, stderr })
    }

    async fn send(&self, host: &HostClient, output: &Output, was_sent: &AtomicBool) -> Result<CommandEnd, Failure> {
        let mut outdated = 0;
        let (mut shell, status) = loop {
            let Some(mut shell) = host.shell().await? else {
                plain::check(self, host)?;
                was_sent.store(true, Ordering::Relaxed);
                return plain::run(self, host, output).await;
            };
            let must_be_current = outdated < MAX_OUTDATED_SHELLS;
            if self.check_on_the_host(&mut shell, must_be_current).await? {
                was_sent.store(true, Ordering::Relaxed);
                let script = script::running(self, &shell);
                match run(&mut shell, &script, must_be_current, output).await {
                    Ok(Some(status)) => break (shell, status),
                    Ok(None) => was_sent.store(false, Ordering::Relaxed),
                    Err(failure) => return Ok(CommandEnd::Cut(failure)),
                }
            }
            host.discard_shells();
            outdated += 1;
        };
        let end = End { status: Some(status), ..End::default() };
        if !end.succeeded() {
            let folder = shell.account.absolute(self.directory.unwrap_or("~"));
            let script = line_ends::find_script(&mut shell, &folder, self.text, status, output).await;
            return Ok(match script {
                Some(script) => CommandEnd::BadScript(end, script),
                None => CommandEnd::Ended(end),
            });
        }
        // Without `setsid` the command ran in the shell's process group. Stopping a later one would end its daemons too.
        if shell.account.has_setsid || shell.has_outdated_groups {
            host.give_back(shell);
        }
        Ok(CommandEnd::Ended(end))
    }

    /// Returns false if the shell is outdated.
    async fn check_on_the_host(&self, shell: &mut Shell, must_be_current: bool) -> Result<bool, Failure> {
        if self.reboot.is_some() && shell.account.uid != 0 {
            return Err(Failure::input("reboot", "is set, and only root may reboot the host")
                .hint(hint!("set `sudo: true` on this command")));
        }
        let Some(directory) = self.directory else { return Ok(true) };
        let entering = format!("cd {}", word(&shell.account.absolute(directory)));
        let entered = run(shell, &entering, must_be_current, &Output::new(None)).await;
        let status = entered.map_err(|failure| failure.evidence("the command had not been sent"))?;
        if status.is_some_and(|status| status != 0) {
            let problem = text!("names {}, which is missing on the host or closed to this user", value(directory));
            return Err(Failure::input("directory", problem)
                .hint(hint!("make the folder first, with a resource that this one depends on")));
        }
        Ok(status.is_some())
    }
}

/// `None` if the shell is outdated, and has run nothing.
async fn run(shell: &mut Shell, script: &str, must_be_current: bool, output: &Output) -> Result<Option<u32>, Failure> {
    let sink = &mut |channel, bytes: &[u8]| output.push(channel, bytes);
    if must_be_current { shell.run_if_current(script, sink).await } else { shell.run(script, sink).await.map(Some) }
}
