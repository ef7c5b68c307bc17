//! Reading a file, or what a command prints, from the host.

use std::sync::{Arc, Mutex};

use super::command::{Command, Unfinished};
use crate::{
    base::{Cause, Failure, Stage, Trace, files, hint, lock, own, text, value},
    host::{HostClient, needs_sh, shell::script::word},
    session::Session,
    wait::Check,
};

/// All of it goes into state, which the engine writes after every step.
const MAX_BYTES: usize = 1 << 20;
const MISSING: u32 = 3;
const CLOSED: u32 = 4;
const NO_FILE: u32 = 5;

/// Waits for a file that is missing.
pub async fn wait_for_file(host: &HostClient, path: &str) -> Result<String, Failure> {
    let check = FileIsThere { host, path, content: Mutex::default() };
    host.run_unless_interrupted(Stage::Files, Box::pin(host.wait_until(&check, host.deadline()))).await?;
    as_text("path", std::mem::take(&mut lock(&check.content)))
}

/// `None` if it is missing.
pub async fn file(host: &HostClient, path: &str) -> Result<Option<String>, Failure> {
    let bytes = host.run_unless_interrupted(Stage::Files, bytes_of(host, path)).await?;
    bytes.map(|bytes| as_text("path", bytes)).transpose()
}

/// The command is kept out of the journal, so that what it prints never rests on the host.
pub async fn output(host: &HostClient, text: &str, is_secret: bool) -> Result<String, Unfinished> {
    let command = Command { field: "command", text, is_secret, private_stdout: Some(MAX_BYTES), ..Command::default() };
    let printed = command.run(host).await?;
    as_text("command", printed.private_stdout).map_err(|failure| Unfinished {
        failure,
        may_have_run: true,
        has_failed: true,
    })
}

struct FileIsThere<'a> {
    host: &'a HostClient,
    path: &'a str,
    content: Mutex<Vec<u8>>,
}

#[async_trait::async_trait]
impl Check for FileIsThere<'_> {
    async fn run(&self, session: &Arc<Session>, trace: &Trace) -> Result<(), Failure> {
        trace.enter_check(&session.place, 2, "the look at `path`");
        *lock(&self.content) = bytes_of(self.host, self.path).await?.ok_or_else(|| {
            Failure::new(
                Stage::Check,
                Cause::NotReady,
                text!("`path` names {}, which does not exist", value(self.path)),
            )
            .hint(hint!("check the path, and name the resource that writes the file in `dependsOn`"))
        })?;
        Ok(())
    }
}

async fn bytes_of(host: &HostClient, path: &str) -> Result<Option<Vec<u8>>, Failure> {
    let mut shell = host.shell().await?.ok_or_else(|| needs_sh("reading a file"))?;
    // A file in a closed folder looks missing, and would be waited for in vain.
    let script = format!(
        r#"file={}; above=$file
while [ ! -e "$file" ]; do
above=${{above%/*}}
if [ -e "$above/" ]; then [ -x "$above/" ] && exit {MISSING}; exit {CLOSED}; fi
[ ! -d "$above" ] || exit {CLOSED}
done
[ -f "$file" ] || exit {NO_FILE}
[ -r "$file" ] || exit {CLOSED}
head -c {} <"$file""#,
        word(&shell.account.absolute(path)),
        MAX_BYTES + 1
    );
    let answer = shell.ask(&script).await?;
    host.give_back(shell);
    let problem = |problem: &'static str| Failure::input("path", text!("names {}, which {}", value(path), problem));
    match answer.status {
        0 => Ok(Some(answer.stdout)),
        MISSING => Ok(None),
        CLOSED => {
            Err(problem("this user may not read").hint(hint!("set `sudo: true`, or let this user read the file")))
        }
        NO_FILE => Err(problem("is not a regular file")),
        _ => Err(problem("the host could not read").quoting("host says", &answer.stderr.text())),
    }
}

fn as_text(field: &str, bytes: Vec<u8>) -> Result<String, Failure> {
    if bytes.len() > MAX_BYTES {
        return Err(Failure::input(
            field,
            text!("gives more than {}, which is the limit", own(files::size(MAX_BYTES))),
        )
        .hint(hint!("read only the part that you need, with a `command` such as `tail` or `grep`")));
    }
    String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or_else(|| {
        Failure::input(field, "gives bytes that are not UTF-8 text")
            .hint(hint!("have a `command` encode them, as `base64 < file` does"))
    })
}
