//! Rebooting a host, and waiting until it is back.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{
    Command, Output,
    marks::Marks,
    script::{self, Attempt},
};
use crate::{
    base::{Cause, Failure, Stage, hint, random_name, text},
    host::{HostClient, left, needs_sh, shell::Shell},
    spec::{Reboot, Waiting},
};

/// The BSDs have no boot id, but the time of the boot does as well.
const BOOT_ID: &str = "cat /proc/sys/kernel/random/boot_id 2>/dev/null || sysctl -n kern.boottime";
/// Debian's way, SUSE's, and Red Hat's two. `needs-restarting` says yes with status 1.
const IS_REQUIRED: &str =
    "[ -e /run/reboot-required ] || [ -e /var/run/reboot-required ] || [ -e /run/reboot-needed ] && exit
for tool in needs-restarting 'dnf needs-restarting'; do
if $tool --help >/dev/null 2>&1; then $tool -r >/dev/null 2>&1; [ $? = 1 ]; exit; fi
done; exit 1";
/// A host does not say when it starts to go down, and its connections may just fall silent.
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// A status above this means a signal, which is how a shutdown ends everything.
const SIGNALLED: u32 = 128;

pub async fn reboot(host: &HostClient, when: Reboot) -> Result<(), Failure> {
    let mut shell = shell_within(host, host.timeout()).await?;
    let is_wanted = when == Reboot::Always || shell.ask(IS_REQUIRED).await?.status == 0;
    if !is_wanted {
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
    let limit = Some(host.timeout()).filter(|limit| !limit.is_zero()).unwrap_or(Waiting::default().timeout());
    let (started, mut has_asked) = (Instant::now(), false);
    loop {
        let mut shell = match shell_within(host, left(limit, started)).await {
            Ok(shell) => shell,
            // A host that is going down can let us in and then end whatever we start.
            Err(failure) if failure.stage == Stage::Session && has_asked && started.elapsed() < limit => {
                host.log_out();
                sleep(LOOK_EVERY).await;
                continue;
            }
            Err(failure) => return Err(failure.evidence("the host had been told to reboot")),
        };
        match boot_id(&mut shell).await {
            // This is also where we end if another resource has rebooted the host while we waited for our turn.
            Ok(now) if !now.is_empty() && now != before => {
                host.give_back(shell);
                return host.wait_until_ready(left(limit, started)).await;
            }
            Ok(_) if !has_asked => {
                has_asked = true;
                ask_for_it(&mut shell, &before).await?;
            }
            _ if started.elapsed() >= limit => {
                let summary = text!("the host did not reboot within {} s: it has the same boot id", limit.as_secs());
                return Err(Failure::new(Stage::Command, Cause::Fatal, summary).hint(hint!(
                    "check that `reboot` works there; if the host is slow to go down, raise `timeoutSeconds`"
                )));
            }
            _ => {}
        }
        host.give_back(shell);
        sleep(LOOK_EVERY).await;
    }
}

async fn shell_within(host: &HostClient, limit: Duration) -> Result<Shell, Failure> {
    host.shell_within(limit).await?.ok_or_else(|| needs_sh("`reboot`"))
}

async fn boot_id(shell: &mut Shell) -> Result<String, Failure> {
    Ok(String::from_utf8_lossy(&shell.ask(BOOT_ID).await?.stdout).trim().to_owned())
}

async fn ask_for_it(shell: &mut Shell, boot_id: &str) -> Result<(), Failure> {
    // On the BSDs, whose boot time is no UUID, `reboot` does not stop the services first.
    let text = if boot_id.contains('-') { "reboot" } else { "shutdown -r now" };
    let command = Command { field: "reboot", text, ..Command::default() };
    let (name, output) = (random_name(), Output::new(None));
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
