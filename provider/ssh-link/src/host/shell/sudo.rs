//! Turning a shell into one of root's or of another user's, through sudo or doas.

use std::time::Duration;

use tokio::sync::{mpsc, watch};

use super::{Account, Answer, Channel, Input, Shell, State, script::word, starting};
use crate::{
    base::{Cause, Deadline, Failure, Stage, hint, text, value},
    spec::Sudo,
};

/// sudo can spend many seconds on looking up the host's own name.
const SUDO_LIMIT: Duration = Duration::from_secs(120);
const NOT_FOUND: u32 = 127;

pub struct SudoRefusal {
    pub failure: Failure,
    /// Sending it again would only bring the account closer to being locked.
    pub has_seen_the_password: bool,
}

impl Shell {
    /// The password is sent only in answer to the first prompt, so nothing but sudo can read it.
    pub async fn elevate(mut self, sudo: &Sudo, deadline: Deadline) -> Result<Self, SudoRefusal> {
        let (password, user, is_root) = (sudo.password(), sudo.user(), self.account.uid == 0);
        let (session, farewell) = (self.session.clone(), self.account.farewell());
        let (has_doas, deadline) = (self.account.has_doas, deadline.at_most(SUDO_LIMIT));
        self.state = State::Spent;
        let leaving = self.leaving_the_journal();
        let pipes = self.pipes().map_err(|failure| SudoRefusal { failure, has_seen_the_password: false })?;
        let prompt = format!("[prompt {}]", pipes.mark);
        let shell = format!("sh -c {}", word(&starting(&Account::greeting_after_sudo(), &pipes.mark)));
        let becoming = becoming(user, &shell, password.map(|_| prompt.as_str()), has_doas);
        let becoming = match user {
            // Root needs no sudo. The other user may be unable to enter the folder that we are in.
            Some(user) if is_root => {
                format!(
                    "cd /; type sudo >/dev/null 2>&1 || exec su -s /bin/sh {} -c {}; {becoming}",
                    word(user),
                    word(&format!("exec {shell}"))
                )
            }
            Some(_) => format!("cd /; {becoming}"),
            None => becoming,
        };
        let request = format!("\n{leaving}{farewell}; {becoming}\n");

        let (prompts, mut answer) = (watch::Sender::new(0), Answer::default());
        let (mut prompted, (typing, typed)) = (prompts.subscribe(), mpsc::channel(1));
        let mut unsent = password.map(|password| format!("{password}\n").into_bytes());
        let mut sink = |channel: Channel, bytes: &[u8]| {
            answer.take(channel, bytes);
            let count = answer.stderr.text().matches(&prompt).count();
            if let Some(line) = unsent.take_if(|_| count > 0) {
                let _ = typing.try_send(line);
            }
            prompts.send_replace(count);
        };
        let ended = tokio::select! {
            greeted = deadline.run(pipes.exchange(&request, Input::Last(typed), &mut sink)) => Some(greeted),
            _ = prompted.wait_for(|count| *count > 1) => None,
        };

        let said = answer.stderr.text().replace(&prompt, "\n");
        let failure = |summary| Failure::new(Stage::Session, Cause::Fatal, summary).quoting("host says", &said);
        let failure = match ended {
            Some(Some(Ok(_))) => {
                self.account.elevate(&answer.stdout, user.is_some());
                self.elevated_with = Some(sudo.digest());
                let noted = self.run_if(&self.account.noting_sums(), ":", &mut |_, _| {}).await;
                return noted.map(|_| self).map_err(|failure| SudoRefusal { failure, has_seen_the_password: false });
            }
            None => failure("sudo did not accept `sudoPassword`")
                .evidence("it was sent once")
                .hint(hint!("set `sudoPassword` to the password of the user who logs in")),
            Some(Some(Err(end))) => match &end.lost {
                Some(reason) => session.lost(reason),
                None if user.is_some() && end.status != Some(NOT_FOUND) => {
                    let problem =
                        text!("is {}, as whom the host would not run a shell", value(user.unwrap_or_default()));
                    let refused = Failure::input("sudoUser", problem).quoting("host says", &said).hint(hint!(
                        "check that this user exists, and that sudoers lets the login run any command as them. Set `sudoPassword` \
                         if sudo asks for one"
                    ));
                    // The password may well be right for another user.
                    return Err(SudoRefusal { failure: refused, has_seen_the_password: false });
                }
                None if has_doas && *prompts.borrow() == 0 => failure(
                    "neither doas nor sudo would run a shell as root",
                )
                .evidence("doas reads a password only from a terminal, so `sudoPassword` cannot be given to it")
                .hint(hint!(
                    "end doas.conf with the line `permit nopass {}`; if the host goes by sudo, set `sudoPassword`",
                    value(&session.peer.user)
                )),
                None if end.status == Some(NOT_FOUND) => failure("`sudo` is set, but the host has no sudo")
                    .hint(hint!("install sudo there, or log in as root")),
                None if password.is_none() => failure("sudo would not run a shell as root without a password").hint(
                    hint!("set `sudoPassword` if sudo asks for one; if not, let this user run any command in sudoers"),
                ),
                None => failure("sudo would not run a shell as root").hint(hint!(
                    "check `sudoPassword`, and that sudoers lets this user run any command, without `requiretty`"
                )),
            },
            Some(None) => {
                failure("sudo did not answer").evidence(text!("the time limit is {}", deadline.describe())).hint(hint!(
                    "make `sudo true` quick on the host: it stalls if the host's own name is not in /etc/hosts"
                ))
            }
        };
        let has_seen_the_password = unsent.is_none() && password.is_some() && failure.cause == Cause::Fatal;
        Err(SudoRefusal { failure: failure.at(&session.place), has_seen_the_password })
    }
}

/// One line. Beside doas, a `sudo` may be missing, have no rules, or be a script that calls doas and knows few options.
fn becoming(user: Option<&str>, shell: &str, prompt: Option<&str>, has_doas: bool) -> String {
    // With `-k`, a password that worked a moment ago does not vouch for this one.
    let asking = prompt.map_or("-n".into(), |prompt| format!("-k -S -p {}", word(prompt)));
    let user = user.map(|user| format!(" -u {}", word(user))).unwrap_or_default();
    let through_sudo = format!("exec sudo {asking} -H{user} -- {shell}");
    if !has_doas {
        return through_sudo;
    }
    format!(
        "sudo -n -H{user} -- sh -c : </dev/null 2>/dev/null && exec sudo -n -H{user} -- {shell}; \
         doas -n{user} sh -c : </dev/null && exec doas -n{user} {shell}; {through_sudo}"
    )
}
