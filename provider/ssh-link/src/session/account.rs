//! Whether an account that let us in can be used.
//!
//! Some hosts take the key and then answer every command with a notice. The protocol gives no sign of that, so we run
//! `echo` and see. Only the notices below count against an account. One that runs no commands at all may be meant for
//! forwarding, or belong to an appliance.

use std::time::Duration;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::{Instant, timeout_at},
};

use super::{End, Request, Session};
use crate::base::{Cause, Failure, Hint, Stage, Text, hint, quote, text};

const MARK: &str = "pulumi-ssh";
/// Only these servers have such notices, and the others need not see a command that they do not know.
const SERVERS: [&str; 2] = ["OpenSSH", "dropbear"];
const MAX_OUTPUT_BYTES: u64 = 8 * 1024;
/// A forced command that is still running after this long is there to keep a forward open.
const PATIENCE: Duration = Duration::from_secs(2);
/// cloud-init's notice can be reworded. It still goes to root, and ends with this status after 10 s.
const NOTICE_STATUS: u32 = 142;
const NOTICE_PATIENCE: Duration = Duration::from_secs(12);
/// How sshd ends a session when /etc/nologin exists, or when PAM would not open one.
const NO_SESSION_STATUS: u32 = 254;

impl Session {
    /// The host is asked once for each connection. A command that has not ended `by` then is given the benefit of the doubt.
    pub async fn check_account(&self, by: Option<Instant>) -> Result<(), Failure> {
        self.account.get_or_init(|| Box::pin(self.ask_about_account(by))).await.clone().map_or(Ok(()), Err)
    }

    /// An unusable account makes everything else fail too, so it is the better explanation of `failure`.
    pub async fn root_cause(&self, failure: Failure) -> Failure {
        if failure.cause == Cause::Local { failure } else { self.check_account(None).await.err().unwrap_or(failure) }
    }

    async fn ask_about_account(&self, by: Option<Instant>) -> Option<Failure> {
        SERVERS.iter().find(|name| self.peer.server_version.contains(*name))?;
        let mut stream = self.try_open(&Request::Relay(format!("echo {MARK}")), 0).await.ok()?;
        let _ = stream.writer.shutdown().await;
        let (started, mut output, mut stdout) =
            (Instant::now(), (&mut stream.reader).take(MAX_OUTPUT_BYTES), Vec::new());
        let limit = |stdout: &[u8]| {
            let said = String::from_utf8_lossy(stdout);
            let is_unclear = !said.is_empty() && !said.contains(MARK) && !asks_for_another_user(&said);
            let limit = started + if is_unclear && self.peer.user == "root" { NOTICE_PATIENCE } else { PATIENCE };
            by.map_or(limit, |by| by.min(limit))
        };
        while let Ok(Ok(1..)) = timeout_at(limit(&stdout), output.read_buf(&mut stdout)).await {}
        let end = timeout_at(limit(&stdout), stream.ending.wait()).await.unwrap_or_default();
        Some(judge(&String::from_utf8_lossy(&stdout), &end)?.at(&self.place))
    }
}

fn judge(stdout: &str, end: &End) -> Option<Failure> {
    let said = format!("{stdout}\n{}", end.stderr);
    let (cause, summary, hint): (_, Text, _) = if stdout.lines().any(|line| line.trim() == MARK) {
        return None;
    } else if asks_for_another_user(&said) || end.status == Some(NOTICE_STATUS) {
        let named = user_named_in(&said);
        let summary = text!("the host lets this user in only to ask for {}", named.map_or("another".into(), quote));
        let user = named.map_or("the one that the host names".into(), |user| text!("\"{}\"", quote(user)));
        (Cause::Rejected, summary, hint!("set `user` to {}", user))
    } else if end.stderr.contains("Password change required") {
        (Cause::Rejected, PASSWORD_EXPIRED.into(), change_the_password())
    } else if end.status == Some(NO_SESSION_STATUS) {
        let hint = hint!(
            "raise `timeoutSeconds` if the host is booting; if not, remove /etc/nologin there, or read sshd's log"
        );
        (Cause::NotReady, "the host lets this user in, but allows no sessions yet".into(), hint)
    } else {
        return None;
    };
    Some(Failure::new(Stage::Session, cause, summary).quoting("host says", &said).hint(hint))
}

pub const PASSWORD_EXPIRED: &str = "this user's password has expired, and must be changed before anything runs";

pub fn change_the_password() -> Hint {
    hint!(
        "change the password once with `ssh -t`, or make the VM with `chpasswd: {expire: false}` in its cloud-init data"
    )
}

fn asks_for_another_user(said: &str) -> bool {
    said.to_lowercase().replace("log in", "login").contains("please login as")
}

fn user_named_in(notice: &str) -> Option<&str> {
    let (_, rest) = notice.split_once(" as ")?;
    let mut words = rest.split_whitespace().map(|word| word.trim_matches(['"', '\'', '.', ',']));
    // cloud-init writes NONE where the image has no default user.
    words.find(|word| !["the", "user"].contains(word)).filter(|user| asks_for_another_user(notice) && *user != "NONE")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_images_notice_gives_its_user() {
        for (notice, user) in [
            (r#"Please login as the user "ubuntu" rather than the user "root"."#, Some("ubuntu")),
            ("Please login as the ec2-user user rather than root user.", Some("ec2-user")),
            ("Please login as 'cirros' user, not as root", Some("cirros")),
            (r#"Please log in as the user "NONE" rather than the user "root"."#, None),
        ] {
            assert!(judge(notice, &End::default()).is_some(), "{notice}");
            assert_eq!(user_named_in(notice), user);
        }
    }

    #[test]
    fn a_notice_counts_for_nothing_where_the_command_ran() {
        assert!(judge("Please log in as yourself next time.\npulumi-ssh\n", &End::default()).is_none());
    }
}
