//! What an image does for each kind of change.

use serde_json::{Value as Json, json};

use super::{
    SshDockerImage,
    Work::{Copy, Ensure},
};
use crate::resources::host::{
    HostResource, Plan,
    testing::{change, create_request, edited, marked, output, update_request},
};

fn plan(before: &Json, is_displaced: bool, edit: &Json, ignored: &[&str]) -> Plan<SshDockerImage> {
    let held = json!({"id": "sha256:on-host", "name": "app:dev"});
    let record = json!({"instance": "01", "localId": "one", "held": held, "earlier": [], "isDisplaced": is_displaced});
    let state = json!({"name": "app:dev", "imageId": "sha256:on-host", "__image": record.to_string()});
    let inputs = edited(&json!({"image": "app:dev", "__localId": "one"}), before);
    SshDockerImage::plan(&change(&update_request(&inputs, &state, edit, ignored)))
}

#[test]
fn a_new_image_is_copied_and_only_its_name_is_known() {
    for (inputs, name) in [
        (json!({"image": "app:dev"}), json!("app:dev")),
        (json!({"image": "!app:dev"}), json!("!app:dev")),
        (json!({"image": "?", "name": "shop:1"}), json!("shop:1")),
        (json!({"image": "app:dev", "name": "?"}), Json::Null),
        (json!({"image": "?"}), Json::Null),
        (json!({"image": "0123456789ab"}), Json::Null),
    ] {
        let Plan { work, state, .. } = SshDockerImage::plan(&change(&create_request(&inputs)));
        assert_eq!(
            (work, output(&state, "name"), output(&state, "imageId")),
            (Some(Copy), marked(name), marked(Json::Null)),
            "{inputs}"
        );
    }
}

#[test]
fn each_edit_has_its_work() {
    let other_user = json!({"host": "vm", "user": "other"});
    // The edit, the work, whether a preview knows the id, and whether the diff adds `image`.
    for (edit, work, keeps_id, shows_image) in [
        (json!({}), None, true, false),
        (json!({"__localId": "two"}), Some(Copy), false, true),
        // A runner that lacks the image leaves the host alone, unless the program names another.
        (json!({"__localId": null}), None, true, false),
        (json!({"__localId": null, "image": "app:next"}), Some(Copy), false, false),
        (json!({"__localId": null, "image": "?"}), Some(Copy), false, false),
        (json!({"image": "app:alias"}), Some(Ensure), true, false),
        (json!({"name": "shop:1"}), Some(Ensure), true, false),
        (json!({"name": "docker.io/library/app:dev"}), None, true, false),
        (json!({"docker": {"command": "podman"}}), Some(Ensure), false, false),
        (json!({"docker": {}, "sudo": false}), None, true, false),
        (json!({"sudo": true}), Some(Ensure), false, false),
        (json!({"connection": other_user}), Some(Ensure), false, false),
        (json!({"connection": {"host": "other@vm"}}), Some(Ensure), false, false),
        (json!({"connection": {"host": "app@new-address"}}), None, true, false),
        (json!({"machine": "vm-2"}), Some(Ensure), false, false),
    ] {
        let plan = plan(&json!({}), false, &edit, &[]);
        let has_id = output(&plan.state, "imageId").as_str() == Some("sha256:on-host");
        assert_eq!((plan.work, has_id, plan.outdated_input.is_some()), (work, keeps_id, shows_image), "{edit}");
    }
    assert_eq!(plan(&json!({"sudo": true}), false, &json!({"connection": other_user}), &[]).work, None);
}

#[test]
fn a_name_that_was_taken_off_is_put_back() {
    let plan = plan(&json!({}), true, &json!({}), &[]);
    assert_eq!((plan.work, plan.outdated_input), (Some(Ensure), Some("image")));
}

#[test]
fn an_ignored_image_is_sent_only_to_a_new_machine() {
    for (edit, work) in
        [(json!({"__localId": "two"}), None), (json!({"__localId": "two", "machine": "vm-2"}), Some(Ensure))]
    {
        let plan = plan(&json!({}), true, &edit, &["image"]);
        assert_eq!((plan.work, plan.outdated_input), (work, None), "{edit}");
    }
}
