//! A release: new files and their activation, of which the host keeps both or neither.
//!
//! The files are staged as drafts. Then one run, which needs no link, commits them, activates them, and goes back if that
//! fails. What going back needs is in an undo log in the journal, which stays until the engine has the result.

mod failures;
mod log;
mod report;

use futures_util::future::BoxFuture;

pub(super) use self::report::{Part, quoting_the_end};
use self::{log::Left, report::Report};
use super::{
    command::{self, Command, Identity, Printed, Role},
    compose::{Deployed, Project},
    files::{FileRecord, Files, MAX_LOSSES, MAX_PLANS, Staged, Step, Wanted, is_cut, overtaken},
};
use crate::{
    base::{Failure, Secrets, Stage, digest, random_name},
    host::{
        journal::Holder,
        shell::{
            Shell,
            script::{FORK, trimmed},
        },
    },
};

const RELEASE: &str = include_str!("release.sh");

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Activation {
    /// It runs when files have changed.
    Command { text: String, is_secret: bool },
    /// It runs every time.
    Compose(Project),
}

/// The release that the state has.
#[derive(Clone, Default)]
pub struct Earlier {
    /// Each release that succeeds gets a new one. It names the undo log.
    pub id: String,
    pub activation: Option<Activation>,
    /// Where its files are.
    pub root: String,
    pub deployed: Deployed,
    /// It may not be what runs, so there is an activation even if no file changes.
    pub is_in_doubt: bool,
}

pub struct Release<'a> {
    pub files: &'a Files<'a>,
    pub activation: &'a Activation,
    pub earlier: &'a Earlier,
}

pub struct Released {
    pub id: String,
    pub deployed: Option<Deployed>,
}

pub struct Unreleased {
    pub failure: Failure,
    /// The host may not be as it was before.
    pub is_in_doubt: bool,
}

impl From<Failure> for Unreleased {
    fn from(failure: Failure) -> Self {
        Self { failure, is_in_doubt: false }
    }
}

impl Activation {
    fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        match self {
            Self::Command { text, is_secret: true } => secrets.add_words_of(text),
            Self::Command { .. } => {}
            Self::Compose(project) => project.environment.values().for_each(|value| secrets.add_lines_of(value)),
        }
        secrets
    }
}

/// The Compose projects that a release without a result has worked on. It is waited for if it still runs.
pub async fn pending_projects(files: &Files<'_>) -> Result<Vec<String>, Failure> {
    let (left, shell) = log::tidy(files.host, &files.claimant.holder, "*").await?;
    files.host.give_back(shell);
    Ok(left.projects)
}

/// Whether the host has begun a release after the one with this `id`, and has not taken it back.
pub async fn is_superseded(files: &Files<'_>, id: &str) -> Result<bool, Failure> {
    log::has_steps(files.host, &log::name(&files.claimant.holder, id)).await
}

/// Removes the resource's undo logs and its run, once that has ended.
pub async fn forget(files: &Files<'_>) -> Result<(), Failure> {
    let (_, mut shell) = log::tidy(files.host, &files.claimant.holder, "none").await?;
    shell.ask(&format!(r#"[ -z "$j_dir" ] || j_forget_finished_run {}"#, files.claimant.holder.resource)).await?;
    files.host.give_back(shell);
    Ok(())
}

impl Release<'_> {
    /// After a failure that leaves the host in doubt, `record` covers all that we may have made there. Afterwards, call
    /// [`crate::host::HostClient::send_receipt`].
    pub fn run<'f>(
        &'f self,
        wanted: &'f Wanted<'_>,
        record: &'f mut FileRecord,
    ) -> BoxFuture<'f, Result<Released, Unreleased>> {
        Box::pin(async move {
            let (before, mut losses, mut is_in_doubt) = (record.clone(), 0, false);
            for plans in 0..MAX_PLANS {
                record.clone_from(&before);
                let step = format!("step.{}", random_name());
                let (functions, staged) = match Box::pin(self.stage(wanted, record, &step, plans == 0)).await {
                    Ok(Some(staged)) => staged,
                    Ok(None) => return Ok(Released { id: self.earlier.id.clone(), deployed: None }),
                    Err(failure) if is_cut(&failure) && losses < MAX_LOSSES => {
                        (losses, is_in_doubt) = (losses + 1, is_in_doubt || *record != before);
                        self.files.host.reporter().status(&"the connection was lost; logging in again".into());
                        continue;
                    }
                    Err(failure) => {
                        let failure = if failure.stage == Stage::Session {
                            failure.evidence("no file was changed")
                        } else {
                            failure
                        };
                        return Err(Unreleased { failure, is_in_doubt: is_in_doubt || *record != before });
                    }
                };
                let step = if staged.is_some() { step.as_str() } else { "" };
                let printed = Box::pin(self.activate(&functions, step, self.version(wanted))).await?;
                let report = Report::parse(&printed.stdout);
                if report.has("released") {
                    return Ok(self.conclude(&report, staged, record));
                }
                if !report.has("overtaken") {
                    return Err(self.failed(failures::cause(self.activation, &report, &printed.stderr), &report));
                }
            }
            Err(overtaken().into())
        })
    }

    fn log(&self) -> String {
        log::name(&self.files.claimant.holder, &self.earlier.id)
    }

    /// The result of a killed operation's `activate` is picked up. A project is looked at again, since it may have failed since.
    fn version(&self, wanted: &Wanted) -> String {
        match self.activation {
            Activation::Command { text, .. } => {
                digest([&self.earlier.id, text, wanted.path, &wanted.tree.fingerprint(wanted.modes)])
            }
            Activation::Compose(_) => random_name(),
        }
    }

    fn identity(&self, version: String) -> Identity<'_> {
        Identity { claimant: &self.files.claimant, role: Role::Release, version }
    }

    /// Returns the functions for release.sh and the staged files, or `None` if there is nothing to activate.
    async fn stage(
        &self,
        wanted: &Wanted<'_>,
        record: &mut FileRecord,
        step: &str,
        may_pick_up: bool,
    ) -> Result<Option<(String, Option<Staged>)>, Failure> {
        let (host, log) = (self.files.host, self.log());
        let (Left { is_pending, finished_run, .. }, shell) = log::tidy(host, &self.files.claimant.holder, &log).await?;
        if !shell.has_a_journal() {
            return Err(failures::no_journal());
        }
        let functions = self.functions(wanted, &shell);
        host.give_back(shell);
        let has_result = may_pick_up && is_pending && finished_run == Some(self.identity(self.version(wanted)).key());
        let is_due = is_pending || self.earlier.is_in_doubt || matches!(self.activation, Activation::Compose(_));
        let step = Step { log: &log, name: step, is_only_for_changes: has_result || !is_due };
        let staging = self.files.put_or_stage(wanted, record, Some(&step));
        let staged = host.run_unless_interrupted(Stage::Files, staging).await?;
        Ok((is_due || staged.is_some()).then_some((functions, staged)))
    }

    fn functions(&self, wanted: &Wanted, shell: &Shell) -> String {
        let own = match (self.activation, self.earlier.activation.as_ref().unwrap_or(self.activation)) {
            (Activation::Compose(new), earlier) => {
                let root = shell.account.absolute(wanted.path);
                let earlier = if let Activation::Compose(earlier) = earlier { earlier } else { new };
                let earlier_root = if self.earlier.root.is_empty() { &root } else { &self.earlier.root };
                new.functions(&root, (earlier, earlier_root), &self.earlier.deployed)
            }
            (new, earlier) => {
                let [new, earlier] = [new, earlier].map(|activation| match activation {
                    Activation::Command { text, is_secret } => {
                        command::starting(&Command { text, is_secret: *is_secret, ..Command::default() }, shell)
                    }
                    Activation::Compose(_) => ":".into(),
                });
                format!(
                    "activate() {{ fork\n{new}\n}}\ndeactivate() {{ :; }}\n\
                     reactivate() {{ [ ! -e \"$log/first\" ] || {{ report nothing-ran; return; }}; (fork\n{earlier}\n); }}"
                )
            }
        };
        let Holder { resource, instance, .. } = &self.files.claimant.holder;
        format!(
            "{FORK}\n{}\nresource={resource} instance={instance} log=$j_dir/{}\n{}{}{own}",
            shell.opening_for_another(),
            self.log(),
            trimmed(log::FUNCTIONS),
            trimmed(RELEASE)
        )
    }

    async fn activate(&self, functions: &str, step: &str, version: String) -> Result<Printed, Unreleased> {
        let in_doubt = |unfinished: command::Unfinished| {
            let outcome = if !unfinished.may_have_run {
                "no file was changed"
            } else if self.files.host.is_stopping() {
                "the host goes back to the earlier release by itself"
            } else {
                "the host finishes the release by itself, or goes back to the earlier one"
            };
            Unreleased { failure: unfinished.failure.evidence(outcome), is_in_doubt: true }
        };
        match self.run_on_host(&format!("{functions}\nrelease '{step}'"), version).await {
            // The script itself always succeeds, so something has killed it.
            Err(unfinished) if unfinished.has_failed => {
                let printed =
                    self.run_on_host(&format!("{functions}\ngo_back"), random_name()).await.map_err(in_doubt)?;
                Err(self.failed(failures::cut_short(), &Report::parse(&printed.stdout)))
            }
            ran => ran.map_err(in_doubt),
        }
    }

    async fn run_on_host(&self, script: &str, version: String) -> Result<Printed, command::Unfinished> {
        let field = if let Activation::Compose(_) = self.activation { "docker compose up" } else { "activate" };
        let (text, identity) = (&format!("{{\n{script}\nexit 0\n}} </dev/null\n"), Some(self.identity(version)));
        Command { field, text, identity, ..Command::default() }.run(self.files.host).await
    }

    fn conclude(&self, report: &Report, staged: Option<Staged>, record: &mut FileRecord) -> Released {
        if let Some(staged) = staged {
            self.files.claimant.note(staged.claim);
            *record = staged.record;
        }
        self.files.host.add_to_receipt(&format!(r#"[ -z "$j_dir" ] || rm -rf "$j_dir/{}""#, self.log()));
        Released { id: random_name(), deployed: Deployed::reported(|name| report.words(name)) }
    }

    fn failed(&self, cause: Failure, report: &Report) -> Unreleased {
        let earlier = self.earlier.activation.as_ref().map(Activation::secrets).unwrap_or_default();
        let failure = failures::with_outcome(cause, self.activation, report, &earlier);
        let failure =
            if failure.stage == Stage::Input { failure } else { failure.at(&self.files.host.session().place) };
        Unreleased { failure, is_in_doubt: report.has("stuck") }
    }
}
