//! Rebooting a host, and waiting until it is back.

use std::time::Duration;

use tokio::time::sleep;

use super::{
    Command, Output,
    marks::Marks,
    script::{self, Attempt},
};
use crate::{
    base::{Cause, Deadline, Failure, Stage, Text, hint, quote, random_name, text},
    host::{
        HostClient, needs_sh,
        shell::{
            Shell,
            script::{HAS, LOGIND, trimmed},
        },
    },
    spec::{Reboot, Waiting},
};

/// A container keeps its host's boot id, so the start time of process 1 is added. The BSDs have only the time of the boot.
const BOOT_ID: &str = r#"cat /proc/sys/kernel/random/boot_id 2>/dev/null || { sysctl -n kern.boottime; exit; }
read -r line 2>/dev/null </proc/1/stat; set -- ${line##*") "}; echo "${20}""#;
const IS_REQUIRED: &str = include_str!("reboot_required.sh");
/// A host does not say when it starts to go down, and its connections may just fall silent.
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// A status above this means a signal, which is how a shutdown ends everything.
const SIGNALLED: u32 = 128;

pub async fn reboot(host: &HostClient, when: Reboot) -> Result<(), Failure> {
    let mut shell = shell_within(host, Deadline::after(host.timeout())).await?;
    if when == Reboot::IfRequired && !is_required(host, &mut shell).await? {
        host.give_back(shell);
        return Ok(());
    }
    let before = boot_id(&mut shell).await?;
    if before.is_empty() {
        return Err(Failure::input("reboot", "is set, but the host has no boot id by which to tell that it is back"));
    }
    host.give_back(shell);

    host.reporter().status(&"rebooting".into());
    let _alone = host.have_the_host_alone().await;
    // One attempt would always come too soon.
    let deadline =
        Deadline::after(Some(host.timeout()).filter(|limit| !limit.is_zero()).unwrap_or(Waiting::default().timeout()));
    let mut request = RebootRequest::default();
    loop {
        let mut shell = match shell_within(host, deadline).await {
            Ok(shell) => shell,
            // A host that is going down can let us in and then end whatever we start.
            Err(failure) if failure.stage == Stage::Session && request.is_made && !deadline.has_passed() => {
                host.log_out();
                sleep(LOOK_EVERY).await;
                continue;
            }
            Err(failure) if request.is_made => return Err(failure.evidence("the host had been told to reboot")),
            Err(failure) => return Err(failure),
        };
        match boot_id(&mut shell).await {
            // This is also where we end if another resource has rebooted the host while we waited for our turn.
            Ok(now) if !now.is_empty() && now != before => {
                host.give_back(shell);
                return host.wait_until_ready(deadline).await;
            }
            _ if deadline.has_passed() => return Err(request.timed_out(deadline)),
            Ok(_) if !request.is_made => request.try_to_make(host, &mut shell, &before).await?,
            _ => {}
        }
        host.give_back(shell);
        sleep(LOOK_EVERY).await;
    }
}

async fn is_required(host: &HostClient, shell: &mut Shell) -> Result<bool, Failure> {
    let answer = shell.ask(&format!("{HAS}\n{}", trimmed(IS_REQUIRED))).await?;
    let said = String::from_utf8_lossy(&answer.stdout);
    if !matches!(said.trim(), "yes" | "no") {
        let summary = "the host cannot tell whether it needs a reboot, so it was not rebooted";
        let failure = Failure::new(Stage::Command, Cause::Fatal, summary).quoting("host says", &said).hint(hint!(
            "install `unattended-upgrades` there, or on Red Hat's relatives make `dnf needs-restarting -r` work; or else set \
             `reboot` to \"always\""
        ));
        host.reporter().warn(&Text::from(&failure.at(&host.session().place)));
    }
    Ok(said.trim() == "yes")
}

#[derive(Default)]
struct RebootRequest {
    is_made: bool,
    /// What has held it back most recently.
    inhibitors: Option<Text>,
    /// With no inhibitor in sight. One may have come and gone, so only a second refusal counts.
    was_refused: bool,
}

impl RebootRequest {
    /// Before version 257, systemd lets root reboot past an inhibitor, and so in the middle of an upgrade.
    async fn try_to_make(&mut self, host: &HostClient, shell: &mut Shell, boot_id: &str) -> Result<(), Failure> {
        let Ok(listed) = shell.ask(&format!("{LOGIND}; logind call ListInhibitors")).await else { return Ok(()) };
        if let Some(inhibitors) = inhibitors_in(&String::from_utf8_lossy(&listed.stdout)) {
            if self.inhibitors.as_ref() != Some(&inhibitors) {
                host.reporter().status(&text!("the reboot waits for {}", &inhibitors));
            }
            (self.inhibitors, self.was_refused) = (Some(inhibitors), false);
            return Ok(());
        }
        match ask_for_it(shell, boot_id).await {
            Ok(()) => self.is_made = true,
            Err(refusal) if self.was_refused => return Err(refusal),
            Err(_) => self.was_refused = true,
        }
        Ok(())
    }

    fn timed_out(&self, deadline: Deadline) -> Failure {
        let summary = text!("the host did not reboot within {}", deadline.describe());
        let failure = Failure::new(Stage::Command, Cause::Fatal, summary);
        match self.inhibitors.as_ref().filter(|_| !self.is_made) {
            Some(inhibitors) => failure
                .evidence(text!("it is held back by {}", inhibitors))
                .hint(hint!("run Pulumi again once that has ended, or raise `timeoutSeconds`")),
            None => failure
                .evidence("it has the same boot id")
                .hint(hint!("check that `reboot` works there; if the host is slow to go down, raise `timeoutSeconds`")),
        }
    }
}

/// Those that block a shutdown. `listed` is a type, a count, and for each: what, who, why, the mode, a user and a process.
fn inhibitors_in(listed: &str) -> Option<Text> {
    let words = shlex::split(listed)?;
    let describe = |fields: &[String]| match fields {
        [what, who, why, mode, _, process] if what.split(':').any(|what| what == "shutdown") && mode == "block" => {
            Some(text!("{} (process {}): {}", quote(who), quote(process), quote(why)))
        }
        _ => None,
    };
    let found: Vec<_> = words.get(2..)?.chunks(6).filter_map(describe).collect();
    (!found.is_empty()).then(|| Text::join(found, "; "))
}

async fn shell_within(host: &HostClient, deadline: Deadline) -> Result<Shell, Failure> {
    host.shell_within(deadline).await?.ok_or_else(|| needs_sh("`reboot`"))
}

async fn boot_id(shell: &mut Shell) -> Result<String, Failure> {
    let answer = shell.ask(BOOT_ID).await?;
    // A shutdown can end the script halfway.
    Ok(if answer.status == 0 { String::from_utf8_lossy(&answer.stdout).trim().to_owned() } else { String::new() })
}

async fn ask_for_it(shell: &mut Shell, boot_id: &str) -> Result<(), Failure> {
    // On the BSDs, whose boot time is no UUID, `reboot` does not stop the services first.
    let text = if boot_id.contains('-') { "reboot" } else { "shutdown -r now" };
    let command = Command { field: "reboot", text, ..Command::default() };
    let (name, output) = (random_name(), Output::new(None, None));
    let script = script::running(&command, shell, &Attempt { name: &name, identity: None, voiding: "" });
    let mut marks = Marks::new(&name);
    match shell.run(&script, &mut |channel, bytes| drop(output.push_marked(&mut marks, channel, bytes))).await {
        Ok(status @ 1..=SIGNALLED) => {
            let failure = Failure::new(Stage::Command, Cause::Fatal, text!("`{}` exited with status {}", text, status))
                .hint(hint!("make that command work for root on the host"));
            Err(output.quoted_in(failure, true))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_blocks_a_shutdown_is_waited_for() {
        let others = r#""shutdown" "Upgrades" "Stop" "delay" 0 7 "sleep:idle" "Backup" "Copying" "block" 0 8"#;
        assert_eq!([inhibitors_in(""), inhibitors_in(&format!("a(ssssuu) 2 {others}"))], [None, None]);
        let found =
            inhibitors_in(&format!(r#"a(ssssuu) 3 {others} "sleep:shutdown" "APT" "It is \"busy\"" "block" 0 9"#));
        assert_eq!(found.unwrap().plain(), r#"APT (process 9): It is "busy""#);
    }
}
