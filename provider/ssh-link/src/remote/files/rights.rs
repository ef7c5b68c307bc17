//! Deciding on the mode, owner and group of one file, which may take the place of one that was there before us.

use super::{
    aspects::Aspects,
    modes::{self, GROUP, Modes, OTHERS},
    record::{Entry, Ids, Look, Rights},
    survey::{Found, Present},
    tree::Kind,
};

const SETUID_AND_SETGID: u32 = 0o6000;

/// What holds for every file of one copy.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub modes: Modes,
    pub look: &'a Look,
    /// The program sets these or did so last time, so the host may not show what a file had before.
    pub overridden: Aspects,
    /// The program leaves these as the host has them.
    pub ignored: Aspects,
    /// Of the user who writes.
    pub uid: u32,
    pub groups: &'a [u32],
}

/// All that is known about one file.
#[derive(Clone, Copy, Debug)]
#[allow(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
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
    pub lacks_acl_tools: bool,
    /// It can be written to, but is a mount point or lies in a folder that cannot.
    pub is_irreplaceable: bool,
}

#[derive(Debug)]
pub struct Decision {
    pub mode: u32,
    pub kept: Option<Rights>,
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
    /// By being written into the old file, which cannot be replaced, or whose owner, group or ACL cannot be given to a new one.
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
        let current = rights_of(found).filter(|_| found.present == Present::File);
        let mut kept = self.kept(facts, current).filter(|_| !(facts.may_be_planted && is_private));
        let closed = |mode: u32| if is_private { mode & !OTHERS } else { mode };
        let given_mode = self.modes.given_for(kind);
        let mut mode = match (current, given_mode, kept) {
            (Some(current), ..) if self.ignored.intersects(Aspects::MODE) => closed(current.mode),
            (_, Some(given), _) => given,
            (.., Some(Rights { mode, .. })) if kind == Kind::Executable && mode & 0o100 == 0 => {
                closed(modes::executable(mode))
            }
            (.., Some(kept)) => closed(kept.mode),
            _ => {
                let most =
                    found.mode.filter(|_| !facts.is_ours || facts.may_be_planted).map_or(u32::MAX, |mode| mode | 0o700);
                self.modes.of_ours(kind, facts.lacking, facts.passed_down) & most
            }
        };

        let from_host = |aspect| {
            let ignored = current.filter(|_| self.ignored.intersects(aspect));
            ignored.or(kept.filter(|_| !self.look.given.intersects(aspect))).map(|rights| rights.ids)
        };
        let (uid, mut gid) =
            (from_host(Aspects::OWNER).map(|ids| ids.uid), from_host(Aspects::GROUP).map(|ids| ids.gid));
        let is_out_of_reach = |gid: Option<u32>| !self.is_root() && gid.is_some_and(|gid| !self.groups.contains(&gid));
        let is_taken_over = uid.is_none() && found.has_other_owner;
        if is_out_of_reach(gid) && (is_taken_over || current.map(|current| current.ids.gid) != gid) {
            // The file becomes this user's, with a group that must not get what the old one had.
            let without_group = |mode: u32| mode & !GROUP | mode & (mode & OTHERS) << 3;
            gid = self.groups.first().copied();
            kept = kept
                .zip(gid)
                .map(|(kept, gid)| Rights { mode: without_group(kept.mode), ids: Ids { gid, ..kept.ids } });
            mode = given_mode.unwrap_or(without_group(mode));
        }
        // The file must not come to run as someone else without a `mode` that says so.
        if given_mode.is_none() && (is_taken_over || (gid.is_none() && found.has_other_group)) {
            mode &= !SETUID_AND_SETGID;
        }
        let kept = kept.map(|kept| if given_mode.is_some() { kept } else { Rights { mode, ..kept } });

        let owner = uid.map_or_else(|| self.look.owner.clone(), |uid| uid.to_string());
        let group = gid.map(|gid| gid.to_string()).or_else(|| self.look.group.clone());
        let has_other_owner = uid.map_or(found.has_other_owner, |uid| current.is_some_and(|now| now.ids.uid != uid));
        let has_other_group = gid.map_or(found.has_other_group, |gid| current.is_some_and(|now| now.ids.gid != gid));
        let correction =
            chown_argument(has_other_owner.then_some(&owner), group.as_deref().filter(|_| has_other_group));

        let is_anothers = !self.is_root() && uid.is_some_and(|uid| uid != self.uid);
        let has_its_rights = current.is_some_and(|current| current.mode == mode) && correction.is_none();
        if is_anothers && !has_its_rights {
            return Err(NotTheOwner);
        }
        let inherits = kept.is_some() || (current.is_some() && self.ignored.intersects(Aspects::RIGHTS));
        // With an ACL, the group's bits are the most that those in it get. Without it, the whole group would get them.
        // A program may be running, and then only a rename can replace it.
        let may_need_its_acl = (mode & GROUP) >> 3 & !mode != 0 && mode & 0o111 == 0;
        let would_lose_its_acl = inherits && facts.lacks_acl_tools && has_its_rights && may_need_its_acl;
        let has_to_stay = facts.is_irreplaceable && (self.is_root() || correction.is_none());
        let route = if is_anothers || is_out_of_reach(gid) || would_lose_its_acl || has_to_stay {
            Route::InPlace
        } else if inherits {
            Route::Inheriting(chown_argument(Some(&owner), group.as_deref()).unwrap_or_default())
        } else {
            Route::Fresh
        };
        Ok(Decision { mode, kept, correction, route })
    }

    /// The rights of a file that was there before us. They are the `current` ones, unless the file is gone, a refresh has
    /// found them changed, or the program has set others.
    fn kept(&self, facts: &Facts, current: Option<Rights>) -> Option<Rights> {
        let within_reach = |ids: Ids| Ids { uid: if self.is_root() { ids.uid } else { self.uid }, ..ids };
        // It is ours after all if another resource has made it, and has left it to this one.
        let recorded = facts.recorded.filter(|entry| entry.is_ours == facts.is_ours || current.is_none());
        let Some((entry, before)) = recorded.and_then(|entry| Some((entry, self.kept_by(&entry)?))) else {
            if facts.is_ours {
                return current.filter(|current| self.was_closed_on_the_host(facts, current.mode));
            }
            // A symlink that we replace may have led to a private file.
            let target = rights_of(facts.found).filter(|target| target.mode & 0o004 == 0);
            return current
                .or(target.map(|target| Rights { mode: target.mode & 0o660, ids: within_reach(target.ids) }));
        };
        let Some(now) = current else { return Some(Rights { ids: within_reach(before.ids), ..before }) };
        let is_restored = |aspect, is_allowed: bool| is_allowed && (entry.drift | self.overridden).intersects(aspect);
        let may_change_it = self.is_root() || now.ids.uid == self.uid;
        let may_change_its_group = self.is_root() || (may_change_it && self.overridden.intersects(Aspects::GROUP));
        let uid = if is_restored(Aspects::OWNER, self.is_root()) { before.ids.uid } else { now.ids.uid };
        let gid = if is_restored(Aspects::GROUP, may_change_its_group) { before.ids.gid } else { now.ids.gid };
        // Going back does not open what someone has closed.
        let mode = if is_restored(Aspects::MODE, may_change_it) { before.mode & (now.mode | 0o7700) } else { now.mode };
        Some(Rights { mode, ids: Ids { uid, gid } })
    }

    /// The first format kept no rights. It gave a file that was there before those of a new one.
    fn kept_by(&self, entry: &Entry) -> Option<Rights> {
        let mode = Modes { given: None, ..self.modes }.of_ours(entry.kind, 0, modes::USUAL);
        let ids = Ids { uid: self.uid, gid: *self.groups.first()? };
        entry.kept.or((entry.kind.is_file() && !entry.is_ours).then_some(Rights { mode, ids }))
    }

    /// Someone may have put a secret into such a file of ours. Only a repair that leaves our own content in it opens it.
    fn was_closed_on_the_host(&self, facts: &Facts, mode: u32) -> bool {
        facts.recorded.is_some_and(|entry| {
            let is_repaired = entry.drift.intersects(Aspects::CONTENT | Aspects::MODE)
                && !(entry.drift & self.ignored).intersects(Aspects::CONTENT);
            entry.kind.is_file() && entry.mode & 0o044 & !mode != 0 && !is_repaired && self.modes.given.is_none()
        })
    }

    /// For a folder or a symlink.
    pub fn correction(&self, found: Found) -> Option<String> {
        let is_wrong = |aspect, differs: bool| differs && !self.ignored.intersects(aspect);
        chown_argument(
            is_wrong(Aspects::OWNER, found.has_other_owner).then_some(&self.look.owner),
            self.look.group.as_deref().filter(|_| is_wrong(Aspects::GROUP, found.has_other_group)),
        )
    }
}

fn rights_of(found: Found) -> Option<Rights> {
    Some(Rights { mode: found.mode?, ids: found.ids? })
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
    let ids = |aspect| entry.kept.map(|kept| kept.ids).zip(found.ids).filter(|_| !look.given.intersects(aspect));
    let has_other_owner = ids(Aspects::OWNER).map_or(found.has_other_owner, |(kept, now)| kept.uid != now.uid);
    let has_other_group = ids(Aspects::GROUP).map_or(found.has_other_group, |(kept, now)| kept.gid != now.gid);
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
            earlier in option::of((0..=0o777u32, ids(), 0..=Aspects::all().0)),
            passed_down in sample::select(vec![0o755, 0o2777, 0o750]),
            (is_secret, may_be_planted, lacks_acl_tools, was_made_by_us) in any::<(bool, bool, bool, bool)>(),
            (ignored, overridden) in (0..=Aspects::all().0, 0..=Aspects::all().0),
            uid in sample::select(vec![0, WRITER]),
        ) {
            let kind = if source & 0o100 == 0 { Kind::File } else { Kind::Executable };
            let found = existing.map_or_else(Found::default, |(mode, ids, present)| {
                Found { present, mode: Some(mode), ids: Some(ids), has_other_owner: ids.uid != uid, ..Found::default() }
            });
            let recorded = earlier.filter(|_| found.present != Present::Link).map(|(mode, ids, drift)| {
                let kept = (!was_made_by_us).then_some(Rights { mode, ids });
                Entry { kind, hash: Hash::default(), is_ours: was_made_by_us, drift: Aspects(drift), mode, kept }
            });
            let may_be_planted = may_be_planted && existing.is_some();
            let ours = recorded.filter(|entry| entry.is_ours);
            let (lacking, is_ours) = (modes::lacking(kind, source), existing.is_none() || ours.is_some());
            let facts = Facts { kind, lacking, passed_down, is_ours, recorded, found, may_be_planted, lacks_acl_tools, is_irreplaceable: false };
            let look = Look { owner: uid.to_string(), ..Look::default() };
            let (modes, ignored, overridden) = (Modes { given: None, is_secret }, Aspects(ignored), Aspects(overridden));
            let policy = Policy { modes, look: &look, overridden, ignored, uid, groups: &[uid] };
            let Ok(decision) = policy.decide(&facts) else { return Ok(()) };

            let on_host = found.mode.or(recorded.map(|entry| entry.mode)).unwrap_or(0o777);
            // A file of ours follows its source while it is known to hold nothing else.
            let holds_only_its_source = ours.is_some_and(|entry| {
                let is_repaired = entry.drift.intersects(Aspects::CONTENT | Aspects::MODE)
                    && !(entry.drift & ignored).intersects(Aspects::CONTENT);
                existing.is_none() || is_repaired || entry.mode & 0o044 & !on_host == 0
            });
            if holds_only_its_source {
                prop_assert_eq!(decision.mode & 0o044 & !source & !on_host, 0);
            } else {
                prop_assert_eq!(decision.mode & 0o044 & !on_host, 0);
            }
            if existing.is_none() && decision.kept.is_none() {
                prop_assert_eq!(decision.mode & 0o044 & !source, 0);
            }
            if is_secret || source & 0o004 == 0 {
                prop_assert_eq!(decision.mode & 0o006, 0);
            }
            if found.present == Present::File && recorded.is_none() && !may_be_planted {
                prop_assert_eq!((decision.kept.map(|kept| kept.ids), decision.correction), (found.ids, None));
                prop_assert_eq!(decision.mode & 0o660, on_host & 0o660);
            }
        }
    }
}
