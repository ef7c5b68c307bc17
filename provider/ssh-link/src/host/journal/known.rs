//! The claims of the resources that the engine has shown to this process.
//!
//! A journal lacks some: those of resources that have not changed since a release without a journal, and those of another
//! user, whose journal is private.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Mutex,
};

use super::{Claim, ClaimKind, Holder, Origin};
use crate::{base::lock, host::HostId};

/// Make one for the whole process. It has one claim for each resource.
#[derive(Default)]
pub struct KnownClaims {
    claims: Mutex<HashMap<String, Known>>,
    /// The resources whose commands this process has run.
    ran: Mutex<BTreeSet<String>>,
}

struct Known {
    host: HostId,
    user: String,
    claim: Claim,
}

/// One resource, as it makes its own claim and reads those of others.
pub struct Claimant<'a> {
    pub known: &'a KnownClaims,
    pub host: HostId,
    /// Whom it works as, as far as its inputs say.
    pub user: String,
    pub holder: Holder,
    /// For a delete, this means a replacement.
    pub is_in_the_program: bool,
}

impl KnownClaims {
    /// Says that the program has the claim's resource, so that it stays.
    pub fn keep(&self, host: HostId, user: String, claim: Claim) {
        lock(&self.claims).insert(claim.holder.resource.clone(), Known { host, user, claim });
    }
}

impl Claimant<'_> {
    pub(crate) fn note(&self, claim: Claim) {
        self.known.keep(self.host.clone(), self.user.clone(), Claim { origin: Origin::ThisOperation, ..claim });
    }

    pub(crate) fn note_run(&self) {
        lock(&self.known.ran).insert(self.holder.resource.clone());
    }

    /// Shell code that drops the claim of a deleted resource. If that leaves the stack, so do the runs of killed operations:
    /// their commands never reached the state, so they get no delete, and their work may have gone with this resource.
    pub(crate) fn leaving(&self) -> String {
        let Holder { stack, .. } = &self.holder;
        if self.is_in_the_program {
            return self.holder.releasing();
        }
        let ours = lock(&self.known.ran).iter().map(String::as_str).collect::<Vec<_>>().join(",");
        format!("{} && j_void_runs {stack} '{ours}'", self.holder.releasing())
    }

    pub(crate) fn release(&self) {
        lock(&self.known.claims).retain(|_, known| known.claim.holder.instance != self.holder.instance);
    }

    /// Whether another instance of this resource has taken its place, on whatever host.
    pub fn is_replaced(&self) -> bool {
        let known = lock(&self.known.claims);
        known.get(&self.holder.resource).is_some_and(|known| known.claim.holder.instance != self.holder.instance)
    }

    /// The other instances' claims on this host: the known ones, and then those that were read from the journal.
    pub(crate) fn others(&self, kind: ClaimKind, in_journal: &[Claim]) -> Vec<Claim> {
        let known = lock(&self.known.claims);
        let here = known.values().filter(|known| known.claim.kind == kind && known.host.may_be(&self.host));
        let here = here.map(|known| Claim { shares_our_journal: known.user == self.user, ..known.claim.clone() });
        here.chain(in_journal.iter().cloned()).filter(|claim| claim.holder.instance != self.holder.instance).collect()
    }
}
