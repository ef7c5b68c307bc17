//! The words for what the scripts report about a project.

use super::super::release::{Part, quoting_the_end};
use crate::base::{Cause, Failure, Hint, Stage, Text, hint, own, quote, text, value};

fn failure(summary: impl Into<Text>) -> Failure {
    Failure::new(Stage::Release, Cause::Fatal, summary)
}

pub fn no_compose_file() -> Failure {
    Failure::input("source", "has no compose file")
        .hint(hint!("put a compose.yaml at the top of that folder, or name the file in `files`"))
}

pub fn no_daemon() -> Failure {
    failure("Docker on the host does not answer this user").hint(hint!(
        "set `sudo: true` if Docker's socket is closed to this user. If Docker is not running, start it, or wait for it with \
         `until: { docker: true }`"
    ))
}

/// Why a project did not come up. `printed` is what Compose said meanwhile.
pub fn explain(parts: &[Part], printed: &str) -> Failure {
    let mend = || hint!("mend what Compose names, and run Pulumi again");
    let services: Vec<_> = parts.iter().filter(|part| part.name == "service").collect();
    if let Some(first) = services.first() {
        let mut failed = failure(what_went_wrong(first)).hint(advice_on(first));
        for part in parts.iter().filter(|part| matches!(part.name, "service" | "health-check")).take(6) {
            let label = if part.name == "service" { "" } else { " (health check)" };
            failed = quoting_the_end(failed, &text!("{}{}", value(part.word(0)), label), part.text);
        }
        return services[1..].iter().fold(failed, |failed, part| failed.evidence(what_went_wrong(part)));
    }
    let failed = match parts.first().map(|part| (part.name, part.word(0))).unwrap_or_default() {
        ("no-compose-file", _) => no_compose_file(),
        ("no-compose", _) => Failure::input("connection", "leads to a host that has no `docker compose`").hint(hint!(
            "install Docker and its Compose plugin with a command that this resource depends on. The package is \
             `docker-compose` on Debian 13, `docker-compose-v2` on Ubuntu, and `docker-compose-plugin` from Docker"
        )),
        ("no-daemon", _) => no_daemon(),
        ("name-taken", project) => {
            let problem = text!("is not set, and the host has a project named {} from another folder", value(project));
            Failure::input("project", problem)
                .hint(hint!("set `project` to another name to run beside that one, or to this name to take its place"))
        }
        ("network-in-use", network) => failure(text!(
            "the network {} has to be made again for its settings, and the container {} is on it, which is no service of this project",
            value(network),
            value(parts[0].word(1))
        ))
        .hint(hint!("take that container off with `docker network disconnect`, and connect it again after the release")),
        ("owner-stopped", service) => failure(text!(
            "the service {} uses the network of the container {}, which does not run and is no service of this project",
            value(service),
            value(parts[0].word(1))
        ))
        .hint(hint!("start that container, or have this resource depend on the one that does")),
        ("not-valid", _) => Failure::input("source", "has a project that Compose refuses").hint(mend()),
        ("not-created", _) => failure("Compose could not create the containers").hint(mend()),
        ("no-image", _) => failure("Compose could not pull or build an image").hint(hint!(
            "mend what Compose names. An image has to be on the host, as `SshDockerImage` puts it there, or in a registry \
             to which the host is logged in"
        )),
        _ => failure("Compose could not start the project").hint(mend()),
    };
    let lines: Vec<_> = printed.lines().filter(|line| !is_progress(line)).collect();
    quoting_the_end(failed, &"Compose says".into(), &lines.join("\n"))
}

/// Such as `Container shop-web-1  Created`. The status has shown those.
fn is_progress(line: &str) -> bool {
    matches!(line.split_whitespace().collect::<Vec<_>>()[..], ["Container" | "Network" | "Volume", _, _])
}

/// The part's words are a service, and its container's state, exit status, health and count of restarts.
fn what_went_wrong(part: &Part) -> Text {
    let how = match (part.word(1), part.word(3), part.word(4)) {
        ("running", "unhealthy", _) => "is unhealthy".into(),
        ("running", "starting", "0") => "did not turn healthy within `healthSeconds`".into(),
        ("running", _, "0") => "did not finish within `healthSeconds`".into(),
        ("running", ..) => "has ended and was restarted".into(),
        ("exited" | "restarting", ..) => text!("ended with status {}", quote(part.word(2))),
        (state, ..) => text!("is {}, and does not run", quote(state)),
    };
    text!("the service {} {}", value(part.word(0)), how)
}

fn advice_on(part: &Part) -> Hint {
    match (part.word(1), part.word(2), part.word(4)) {
        ("exited", "0", _) => hint!(
            "if this service is meant to end, give it `restart: \"no\"`, and disable its health check if it has one"
        ),
        ("running", _, "0") if part.word(3) == "-" => hint!(
            "if it just takes longer, raise `healthSeconds`. If it is a server, take away its `restart: \"no\"`, which \
             declares that it ends"
        ),
        ("running", _, "0") => hint!(
            "mend what its log names. If it only needs longer, raise `healthSeconds`, and the `start_period` of its health check"
        ),
        ("running" | "restarting", ..) => hint!(
            "mend what its log names. If it only restarts until another service is ready, give it `depends_on` with a `condition`"
        ),
        _ => hint!("mend what its log names, and run Pulumi again"),
    }
}

/// Each line of `listing` has a service, its state, exit status and health, which release its image is from, and that image.
pub fn what_runs(listing: &str) -> Vec<Text> {
    let describe = |line: &str| {
        let [service, state, code, health, release, image] = line.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let state = match (state, health) {
            ("running", "-") => "runs".into(),
            ("running", health) => text!("runs and is {}", quote(health)),
            ("exited", _) => text!("has ended with status {}", quote(code)),
            ("created", _) => "is not started".into(),
            (state, _) => text!("is {}", quote(state)),
        };
        let id = own(format!("{:.12}", image.trim_start_matches("sha256:")));
        Some(text!("now: {} {}, with the {} image {}", value(service), state, quote(release), id))
    };
    let lines: Vec<_> = listing.lines().filter_map(describe).collect();
    if lines.is_empty() { vec!["now: the project has no container".into()] } else { lines }
}
