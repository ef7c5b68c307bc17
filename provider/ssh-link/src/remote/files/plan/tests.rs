//! The plan of a copy to /app, against a host that is only a map.
//!
//! A tree is written as words: `a=text` is a file, `d/` a folder and `l>a` a symlink. `:600` after one gives its mode.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use super::{
    super::record::{Ids, Look},
    *,
};

const ROOT: &str = "/app";
const AS_ROOT: Option<Ids> = Some(Ids { uid: 0, gid: 0 });

fn tree(words: &str) -> Tree {
    let folder = tempfile::tempdir().unwrap();
    for word in words.split_whitespace() {
        let (word, mode) = word.split_once(':').unwrap_or((word, if word.ends_with('/') { "755" } else { "644" }));
        let path = folder.path().join(word.split(['=', '>']).next().unwrap());
        match (word.split_once('='), word.split_once('>')) {
            (Some((_, text)), _) => fs::write(&path, text).unwrap(),
            (_, Some((_, target))) => {
                symlink(target, &path).unwrap();
                continue;
            }
            _ => fs::create_dir(&path).unwrap(),
        }
        fs::set_permissions(path, fs::Permissions::from_mode(u32::from_str_radix(mode, 8).unwrap())).unwrap();
    }
    Tree::of_folder(folder.path().to_owned(), &[]).map_err(Failure::from).unwrap()
}

#[derive(Default)]
struct Host {
    survey: Survey,
    record: FileRecord,
}

impl Host {
    /// Someone else puts these at /app.
    fn put(&mut self, words: &str) {
        self.store(&wanted(&tree(words), ROOT, Modes::default()));
    }

    fn store(&mut self, entries: &Entries) {
        for (path, entry) in entries {
            let present =
                [Present::File, Present::Folder, Present::Link].into_iter().find(|one| one.is(entry.kind)).unwrap();
            let found =
                Found { present, mode: Some(entry.mode), ids: AS_ROOT, hash: Some(entry.hash), ..Found::default() };
            self.survey.found.insert(path.clone(), found);
        }
    }

    /// Returns the plan in words, or `refused`.
    fn copy(&mut self, words: &str) -> String {
        let (tree, look, modes) = (tree(words), Look { owner: "0".into(), ..Look::default() }, Modes::default());
        let policy =
            Policy { modes, look: &look, overridden: Aspects::NONE, ignored: Aspects::NONE, uid: 0, groups: &[0] };
        self.survey.found.insert("/".into(), Found { present: Present::Folder, ..Found::default() });
        let (mut entries, planner) =
            (wanted(&tree, ROOT, modes), Planner { old: &self.record, survey: &self.survey, root: ROOT });
        let Ok(mut plan) = planner.plan(&mut entries, &tree, &policy) else { return "refused".into() };
        let unwanted = planner.unwanted(&entries).filter(|(path, _)| planner.is_ours(path));
        plan.removals.extend(unwanted.map(|(path, present)| (path.clone(), present)));
        plan.rewrite_namesakes_of_removals(&entries);

        let written = |path: &String| {
            format!(
                "{} {path} {:o}",
                if plan.inheritors.contains(path) { "overwrite" } else { "write" },
                entries[path].mode
            )
        };
        let steps: Vec<_> = (plan.removals.keys().map(|path| format!("remove {path}")))
            .chain(plan.folders.iter().map(|path| format!("mkdir {path}")))
            .chain(plan.writes.iter().map(written))
            .chain(plan.adjustments.iter().map(|(path, change)| format!("chmod {path} {:o}", change.mode.unwrap())))
            .collect();
        self.survey.found.retain(|path, _| !plan.removals.contains_key(path));
        self.store(&entries);
        self.record = FileRecord { root: ROOT.into(), look, entries, ..FileRecord::default() };
        steps.join(", ").replace("/app/", "")
    }
}

#[test]
fn a_first_copy_sends_what_the_host_lacks() {
    for (on_host, source, expected) in [
        (None, "a=1 d/ d/b=2:755 l>a", "mkdir /app, write a 644, write d 755, write d/b 755, write l 777"),
        (None, "env=1:600 keys/:700 keys/k=2", "mkdir /app, write env 600, write keys 700, write keys/k 644"),
        (Some("a=1 other=3"), "a=1 b=2", "write b 644"),
        (Some("a=old:640"), "a=new", "overwrite a 640"),
        (Some("a=old"), "a=new:600", "overwrite a 640"),
        // A folder that is not ours stays open, so what we put in it has to be closed.
        (Some("keys/"), "keys/:700 keys/k=2", "write keys/k 600"),
        (Some("d>elsewhere"), "d/", "remove d, write d 755"),
        (Some("a/"), "a=1", "refused"),
        (Some("d=1"), "d/", "refused"),
    ] {
        let mut host = Host::default();
        if let Some(words) = on_host {
            host.put(words);
        }
        assert_eq!(host.copy(source), expected, "{source} onto {on_host:?}");
    }
}

#[test]
fn a_later_copy_changes_only_what_differs_and_removes_only_what_we_made() {
    for (on_host, first, second, expected) in [
        ("", "a=1 d/ d/b=2 l>a", "a=1 d/ d/b=2 l>a", ""),
        ("", "a=1 b=2 l>a", "a=9 b=2 l>b", "write a 644, write l 777"),
        ("", "a=1", "a=1:755", "chmod a 755"),
        ("", "a=1 d/", "a=1:600 d/:700", "chmod a 600, chmod d 700"),
        ("", "a=1 d/ d/b=2", "", "remove a, remove d, remove d/b"),
        ("a=old d/", "a=1 d/ d/b=2", "", "remove d/b"),
        ("", "a=1", "a/ a/b=2", "remove a, write a 755, write a/b 644"),
        ("", "a/", "a=1", "remove a, write a 644"),
        ("a=old", "a=1", "a/", "refused"),
    ] {
        let mut host = Host::default();
        host.put(on_host);
        host.copy(first);
        assert_eq!(host.copy(second), expected, "{first} to {second}");
    }
}

#[test]
fn the_record_is_trusted_until_a_refresh_has_found_drift() {
    let mut host = Host::default();
    host.copy("a=1 b=2");
    host.put("a=edited");
    assert_eq!(host.copy("a=1 b=2"), "");
    host.put("a=edited");
    host.survey.found.remove("/app/b");
    host.record.entries.get_mut("/app/a").unwrap().drift = Aspects::CONTENT;
    assert_eq!(host.copy("a=1 b=2"), "write a 644, write b 644");
}

#[test]
fn a_folder_that_has_taken_the_place_of_our_file_is_not_removed() {
    let mut host = Host::default();
    host.copy("a=1");
    host.put("a/");
    assert_eq!(host.copy(""), "");
}

#[test]
fn a_file_is_sent_again_when_its_namesake_in_another_case_goes() {
    let mut host = Host::default();
    host.copy("Logo=1");
    host.put("logo=1");
    assert_eq!(host.copy("logo=1"), "remove Logo, write logo 644");
}
