//! The script that stages a change for a release: it makes the drafts, and leaves the rest as scripts in the journal.
//!
//! | script | what it does |
//! | --- | --- |
//! | `commit` | Keeps the old files, and puts the drafts in their places. |
//! | `finish` | Removes old folders, once the release has succeeded. A container may have one mounted until then. |
//! | `undo` | Takes a commit back. |
//! | `discard` | Takes back what was done before the commit. |

use super::{
    change::{Change, DRAFT_FAILED, OVERTAKEN, all_of, removing},
    paths,
    survey::{Present, Survey},
    undo::{self, Undo},
};
use crate::host::shell::script::{in_batches, in_groups, trimmed, word};

/// Where a release wants its files staged.
pub struct Step<'a> {
    /// The name of the undo log in the journal.
    pub log: &'a str,
    /// The name of a new folder in that.
    pub name: &'a str,
    /// If the host has every file already, nothing is staged.
    pub is_only_for_changes: bool,
}

pub struct Staging<'a> {
    pub step: &'a Step<'a>,
    pub survey: &'a Survey,
    pub root: &'a str,
    /// Makes the resource's claim what it was before.
    pub unclaiming: String,
    /// Runs first.
    pub preparing: String,
}

impl Staging<'_> {
    pub fn script(&self, change: &Change, base: &str) -> String {
        let undo = Undo { plan: change.plan, wanted: change.wanted, survey: self.survey, prefix: &change.prefix };
        let (late, early) = change.plan.removals.iter().partition::<Vec<_>, _>(|(path, present)| {
            let is_replaced = |path: &str| change.wanted.get(path).is_some_and(|entry| !entry.kind.is_folder());
            **present == Present::Folder && !paths::above(path).chain([path.as_str()]).any(is_replaced)
        });
        let writing = |name: &str, text: &str| format!(r#"put {} >"$step/{name}""#, word(text));
        let script = |name, text: String| writing(name, &format!(". \"$step/functions\"\n{text}\n"));
        let locked = |name, body: String| {
            script(name, format!("work() {{\n{body}\n}}\nregardless work {}", change.journal.topics))
        };
        let folders = in_batches("rmdir 2>/dev/null", change.plan.folders.iter().rev().map(|folder| word(folder)));
        let unmaking = format!("{}\n{}", folders.join("\n"), self.unclaiming);
        // The claim is made before the commit only together with folders.
        let discarding =
            format!("{}\n{}", change.discarding_drafts(), if folders.is_empty() { ":" } else { &unmaking });
        let undoing = undo.undoing().iter().map(|line| format!("({line}) || failed=1")).collect();
        let undoing = format!(
            "failed=0\n{}\n{}\n{unmaking}\n({}) 2>/dev/null\nreturn $failed",
            in_groups(undoing),
            change.dropping_drafts(),
            change.syncing()
        );
        let mut files = vec![
            r#"mkdir -p "$step" && true >"$step/news""#.into(),
            writing("functions", &(change.functions() + &trimmed(undo::FUNCTIONS))),
            writing("changed", &undo.changed_paths(self.root)),
            locked("discard", discarding),
            locked("undo", undoing),
        ];
        files.extend(
            (!late.is_empty()).then(|| locked("finish", format!("(\n{}\n) 2>/dev/null", in_groups(removing(&late))))),
        );
        // It gets its name once the drafts are whole.
        files.push(script("pending", committing(change, &undo, &early)));
        let Step { log, name, .. } = self.step;
        format!(
            r#"{}
step=$j_dir/{log}/{name}
{}
(umask 077; {}) && {{ ! is_overtaken || (exit {OVERTAKEN}); }} && {} && mv "$step/pending" "$step/commit" && exit
status=$?
{}
[ ! -e "$step/pending" ] || (. "$step/discard")
rm -rf "$step"; rmdir "${{step%/*}}" 2>/dev/null
exit $status"#,
            change.preparing(base),
            self.preparing,
            all_of(&files, DRAFT_FAILED),
            change.making_drafts(),
            change.dropping_drafts(),
        )
    }
}

/// The log lists the step once all that `undo` needs is on the disk, and before anything changes.
fn committing(change: &Change, undo: &Undo, removals: &[(&String, &Present)]) -> String {
    let marking_the_first = if undo.has_earlier_files() { ":" } else { r#"true >"$log/first""# };
    format!(
        r#"{}
keep_and_commit() {{
log=${{step%/*}}
{}
sync_kept && {{ [ -e "$log/steps" ] || {marking_the_first}; }} && echo "${{step##*/}}" >>"$log/steps" || exit {DRAFT_FAILED}
checked_sync "$log/steps" "$log" "$j_dir" && commit
}}
j_alone {OVERTAKEN} keep_and_commit {}; status=$?
{}
[ $status = 0 ] || exit $status
{}"#,
        change.committing(removals),
        all_of(&undo.keeping(), DRAFT_FAILED),
        change.journal.topics,
        change.dropping_drafts(),
        change.syncing()
    )
}
