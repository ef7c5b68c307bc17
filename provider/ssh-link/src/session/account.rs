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

use super::{End, Request, Session, Stream};
use crate::base::{Activity, Cause, Failure, Hint, Stage, Text, Trace, hint, quote, text};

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
    /// The host is asked once for each connection.
    pub async fn check_account(&self, trace: &Trace) -> Result<(), Failure> {
        // Where a wrong answer would make the host ready, a shell that is slow to start must not hide the notice.
        self.account_fault(if self.peer.user == "root" { NOTICE_PATIENCE } else { PATIENCE }, trace)
            .await
            .map_or(Ok(()), Err)
    }

    /// An unusable account makes everything else fail too, so it is the better explanation of `failure`.
    pub async fn root_cause(&self, failure: Failure) -> Failure {
        if failure.cause == Cause::Local {
            return failure;
        }
        self.account_fault(PATIENCE, &Trace::default()).await.unwrap_or(failure)
    }

    /// Whether a command of our choice runs, and not a notice or a forced command in its place.
    pub async fn runs_commands(&self) -> bool {
        let Ok(stream) = self.open(&Request::Relay(format!("echo {MARK}"))).await else { return false };
        let (stdout, end) = read_answer(stream, NOTICE_PATIENCE).await;
        end.succeeded() && stdout.trim_end().ends_with(MARK)
    }

    async fn account_fault(&self, patience: Duration, trace: &Trace) -> Option<Failure> {
        let ask = async {
            SERVERS.iter().find(|name| self.peer.server_version.contains(*name))?;
            let stream = self.try_open(&Request::Relay(format!("echo {MARK}")), 0).await.ok()?;
            let (stdout, end) = trace.delayed(Activity::Deciding, read_answer(stream, patience)).await;
            Some(judge(&stdout, &end)?.at(&self.place))
        };
        self.account.get_or_init(|| Box::pin(ask)).await.clone()
    }
}

async fn read_answer(mut stream: Stream, patience: Duration) -> (String, End) {
    let _ = stream.writer.shutdown().await;
    let (mut limit, mut output, mut bytes) =
        (Instant::now() + patience, (&mut stream.reader).take(MAX_OUTPUT_BYTES), Vec::new());
    let mut stdout = String::new();
    while let Ok(Ok(1..)) = timeout_at(limit, output.read_buf(&mut bytes)).await {
        stdout = String::from_utf8_lossy(&bytes).into_owned();
        if stdout.contains(MARK) || asks_for_another_user(&stdout) {
            limit = limit.min(Instant::now() + PATIENCE);
        }
    }
    (stdout, timeout_at(limit, stream.ending.wait()).await.unwrap_or_default())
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
