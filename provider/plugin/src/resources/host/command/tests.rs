//! What a command does for each kind of change.

use serde_json::{Value as Json, json};

use super::{
    Script::{Create, Update},
    SshCommand,
    Work::{self, Adopt, Run},
};
use crate::{
    framework::inputs,
    resources::host::{
        Declared, HostResource, Plan,
        testing::{change, create_request, edited, marked, output, update_request},
    },
};

fn plan(state: &Json, edit: &Json) -> Plan<SshCommand> {
    let inputs = json!({"create": "make", "environment": {"A": "1"}, "triggers": [1]});
    let state = edited(&json!({"stdout": "!done", "stderr": "!", "__instance": "01"}), state);
    SshCommand::plan(&change(&update_request(&inputs, &state, edit, &[])))
}

#[test]
fn a_new_command_runs_create_and_its_output_is_unknown() {
    let plan = SshCommand::plan(&change(&create_request(&json!({"create": "make", "update": "remake"}))));
    assert_eq!((plan.work, output(&plan.state, "stdout")), (Some(Run(Create)), marked(Json::Null)));
}

#[test]
fn each_edit_has_its_work() {
    let table: [(Json, Option<Work>); 24] = [
        (json!({}), None),
        (json!({"create": "make all"}), Some(Run(Create))),
        (json!({"create": "?"}), Some(Run(Create))),
        (json!({"update": "remake"}), Some(Run(Update))),
        (json!({"environment": {"A": "2"}}), Some(Run(Create))),
        (json!({"environment": {"A": "?"}}), Some(Run(Create))),
        (json!({"environment": null}), Some(Run(Create))),
        (json!({"stdin": "text"}), Some(Run(Create))),
        (json!({"stdin": "?"}), Some(Run(Create))),
        (json!({"directory": "/srv"}), Some(Run(Create))),
        (json!({"sudo": true}), Some(Run(Create))),
        (json!({"triggers": [2]}), Some(Run(Create))),
        (json!({"triggers": [2], "update": " "}), Some(Run(Create))),
        // A new machine has nothing to update.
        (json!({"machine": "vm-2", "update": "remake"}), Some(Run(Create))),
        (json!({"machine": "?"}), Some(Run(Create))),
        (json!({"machine": null}), None),
        // Empty is the same as absent, and secret the same as plain.
        (json!({"update": "", "stdin": "", "directory": "", "sudo": false}), None),
        (json!({"create": "!make", "environment": {"A": "!1"}}), None),
        (json!({"delete": "make clean"}), None),
        (json!({"reboot": "always"}), None),
        (json!({"logging": "none"}), None),
        (json!({"timeoutSeconds": 5, "until": {"docker": true}}), None),
        (json!({"connection": {"host": "new-address", "user": "other"}}), None),
        (json!({"connection": {"host": "?"}}), None),
    ];
    for (edit, work) in table {
        let plan = plan(&json!({}), &edit);
        let stdout = if work.is_none() { json!("!done") } else { Json::Null };
        assert_eq!(
            (&plan.work, output(&plan.state, "stdout"), plan.outdated_input),
            (&work, marked(stdout), None),
            "{edit}"
        );
    }
}

#[test]
fn after_a_failure_it_runs_again_even_with_the_old_inputs() {
    for (edit, script, shown) in [(json!({}), Create, Some("create")), (json!({"update": "remake"}), Update, None)] {
        let plan = plan(&json!({"__failed": true}), &edit);
        assert_eq!((plan.work, plan.outdated_input), (Some(Run(script)), shown), "{edit}");
    }
}

#[test]
fn an_imported_command_does_not_run() {
    let mut request =
        update_request(&json!({"create": "make"}), &json!({"__imported": true, "stdout": "!"}), &json!({}), &[]);
    request.old.inputs = marked(json!({}));
    let plan = SshCommand::plan(&change(&request));
    assert_eq!((plan.work, output(&plan.state, "stdout")), (Some(Adopt), marked(json!("!"))));
}

#[test]
fn the_output_of_pulumi_command_is_refused_unless_something_may_set_it() {
    for (environment, is_refused) in [
        (Json::Null, true),
        (json!({"OTHER": "?"}), true),
        (json!({"PULUMI_COMMAND_STDOUT": "x"}), false),
        (json!("?"), false),
    ] {
        let inputs =
            json!({"create": "true", "delete": "rm -r /srv/$PULUMI_COMMAND_STDOUT", "environment": environment});
        let checked = inputs::check::<Declared<SshCommand>>(create_request(&inputs).inputs);
        assert_eq!(checked.is_err(), is_refused, "{inputs}");
    }
}
