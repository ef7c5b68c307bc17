//! Deciding on the mode, owner and group of one file, which may take the place of one that was there before us.

use super::{
    aspects::Aspects,
    modes::{self, GROUP, Modes, OTHERS},
    record::{Entry, Ids, Look},
    survey::{Found, Present},
    tree::Kind,
};

/// What holds for every file of one copy.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub modes: Modes,
    pub look: &'a Look,
    /// The program leaves these as the host has them.
    pub ignored: Aspects,
    /// Of the user who writes.
    pub uid: u32,
    pub groups: &'a [u32],
}

/// All that is known about one file.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    pub kind: Kind,
    /// The bits for group and others that its source lacks.
    pub lacking: u32,
    pub passed_down: u32,
    pub is_ours: bool,
    pub recorded: Option<Entry>,
    pub found: Found,
    /// Any user could have put it there in order to be given our content, as in /tmp.
    pub may_be_planted: bool,
}

#[derive(Debug)]
pub struct Decision {
    pub mode: u32,
    pub kept: Option<Ids>,
    /// What `chown` has to put right in the file that the host has.
    pub correction: Option<String>,
    pub route: Route,
}

/// How new content gets these rights.
#[derive(Debug, PartialEq, Eq)]
pub enum Route {
    /// By being made as any file of ours is.
    Fresh,
    /// It takes the attributes of the file that it replaces, and then this argument of `chown`.
    Inheriting(String),
    /// By being written into the old file, whose owner or group this user cannot give to a new one.
    InPlace,
}

/// The file is another user's, and only they or root can change its rights.
#[derive(Debug)]
pub struct NotTheOwner;

impl Policy<'_> {
    pub fn is_root(&self) -> bool {
        self.uid == 0
    }

    pub fn decide(&self, facts: &Facts) -> Result<Decision, NotTheOwner> {
        let Facts { kind, found, .. } = *facts;
        let is_private = self.modes.withheld(kind, facts.lacking) & 0o004 != 0;
        let current = found.mode.zip(found.ids).filter(|_| found.present == Present::File);
        let kept = self.kept(facts, current).filter(|_| !(facts.may_be_planted && is_private));
        let closed = |mode: u32| if is_private { mode & !OTHERS } else { mode };
        let mut mode = match (current, self.modes.given_for(kind), kept) {
            (Some((mode, _)), ..) if self.ignored.has_any(Aspects::MODE) => closed(mode),
            (_, Some(given), _) => given,
            (.., Some((mode, _))) if kind == Kind::Executable && mode & 0o100 == 0 => closed(modes::executable(mode)),
            (.., Some((mode, _))) => closed(mode),
            // A symlink that we replace may have led to a private file.
            _ => {
                let most = found.mode.filter(|_| !facts.is_ours).map_or(u32::MAX, |mode| mode | 0o700);
                self.modes.of_ours(kind, facts.lacking, facts.passed_down) & most
            }
        };

        let (mut kept, current_ids) = (kept.map(|(_, ids)| ids), current.map(|(_, ids)| ids));
        let from_host = |aspect, is_given: bool| {
            current_ids.filter(|_| self.ignored.has_any(aspect)).or(kept.filter(|_| !is_given))
        };
        let uid = from_host(Aspects::OWNER, self.look.is_owner_given).map(|ids| ids.uid);
        let mut gid = from_host(Aspects::GROUP, self.look.is_group_given).map(|ids| ids.gid);
        let is_out_of_reach = |gid: Option<u32>| !self.is_root() && gid.is_some_and(|gid| !self.groups.contains(&gid));
        if is_out_of_reach(gid) && (current.is_none() || (uid.is_none() && found.has_other_owner)) {
            // The file becomes this user's, with a group that must not get what the old one had.
            gid = self.groups.first().copied();
            kept = kept.zip(gid).map(|(ids, gid)| Ids { gid, ..ids });
            mode = self.modes.given_for(kind).unwrap_or(mode & !GROUP | mode & (mode & OTHERS) << 3);
        }

        let owner = uid.map_or_else(|| self.look.owner.clone(), |uid| uid.to_string());
        let group = gid.map(|gid| gid.to_string()).or_else(|| self.look.group.clone());
        let has_other_owner = uid.map_or(found.has_other_owner, |uid| current_ids.is_some_and(|ids| ids.uid != uid));
        let has_other_group = gid.map_or(found.has_other_group, |gid| current_ids.is_some_and(|ids| ids.gid != gid));
        let correction =
            chown_argument(has_other_owner.then_some(&owner), group.as_deref().filter(|_| has_other_group));

        let is_anothers = !self.is_root() && uid.is_some_and(|uid| uid != self.uid);
        if is_anothers && (found.mode != Some(mode) || correction.is_some()) {
            return Err(NotTheOwner);
        }
        let route = if is_anothers || is_out_of_reach(gid) {
            Route::InPlace
        } else if kept.is_some() || (current.is_some() && self.ignored.has_any(Aspects::RIGHTS)) {
            Route::Inheriting(chown_argument(Some(&owner), group.as_deref()).unwrap_or_default())
        } else {
            Route::Fresh
        };
        Ok(Decision { mode, kept, correction, route })
    }

    /// The mode and owner of a file that was there before us. They are the `current` ones, unless the file is gone or a
    /// refresh has found them changed.
    fn kept(&self, facts: &Facts, current: Option<(u32, Ids)>) -> Option<(u32, Ids)> {
        // It is ours after all if another resource has made it, and has left it to this one.
        let recorded = facts.recorded.filter(|entry| entry.is_ours == facts.is_ours || current.is_none());
        let Some((entry, ids)) = recorded.and_then(|entry| Some((entry, entry.kept?))) else {
            return current.filter(|_| !facts.is_ours);
        };
        let Some((mode, now)) = current else {
            return Some((entry.mode, Ids { uid: if self.is_root() { ids.uid } else { self.uid }, ..ids }));
        };
        let pick = |aspect, recorded, now| if self.is_root() && entry.drift.has_any(aspect) { recorded } else { now };
        let ids = Ids { uid: pick(Aspects::OWNER, ids.uid, now.uid), gid: pick(Aspects::GROUP, ids.gid, now.gid) };
        // A repair does not open what someone has closed.
        let is_repaired = entry.drift.has_any(Aspects::MODE) && (self.is_root() || now.uid == self.uid);
        Some((if is_repaired { entry.mode & (mode | 0o7700) } else { mode }, ids))
    }

    /// For a folder or a symlink.
    pub fn correction(&self, found: Found) -> Option<String> {
        let is_wrong = |aspect, differs: bool| differs && !self.ignored.has_any(aspect);
        chown_argument(
            is_wrong(Aspects::OWNER, found.has_other_owner).then_some(&self.look.owner),
            self.look.group.as_deref().filter(|_| is_wrong(Aspects::GROUP, found.has_other_group)),
        )
    }
}

pub fn chown_argument(owner: Option<&str>, group: Option<&str>) -> Option<String> {
    match group {
        Some(group) => Some(format!("{}:{group}", owner.unwrap_or_default())),
        None => owner.map(str::to_owned),
    }
}

/// How the host's file differs from the `entry` that describes what we left there.
pub fn drift(entry: &Entry, look: &Look, found: Found) -> Aspects {
    let has_other_mode = match entry.kind {
        Kind::File | Kind::Executable => found.mode != Some(entry.mode),
        // Only that a private folder stays so.
        Kind::Folder => found.mode.is_some_and(|mode| mode & modes::READING & !entry.mode != 0),
        Kind::Link | Kind::Parent => false,
    };
    let ids = |is_given: bool| entry.kept.zip(found.ids).filter(|_| !is_given);
    let has_other_owner = ids(look.is_owner_given).map_or(found.has_other_owner, |(kept, now)| kept.uid != now.uid);
    let has_other_group = ids(look.is_group_given).map_or(found.has_other_group, |(kept, now)| kept.gid != now.gid);
    Aspects::MODE.when(has_other_mode) | Aspects::OWNER.when(has_other_owner) | Aspects::GROUP.when(has_other_group)
}

#[cfg(test)]
mod tests {
    use proptest::{option, prelude::*, sample, test_runner::RngSeed};

    use super::{super::tree::Hash, *};

    const WRITER: u32 = 1000;

    fn ids() -> impl Strategy<Value = Ids> {
        let id = || sample::select(vec![0, WRITER, 33]);
        (id(), id()).prop_map(|(uid, gid)| Ids { uid, gid })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 8192, rng_seed: RngSeed::Fixed(23), ..ProptestConfig::default() })]

        #[test]
        fn what_was_private_never_becomes_readable(
            source in 0..=0o777u32,
            existing in option::of((0..=0o777u32, ids(), sample::select(vec![Present::File, Present::Link]))),
            earlier in option::of((0..=0o777u32, ids(), 0..=Aspects::ALL.0)),
            passed_down in sample::select(vec![0o755, 0o2777, 0o750]),
            (is_secret, may_be_planted) in any::<(bool, bool)>(),
            ignored in 0..=Aspects::ALL.0,
            uid in sample::select(vec![0, WRITER]),
        ) {
            let kind = if source & 0o100 == 0 { Kind::File } else { Kind::Executable };
            let found = existing.map_or_else(Found::default, |(mode, ids, present)| {
                Found { present, mode: Some(mode), ids: Some(ids), has_other_owner: ids.uid != uid, ..Found::default() }
            });
            let recorded = earlier.filter(|_| found.present != Present::Link).map(|(mode, ids, drift)| {
                Entry { kind, hash: Hash::default(), is_ours: false, drift: Aspects(drift), mode, kept: Some(ids) }
            });
            let (lacking, is_ours) = (modes::lacking(kind, source), existing.is_none());
            let facts = Facts { kind, lacking, passed_down, is_ours, recorded, found, may_be_planted };
            let look = Look { owner: uid.to_string(), ..Look::default() };
            let modes = Modes { given: None, is_secret };
            let policy = Policy { modes, look: &look, ignored: Aspects(ignored), uid, groups: &[uid] };
            let Ok(decision) = policy.decide(&facts) else { return Ok(()) };

            let on_host = found.mode.or(recorded.map(|entry| entry.mode)).unwrap_or(0o777);
            prop_assert_eq!(decision.mode & 0o044 & !on_host, 0);
            if is_secret || source & 0o004 == 0 {
                prop_assert_eq!(decision.mode & OTHERS, 0);
            }
            if existing.is_none() && recorded.is_none() {
                prop_assert_eq!(decision.mode & 0o044 & !source, 0);
            }
            if found.present == Present::File && recorded.is_none() && !may_be_planted {
                prop_assert_eq!((decision.kept, decision.correction), (found.ids, None));
                prop_assert_eq!(decision.mode & 0o660, on_host & 0o660);
            }
        }
    }
}
