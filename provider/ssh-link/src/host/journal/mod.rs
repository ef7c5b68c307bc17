//! The journal: a private folder on the host for what must outlive an operation.
//!
//! docs/architecture.md describes its format. Its shell functions stay defined in a shell, and their names start with `j_`.

mod claims;
mod fields;
mod known;
mod receipts;

pub use self::{
    claims::{Claim, ClaimKind, Holder},
    known::{Claimant, KnownClaims},
};
pub(crate) use self::{
    claims::{Origin, damaged_claim},
    fields::Fields,
    receipts::{Receipts, Unconfirmed},
};
use super::shell::{
    Answer, Shell,
    script::{PUT, trimmed, word},
};
use crate::base::{Cause, Failure, Stage, hint, text, value};

pub(crate) const PROCESSES: &str = include_str!("process.sh");
const FUNCTIONS: [&str; 5] =
    [PROCESSES, include_str!("open.sh"), include_str!("news.sh"), include_str!("claims.sh"), include_str!("runs.sh")];

/// What a shell has of the journal.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Access {
    #[default]
    NotLoaded,
    /// It is open, unless a script has said otherwise.
    Unasked,
    Open,
    /// This user can write to none of its places.
    NoPlace,
}

impl Shell {
    pub fn has_a_journal(&self) -> bool {
        matches!(self.journal, Access::Open | Access::Unasked)
    }

    fn opening(&self, function: &str) -> String {
        self.opening_with(function, self.journal)
    }

    /// Shell code with which another `sh` of this user opens the journal for itself.
    pub fn opening_for_another(&self) -> String {
        self.opening_with("j_begin", Access::NotLoaded) + " >/dev/null"
    }

    fn opening_with(&self, function: &str, access: Access) -> String {
        let account = &self.account;
        let usual = if account.uid == 0 { "/var/lib/pulumi-ssh" } else { "~/.local/state/pulumi-ssh" };
        let loading = if access == Access::NotLoaded { FUNCTIONS.map(trimmed).concat() } else { String::new() };
        format!("{PUT}\n{loading}{function} {} /var/tmp/pulumi-ssh-{}", word(&account.absolute(usual)), account.uid)
    }

    /// Shell code that opens the journal for the script of the same request, if this shell has not had it open before. That
    /// script finds news of everything, unless nothing has happened in the journal since the shell's last reply.
    pub fn opening_unasked(&mut self) -> Option<String> {
        let opening = (self.journal == Access::NotLoaded).then(|| self.opening("j_begin_unasked"))?;
        self.journal = Access::Unasked;
        Some(opening)
    }

    /// Opens the journal if need be, forgets the news so far, and runs `script`, all in one request.
    pub async fn ask_in_journal(&mut self, script: &str) -> Result<Answer, Failure> {
        let mut answer = self.ask_if(&self.opening("j_begin"), script).await?;
        let first_line = memchr::memchr(b'\n', &answer.stdout).map_or(0, |end| end + 1);
        let said = String::from_utf8_lossy(answer.stdout.drain(..first_line).as_slice()).into_owned();
        self.journal = match said.trim_end().split_once(' ') {
            Some(("at", _)) => Access::Open,
            Some(("later", place)) => return Err(of_a_later_version(place)),
            _ => Access::NoPlace,
        };
        Ok(answer)
    }

    /// The claims of one kind, and the answer to `script`, which runs after they have been read.
    pub async fn read_claims(&mut self, kind: ClaimKind, script: &str) -> Result<(Vec<Claim>, Answer), Failure> {
        let mut answer = self.ask_in_journal(&format!("(j_claims {}); printf '\\000'\n{script}", kind.name())).await?;
        let listing = memchr::memchr(0, &answer.stdout).map_or(answer.stdout.len(), |end| end + 1);
        let claims = Claim::all_in(kind, &String::from_utf8_lossy(answer.stdout.drain(..listing).as_slice()));
        Ok((claims, answer))
    }

    /// For the start of a line that replaces the shell by another program, since no trap runs then.
    pub(super) fn leaving_the_journal(&mut self) -> &'static str {
        if std::mem::take(&mut self.journal) == Access::NotLoaded { "" } else { "j_close; " }
    }
}

fn of_a_later_version(place: &str) -> Failure {
    let summary = text!("the journal in {} was written by a later version of this plugin", value(place));
    Failure::new(Stage::Session, Cause::Fatal, summary)
        .evidence("nothing was changed")
        .hint(hint!("upgrade the plugin to the version that the other stacks on this host use"))
}
