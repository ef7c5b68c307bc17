//! Getting a shell as the user whom `sudo` asks for, and making the checks in `until` there.

use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;

use super::{
    Destination,
    destination::Shared,
    login::Login,
    needs_sh,
    shell::{Channel, Shell, SudoRefusal, script::word},
};
use crate::{
    base::{Cause, Deadline, Failure, digest, lock, process::Tail},
    docker::Daemon,
    session::{End, Session},
    wait::Root,
};

/// Waits for the process that was just started, and ends it if the shell is dropped or the link is lost.
const WATCHING: &str = r"check=$!
{ read -r _ <&3; kill -TERM -$check || kill -TERM $check; } >/dev/null 2>&1 &
watcher=$!; wait $check; status=$?
{ kill -KILL $watcher; wait $watcher; } 2>/dev/null
exit $status";

impl Destination {
    /// Whether `shell` runs as the user whom the work is done as.
    pub(super) fn works_as(&self, shell: &Shell) -> bool {
        match self.sudo.user() {
            None if self.sudo.is_on() => shell.account.uid == 0,
            Some(user) if user != shell.login_user() => shell.elevated_with == Some(self.sudo.digest()),
            _ => shell.elevated_with.is_none(),
        }
    }

    /// As root or `sudoUser`, if `sudo` is set. `None` means that the host has no POSIX `sh`.
    pub(super) fn shell_on<'f>(
        &'f self,
        login: &'f Login,
        shared: &'f Shared,
        deadline: Deadline,
    ) -> BoxFuture<'f, Result<Option<Shell>, Failure>> {
        Box::pin(async move {
            if self.sudo.is_on()
                && let Some(shell) = login.idle_shell(Some(&self.sudo.digest())).await
            {
                return Ok(Some(shell));
            }
            let shell = match login.idle_shell(None).await {
                Some(shell) => Some(shell),
                None => login.new_shell(deadline).await?,
            };
            match shell {
                Some(shell) if !self.works_as(&shell) => self.elevate(shell, shared, deadline).await.map(Some),
                shell => Ok(shell),
            }
        })
    }

    /// One resource at a time tries a password that sudo has not judged yet, so a wrong one is sent only once.
    async fn elevate(&self, shell: Shell, shared: &Shared, deadline: Deadline) -> Result<Shell, Failure> {
        let (password, verdicts) = (self.sudo.password(), shared.sudo_verdicts.lock().await);
        let name = digest(password);
        let mut verdicts = match verdicts.get(&name).cloned() {
            Some(Some(failure)) => return Err(failure),
            None if password.is_some() => Some(verdicts),
            _ => {
                drop(verdicts);
                None
            }
        };
        let (elevated, verdict) = match shell.elevate(&self.sudo, deadline).await {
            Ok(shell) => (Ok(shell), None),
            Err(SudoRefusal { failure, has_seen_the_password: true }) => (Err(failure.clone()), Some(failure)),
            Err(SudoRefusal { failure, .. }) => return Err(failure),
        };
        if let Some(verdicts) = &mut verdicts {
            verdicts.insert(name, verdict);
        }
        elevated
    }

    pub(super) async fn has_a_refused_password(&self, shared: &Shared) -> bool {
        shared.sudo_verdicts.lock().await.get(&digest(self.sudo.password())).is_some_and(Option::is_some)
    }
}

/// It keeps one shell for all the rounds of a wait, so that sudo is not called for each.
pub(super) struct RootChecks {
    destination: Destination,
    shared: Arc<Shared>,
    deadline: Deadline,
    login: Mutex<Option<Arc<Login>>>,
}

impl RootChecks {
    pub fn new(destination: &Destination, shared: &Arc<Shared>, deadline: Deadline) -> Self {
        Self { destination: destination.clone(), shared: shared.clone(), deadline, login: Mutex::default() }
    }

    async fn shell(&self, session: &Arc<Session>) -> Result<(Shell, Arc<Login>), Failure> {
        let login = {
            let mut kept = lock(&self.login);
            kept.take_if(|login| !Arc::ptr_eq(&login.session, session));
            kept.get_or_insert_with(|| Login::new(session.clone(), &self.destination)).clone()
        };
        match self.destination.shell_on(&login, &self.shared, self.deadline).await {
            Ok(shell) => Ok((shell.ok_or_else(|| needs_sh("`sudo`"))?, login)),
            Err(mut failure) => {
                // As with a key that is rejected, the boot may not have come that far.
                if failure.cause == Cause::Fatal && !self.destination.has_a_refused_password(&self.shared).await {
                    failure.cause = if session.is_usable() { Cause::Rejected } else { Cause::NotReady };
                }
                Err(failure)
            }
        }
    }
}

#[async_trait::async_trait]
impl Root for RootChecks {
    async fn run(&self, session: &Arc<Session>, command: &str) -> Result<(String, End), Failure> {
        let (mut shell, login) = self.shell(session).await?;
        let (account, stdout, stderr) = (&shell.account, Tail::default(), Tail::default());
        let (folder, setsid) = (word(&account.folder), if account.has_setsid { "setsid" } else { "" });
        let starting = format!("{setsid} {} -c {} 3<&- &", word(&account.login_shell), word(command));
        let sink = &mut |channel, bytes: &[u8]| match channel {
            Channel::Stdout => stdout.push(bytes),
            Channel::Stderr => stderr.push(bytes),
        };
        let status = shell.run(&format!("cd {folder} 2>/dev/null || cd /\n{starting}\n{WATCHING}"), sink).await?;
        login.keep(shell);
        Ok((stdout.text(), End { status: Some(status), stderr: stderr.text(), ..End::default() }))
    }

    async fn ping(&self, session: &Arc<Session>, daemon: &Daemon) -> Result<(), Failure> {
        let mut relay = self.shell(session).await?.0.become_relay(&daemon.dial_stdio_command()).await?;
        daemon.get(session, &mut relay.stream, "/_ping").await.map(drop)
    }
}
