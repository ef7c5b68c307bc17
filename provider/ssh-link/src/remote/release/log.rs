//! A resource's undo logs on the host, and waiting until no earlier operation's release works on them.

use std::{sync::Mutex, time::Duration};

use tokio::time::sleep;

use crate::{
    base::{Failure, Stage, digest, lock},
    host::{
        HostClient,
        journal::{Fields, Holder},
        needs_sh,
        shell::{Shell, script::trimmed},
    },
    remote::command::interrupt,
};

pub const FUNCTIONS: &str = include_str!("log.sh");
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// What earlier operations have left.
pub struct Left {
    /// The log has a release that was neither recorded in the state nor taken back.
    pub is_pending: bool,
    /// The key of a run that has finished, and whose result has not been delivered.
    pub finished_run: Option<String>,
    /// The Compose projects that the logs name.
    pub projects: Vec<String>,
}

/// Of the log that leads back to the release with this `id`.
pub fn name(holder: &Holder, id: &str) -> String {
    format!("release.{}.{}", holder.resource, &digest([id])[..16])
}

pub async fn has_steps(host: &HostClient, log: &str) -> Result<bool, Failure> {
    let asking = async {
        let mut shell = host.shell().await?.ok_or_else(|| needs_sh("copying files"))?;
        let answer = shell.ask_in_journal(&format!(r#"[ -n "$j_dir" ] && [ -e "$j_dir/{log}/steps" ]"#)).await?;
        host.give_back(shell);
        Ok(answer.status == 0)
    };
    host.run_unless_interrupted(Stage::Release, asking).await
}

/// Waits for a release that still runs, and then removes every log but those that match the pattern `kept`. Returns the shell too.
pub async fn tidy(host: &HostClient, holder: &Holder, kept: &str) -> Result<(Left, Shell), Failure> {
    let (resource, awaited) = (&holder.resource, Mutex::new(None));
    let script = format!(
        r#"[ -n "$j_dir" ] || exit
{}{}run=$(j_describe_run "$j_dir/run.{resource}"); put "$run$j_newline"
case $run in *" status="*) ;; *" alive "*) exit ;; esac
cat "$j_dir/release.{resource}".*/projects 2>/dev/null
j_tidy_releases {resource} '{kept}' >/dev/null; [ ! -e "$j_dir/{kept}/steps" ] || echo :pending"#,
        host.unconfirmed().script(),
        trimmed(FUNCTIONS)
    );
    let waiting = async {
        loop {
            let mut shell = host.shell().await?.ok_or_else(|| needs_sh("copying files"))?;
            let printed = String::from_utf8_lossy(&shell.ask_in_journal(&script).await?.stdout).into_owned();
            let (run, rest) = printed.split_once('\n').unwrap_or_default();
            let run = Fields::parse(run);
            if !run.has("alive") || run.has("status") {
                let finished_run = (run.get("status") == "0" && !run.has("stopped")).then(|| run.get("key").to_owned());
                let projects = rest.lines().filter(|line| *line != ":pending").map(str::to_owned).collect();
                return Ok((Left { is_pending: rest.ends_with(":pending\n"), finished_run, projects }, shell));
            }
            *lock(&awaited) = Some(run.get("attempt").to_owned());
            host.reporter().status(&"waiting for an earlier release, which is still running on the host".into());
            host.give_back(shell);
            sleep(LOOK_EVERY).await;
        }
    };
    let tidied = host.run_unless_interrupted(Stage::Release, waiting).await;
    let awaited = lock(&awaited).take();
    if let Some(attempt) = awaited.filter(|_| host.is_stopping()) {
        interrupt(host, resource, &attempt).await;
    }
    tidied
}
