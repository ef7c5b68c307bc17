//! Deciding which bytes of a change cross the link, and how the host makes the files of them.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use tokio::task::spawn_blocking;

use super::{
    archive::{self, ChunksMember, Member, Payload},
    change::{Change, here},
    chunk_lists::{ChunkLists, Successor},
    delta::Delta,
    drafts::Drafted,
    paths,
    plan::{Entries, Plan},
    receiver::{Receiver, in_journal},
    receiving::{Receiving, side_by_side, writing_out},
    record::FileRecord,
    resume::{self, Kept, Partial, UploadNote},
    room::Room,
    survey::{Present, Survey},
    tree::{Hash, Tree},
};
use crate::{
    base::{Failure, digest},
    host::{
        journal::Holder,
        shell::{Shell, script::word},
    },
};

/// From this size on, a file gets deltas, and an upload can be resumed.
pub const LARGE_BYTES: u64 = 1 << 20;
/// What a large file has until it is whole.
const PRIVATE: u32 = 0o600;

/// A lone or a large file does not get its mode from an archive.
pub fn set_modes_in_drafts(plan: &mut Plan, entries: &Entries, tree: &Tree, root: &str) {
    let is_large = |path: &str| paths::below(root, path).is_some_and(|name| tree.items[name].size >= LARGE_BYTES);
    let files = plan.writes.iter().filter(|path| entries[*path].kind.is_file());
    for path in files.filter(|path| plan.writes.len() == 1 || is_large(path)).cloned().collect::<Vec<_>>() {
        plan.set_mode_in_draft(&path, entries[&path].mode);
    }
}

pub struct Packer<'a> {
    pub change: &'a Change<'a>,
    pub tree: &'a Arc<Tree>,
    /// The place of the tree on the host.
    pub root: &'a str,
    /// A folder that has all the files below it.
    pub base: &'a str,
    pub old: &'a FileRecord,
    pub survey: &'a Survey,
    pub receiver: &'a Receiver,
    pub holder: &'a Holder,
    /// Neither a part of a secret nor its hashes stay on the host.
    pub is_secret: bool,
    /// False once a file that was put together has come out wrong.
    pub may_reuse: bool,
}

/// A file of at least [`LARGE_BYTES`].
struct LargeFile {
    delta: Option<Delta>,
    /// The start of the names of its temporary files, at the top of its draft folder.
    stem: String,
    /// Below its draft folder, the file that gets what is sent: itself, or the new parts of a delta.
    target: String,
    /// How much of that an earlier attempt has left.
    kept_bytes: u64,
}

impl Packer<'_> {
    pub async fn pack(&self, shell: &mut Shell) -> Result<(Receiving, Payload), Failure> {
        let (drafts, may_leave_entries) = (&self.change.drafts, shell.has_a_journal() && !self.is_secret);
        let mut large = self.large_files(may_leave_entries).await;
        let folders = drafts.folders();
        let total: u64 = drafts.all().map(|each| self.bytes_to_send(each.path, large.get(each.path))).sum();
        let key = (may_leave_entries && total >= LARGE_BYTES).then(|| self.key(&large));
        // A name with a line break could pass for another in a list of sums.
        let can_resume = self.may_reuse && drafts.all().all(|each| !each.path.contains('\n'));
        let notes = &self.receiver.upload_notes;
        let resumed =
            key.as_ref().filter(|_| can_resume).and_then(|key| notes.iter().find(|note| resume::has_key(note, key)));
        let kept = match resumed {
            Some(note) => self.find_kept(shell, note, &folders, &mut large).await?,
            None => None,
        };
        let mut receiving = Receiving {
            dropping_uploads: resume::dropping(notes.iter().filter(|note| kept.is_none() || Some(*note) != resumed)),
            is_secret: self.is_secret,
            note: (shell.has_a_journal() && !folders.is_empty()).then(|| self.note(key.as_deref(), &folders)),
            listing_chunks: self.lists().pruning(self.hashes_in_use()),
            ..Receiving::default()
        };
        let is_bare = matches!(&self.change.plan.writes[..], [path]
            if self.change.wanted[path].kind.is_file() && !(self.receiver.has_tar && large.contains_key(path.as_str())));
        let (mut members, mut needs, mut files) = (Vec::new(), Vec::new(), 0);
        for each in drafts.all() {
            let (entry, size) = (self.change.wanted[each.path], self.size(each.path));
            files += usize::from(!entry.kind.is_folder());
            let kept_hash = kept.as_ref().and_then(|kept| kept.hashes.get(&position(&folders, &each)));
            if let Some(file) = large.remove(each.path) {
                let rest = self.bytes_to_send(each.path, Some(&file)) - file.kept_bytes;
                // What is sent of a file in parts is on the disk twice for a while.
                let twice = if file.delta.is_some() || file.kept_bytes > 0 { rest } else { 0 };
                needs.push((each.folder, size - file.kept_bytes, twice));
                members.push(self.large_member(&each, file, may_leave_entries && !is_bare, &mut receiving));
            } else if !entry.kind.is_file() || kept_hash != Some(&entry.hash) {
                needs.push((each.folder, size, 0));
                members.push(self.member(&each, &drafts.of(&each), entry.mode));
            }
        }
        let end_mark = drafts.end_mark().filter(|_| !is_bare).map(|path| self.packed(&path));
        let payload = Payload { tree: self.tree.clone(), members, end_mark, files, total };
        let bare = payload.members.first().filter(|_| is_bare);
        receiving.bare_file =
            bare.and_then(|file| Some((file.packed_as.rsplit('/').next()?.into(), file.size(self.tree))));
        let sampling = spawn_blocking(move || (archive::is_worth_compressing(&payload), payload)).await;
        let (shrinks, payload) = sampling.map_err(|_| archive::broke_off(self.tree))?;
        // Drafts that wait in the journal may be on another disk.
        needs.retain(|(folder, ..)| drafts.is_inside(folder));
        let room = Room { base: self.base, survey: self.survey, is_root: shell.account.uid == 0, shrinks };
        receiving.room_checks = room.checks(needs.iter().map(|&(folder, bytes, _)| (folder, bytes)));
        if !receiving.rebuilding.is_empty() {
            receiving.reuse_room_checks =
                room.checks(needs.iter().map(|&(folder, bytes, twice)| (folder, bytes + twice)));
        }
        Ok((Receiving { format: self.receiver.format.filter(|_| shrinks), kept, ..receiving }, payload))
    }

    async fn large_files(&self, has_lists: bool) -> BTreeMap<&str, LargeFile> {
        let large = || self.change.drafts.all().filter(|each| self.size(each.path) >= LARGE_BYTES);
        let successor = |Drafted { path, .. }| {
            let found = Some(self.survey.at(path)).filter(|found| found.present == Present::File)?;
            let old_hash = found.hash.or(self.old.entries.get(path).map(|entry| entry.hash))?;
            Some(Successor { path: path.to_owned(), name: self.name(path).to_owned(), old_hash })
        };
        let has_deltas = has_lists && self.may_reuse && self.receiver.has_tar;
        let successors = large().filter_map(successor).filter(|_| has_deltas).collect::<Vec<_>>();
        let mut deltas = self.lists().deltas(successors, self.tree).await;
        let file = |Drafted { path, folder }| {
            let (delta, stem) = (deltas.remove(path), format!(".pulumi-ssh-{}", &digest([path])[..16]));
            let own_name = paths::below(folder, path).unwrap_or_default().to_owned();
            let target = if delta.is_some() { format!("{stem}.new") } else { own_name };
            (path, LargeFile { delta, stem, target, kept_bytes: 0 })
        };
        large().map(file).collect()
    }

    /// It is the same for two uploads only if they make the same drafts from the same bytes.
    fn key(&self, large: &BTreeMap<&str, LargeFile>) -> String {
        let describe = |Drafted { path, folder }| {
            let (entry, delta) = (self.change.wanted[path], large.get(path).and_then(|file| file.delta.as_ref()));
            let (hash, parts) = (hex::encode(entry.hash), delta.map(Delta::copying_new_parts).unwrap_or_default());
            format!("{folder}\0{path}\0{:?} {:o} {hash} {parts:?}", entry.kind, entry.mode)
        };
        digest(self.change.drafts.all().map(describe))[..16].to_owned()
    }

    fn note(&self, key: Option<&str>, folders: &[&str]) -> UploadNote {
        let (drafts, made) = (&self.change.drafts, &self.change.plan.folders);
        let places = folders.iter().map(|folder| {
            let draft = drafts.of_folder(folder);
            let beside = made.first().filter(|_| made.iter().any(|made| made == folder)).unwrap_or(&draft);
            let lasting = paths::above(beside).next().unwrap_or("/").to_owned();
            (draft, lasting)
        });
        UploadNote::new(self.holder, &self.change.prefix, key, places)
    }

    async fn find_kept(
        &self,
        shell: &mut Shell,
        note: &str,
        folders: &[&str],
        large: &mut BTreeMap<&str, LargeFile>,
    ) -> Result<Option<Kept>, Failure> {
        let partial = |each: Drafted| {
            let LargeFile { target, stem, delta, .. } = large.get(each.path)?;
            let (draft_number, own_name) = position(folders, &each);
            let rebuilt = delta.as_ref().map(|_| own_name);
            Some(Partial { draft_number, name: target.clone(), rest: format!("{stem}.rest"), rebuilt })
        };
        let partials: Vec<_> = self.change.drafts.all().filter_map(partial).collect();
        let kept = Kept::find(shell, note, folders.len(), &partials).await?;
        for ((path, file), size) in large.iter_mut().zip(kept.iter().flat_map(|kept| &kept.sizes)) {
            file.kept_bytes = if *size <= self.bytes_to_send(path, Some(file)) { *size } else { 0 };
        }
        Ok(kept)
    }

    /// Also adds to `receiving` what the host has to do with it.
    fn large_member(&self, each: &Drafted, file: LargeFile, has_list: bool, receiving: &mut Receiving) -> Member {
        let LargeFile { delta, stem, target, kept_bytes } = file;
        let (draft, size, hash) =
            (self.change.drafts.of_folder(each.folder), self.size(each.path), self.change.wanted[each.path].hash);
        let (rest, list, sum) =
            (format!("{stem}.rest"), paths::join(&draft, &format!("{stem}.chunks")), hex::encode(hash));
        let (own, target_word) = (here(paths::below(each.folder, each.path).unwrap_or_default()), here(&target));
        let mut steps = Vec::from_iter((kept_bytes > 0).then(|| format!("append {target_word} {}", here(&rest))));
        if let Some(delta) = &delta {
            let (draft, old, copying) = (word(&draft), word(each.path), writing_out(delta.copying_old_parts(), size));
            let reusing = format!(r#"from={old} to={own}; [ -f "$from" ] && true >"$to" || exit; {copying}"#);
            receiving.largest_old_file = receiving.largest_old_file.take().max(Some((size, each.path.to_owned())));
            receiving.reusing.push(format!("(enter {draft}; {reusing})"));
            let copying = side_by_side(delta.copying_new_parts());
            steps.push(format!("from={target_word} to={own} && {copying}"));
        }
        steps.extend((!steps.is_empty()).then(|| format!("has_sum {sum} <{own}")));
        let is_whole = steps.is_empty();
        receiving.rebuilding.extend((!is_whole).then(|| format!("(enter {}; {})", word(&draft), steps.join(" && "))));
        let storing = || format!("mv -f {} {}", word(&list), in_journal(&self.lists().name_for(hash)));
        receiving.listing_chunks.extend(has_list.then(storing));
        let ranges =
            delta.as_ref().map_or_else(|| std::iter::once(0..size).collect(), |delta| delta.new_ranges().collect());
        Member {
            ranges: (!is_whole).then(|| without_first(ranges, kept_bytes)),
            chunks: has_list.then(|| {
                Box::new(ChunksMember { packed_as: self.packed(&list), known: delta.map(|delta| delta.chunks) })
            }),
            ..self.member(each, &paths::join(&draft, if kept_bytes > 0 { &rest } else { &target }), PRIVATE)
        }
    }

    fn member(&self, each: &Drafted, place: &str, mode: u32) -> Member {
        Member {
            name: self.name(each.path).to_owned(),
            packed_as: self.packed(place),
            mode,
            ranges: None,
            chunks: None,
        }
    }

    /// A release may still go back to the old files.
    fn hashes_in_use(&self) -> impl Iterator<Item = Hash> {
        let old = self.old.entries.values().filter(|_| self.change.staging.is_some());
        self.change.wanted.values().chain(old).map(|entry| entry.hash).filter(|_| !self.is_secret)
    }

    fn lists(&self) -> ChunkLists<'_> {
        ChunkLists { holder: self.holder, receiver: self.receiver }
    }

    fn bytes_to_send(&self, path: &str, large: Option<&LargeFile>) -> u64 {
        large.and_then(|file| file.delta.as_ref()).map_or_else(|| self.size(path), Delta::new_bytes)
    }

    fn packed(&self, path: &str) -> String {
        paths::below(self.change.drafts.base(self.base), path).unwrap_or_default().to_owned()
    }

    fn name<'p>(&self, path: &'p str) -> &'p str {
        paths::below(self.root, path).unwrap_or_default()
    }

    fn size(&self, path: &str) -> u64 {
        self.tree.items[self.name(path)].size
    }
}

/// The number of its draft folder, and its name below that.
fn position(folders: &[&str], Drafted { path, folder }: &Drafted) -> (usize, String) {
    (folders.binary_search(folder).unwrap_or_default(), paths::below(folder, path).unwrap_or_default().to_owned())
}

fn without_first(mut ranges: Vec<Range<u64>>, mut bytes: u64) -> Vec<Range<u64>> {
    for range in &mut ranges {
        let skipped = bytes.min(range.end - range.start);
        (range.start, bytes) = (range.start + skipped, bytes - skipped);
    }
    ranges
}
