//! The `SshCommand` resource.

mod previous_output;
mod successors;

use pulumi_rpc::{Map, Urn, Value, proto::DiffResponse};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use ssh_link::{
    base::{Failure, Hint, Stage, hint, own, shell, text},
    remote::{
        Visit,
        command::{Command, Printed, Unfinished},
    },
    route::Pins,
    spec::{Logging, Reboot, Surroundings, check_command},
};
use tonic::Status;

use self::successors::{INSTANCE, Successors};
use super::{
    pins::PINS,
    remote::{Errand, History, Machine, OnHost, pins_in},
};
use crate::framework::{
    context::Context,
    inputs::{self, Problems, Validate},
    resource::{Change, Definition, Ignored, Resource, Stored, Subject},
    schema::example,
};

/// The inputs whose change runs the command again.
const RUN_AGAIN: [&str; 7] = ["create", "update", "environment", "stdin", "directory", "sudo", "triggers"];
/// Marks the state between an import and the update that follows it.
const IMPORTED: &str = "__imported";
/// Marks the state after an update whose command may have changed the host, and did not succeed.
const FAILED: &str = "__failed";

/// A command on a host, run as `ssh host command` would run it, and sent at most once in an operation.
///
/// It runs `create` when it is created and on every new `machine`. A change of `create`, `update`, `environment`,
/// `stdin`, `directory`, `sudo` or `triggers` runs `update`, or else `create`. A new key or route runs nothing. With the
/// `import` option, whatever its value, the command is recorded as having run already, in every stack that does not
/// have it yet.
#[derive(Deserialize, JsonSchema)]
pub struct Inputs {
    #[serde(flatten)]
    host: OnHost,
    /// The command for the user's login shell, under 128 KiB.
    #[schemars(extend("command" = true))]
    create: String,
    /// The command to run after a change, in place of `create`.
    #[schemars(extend("command" = true))]
    update: Option<String>,
    /// The command to run when this resource is removed. It does not run for a change or a new `machine`, nor after the
    /// `create`, in the same `up`, of a resource that replaces this one or is the same under another name.
    #[schemars(extend("command" = true))]
    delete: Option<String>,
    #[serde(flatten)]
    surroundings: Surroundings,
    /// When one of these changes, run the command again. The recorded host keys stay.
    #[allow(dead_code, reason = "compared as property values")]
    triggers: Option<Vec<Json>>,
    /// Reboot after `create` or `update`, and finish when the host is ready with a new boot id. It needs root or `sudo`.
    reboot: Option<Reboot>,
    /// Which output shows in Pulumi's log. By default the status shows stderr, and of stdout only how much has come,
    /// and an error quotes the end of both.
    logging: Option<Logging>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Outputs {
    /// The last 1 MiB that the command printed to its standard output.
    #[schemars(extend("secret" = true))]
    stdout: String,
    /// The last 1 MiB that the command printed to its standard error.
    #[schemars(extend("secret" = true))]
    stderr: String,
}

impl Validate for Inputs {
    fn validate(&self) -> Result<(), Failure> {
        self.host.validate()?;
        check_command("create", Some(&self.create))?;
        check_command("update", self.command("update"))?;
        check_command("delete", self.command("delete"))?;
        self.surroundings.validate()
    }
}

impl Inputs {
    /// A blank `update` or `delete`, as a condition in a program leaves, is none.
    fn command(&self, field: &str) -> Option<&str> {
        let text = match field {
            "update" => self.update.as_deref(),
            "delete" => self.delete.as_deref(),
            _ => Some(self.create.as_str()),
        };
        text.filter(|text| !text.trim().is_empty())
    }

    async fn run(&self, field: &'static str, marked: &Value, visit: &Visit) -> Result<Printed, Unfinished> {
        let command = Command {
            field,
            text: self.command(field).unwrap_or_default(),
            is_secret: marked.field(field).is_secret(),
            surroundings: &self.surroundings,
            reboot: self.reboot.filter(|_| field != "delete"),
            logging: self.logging,
        };
        Box::pin(command.run(visit)).await
    }
}

pub struct SshCommand;

#[tonic::async_trait]
impl Resource for SshCommand {
    fn definition(&self) -> Definition {
        Definition::public::<Inputs, Outputs>("ssh:index:SshCommand", example!("ssh_command"))
    }

    async fn check(&self, _context: &Context, _urn: &str, inputs: Value) -> Result<Value, Problems> {
        let checked = inputs::check::<Inputs>(inputs)?.value;
        let refused =
            ["create", "update", "delete"].iter().try_for_each(|field| previous_output::refuse(&checked, field));
        refused.map_err(|failure| Problems::of(&failure, &checked)).map(|()| checked)
    }

    fn diff(&self, _context: &Context, old: Stored, inputs: &Value, _ignored: &Ignored) -> DiffResponse {
        let diff = pulumi_rpc::diff(&old.inputs, inputs);
        let has_failed = old.state.field(FAILED) != Value::Null;
        if has_failed && diff.diffs.is_empty() { pulumi_rpc::with_update(diff, "create") } else { diff }
    }

    fn host_keys(&self, change: &Change) -> Option<Pins> {
        Some(History::of(change).ok()?.pins)
    }

    /// Serves as the update too.
    async fn create(&self, context: &Context, change: Change) -> Result<Value, Status> {
        let (checked, history) = (inputs::check::<Inputs>(change.inputs.clone())?, History::of(&change)?);
        let [is_imported, has_failed] = [IMPORTED, FAILED].map(|mark| change.old.state.field(mark) != Value::Null);
        let runs_again = has_failed || (!is_imported && RUN_AGAIN.iter().any(|name| has_changed(&change, name)));
        let keeps_outputs = is_imported || (history.is_expected_to_stay() && !runs_again);
        let kept = || ["stdout", "stderr"].map(|name| (name.to_owned(), change.old.state.field(name)));
        let Some(inputs) = checked.known.filter(|_| !change.preview) else {
            return Ok(Value::Object(if keeps_outputs { kept().into() } else { Map::new() }));
        };
        if keeps_outputs && !history.needs_a_login() {
            return Ok(change.old.state);
        }
        let errand = Errand::new(context, &change.urn, &checked.value, change.time_limit);
        let (visit, machine) = errand.end(inputs.host.arrive(&errand, &history).await).await?;
        let field = match machine {
            Machine::New if !is_imported => Some("create"),
            _ if runs_again => Some(if inputs.command("update").is_some() { "update" } else { "create" }),
            _ => None,
        };
        let mut state = if let Some(field) = field {
            let ran = inputs.run(field, &checked.value, &visit).await;
            let may_have_run = ran.as_ref().is_err_and(|unfinished| unfinished.may_have_run);
            let Printed { stdout, stderr } =
                errand.end(ran.map_err(|unfinished| unfinished.failure)).await.map_err(|status| {
                    if may_have_run && machine == Machine::Same { marked_as_failed(&change, &status) } else { status }
                })?;
            inputs::encode(&Outputs { stdout, stderr })
        } else {
            kept().into()
        };
        let instance = change.old.state.field(INSTANCE).as_str().map_or_else(
            || context.shared::<Successors>().add(&change.urn, &change.inputs, visit.pins()),
            str::to_owned,
        );
        state.extend([(PINS.into(), json!(visit.pins()).into()), (INSTANCE.into(), Value::String(instance))]);
        Ok(Value::Object(state))
    }

    fn import(&self) -> Option<Stored> {
        let mut state = inputs::encode(&Outputs::default());
        state.insert(IMPORTED.into(), Value::Bool(true));
        Some(Stored { inputs: Value::object([]), state: Value::Object(state) })
    }

    async fn delete(&self, context: &Context, subject: Subject) -> Result<(), Status> {
        if subject.stored.inputs.field("delete").as_str().is_none_or(|text| text.trim().is_empty()) {
            return Ok(());
        }
        let (inputs, marked) = inputs::known::<Inputs>(subject.stored.inputs)?;
        let errand = Errand::new(context, &subject.urn, &marked, subject.time_limit);
        let work = async {
            if let Some(successor) = context.shared::<Successors>().of(&subject.urn, &marked, &subject.stored.state) {
                let name = own(Urn(&successor).name());
                errand
                    .logger
                    .info(&text!("`delete` is not run, since it would undo what the new {} has just done", name));
                return Ok(());
            }
            let Some(visit) = inputs.host.return_to(&errand, pins_in(&subject.stored.state)).await? else {
                return Ok(());
            };
            // An earlier release has stored it without this check.
            let ran = match previous_output::refuse(&marked, "delete") {
                Ok(()) => inputs.run("delete", &marked, &visit).await.map_err(|unfinished| unfinished.failure),
                Err(failure) => Err(failure),
            };
            ran.map(drop).map_err(|failure| {
                if matches!(failure.stage, Stage::Input | Stage::Command) {
                    failure.extend_hint(".\n  ", delete_is_in_state(&subject.urn))
                } else {
                    failure
                }
            })
        };
        errand.end(work.await).await
    }
}

/// The old state, marked so that the next `up` runs the command even if the program has gone back to the old inputs.
fn marked_as_failed(change: &Change, status: &Status) -> Status {
    let mut state: Map =
        ["stdout", "stderr", PINS, INSTANCE].map(|name| (name.into(), change.old.state.field(name))).into();
    state.insert(FAILED.into(), Value::Bool(true));
    pulumi_rpc::partial_failure(change.id.clone(), Value::Object(state), status.message().to_owned())
}

fn delete_is_in_state(urn: &str) -> Hint {
    hint!(
        "`delete` runs as it is in state. Mend the host by hand, or change `delete` with an `up` that still has this \
         resource, or drop the resource without it: pulumi state delete {}",
        own(shell::quote(urn))
    )
}

/// An input that is empty or false is the same as none.
fn is_blank(given: &Value) -> bool {
    !given.has_unknowns() && [json!(null), json!(false), json!(""), json!([]), json!({})].contains(&given.to_json())
}

fn has_changed(change: &Change, name: &str) -> bool {
    change.changes(&[name]) && !(is_blank(&change.old.inputs.field(name)) && is_blank(&change.inputs.field(name)))
}
