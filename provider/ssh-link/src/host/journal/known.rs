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
}

impl Claimant<'_> {
    /// Says that the program has the resource, so that it stays.
    pub fn keep(&self, claim: Claim) {
        let known = Known { host: self.host.clone(), user: self.user.clone(), claim };
        lock(&self.known.0).insert(self.holder.resource.clone(), known);
    }

    pub(crate) fn note(&self, claim: Claim) {
        self.keep(Claim { origin: Origin::ThisOperation, ..claim });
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
