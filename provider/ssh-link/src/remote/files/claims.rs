//! The claims on files: the paths that each resource holds, and which of them we made.

use std::collections::{BTreeMap, HashSet};

use super::{
    aspects::Aspects,
    paths,
    record::{Entry, FileRecord},
    survey::Present,
    tree::{Hash, Kind},
};
use crate::{
    base::{Failure, digest},
    host::{
        journal::{Claim, ClaimKind, Claimant, Fields, Holder, Origin, damaged_claim},
        shell::{Shell, script::word},
    },
};

pub const KIND: ClaimKind = ClaimKind::Files;

impl FileRecord {
    /// `encoded` is this record's text. The summary has `root` and the folders above it, and the details have the rest.
    pub fn claim(&self, holder: &Holder, encoded: &str) -> Claim {
        let (outline, stamp, details) = (self.stripped(false).encode(), self.stamp(), self.details_digest());
        let summary = format!("outline={outline} stamp={stamp} details={details}");
        Claim { details: Some(encoded.into()), ..Claim::new(KIND, holder, summary) }
    }

    /// The script that records the claim. The journal may have its details already.
    pub(super) fn claiming(&self, claim: &Claim, in_journal: &[Claim]) -> String {
        let (holder, digest) = (&claim.holder, self.details_digest());
        let name = details_name(holder, &digest);
        let has_them = |old: &Claim| old.holder == *holder && Fields::parse(&old.summary).get("details") == digest;
        let writing = if digest.is_empty() || in_journal.iter().any(has_them) {
            String::new()
        } else {
            format!("j_write {name} {} && ", word(&self.stripped(true).encode()))
        };
        writing + &holder.claiming(KIND, &word(&claim.summary), &name)
    }

    /// Nothing of the files' content.
    fn stripped(&self, with_details: bool) -> Self {
        let entries = self.entries.iter().filter(|(path, _)| with_details || !self.is_inside(path));
        let strip =
            |entry: &Entry| Entry { hash: Hash::default(), drift: Aspects::NONE, mode: 0, kept: None, ..*entry };
        let entries = entries.map(|(path, entry)| (path.clone(), strip(entry))).collect();
        Self { root: self.root.clone(), entries, ..self.emptied() }
    }

    fn is_inside(&self, path: &str) -> bool {
        paths::below(&self.root, path).is_some_and(|name| !name.is_empty())
    }

    /// Empty if the outline says all.
    fn details_digest(&self) -> String {
        if !self.entries.keys().any(|path| self.is_inside(path)) {
            return String::new();
        }
        let parts =
            self.entries.iter().flat_map(|(path, entry)| [path.as_str(), if entry.is_ours { "ours" } else { "" }]);
        digest(parts)[..16].to_owned()
    }

    /// Differs from the claim's if a copy has reached the host and its result has not reached the state.
    fn stamp(&self) -> String {
        digest(self.entries.iter().flat_map(|(path, entry)| [path.as_bytes(), &entry.hash]))[..16].to_owned()
    }

    /// Adds what such a copy made, and stops trusting that any file is as recorded.
    pub(super) fn catch_up_with(&mut self, claimed: &Self) {
        for (path, entry) in &claimed.entries {
            self.entries.entry(path.clone()).or_insert(*entry).is_ours |= entry.is_ours;
        }
        self.entries
            .values_mut()
            .filter(|entry| entry.kind != Kind::Parent)
            .for_each(|entry| entry.drift |= Aspects::CONTENT);
        self.was_cut_short = true;
    }
}

fn details_name(holder: &Holder, digest: &str) -> String {
    format!("details.{}.{}.{digest}", holder.resource, holder.instance)
}

/// What a change at `path` is announced under. It overlaps with the topics of the paths above and below.
pub fn topic(path: &str) -> String {
    format!("path/{}", hex::encode(format!("{}/", path.trim_end_matches('/'))))
}

/// The claims that bear on one resource's files.
#[derive(Default)]
pub struct Claims {
    others: Vec<(Claim, FileRecord)>,
    damaged: Option<Claim>,
    /// The resource's own, if its record is behind that.
    pub unrecorded: Option<FileRecord>,
}

impl Claims {
    /// Fetches the details of the claims whose roots overlap with `roots`. `None` if one of those has changed meanwhile.
    pub async fn read(
        claimant: &Claimant<'_>,
        in_journal: &[Claim],
        own: &FileRecord,
        roots: &[&str],
        shell: &mut Shell,
    ) -> Result<Option<Self>, Failure> {
        let (mut all, mut claims, mut unread) = (claimant.others(KIND, in_journal), Self::default(), Vec::new());
        let known: Vec<_> = all.iter().filter(|claim| !claim.is_in_the_journal()).cloned().collect();
        all.retain(|claim| !claim.is_in_the_journal() || known.iter().all(|known| known.summary != claim.summary));
        let is_own = |claim: &Claim| claim.holder.instance == claimant.holder.instance;
        let is_ahead = |claim: &&Claim| is_own(claim) && Fields::parse(&claim.summary).get("stamp") != own.stamp();
        all.extend(in_journal.iter().filter(is_ahead).cloned());
        let mut add = |claim: Claim, record: Option<FileRecord>| match record {
            record if is_own(&claim) => claims.unrecorded = record.or_else(|| Some(own.emptied())),
            Some(record) => claims.others.push((claim, record)),
            None if known.iter().any(|known| known.holder.instance == claim.holder.instance) => {}
            None => claims.damaged = Some(claim),
        };
        for claim in all {
            let fields = Fields::parse(&claim.summary);
            let (outline, digest) = (FileRecord::decode(fields.get("outline")), fields.get("details").to_owned());
            let is_near =
                |outline: &FileRecord| is_own(&claim) || roots.iter().any(|root| paths::overlap(root, &outline.root));
            match (&claim.origin, claim.details.clone()) {
                _ if digest.is_empty() || !outline.as_ref().is_some_and(is_near) => add(claim, outline),
                (Origin::Journal(path), _) => {
                    let folder = paths::split(path).unwrap_or_default().0;
                    let details = word(&paths::join(folder, &details_name(&claim.holder, &digest)));
                    // Details go only after their claim has changed, so with that still in place they are damaged.
                    let reading =
                        format!("cat {details} || j_claim_has {} details={} || exit\n", word(path), word(&digest));
                    unread.push((reading, digest, claim));
                }
                (_, details) => add(claim, details.as_deref().and_then(FileRecord::decode)),
            }
        }
        if !unread.is_empty() {
            let reading: String = unread.iter().flat_map(|(reading, ..)| [reading, "printf '\\000'\n"]).collect();
            let topics: Vec<_> = roots.iter().map(|root| topic(root)).collect();
            let answer = shell.ask(&format!("{reading}[ -z \"$j_dir\" ] || ! j_has_news {}", topics.join(" "))).await?;
            if answer.status != 0 {
                return Ok(None);
            }
            let mut texts = answer.stdout.split(|byte| *byte == 0).map(String::from_utf8_lossy);
            for (_, digest, claim) in unread {
                let record = texts.next().and_then(|text| FileRecord::decode(text.trim()));
                add(claim, record.filter(|record| record.details_digest() == digest));
            }
        }
        Ok(Some(claims))
    }

    /// Those of `paths` that another resource says that we made. Only root can take over what another user made.
    pub fn made_among<'a>(&self, paths: impl Iterator<Item = &'a String>, is_root: bool) -> HashSet<String> {
        let makers: Vec<_> = self.others.iter().filter(|(claim, _)| is_root || claim.shares_our_journal).collect();
        let is_made = |path: &&String| {
            makers.iter().any(|(_, other)| other.entries.get(*path).is_some_and(|entry| entry.is_ours))
        };
        paths.filter(is_made).cloned().collect()
    }

    /// The file of a claim on one of the `unwanted` files, by a resource that this operation has not seen.
    pub fn unseen_holder(&self, unwanted: &BTreeMap<String, Present>) -> Option<&str> {
        let files = || unwanted.iter().filter(|(_, present)| **present != Present::Folder);
        self.others.iter().find_map(|(claim, held)| match &claim.origin {
            Origin::Journal(file) if files().any(|(path, _)| held.entries.contains_key(path)) => Some(file.as_str()),
            _ => None,
        })
    }

    /// Takes out of `unwanted` what another resource holds. Returns what each heir does not know that we made, by its instance.
    pub fn spare(&self, unwanted: &mut BTreeMap<String, Present>) -> Result<BTreeMap<String, Vec<String>>, Failure> {
        let (mut bequests, mut held) = (BTreeMap::new(), HashSet::new());
        for (claim, heir) in &self.others {
            let shared = unwanted.keys().filter(|path| heir.entries.contains_key(*path));
            let news: Vec<_> = shared.clone().filter(|path| !heir.entries[*path].is_ours).cloned().collect();
            held.extend(shared.cloned());
            if claim.shares_our_journal && !news.is_empty() {
                bequests.insert(claim.holder.instance.clone(), news);
            }
        }
        unwanted.retain(|path, _| !held.contains(path));
        match self.damaged.as_ref().filter(|_| !unwanted.is_empty()) {
            Some(claim) => Err(damaged_claim(claim)),
            None => Ok(bequests),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn topics_overlap_as_paths_do() {
        let paths = ["/", "/a", "/a/b", "/ab", "/a\n"];
        for (one, other) in paths.into_iter().flat_map(|one| paths.map(|other| (one, other))) {
            let overlap = topic(one).starts_with(&topic(other)) || topic(other).starts_with(&topic(one));
            assert_eq!(overlap, paths::overlap(one, other), "{one} {other}");
        }
    }
}
