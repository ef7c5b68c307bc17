//! Sending a change to the host, and reading how it went.

use futures_util::{StreamExt, future::join, stream};
use tokio::{sync::mpsc, task::spawn_blocking};

use super::{
    archive::{self, Payload},
    causes,
    change::{CHOWN_FAILED, Change, DRAFT_FAILED, NO_ROOM, NOT_REUSABLE, NOT_WRITABLE, OVERTAKEN},
    plan::anothers_file,
    room,
};
use crate::{
    base::{Cause, Failure, Stage, hint, text},
    host::{
        HostClient,
        shell::{Answer, Shell},
    },
    remote::upload::{self, PIECE_BYTES, Progress, SLICE_BYTES},
};

/// How many pieces may wait for a compressor.
const PIECES_AHEAD: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    /// Another change has come between.
    PlanAgain,
    /// What the host had of a file was not what it seemed, or there is no room to put the parts together.
    SendWhole,
    /// The link was lost, and the host keeps what has arrived.
    Resume,
}

pub struct TransferFailure {
    pub failure: Failure,
    /// Except for making the folders at or above `path`.
    pub changed_nothing: bool,
    pub remedy: Option<Remedy>,
}

/// The files of `payload` all lie below the folder `base`.
pub async fn send(
    host: &HostClient,
    mut shell: Shell,
    change: &Change<'_>,
    base: &str,
    payload: Option<Payload>,
) -> Result<(), TransferFailure> {
    let script = change.script(change.drafts.base(base));
    let Some(payload) = payload.filter(|_| !change.plan.writes.is_empty()) else {
        let answer = shell.ask(&script).await;
        host.give_back(shell);
        return judge(answer, change);
    };
    let files = text!("{} file{}", payload.files, if payload.files == 1 { "" } else { "s" });
    let progress = Progress::begin(host.reporter(), files, payload.total - payload.content_bytes());
    progress.set_total(payload.total);
    let (is_secret, tree) = (change.receiving.is_secret, payload.tree.clone());
    let ((pieces, mut written), (link, input)) = (mpsc::channel(PIECES_AHEAD), upload::link());
    let piece_bytes = if change.receiving.format.is_some() { PIECE_BYTES } else { SLICE_BYTES };
    let writing = spawn_blocking(move || archive::write(&payload, piece_bytes, pieces));
    let pieces = stream::poll_fn(move |context| written.poll_recv(context)).map(Ok);
    let sending = join(
        shell.feed(&script, input, change.receiving.largest_old_file.as_ref().map(|(_, path)| path.as_str())),
        upload::send(pieces, change.receiving.format, &progress, link),
    );
    // The size of a secret says something about it.
    let (answer, sent) = if is_secret { sending.await } else { progress.shown_during(sending).await };
    let written = writing.await.unwrap_or_else(|_| Err(archive::broke_off(&tree)));
    match (judge(answer, change), written.and(sent)) {
        (Err(failed), Err(failure)) => Err(TransferFailure { failure, remedy: None, ..failed }),
        (judged, _) => judged.inspect(|()| progress.finish()),
    }
}

fn judge(answer: Result<Answer, Failure>, change: &Change) -> Result<(), TransferFailure> {
    let answer = answer.map_err(|failure| {
        let remedy = (is_cut(&failure) && change.receiving.is_resumable()).then_some(Remedy::Resume);
        TransferFailure { failure, changed_nothing: false, remedy }
    })?;
    let changed_nothing =
        matches!(answer.status, DRAFT_FAILED | CHOWN_FAILED | NOT_WRITABLE | OVERTAKEN | NO_ROOM | NOT_REUSABLE);
    let stderr = answer.stderr.text();
    let failure = match answer.status {
        0 => return Ok(()),
        OVERTAKEN => overtaken(),
        NO_ROOM => room::lacking(&String::from_utf8_lossy(&answer.stdout), change.receiving.is_secret),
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
        remedy: match answer.status {
            OVERTAKEN => Some(Remedy::PlanAgain),
            NOT_REUSABLE => Some(Remedy::SendWhole),
            _ => None,
        },
    })
}

pub fn is_cut(failure: &Failure) -> bool {
    failure.stage == Stage::Session && failure.cause == Cause::NotReady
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
