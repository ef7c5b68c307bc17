//! What a release knows about Docker Compose: deploying a project, seeing whether it runs, and taking it down.

mod deployed;
mod failures;

use std::{collections::BTreeMap, sync::Mutex};

use futures_util::future::BoxFuture;

pub use self::deployed::{Deployed, TaggedImage};
pub(super) use self::failures::{explain, what_runs};
use super::{command::exporting, files::Tree};
use crate::{
    base::{Failure, Stage, Text, hint, lock, random_name, text, value},
    host::{
        HostClient, HostId,
        journal::Claimant,
        needs_sh,
        shell::{
            Answer,
            script::{HAS, trimmed, word},
        },
    },
};

const DOCKER: &str = include_str!("docker.sh");
const ACTIVATION: [&str; 7] = [
    DOCKER,
    include_str!("model.sh"),
    include_str!("networks.sh"),
    include_str!("sidecars.sh"),
    include_str!("health.sh"),
    include_str!("deploy.sh"),
    include_str!("go_back.sh"),
];
const MODEL: &str = include_str!("model.awk");
const USUAL_FILES: [&str; 4] = ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"];
const COMPOSE_FILE: &str = "COMPOSE_FILE";

/// How Compose is run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Project {
    pub files: Vec<String>,
    pub name: Option<String>,
    pub profiles: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub health_seconds: u32,
}

/// The instances that have deployed a project in this process, the latest last. Each user has a journal of their own.
#[derive(Default)]
pub struct ProjectOwners(Mutex<Vec<Owner>>);

struct Owner {
    host: HostId,
    project: String,
    instance: String,
    container_ids: Vec<String>,
}

impl ProjectOwners {
    pub fn note(&self, claimant: &Claimant, deployed: &Deployed) {
        let (host, instance) = (claimant.host.clone(), claimant.holder.instance.clone());
        let (project, container_ids) = (deployed.project.clone(), deployed.container_ids.clone());
        lock(&self.0).push(Owner { host, project, instance, container_ids });
    }

    /// Their ids tell whether they are on the same daemon, which a host key does not.
    fn containers_of_successors(&self, claimant: &Claimant, project: &str) -> Vec<String> {
        let owners = lock(&self.0);
        let namesakes =
            owners.iter().rev().filter(|owner| owner.project == project && owner.host.may_be(&claimant.host));
        let successors = namesakes.take_while(|owner| owner.instance != claimant.holder.instance);
        successors.flat_map(|owner| owner.container_ids.clone()).collect()
    }
}

impl Project {
    /// A file outside `source` may come from another resource.
    pub fn check_files_in(&self, tree: &Tree) -> Result<(), Failure> {
        for (index, file) in self.files.iter().enumerate() {
            let names: Vec<_> = file.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
            if !file.starts_with('/') && !names.contains(&"..") && !tree.leads_to(&names.join("/")) {
                let problem = text!("names {}, which is not among the files of `source`", value(file));
                return Err(Failure::input(&format!("files[{index}]"), problem).hint(hint!(
                    "give the path from the top of `source`, and check that `exclude` does not cover it"
                )));
            }
        }
        let may_be_named = self.environment.contains_key(COMPOSE_FILE) || tree.leads_to(".env");
        if self.files.is_empty() && !may_be_named && !USUAL_FILES.iter().any(|name| tree.leads_to(name)) {
            return Err(failures::no_compose_file());
        }
        Ok(())
    }

    /// Defines `run_docker`. Only Docker gets the variables, so none of them can change what a script does.
    fn running_docker(&self) -> String {
        let (exports, docker) = exporting(&self.environment, "docker");
        // We remove them ourselves, once the release has succeeded.
        let orphans = "export COMPOSE_IGNORE_ORPHANS=true COMPOSE_REMOVE_ORPHANS=false";
        format!("run_docker() (\nset -- $shield {docker} \"$@\"\n{exports}{orphans}\nexec \"$@\"\n)")
    }

    /// `root` is absolute.
    fn choosing(&self, root: &str) -> String {
        let lines = |option: &str, values: &[String]| -> String {
            values.iter().flat_map(|value| ["--", option, "=", value, "\n"]).collect()
        };
        let options = lines("project-name", self.name.as_slice()) + &lines("profile", &self.profiles);
        let flag = |is_set: bool| if is_set { "yes" } else { "" };
        format!(
            "root={} options={} file_options={} is_named={} sets_compose_file={} health_seconds={}\n{}",
            word(root),
            word(&options),
            word(&lines("file", &self.files)),
            flag(self.name.is_some()),
            flag(self.environment.contains_key(COMPOSE_FILE)),
            self.health_seconds,
            self.running_docker()
        )
    }

    /// Defines what release.sh needs. Each release comes with its folder.
    pub(super) fn functions(&self, root: &str, (earlier, earlier_root): (&Self, &str), deployed: &Deployed) -> String {
        // Going back gets no less time than the release had.
        let earlier = Self { health_seconds: earlier.health_seconds.max(self.health_seconds), ..earlier.clone() };
        format!(
            "{}model_program={} earlier_project={} servers={} attempt={}\nuse_new() {{\n{}\n}}\nuse_earlier() {{\n{}\n}}",
            ACTIVATION.map(trimmed).concat(),
            word(&trimmed(MODEL)),
            word(&deployed.project),
            word(&deployed.running.join(" ")),
            random_name(),
            self.choosing(root),
            earlier.choosing(earlier_root)
        )
    }

    async fn ask(&self, host: &HostClient, script: &str) -> Result<Answer, Failure> {
        let asking = async {
            let mut shell = host.shell().await?.ok_or_else(|| needs_sh("`SshCompose`"))?;
            let script = format!("{HAS}\n{}{}\n{script}", trimmed(DOCKER), self.running_docker());
            let answer = shell.ask_in_journal(&script).await;
            host.give_back(shell);
            answer
        };
        host.run_unless_interrupted(Stage::Release, asking).await
    }

    /// What is wrong with each service that does not run as it was left.
    pub async fn problems(&self, host: &HostClient, deployed: &Deployed) -> Result<Vec<Text>, Failure> {
        let tags =
            deployed.images.iter().map(|(service, image)| format!("{}) tag={} ;;\n", word(service), word(&image.name)));
        let listing = format!(
            r#"has docker || exit 0
found=$(containers {}) || exit
print_state() {{
case $service in {}*) tag= ;; esac
[ -z "$tag" ] || tag=$(run_docker image inspect --format '{{{{.Id}}}}' "$tag" 2>/dev/null)
! is_up || [ -z "$(owner_of_lost_network)" ] || state=without-network
echo "$service $state $code $health $image $tag"
}}
for_each "$found" print_state"#,
            word(&deployed.project),
            tags.collect::<String>()
        );
        let answer = self.ask(host, &listing).await?;
        if answer.status != 0 {
            return Err(failures::no_daemon().quoting("host says", &answer.stderr.text()));
        }
        Ok(deployed.problems_in(&String::from_utf8_lossy(&answer.stdout)))
    }

    /// Removes the containers and networks of `projects`, unless another resource has deployed one of them since.
    pub fn take_down<'f>(
        &'f self,
        host: &'f HostClient,
        claimant: &'f Claimant<'_>,
        owners: &'f ProjectOwners,
        projects: &'f [String],
    ) -> BoxFuture<'f, Result<(), Failure>> {
        const TAKEN_OVER: u32 = 3;
        let words = |ids: Vec<String>| ids.iter().map(|id| word(id)).collect::<Vec<_>>().join(" ");
        Box::pin(async move {
            for project in projects {
                let script = format!(
                    r#"for id in {}; do ! run_docker container inspect "$id" >/dev/null 2>&1 || exit 0; done
project={} owner=; [ -z "$j_dir" ] || read -r _ owner 2>/dev/null <"$j_dir/project.$project"
case $owner in '' | {}) ;; *) exit {TAKEN_OVER} ;; esac
if has docker; then take_down "$project" || exit 1; let_go_of_images "$project"; fi
[ -z "$j_dir" ] || rm -f "$j_dir/project.$project""#,
                    words(owners.containers_of_successors(claimant, project)),
                    word(project),
                    claimant.holder.instance
                );
                let answer = self.ask(host, &script).await?;
                match answer.status {
                    0 => {}
                    TAKEN_OVER => host.reporter().info(&text!(
                        "the project {} stays, since another resource has deployed it since",
                        value(project)
                    )),
                    _ => {
                        let mut failure = failures::no_daemon().quoting("host says", &answer.stderr.text());
                        failure.summary = text!("Compose could not take the project {} down", value(project));
                        return Err(failure);
                    }
                }
            }
            Ok(())
        })
    }
}
