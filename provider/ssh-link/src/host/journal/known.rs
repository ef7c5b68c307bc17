//! The claims of the resources that the engine has shown to this process.
//!
//! A journal lacks some: those of resources that have not changed since a release without a journal, and those of another
//! user, whose journal is private.

use std::{collections::HashMap, sync::Mutex};

use super::{Claim, ClaimKind, Holder, Origin};
use crate::{base::lock, host::HostId};

/// Make one for the whole process. It has one claim for each resource.
#[derive(Default)]
pub struct KnownClaims(Mutex<HashMap<String, Known>>);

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
    /// The operation creates and updates nothing.
    pub is_in_a_destroy: bool,
}

impl KnownClaims {
    /// Says that the program has the claim's resource, so that it stays.
    pub fn keep(&self, host: HostId, user: String, claim: Claim) {
        lock(&self.0).insert(claim.holder.resource.clone(), Known { host, user, claim });
    }
}

impl Claimant<'_> {
    pub(crate) fn note(&self, claim: Claim) {
        self.known.keep(self.host.clone(), self.user.clone(), Claim { origin: Origin::ThisOperation, ..claim });
    }

    /// Shell code that drops the claim of a deleted resource. With a stack's last claim go the results that killed
    /// operations have left, whose commands never reached the state and so get no delete.
    pub(crate) fn leaving(&self) -> String {
        let releasing = self.holder.releasing();
        if self.is_in_a_destroy { format!("{releasing} && j_forget_stack {}", self.holder.stack) } else { releasing }
    }

    pub(crate) fn release(&self) {
        lock(&self.known.0).retain(|_, known| known.claim.holder.instance != self.holder.instance);
    }

    /// Whether another instance of this resource has taken its place, on whatever host.
    pub fn is_replaced(&self) -> bool {
        let known = lock(&self.known.0);
        known.get(&self.holder.resource).is_some_and(|known| known.claim.holder.instance != self.holder.instance)
    }

    /// The other instances' claims on this host: the known ones, and then those that were read from the journal.
    pub(crate) fn others(&self, kind: ClaimKind, in_journal: &[Claim]) -> Vec<Claim> {
        let known = lock(&self.known.0);
        let here = known.values().filter(|known| known.claim.kind == kind && known.host.may_be(&self.host));
        let here = here.map(|known| Claim { shares_our_journal: known.user == self.user, ..known.claim.clone() });
        here.chain(in_journal.iter().cloned()).filter(|claim| claim.holder.instance != self.holder.instance).collect()
    }
}
