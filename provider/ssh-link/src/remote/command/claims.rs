//! A command's claim on its `delete`, and when that keeps another command's `delete` from running.
//!
//! Pulumi creates a renamed or replaced resource before it deletes the old one, whose `delete` would then undo the work.

use crate::{
    base::{Failure, Stage, digest},
    host::{
        HostClient,
        journal::{Claim, ClaimKind, Claimant, Fields, Holder, Origin, damaged_claim},
        shell::{Shell, script::word},
    },
};

const KIND: ClaimKind = ClaimKind::Command;

/// What a command would undo. The journal gets only digests of the first two.
pub struct CommandClaim {
    /// The `delete` and its surroundings, if there is one.
    pub delete: Option<String>,
    pub create: String,
    /// The resource's, for messages.
    pub name: String,
}

/// The command whose work a `delete` would undo.
pub struct Successor {
    pub name: String,
    pub is_in_another_stack: bool,
}

pub(super) enum Verdict {
    Skip(Successor),
    /// A command with the same `delete` is running for an operation that has died.
    Wait,
    /// This script removes what says that the work is there.
    Run(String),
}

impl CommandClaim {
    pub fn of(&self, holder: &Holder) -> Claim {
        Claim::new(KIND, holder, self.summary())
    }

    pub(super) fn undoing(&self) -> Option<String> {
        self.delete.as_ref().map(|delete| digest([delete])[..32].to_owned())
    }

    pub(super) fn summary(&self) -> String {
        let (delete, create) = (self.undoing().unwrap_or_default(), digest([&self.create]));
        format!("delete={delete} create={} name={}", &create[..32], hex::encode(&self.name))
    }

    /// Notes the claim in this process, and returns the script that records it. That lists the commands with the same
    /// `delete` which ours came `after`, and those that have ever been in the program `beside` it.
    pub(super) fn make(&self, claimant: &Claimant) -> String {
        let holder = &claimant.holder;
        claimant.note(self.of(holder));
        let Some(delete) = self.undoing() else { return holder.releasing() };
        let is_alike = |claim: &Claim| Fields::parse(&claim.summary).get("delete") == delete;
        let beside: Vec<_> =
            claimant.others(KIND, &[]).into_iter().filter(is_alike).map(|claim| claim.holder.instance).collect();
        let summary = format!(r#"{}" $j_relations""#, word(&self.summary()));
        format!("j_relate {delete} {} {}; {}", holder.instance, beside.join(" "), holder.claiming(KIND, &summary, ""))
    }

    /// For a command that counts as having run, and is not run.
    pub async fn record(&self, claimant: &Claimant<'_>, host: &HostClient) -> Result<(), Failure> {
        host.run_unless_interrupted(Stage::Command, ask(host, &self.make(claimant))).await
    }

    /// For a command that leaves without running its `delete`. The result of an earlier try at that goes too, and so does
    /// that of a failed update.
    pub async fn release(claimant: &Claimant<'_>, host: &HostClient, has_failed: bool) -> Result<(), Failure> {
        claimant.release();
        let Holder { resource, .. } = &claimant.holder;
        let is_ours = if has_failed { ":" } else { r#"[ -n "$j_undoes" ]"# };
        let script = format!(
            r#"{}; j_read_run "$j_dir/run.{resource}" && {is_ours} && ! j_is_alive "$j_runner" && j_forget_run {resource}"#,
            claimant.leaving()
        );
        host.run_unless_interrupted(Stage::Command, ask(host, &script)).await
    }

    /// Ours stops counting first, or two commands that leave at once would each leave the `delete` to the other.
    pub(super) async fn judge(&self, claimant: &Claimant<'_>, shell: Option<&mut Shell>) -> Result<Verdict, Failure> {
        claimant.release();
        let (mut in_journal, mut runs) = (Vec::new(), Vec::new());
        if let Some(shell) = shell {
            let instance = &claimant.holder.instance;
            let leaving = format!(
                r#"for file in "$j_dir"/claim.command.*.{instance}; do [ ! -e "$file" ] || echo leaving >>"$file" || rm -f "$file"; done"#
            );
            let listing = r#"for file in "$j_dir"/run.*; do j_describe_run "$file"; done"#;
            let script = format!(
                "[ -z \"$j_dir\" ] || {{ {leaving}; {listing}; }} 2>/dev/null; printf '\\000'; j_claims command"
            );
            let printed = String::from_utf8_lossy(&shell.ask_in_journal(&script).await?.stdout).into_owned();
            let (described, claims) = printed.split_once('\0').unwrap_or_default();
            (in_journal, runs) = (Claim::all_in(KIND, claims), described.lines().map(Fields::parse).collect());
        }
        decide(&self.of(&claimant.holder), &claimant.others(KIND, &[]), &in_journal, &runs)
    }
}

async fn ask(host: &HostClient, script: &str) -> Result<(), Failure> {
    if let Some(mut shell) = host.shell().await? {
        shell.ask_in_journal(&format!("{}[ -z \"$j_dir\" ] || {{ {script}; }}", host.unconfirmed().script())).await?;
        host.give_back(shell);
    }
    Ok(())
}

fn decide(own: &Claim, known: &[Claim], in_journal: &[Claim], runs: &[Fields]) -> Result<Verdict, Failure> {
    let (ours, wanted) = (&own.holder, Fields::parse(&own.summary));
    let stored = |holder: &Holder| {
        let claim = in_journal.iter().find(|claim| claim.holder.instance == holder.instance)?;
        Some(Fields::parse(&claim.summary)).filter(|stored| stored.get("delete") == wanted.get("delete"))
    };
    let is_known = |claim: &Claim| known.iter().any(|known| known.holder.instance == claim.holder.instance);
    let unknown = in_journal.iter().filter(|claim| claim.holder.instance != ours.instance && !is_known(claim));
    let (own_record, mut voiding) = (stored(ours).unwrap_or_default(), Vec::new());
    for other in known.iter().chain(unknown) {
        let (theirs, fields, record) = (&other.holder, Fields::parse(&other.summary), stored(&other.holder));
        if !fields.has("name") {
            return Err(damaged_claim(other));
        }
        let is_replacement = theirs.resource == ours.resource;
        if fields.has("leaving") || !(is_replacement || fields.get("delete") == wanted.get("delete")) {
            continue;
        }
        let has_same_create = fields.get("create") == wanted.get("create");
        let is_in_another_stack = theirs.stack != ours.stack;
        let were_together = own_record.lists("beside", &theirs.instance)
            || record.as_ref().is_some_and(|record| record.lists("beside", &ours.instance));
        let is_later =
            other.origin == Origin::ThisOperation || (record.is_some() && !own_record.lists("after", &theirs.instance));
        // An earlier claim that this operation has not seen may be of a resource that was dropped from the state.
        let is_alive = is_in_another_stack || is_later || were_together || !other.is_in_the_journal();
        // Of two different commands that were never seen together, one has taken the other's place.
        let is_recorded = other.origin == Origin::ThisOperation || record.is_some() || own_record.has("name");
        let has_taken_over = is_recorded && !were_together && !is_in_another_stack;
        if is_replacement || (is_alive && (has_same_create || has_taken_over)) {
            return Ok(Verdict::Skip(Successor { name: name_in(&fields), is_in_another_stack }));
        }
        if !is_alive && has_same_create {
            voiding.push(theirs.releasing());
        }
    }
    // These are commands whose results have not been delivered, and which have no claim yet.
    for run in
        runs.iter().filter(|run| run.get("delete") == wanted.get("delete") && run.get("resource") != ours.resource)
    {
        if run.get("stack") != ours.stack {
            if run.get("create") == wanted.get("create") && (run.has("alive") || run.get("status") == "0") {
                return Ok(Verdict::Skip(Successor { name: name_in(run), is_in_another_stack: true }));
            }
        } else if known.iter().all(|claim| claim.holder.resource != run.get("resource")) {
            if run.has("alive") && !run.has("status") {
                return Ok(Verdict::Wait);
            }
            voiding.push(format!("j_forget_run {}", word(run.get("resource"))));
        }
    }
    Ok(Verdict::Run(voiding.join("\n")))
}

fn name_in(fields: &Fields) -> String {
    String::from_utf8_lossy(&hex::decode(fields.get("name")).unwrap_or_default()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(stack: &str, name: &str, create: &str, delete: &str) -> Claim {
        let wanted = CommandClaim { delete: Some(delete.into()), create: create.into(), name: name.into() };
        wanted.of(&Holder::new(stack, &format!("{stack}{name}"), name))
    }

    fn stored(claim: &Claim, more: &str) -> Claim {
        Claim { origin: Origin::Journal("/j".into()), summary: format!("{} {more}", claim.summary), ..claim.clone() }
    }

    fn verdict(known: &[Claim], in_journal: &[Claim], runs: &[Fields]) -> &'static str {
        match decide(&claim("dev", "old", "up", "down"), known, in_journal, runs) {
            Ok(Verdict::Skip(_)) => "skip",
            Ok(Verdict::Wait) => "wait",
            Ok(Verdict::Run(voiding)) => {
                if voiding.is_empty() {
                    "run"
                } else {
                    "void and run"
                }
            }
            Err(_) => "fail",
        }
    }

    #[test]
    fn which_claims_keep_a_delete_from_running() {
        let own = claim("dev", "old", "up", "down");
        let [twin, edited, unrelated] = [("up", "down"), ("up -d", "down"), ("up", "stop")]
            .map(|(create, delete)| claim("dev", "new", create, delete));
        let replacement = Claim { holder: Holder { instance: "2".into(), ..own.holder.clone() }, ..unrelated.clone() };
        let made = |claim: &Claim| Claim { origin: Origin::ThisOperation, ..claim.clone() };
        let (beside_old, after_new) =
            (format!("beside={}", own.holder.instance), format!("after={}", twin.holder.instance));
        for (case, known, in_journal, expected) in [
            ("alone", vec![], vec![stored(&own, "")], "run"),
            ("renamed", vec![made(&twin)], vec![], "skip"),
            ("renamed and edited", vec![made(&edited)], vec![], "skip"),
            ("the same in an earlier run", vec![edited.clone()], vec![stored(&edited, "")], "skip"),
            ("the same under --target", vec![], vec![stored(&edited, "")], "skip"),
            ("replaced", vec![], vec![stored(&replacement, "")], "skip"),
            ("another delete", vec![made(&unrelated)], vec![stored(&unrelated, "")], "run"),
            ("a later neighbour", vec![edited.clone()], vec![stored(&edited, &beside_old)], "run"),
            ("an earlier neighbour", vec![], vec![stored(&own, &after_new), stored(&edited, "")], "run"),
            ("renamed back", vec![edited.clone()], vec![stored(&own, &after_new), stored(&edited, "")], "skip"),
            ("a neighbour without a claim", vec![edited.clone()], vec![], "run"),
            ("a twin without a claim", vec![twin.clone()], vec![], "skip"),
            ("a twin that was retained", vec![], vec![stored(&own, &after_new), stored(&twin, "")], "void and run"),
            ("a twin that is leaving", vec![], vec![stored(&twin, "leaving")], "run"),
            ("a twin whose delete was edited", vec![unrelated.clone()], vec![stored(&twin, "")], "run"),
            ("a twin in another stack", vec![], vec![stored(&claim("prod", "new", "up", "down"), "")], "skip"),
            ("a neighbour in another stack", vec![], vec![stored(&claim("prod", "new", "up -d", "down"), "")], "run"),
            ("damage", vec![], vec![Claim { summary: String::new(), ..stored(&twin, "") }], "fail"),
        ] {
            assert_eq!(verdict(&known, &in_journal, &[]), expected, "{case}");
        }
    }

    #[test]
    fn a_run_that_has_no_claim_yet() {
        for (stack, state, expected) in [
            ("dev", "alive", "wait"),
            ("dev", "status=0", "void and run"),
            ("prod", "alive", "skip"),
            ("prod", "status=0", "skip"),
            ("prod", "status=1", "run"),
        ] {
            let Claim { holder, summary, .. } = claim(stack, "new", "up", "down");
            let run = Fields::parse(&format!("resource={} stack={} {summary} {state}", holder.resource, holder.stack));
            assert_eq!(verdict(&[], &[], &[run]), expected, "{stack} {state}");
        }
    }
}
