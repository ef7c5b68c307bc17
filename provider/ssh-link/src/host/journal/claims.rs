//! A claim says what a resource holds on its host, so that no other resource's delete takes that away.

use std::sync::Arc;

use crate::{
    base::{Cause, Failure, Stage, digest, hint, shell, text, value},
    host::shell::script::word,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClaimKind {
    Command,
    Files,
    Image,
}

impl ClaimKind {
    pub(super) fn name(self) -> &'static str {
        ["command", "files", "image"][self as usize]
    }
}

/// Whose a claim is. Each part is a digest, and so is safe in a file's name and in a script.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Holder {
    pub(crate) stack: String,
    /// A resource shares this with its replacement, and with its own earlier attempts.
    pub(crate) resource: String,
    pub(crate) instance: String,
}

impl Holder {
    pub fn new(stack: &str, resource: &str, instance: &str) -> Self {
        let instance = if instance.is_empty() { resource } else { instance };
        let [stack, resource, instance] = [stack, resource, instance].map(|name| digest([name])[..16].to_owned());
        Self { stack, resource, instance }
    }

    pub(crate) fn file_name(&self, kind: ClaimKind) -> String {
        format!("claim.{}.{}.{}.{}", kind.name(), self.stack, self.resource, self.instance)
    }

    /// Shell code that records a claim, and removes those of the resource's earlier instances and attempts. `summary` is a
    /// word. `details` names a file that belongs to the claim.
    pub(crate) fn claiming(&self, kind: ClaimKind, summary: &str, details: &str) -> String {
        let (name, Self { resource, instance, .. }) = (self.file_name(kind), self);
        let earlier =
            format!("'claim.*.{resource}.*' 'details.{resource}.*' 'claim.*.{instance}' 'details.*.{instance}.*'");
        format!("{{ j_write {name} {summary} && j_drop {} {earlier}; }}", word(&format!("{name} {details}")))
    }

    pub(crate) fn releasing(&self) -> String {
        format!("j_drop '' 'claim.*.{0}' 'details.*.{0}.*' 'chunks.*.{0}.*' made.{0}", self.instance)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The path of its file.
    Journal(String),
    /// The engine has shown us the resource as one that the program has.
    State,
    ThisOperation,
}

#[derive(Clone, Debug)]
pub struct Claim {
    pub(crate) kind: ClaimKind,
    pub holder: Holder,
    /// One line, in a form that depends on the kind.
    pub(crate) summary: String,
    /// What is too long to be read with every claim. The journal has it in a file of its own.
    pub(crate) details: Option<Arc<str>>,
    pub(crate) origin: Origin,
    /// Whether its holder works as the same user as we do, and so has the same journal.
    pub(crate) shares_our_journal: bool,
}

impl Claim {
    pub(crate) fn new(kind: ClaimKind, holder: &Holder, summary: String) -> Self {
        Self { kind, holder: holder.clone(), summary, details: None, origin: Origin::State, shares_our_journal: true }
    }

    /// Reads what `j_claims` has printed. A file with a name that we never give is not ours to judge.
    pub(crate) fn all_in(kind: ClaimKind, listing: &str) -> Vec<Self> {
        let lines: Vec<_> = listing.split('\n').collect();
        let claim = |pair: &[&str]| {
            let parts: Vec<_> = pair[0].rsplit('/').next()?.split('.').skip(2).map(str::to_owned).collect();
            let is_a_digest = |part: &String| part.len() == 16 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
            let [stack, resource, instance] = Some(parts).filter(|all| all.iter().all(is_a_digest))?.try_into().ok()?;
            let claim = Self::new(kind, &Holder { stack, resource, instance }, pair[1].trim().to_owned());
            Some(Self { origin: Origin::Journal(pair[0].to_owned()), ..claim })
        };
        lines.chunks_exact(2).filter_map(claim).collect()
    }

    pub(crate) fn is_in_the_journal(&self) -> bool {
        matches!(self.origin, Origin::Journal(_))
    }
}

/// For a delete that cannot tell what `claim` protects.
pub fn damaged_claim(claim: &Claim) -> Failure {
    let path = if let Origin::Journal(path) = &claim.origin { path.as_str() } else { "" };
    Failure::new(Stage::Session, Cause::Fatal, "the journal on the host has a damaged claim, so nothing was removed")
        .evidence(text!("it is {}, and says what another resource still needs", value(path)))
        .hint(hint!(
            "unless another stack shares something with this resource, run this on the host and try again: rm {}",
            value(shell::quote(path))
        ))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_listing_gives_the_holders_and_passes_over_strange_names() {
        let holder = Holder::new("dev::app", "urn", "01");
        let name = holder.file_name(ClaimKind::Image);
        let claims = Claim::all_in(ClaimKind::Image, &format!("/j/{name}.bak\n x\n/a.b/{name}\n one two\n\0"));
        let [claim] = claims.as_slice() else { panic!("{claims:?}") };
        assert_eq!((&claim.holder, claim.summary.as_str()), (&holder, "one two"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(25), ..ProptestConfig::default() })]

        #[test]
        fn a_holder_is_always_safe_in_a_script(listing in r"(/j/claim\.image(\.([0-9a-f]{16}|[ -~]{16})){2,4}\n\PC*\n){0,3}") {
            for Claim { holder, .. } in Claim::all_in(ClaimKind::Image, &listing) {
                prop_assert!(hex::decode([holder.stack, holder.resource, holder.instance].concat()).is_ok());
            }
        }
    }
}
