//! `SshRead`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ssh_link::{
    base::{Failure, Reporter, Stage, text, value},
    remote::read,
    spec::{check_command, check_readable_path},
};

use super::{Change, Declared, Host, HostResource, Machine, Outcome, Plan, Stop, Stored, inputs::check_one_of};
use crate::framework::{property::Property, resource::Definition, schema::example};

/// A file on a host, or what a command prints there, as an output. It has to be UTF-8 text of up to 1 MiB, and is never logged.
///
/// It is read again by `refresh`, on every new `machine`, and when `path`, `command`, `sudo`, `sudoUser` or `triggers`
/// changes.
#[derive(Deserialize, JsonSchema)]
pub struct SshRead {
    /// The file on the host. A relative path or `~/` starts at the user's home. A missing file is waited for, as long as
    /// `timeoutSeconds` allows. Give either this or `command`.
    path: Property<Option<String>>,
    /// A command for the user's login shell, whose standard output is read. It should change nothing, since `refresh` runs it.
    #[schemars(extend("command" = true))]
    command: Property<Option<String>>,
    /// When one of these changes, read again.
    triggers: Property<Option<Vec<serde_json::Value>>>,
    /// Whether `content` is a secret. Default: true.
    secret: Property<Option<bool>>,
}

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct State {
    /// What was read, with any line end that it has. It is a secret unless `secret` is false.
    content: Property<String>,
    /// A refresh could not read it.
    #[serde(rename = "__outdated")]
    #[schemars(skip)]
    is_outdated: Property<bool>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Read;

impl SshRead {
    fn state(&self, content: Property<String>) -> State {
        State { content: content.with_secrecy(*self.secret != Some(false)), is_outdated: Property::default() }
    }

    fn input(&self) -> &'static str {
        if self.command.is_some() { "command" } else { "path" }
    }
}

#[tonic::async_trait]
impl HostResource for SshRead {
    type State = State;
    type Work = Read;
    type Source = ();

    const DEFINITION: Definition =
        Definition::public::<Declared<Self>, State>("ssh:index:SshRead", example!("ssh_read"));

    fn validate(&self) -> Result<(), Failure> {
        let Self { path, command, .. } = self;
        check_one_of(&[("path", path.is_some(), path.is_known), ("command", command.is_some(), command.is_known)])?;
        path.as_deref().map_or(Ok(()), check_readable_path)?;
        check_command("command", command.as_deref())
    }

    fn plan(change @ Change { new, old: Stored { inputs: old, state }, machine, .. }: &Change<Self>) -> Plan<Self> {
        let is_edited = new.path.differs_from(&old.path)
            || new.command.differs_from(&old.command)
            || new.triggers.filled_differs_from(&old.triggers)
            || new.sudo.differs_from(&old.sudo)
            || change.has_another_home() && new.path.as_ref().is_some_and(|path| !path.starts_with('/'));
        let is_due = is_edited || *machine == Machine::New || *state.is_outdated;
        Plan {
            work: is_due.then_some(Read),
            state: new.state(if is_due { Property::default() } else { state.content.clone() }),
            outdated_input: (*state.is_outdated && !is_edited).then(|| new.input()),
        }
    }

    async fn apply(Change { new, .. }: &Change<Self>, _: Read, (): (), host: &Host) -> Outcome<Self> {
        let client = host.client().await?;
        let content = match &*new.command {
            Some(command) => read::output(client, command, new.command.is_secret).await.map_err(|run| run.failure)?,
            None => Box::pin(read::wait_for_file(client, new.path.as_deref().unwrap_or_default())).await?,
        };
        Ok(new.state(content.into()))
    }

    /// What cannot be read now holds up no refresh, and is an error only for the `up` that needs it.
    async fn observe(Stored { inputs, state }: Stored<Self>, host: &Host) -> Result<Option<State>, Stop> {
        let (client, path) = (host.client().await?, inputs.path.as_deref().unwrap_or_default());
        let read = match &*inputs.command {
            Some(command) => match read::output(client, command, inputs.command.is_secret).await {
                Err(run) if !run.has_failed => return Err(run.failure.into()),
                read => read.map_err(|run| run.failure.headline()),
            },
            None => match Box::pin(read::file(client, path)).await {
                Err(failure) if failure.stage != Stage::Input => return Err(failure.into()),
                Err(failure) => Err(failure.headline()),
                Ok(content) => content.ok_or_else(|| text!("{} does not exist", value(path))),
            },
        };
        Ok(Some(match read {
            Ok(content) => State { is_outdated: state.is_outdated.cleared(), ..inputs.state(content.into()) },
            Err(problem) => {
                host.logger.warn(&text!("`content` stays as it is, and the next `up` reads it again: {}", problem));
                State { is_outdated: true.into(), ..state }
            }
        }))
    }

    async fn remove(_: Stored<Self>, _: &Host) -> Result<(), Stop> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::resources::host::testing::{change, marked, output, update_request};

    #[test]
    fn each_edit_has_its_work() {
        let (inputs, state) = (json!({"path": "token"}), json!({"content": "!abc"}));
        for (edit, reads, content) in [
            (json!({}), false, json!("!abc")),
            (json!({"timeoutSeconds": 5, "triggers": []}), false, json!("!abc")),
            (json!({"secret": false}), false, json!("abc")),
            (json!({"path": "other", "secret": false}), true, Json::Null),
            (json!({"path": null, "command": "id", "secret": false}), true, Json::Null),
            (json!({"triggers": [1], "secret": false}), true, Json::Null),
            (json!({"sudoUser": "postgres", "secret": false}), true, Json::Null),
            (json!({"connection": {"host": "other@vm"}, "secret": false}), true, Json::Null),
            (json!({"machine": "vm-2", "secret": false}), true, Json::Null),
        ] {
            let plan = SshRead::plan(&change(&update_request(&inputs, &state, &edit, &[])));
            assert_eq!((plan.work.is_some(), output(&plan.state, "content")), (reads, marked(content)), "{edit}");
        }
    }
}
