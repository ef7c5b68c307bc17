//! What a release has left running, and how the host differs from that.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    base::{Text, text, value},
    spec::ImageReference,
};

/// This is stored state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Deployed {
    pub project: String,
    /// A service is here once for each of its containers.
    pub running: Vec<String>,
    /// By service, for those that name their image by a tag.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub images: BTreeMap<String, TaggedImage>,
    #[serde(skip)]
    pub container_ids: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct TaggedImage {
    /// In its canonical spelling.
    pub name: String,
    pub id: String,
}

impl Deployed {
    /// `words` gives what deploy.sh has reported under a name.
    pub(crate) fn reported(words: impl Fn(&str) -> Vec<String>) -> Option<Self> {
        let tagged = |words: &[String]| {
            let [service, reference, id] = words else { return None };
            let name = ImageReference::parse(reference).ok()?.name.filter(|_| !reference.contains('@'))?;
            Some((service.clone(), TaggedImage { name: name.canonical(), id: id.clone() }))
        };
        Some(Self {
            project: words("project").pop()?,
            running: words("running"),
            container_ids: words("containers"),
            images: words("images").chunks(3).filter_map(tagged).collect(),
        })
    }

    /// Each line of `listing` has a container's service, state, exit status, health and image, and the image that the
    /// service's tag names now, if any.
    pub(super) fn problems_in(&self, listing: &str) -> Vec<Text> {
        let containers: Vec<Vec<_>> = listing.lines().map(|line| line.split_whitespace().collect()).collect();
        let mut expected: BTreeMap<&str, usize> = BTreeMap::new();
        self.running.iter().for_each(|service| *expected.entry(service).or_default() += 1);
        let problem = |(service, count): (&str, usize)| {
            let own = || containers.iter().filter(|fields| fields.first() == Some(&service));
            let problem = own().find_map(|fields| match fields[1..] {
                ["running", _, "unhealthy", ..] => Some("is unhealthy"),
                ["running", ..] => None,
                ["without-network", ..] => Some("has lost the network that it shares with another container"),
                ["restarting", ..] => Some("keeps restarting"),
                _ => Some("is stopped"),
            });
            let problem = problem.or((own().count() < count).then_some("lacks a container"))?;
            Some(text!("{} {}", value(service), problem))
        };
        let outdated = self.images.iter().filter(|(service, released)| {
            containers.iter().any(|fields| match fields[..] {
                [own, _, _, _, image, tagged] => own == *service && (tagged != image || tagged != released.id),
                _ => false,
            })
        });
        let outdated = outdated.map(|(service, _)| text!("the tag of {} names another image", value(service)));
        expected.into_iter().filter_map(problem).chain(outdated).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Secrets;

    #[test]
    fn a_refresh_names_each_service_that_does_not_run_as_it_was_left() {
        let running = ["web", "web", "import"].map(String::from).into();
        let images = [("web".into(), TaggedImage { name: "app:dev".into(), id: "a".into() })].into();
        let deployed = Deployed { project: "shop".into(), running, images, container_ids: Vec::new() };
        for (listing, expected) in [
            ("web running 0 healthy\nweb running 0 starting\nimport running 0 -", ""),
            ("web running 0 -\nweb running 0 -\nimport exited 0 -\nmigrate exited 1 -", "import is stopped"),
            (
                "web running 0 -\nweb running 0 -\nimport without-network 0 -",
                "import has lost the network that it shares with another container",
            ),
            ("web running 0 -\nweb exited 0 -\nimport exited 1 -", "import is stopped, web is stopped"),
            (
                "web running 0 unhealthy\nweb running 0 -\nimport restarting 1 -",
                "import keeps restarting, web is unhealthy",
            ),
            ("web running 0 - a a\nweb running 0 - b \nimport running 0 - b c", ""),
            ("web running 0 - a a\nweb running 0 - b a\nimport running 0 -", "the tag of web names another image"),
            ("web running 0 - b b\nweb running 0 - b b\nimport running 0 -", "the tag of web names another image"),
            ("web running 0 -", "import lacks a container, web lacks a container"),
        ] {
            assert_eq!(Text::join(deployed.problems_in(listing), ", ").render(&Secrets::default()), expected);
        }
    }
}
