//! What a file or a folder does for each kind of change.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use serde_json::{Value as Json, json};
use ssh_link::remote::files::Aspects;

use super::{Put, SshCompose, SshDirectory, SshFile};
use crate::resources::host::{
    HostResource, Plan,
    testing::{change, create_request, edited, marked, output, update_request},
};

const IN_PLACE: Put = Put { ignored: Aspects::NONE, may_have_moved: false };
const MOVED: Put = Put { may_have_moved: true, ..IN_PLACE };

/// The state of one file at /app.conf, in which a refresh has noted `drift`.
fn state(drift: Aspects) -> Json {
    let header = json!({"token": "01", "root": "/app.conf", "look": {"owner": "0"}, "wasCutShort": false});
    let drift = u8::try_from(json!(drift).as_u64().unwrap()).unwrap();
    let bytes =
        [format!("{header}\n\x50/app.conf\0\0").as_bytes(), &[0; 16], &[drift], &0o644u32.to_be_bytes()].concat();
    let record = BASE64_STANDARD_NO_PAD.encode(miniz_oxide::deflate::compress_to_vec(&bytes, 1));
    json!({"path": "app.conf", "digest": "digest", "__copied": "one", "__files": format!("v2:{record}")})
}

fn plan(state: &Json, edit: &Json, ignored: &[&str]) -> Plan<SshFile> {
    let inputs = json!({"path": "app.conf", "content": "text", "__fingerprint": "one"});
    SshFile::plan(&change(&update_request(&inputs, state, edit, ignored)))
}

#[test]
fn a_new_file_is_put_and_its_digest_is_as_secret_as_its_content() {
    for (content, digest) in [("text", marked(Json::Null)), ("!text", marked(json!("?")).into_secret())] {
        let plan = SshFile::plan(&change(&create_request(&json!({"path": "/a", "content": content}))));
        assert_eq!((plan.work, output(&plan.state, "digest")), (Some(IN_PLACE), digest));
    }
}

#[test]
fn each_edit_has_its_work() {
    let other_user = json!({"host": "vm", "user": "other"});
    for (edit, work, shown) in [
        (json!({}), None, None),
        (json!({"content": "new", "__fingerprint": "two"}), Some(IN_PLACE), Some("content")),
        (json!({"content": "?", "__fingerprint": null}), Some(IN_PLACE), Some("content")),
        (json!({"content": null, "source": "a.conf", "__fingerprint": "two"}), Some(IN_PLACE), Some("source")),
        (json!({"content": null, "source": "a.conf"}), None, None),
        (json!({"content": "!text"}), Some(IN_PLACE), None),
        (json!({"mode": "0600"}), Some(IN_PLACE), None),
        (json!({"owner": "www"}), Some(IN_PLACE), None),
        (json!({"group": "?"}), Some(IN_PLACE), None),
        (json!({"sudo": true}), Some(IN_PLACE), None),
        (json!({"machine": "vm-2"}), Some(IN_PLACE), None),
        (json!({"path": "/etc/app.conf"}), Some(MOVED), None),
        (json!({"path": "?"}), Some(MOVED), None),
        (json!({"connection": other_user}), Some(MOVED), None),
        (json!({"connection": {"host": "app@new-address"}, "timeoutSeconds": 5}), None, None),
    ] {
        let plan = plan(&state(Aspects::NONE), &edit, &[]);
        let keeps_digest = output(&plan.state, "digest").as_str() == Some("digest");
        assert_eq!((keeps_digest, &plan.work, plan.outdated_input), (work.is_none(), &work, shown), "{edit}");
    }
}

#[test]
fn drift_is_repaired_unless_its_input_is_ignored() {
    for (drift, ignored, shown) in [
        (Aspects::CONTENT, vec![], Some("content")),
        (Aspects::MODE, vec![], Some("content")),
        (Aspects::CONTENT, vec!["content"], None),
        (Aspects::CONTENT, vec!["source"], None),
        (Aspects::all(), vec!["content"], Some("mode")),
        (Aspects::all(), vec!["content", "mode"], Some("owner")),
        (Aspects::all(), vec!["content", "mode", "owner"], Some("group")),
        (Aspects::RIGHTS, vec!["mode", "owner", "group"], None),
        (Aspects::all(), vec!["*"], None),
    ] {
        let plan = plan(&state(drift), &json!({}), &ignored);
        assert_eq!((plan.work.is_some(), plan.outdated_input), (shown.is_some(), shown), "{drift:?} {ignored:?}");
    }
}

#[test]
fn ignored_content_still_goes_to_a_new_machine_and_finishes_a_cut_copy() {
    let (whole, kept) = (state(Aspects::NONE), Aspects::CONTENT);
    for (state, edit, work) in [
        (&whole, json!({"__fingerprint": "two"}), None),
        (&whole, json!({"mode": "0600"}), Some(Put { ignored: kept, ..IN_PLACE })),
        (&whole, json!({"path": "./app.conf"}), Some(Put { ignored: kept, ..MOVED })),
        (&whole, json!({"machine": "vm-2"}), Some(IN_PLACE)),
        (&edited(&whole, &json!({"__copied": null})), json!({}), Some(IN_PLACE)),
    ] {
        assert_eq!(plan(state, &edit, &["content"]).work, work, "{edit}");
    }
}

#[test]
fn the_list_of_files_becomes_secret_with_the_path_and_keeps_its_text() {
    let state = state(Aspects::NONE);
    let plan = plan(&state, &json!({"path": "!app.conf"}), &[]);
    assert_eq!((plan.work, output(&plan.state, "__files")), (None, marked(state["__files"].clone()).into_secret()));
}

#[test]
fn a_folder_is_put_only_when_what_it_would_send_differs() {
    let inputs = json!({"path": "/srv/app", "source": "dist", "__fingerprint": "one"});
    for (edit, shown) in [
        (json!({"source": "build", "exclude": ["*.map"]}), None),
        (json!({"connection": {"host": "other@vm"}}), None),
        (json!({"__fingerprint": "two"}), Some("source")),
        (json!({"__fingerprint": null}), Some("source")),
    ] {
        let plan = SshDirectory::plan(&change(&update_request(&inputs, &state(Aspects::NONE), &edit, &[])));
        assert_eq!((plan.work.is_some(), plan.outdated_input), (shown.is_some(), shown), "{edit}");
    }
}

#[test]
fn activate_alone_is_no_work_unless_the_release_is_in_doubt() {
    let whole = state(Aspects::NONE);
    let in_doubt = edited(&whole, &json!({"__release": {"id": "01", "isInDoubt": true}}));
    for (state, work, shown) in [(&whole, None, None), (&in_doubt, Some(IN_PLACE), Some("content"))] {
        let plan = plan(state, &json!({"activate": "reload"}), &[]);
        assert_eq!((plan.work, plan.outdated_input), (work, shown));
    }
}

#[test]
fn a_project_is_deployed_for_whatever_compose_is_given() {
    let inputs = json!({"path": "/srv/app", "source": "deploy", "environment": {"A": "1"}, "__fingerprint": "one"});
    for (edit, deploys) in [
        (json!({"healthSeconds": 5, "files": [], "profiles": [], "triggers": [], "project": ""}), false),
        (json!({"environment": {"A": "!1"}}), false),
        (json!({"environment": {"A": "2"}}), true),
        (json!({"environment": {"A": "?"}}), true),
        (json!({"files": ["other.yaml"]}), true),
        (json!({"project": "shop"}), true),
        (json!({"profiles": ["tools"]}), true),
        (json!({"triggers": [1]}), true),
        (json!({"sudoUser": "deploy"}), true),
        (json!({"__fingerprint": "two"}), true),
    ] {
        let plan = SshCompose::plan(&change(&update_request(&inputs, &state(Aspects::NONE), &edit, &[])));
        assert_eq!(plan.work.is_some(), deploys, "{edit}");
    }
}
