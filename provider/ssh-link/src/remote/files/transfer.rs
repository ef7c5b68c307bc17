//! Sending a change to the host, and reading how it went.

use std::sync::Arc;

use tokio::{sync::mpsc, task::spawn_blocking};

use super::{
    archive::{self, Member},
    causes,
    change::{CHOWN_FAILED, Change, DRAFT_FAILED, NOT_WRITABLE, OVERTAKEN},
    paths,
    plan::anothers_file,
    tree::Tree,
};
use crate::{
    base::{Cause, Failure, Stage, hint, text},
    host::{
        HostClient,
        shell::{Answer, Shell},
    },
};

/// How many pieces of the archive may wait for the link.
const PIECES_AHEAD: usize = 4;

pub struct TransferFailure {
    pub failure: Failure,
    /// Except for making the folders at or above `path`.
    pub changed_nothing: bool,
    /// Another change has come between, so this one has to be planned again.
    pub is_overtaken: bool,
}

/// `source` is the tree that the files come from, and its place on the host. They all lie below the folder `base`.
pub async fn send(
    host: &HostClient,
    mut shell: Shell,
    change: &Change<'_>,
    base: &str,
    source: Option<(&Arc<Tree>, &str)>,
) -> Result<(), TransferFailure> {
    let base = change.drafts.base(base);
    let script = change.script(base);
    let Some(((tree, root), end_mark)) = source.zip(change.drafts.end_mark()) else {
        let answer = shell.ask(&script).await;
        host.give_back(shell);
        return judge(answer, change);
    };
    let packed = |path: &str| paths::below(base, path).unwrap_or_default().to_owned();
    let members: Vec<_> = change
        .drafts
        .all()
        .map(|each| Member {
            name: paths::below(root, each.path).unwrap_or_default().to_owned(),
            packed_as: packed(&change.drafts.of(&each)),
            mode: change.wanted[each.path].mode,
        })
        .collect();
    let files = members.iter().filter(|member| !tree.items[&member.name].kind.is_folder()).count();
    // No size is shown, since that of a secret says something about it.
    let files = text!("{} file{}", files, if files == 1 { "" } else { "s" });
    host.reporter().status(&text!("sending {}", &files));

    let ((pieces, input), tree, end_mark) = (mpsc::channel(PIECES_AHEAD), tree.clone(), packed(&end_mark));
    let is_alone = change.lone_file.is_some();
    let writing = spawn_blocking(move || match members.first().filter(|_| is_alone) {
        Some(file) => archive::write_bare(&tree, &file.name, pieces),
        None => archive::write(&tree, &members, &end_mark, pieces),
    });
    let judged = judge(shell.feed(&script, input).await, change);
    match (judged, writing.await) {
        (Err(failed), Ok(Err(failure))) => Err(TransferFailure { failure, ..failed }),
        (judged, _) => judged.inspect(|()| host.reporter().status(&text!("sent {}", files))),
    }
}

fn judge(answer: Result<Answer, Failure>, change: &Change) -> Result<(), TransferFailure> {
    let answer = answer.map_err(|failure| TransferFailure { failure, changed_nothing: false, is_overtaken: false })?;
    let changed_nothing = matches!(answer.status, DRAFT_FAILED | CHOWN_FAILED | NOT_WRITABLE | OVERTAKEN);
    let stderr = answer.stderr.text();
    let failure = match answer.status {
        0 => return Ok(()),
        OVERTAKEN => overtaken(),
        NOT_WRITABLE if !stderr.contains("Text file busy") => {
            anothers_file(String::from_utf8_lossy(&answer.stdout).as_ref())
        }
        CHOWN_FAILED if causes::missing_program(&stderr).is_none() => {
            let field =
                if change.new_owner.as_ref().is_some_and(|owner| owner.starts_with(':')) { "group" } else { "owner" };
            Failure::input(field, "could not be given the files, so none was changed").hint(hint!(
                "set `sudo: true`: only root can give files to another user, or to a group that is not its own"
            ))
        }
        _ if changed_nothing => unstored("the host could not store the files", &stderr).evidence("none was changed"),
        _ => unstored("the host could not make every change", &stderr).evidence(if change.plan.in_place.is_empty() {
            "each file is wholly old or wholly new"
        } else {
            "it may have written only a part of a file"
        }),
    };
    // After the first complaint, the same one follows for every other file.
    let lines: Vec<_> = stderr.lines().collect();
    let said = lines[lines.len().saturating_sub(3)..].join("\n");
    Err(TransferFailure {
        failure: failure.quoting("host says", &said),
        changed_nothing,
        is_overtaken: answer.status == OVERTAKEN,
    })
}

/// Adds to `summary` the cause that the host's complaint shows.
pub fn unstored(summary: &'static str, stderr: &str) -> Failure {
    let (summary, hint) = match causes::in_complaint(stderr) {
        Some((cause, hint)) => (text!("{}, since {}", summary, cause), hint),
        None => (summary.into(), hint!("mend what the host names. Running Pulumi again then finishes the job")),
    };
    Failure::new(Stage::Files, Cause::Fatal, summary).hint(hint)
}

pub fn overtaken() -> Failure {
    Failure::new(Stage::Files, Cause::Fatal, "other operations kept changing these files, so none was changed")
        .hint(hint!("run Pulumi again when they have finished"))
}
