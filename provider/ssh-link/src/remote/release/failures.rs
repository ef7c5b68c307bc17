//! The words for a release that has failed: why it did, and what runs now.

use super::{
    Activation,
    report::{Part, Report, quoting_the_end},
};
use crate::{
    base::{Cause, Failure, Hint, Secrets, Stage, Text, hint, quote, text},
    remote::{compose, files::unstored},
};

/// Why the new release does not run.
pub fn cause(activation: &Activation, report: &Report, stderr: &str) -> Failure {
    if let Some(part) = report.part("uncommitted") {
        return quoting_the_end(
            unstored("the host could not put the files in place", part.text),
            &"host says".into(),
            part.text,
        );
    }
    if report.has("stopped") {
        return Failure::new(
            Stage::Release,
            Cause::Fatal,
            "something on the host stopped the release, as a shutdown does",
        )
        .hint(run_again());
    }
    match activation {
        Activation::Compose(_) => compose::explain(report.halves().0, stderr),
        Activation::Command { .. } => {
            let status = quote(report.part("failed").map(|part| part.word(0)).unwrap_or_default());
            let failure = Failure::new(Stage::Release, Cause::Fatal, text!("`activate` exited with status {}", status))
                .hint(hint!("mend what the output names, in the files or in `activate`, and run Pulumi again"));
            quoting_the_end(quoting_the_end(failure, &"stdout".into(), report.stdout), &"stderr".into(), stderr)
        }
    }
}

pub fn cut_short() -> Failure {
    Failure::new(Stage::Release, Cause::Fatal, "the release was cut short, as when the host reboots").hint(run_again())
}

fn run_again() -> Hint {
    hint!(
        "run Pulumi again, which starts the release afresh. If `activate` reboots the host, leave that to an `SshCommand`"
    )
}

pub fn no_journal() -> Failure {
    Failure::new(
        Stage::Release,
        Cause::Fatal,
        "the host has no writable place for the journal, which keeps the earlier files",
    )
    .evidence("nothing was changed")
    .hint(hint!("let this user write to their home or to /var/tmp, or set `sudo: true`"))
}

/// Adds how going back went. `earlier` hides the secrets of the earlier release, which the log knows nothing of.
pub fn with_outcome(mut failure: Failure, activation: &Activation, report: &Report, earlier: &Secrets) -> Failure {
    let back = report.halves().1;
    if back.is_empty() || report.has("went-back") {
        let has = |name| back.iter().any(|part| part.name == name);
        return failure.evidence(match activation {
            _ if back.is_empty() => "no file was changed",
            Activation::Command { .. } if has("nothing-ran") => {
                "the new files are gone again, and there were no earlier ones"
            }
            Activation::Command { .. } => "the earlier files are back, and `activate` has succeeded with them",
            Activation::Compose(_) if has("untouched") => "no container was touched, and the files are as they were",
            Activation::Compose(_) if has("nothing-ran") => "there was no earlier release, so no container is left",
            Activation::Compose(_) => "the earlier release runs again, with its files, variables and images",
        });
    }
    failure.summary = text!("{}, and going back failed too", &failure.summary);
    let hidden = |line: &Text| quote(&line.render(earlier));
    let lines = trouble_going_back(activation, back);
    failure.evidence.extend(lines.iter().map(|line| text!("going back: {}", hidden(line))));
    match back.iter().find(|part| matches!(part.name, "now" | "not-undone")) {
        Some(part) if part.name == "now" => failure.evidence.extend(compose::what_runs(part.text)),
        Some(_) => failure.evidence.push("now: some files are of the earlier release and some of the new one".into()),
        None => failure.evidence.push("now: the earlier files are in place, but they are not activated".into()),
    }
    failure.extend_hint(
        ".\n  ",
        hint!("The next `up` deploys what the program then has, even if that is the earlier release"),
    )
}

fn trouble_going_back(activation: &Activation, back: &[Part]) -> Vec<Text> {
    let printed = back[0].text;
    if matches!(activation, Activation::Compose(_)) && back.iter().all(|part| part.name != "not-undone") {
        let failure = compose::explain(&back[1..], printed);
        return [&failure.summary].into_iter().chain(failure.grounds()).cloned().collect();
    }
    quoting_the_end(Failure::new(Stage::Release, Cause::Fatal, ""), &"output".into(), printed).said.clone()
}
