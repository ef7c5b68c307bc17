//! Lets a project follow the image tags that other resources of the operation give, which none of its inputs shows.
//!
//! The engine is done with a resource before it compares one that depends on it. An unchanged resource gives its tag too,
//! so a project also catches up after a run that ended between the two. Without the dependency the order is open, and
//! whichever comes second fails if the project has missed the image.

use std::{collections::BTreeMap, sync::Mutex};

use pulumi_rpc::Urn;
use serde_json::Value as Json;
use ssh_link::{
    base::{Cause, Failure, Stage, hint, lock, text, value},
    host::HostId,
};

#[derive(Clone)]
pub struct Tag {
    /// In its canonical spelling.
    pub name: String,
    /// `None` in a preview, for an image that is yet to be copied.
    pub id: Option<String>,
}

pub enum TagUse {
    Gives(Tag),
    Runs(Vec<Tag>),
}

/// Where a resource works.
#[derive(Clone)]
pub(super) struct Login {
    pub host: HostId,
    pub connection: Json,
    pub user: String,
}

#[derive(Default)]
pub struct Tags(Mutex<Uses>);

/// By URN.
#[derive(Default)]
struct Uses {
    given: BTreeMap<String, (Login, Tag)>,
    /// The tags that no resource had given when their project was planned.
    unfollowed: BTreeMap<String, (Login, Vec<Tag>)>,
}

impl Tag {
    pub fn is_moved_by(&self, given: &Self) -> bool {
        self.name == given.name && self.id != given.id
    }
}

impl TagUse {
    /// The input that a diff shows as changed.
    pub(super) fn input(&self) -> &'static str {
        match self {
            Self::Gives(_) => "image",
            Self::Runs(_) => "source",
        }
    }
}

impl Login {
    /// The preview of a create has no host key.
    fn may_share_a_host_with(&self, other: &Self) -> bool {
        let with_our_key = HostId { host_key: self.host.host_key.clone(), ..other.host.clone() };
        self.host.may_be(if self.connection == other.connection { &with_our_key } else { &other.host })
    }

    /// Clones share a host key, and each user can have a rootless daemon.
    fn likeness_to(&self, other: &Self) -> (bool, bool) {
        (self.connection == other.connection, self.user == other.user)
    }
}

impl Tags {
    /// Where several resources give one name, those count whose login is most like this one.
    pub(super) fn given_at(&self, login: &Login) -> Vec<Tag> {
        let uses = lock(&self.0);
        let here: Vec<_> = uses.given.values().filter(|(other, _)| other.may_share_a_host_with(login)).collect();
        let ranked: Vec<_> = here.iter().map(|(other, tag)| (other.likeness_to(login), tag)).collect();
        let is_best = |rank, name: &str| !ranked.iter().any(|(other, tag)| tag.name == name && *other > rank);
        ranked.iter().filter(|(rank, tag)| is_best(*rank, &tag.name)).map(|(_, tag)| (*tag).clone()).collect()
    }

    /// For a resource that the operation is done with. `followed` is what [`Self::given_at`] said for its plan.
    pub(super) fn note(&self, urn: &str, login: Login, tag_use: &TagUse, followed: &[Tag]) -> Result<(), Failure> {
        let mut uses = lock(&self.0);
        match tag_use {
            TagUse::Gives(tag) => drop(uses.given.insert(urn.into(), (login, tag.clone()))),
            TagUse::Runs(tags) => {
                let tags = tags.iter().filter(|tag| followed.iter().all(|given| given.name != tag.name));
                uses.unfollowed.insert(urn.into(), (login, tags.cloned().collect()));
            }
        }
        let has_missed = |(project_login, tags): &(Login, Vec<Tag>), (login, given): &(Login, Tag)| {
            tags.iter().any(|tag| tag.is_moved_by(given)) && login.may_share_a_host_with(project_login)
        };
        let pairs = uses.unfollowed.iter().flat_map(|project| uses.given.iter().map(move |image| (project, image)));
        let mut ours = pairs.filter(|(project, image)| project.0 == urn || image.0 == urn);
        let missed = ours.find(|(project, image)| has_missed(project.1, image.1));
        missed.map_or(Ok(()), |((project, _), (image, _))| Err(lacks_a_dependency(project, image)))
    }
}

fn lacks_a_dependency(project: &str, image: &str) -> Failure {
    let summary = text!(
        "the `SshCompose` {} keeps the earlier image, since it does not wait for the `SshDockerImage` {}, which moves its tag",
        value(Urn(project).name()),
        value(Urn(image).name())
    );
    Failure::new(Stage::Image, Cause::Fatal, summary)
        .hint(hint!("put the `SshDockerImage` in the `dependsOn` of the `SshCompose`, and run Pulumi again"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn login([key, machine, address, user]: [&str; 4]) -> Login {
        let host = HostId { host_key: key.into(), machine: Some(machine.to_owned()).filter(|id| !id.is_empty()) };
        Login { host, connection: address.into(), user: user.into() }
    }

    #[test]
    fn a_project_follows_the_images_of_its_own_daemon() {
        let project = ["key", "vm-1", "a", "root"];
        for (images, expected) in [
            (vec![["key", "", "b", "app"]], "0"),
            (vec![["", "vm-1", "a", "root"]], "0"),
            (vec![["other", "vm-1", "b", "root"], ["key", "vm-2", "a", "root"]], ""),
            (vec![["key", "", "b", "root"], ["key", "", "a", "app"]], "1"),
            (vec![project, ["key", "vm-1", "a", "app"]], "0"),
        ] {
            let tags = Tags::default();
            for (index, image) in images.iter().enumerate() {
                let tag = Tag { name: "app:dev".into(), id: Some(index.to_string()) };
                assert!(tags.note(&index.to_string(), login(*image), &TagUse::Gives(tag), &[]).is_ok());
            }
            let ids: String = tags.given_at(&login(project)).into_iter().filter_map(|tag| tag.id).collect();
            assert_eq!(ids, expected, "{images:?}");
        }
    }
}
