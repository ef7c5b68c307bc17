//! `SshCommand`.

mod successors;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use pulumi_rpc::Urn;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ssh_link::{
    base::{Failure, Stage, hint, own, shell, text},
    host::HostClient,
    remote::command::{self, Command, Printed},
    spec::{Logging, Reboot, check_command, check_surroundings},
};

pub use self::successors::Successors;
use super::{Change, Declared, Host, HostResource, Machine, Outcome, Plan, Stop, Stored, Unfinished};
use crate::framework::{property::Property, resource::Definition, schema::example};

/// A command on a host, run as `ssh host command` would run it, and sent at most once in an operation.
///
/// It runs `create` when it is created and on every new `machine`. A change of `create`, `update`, `environment`,
/// `stdin`, `directory`, `sudo` or `triggers` runs `update`, or else `create`. A new key or route runs nothing. With the
/// `import` option, whatever its value, the command is recorded as having run already, in every stack that does not
/// have it yet.
#[derive(Deserialize, JsonSchema)]
pub struct SshCommand {
    /// The command for the user's login shell, under 128 KiB.
    #[schemars(extend("command" = true))]
    create: Property<String>,
    /// The command to run after a change, in place of `create`.
    #[schemars(extend("command" = true))]
    update: Property<Option<String>>,
    /// The command to run when this resource is removed. It does not run for a change or a new `machine`, nor after the
    /// `create`, in the same `up`, of a resource that replaces this one or is the same under another name.
    #[schemars(extend("command" = true))]
    delete: Property<Option<String>>,
    /// Variables for the commands. They need no `AcceptEnv`, and reach a command under `sudo` too.
    environment: Property<Option<BTreeMap<String, String>>>,
    /// The standard input of the commands, up to 16 MiB. Default: none.
    stdin: Property<Option<String>>,
    /// The folder in which the commands start. A relative path or `~/` starts at the user's home, which is the default.
    directory: Property<Option<String>>,
    /// When one of these changes, run the command again. The recorded host keys stay.
    triggers: Property<Option<Vec<serde_json::Value>>>,
    /// Reboot after `create` or `update`, and finish when the host is ready with a new boot id. It needs root or `sudo`.
    reboot: Property<Option<Reboot>>,
    /// Which output shows in Pulumi's log. By default the status shows stderr, and of stdout only how much has come,
    /// and an error quotes the end of both.
    logging: Property<Option<Logging>>,
}

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct State {
    /// The last 1 MiB that the command printed to its standard output.
    #[schemars(extend("secret" = true))]
    stdout: Property<String>,
    /// The last 1 MiB that the command printed to its standard error.
    #[schemars(extend("secret" = true))]
    stderr: Property<String>,
    #[serde(rename = "__instance")]
    #[schemars(skip)]
    instance: Property<String>,
    /// Between an import and the update that follows it.
    #[serde(rename = "__imported")]
    #[schemars(skip)]
    is_imported: Property<bool>,
    /// After an update whose command may have changed the host, and did not succeed. The next `up` then runs the
    /// command even if the program has gone back to the old inputs.
    #[serde(rename = "__failed")]
    #[schemars(skip)]
    has_failed: Property<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Script {
    Create,
    Update,
    Delete,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Work {
    Run(Script),
    /// Record an imported command as having run.
    Adopt,
}

impl Script {
    fn name(self) -> &'static str {
        ["create", "update", "delete"][self as usize]
    }
}

impl SshCommand {
    /// A blank `update` or `delete`, as a condition in a program leaves, is none.
    fn text(&self, script: Script) -> Option<&str> {
        [Some(self.create.as_str()), self.update.as_deref(), self.delete.as_deref()][script as usize]
            .filter(|text| !text.trim().is_empty())
    }

    /// pulumi-command gives a command its last output in these variables. We do not, and with an empty one
    /// `rm -rf /srv/$PULUMI_COMMAND_STDOUT` takes all of /srv.
    fn refuse_previous_output(&self, script: Script) -> Result<(), Failure> {
        let command = self.text(script).unwrap_or_default();
        let is_unset = |name: &&str| {
            let is_used = command.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == *name);
            let may_be_set =
                self.environment.as_ref().map_or(!self.environment.is_known, |set| set.contains_key(*name));
            is_used && !command.contains(&format!("{name}=")) && !may_be_set
        };
        ["PULUMI_COMMAND_STDOUT", "PULUMI_COMMAND_STDERR"].into_iter().find(is_unset).map_or(Ok(()), |name| {
            let problem = text!("uses {}, which only pulumi-command sets, and which would be empty here", name);
            Err(Failure::input(script.name(), problem).hint(hint!(
                "have `create` keep that value in a file on the host, or set the variable in `environment`"
            )))
        })
    }

    async fn run(&self, script: Script, client: &HostClient) -> Result<Printed, command::Unfinished> {
        let command = Command {
            field: script.name(),
            text: self.text(script).unwrap_or_default(),
            is_secret: [self.create.is_secret, self.update.is_secret, self.delete.is_secret][script as usize],
            environment: (*self.environment).clone().unwrap_or_default(),
            stdin: self.stdin.as_deref().unwrap_or_default(),
            directory: self.directory.filled().map(String::as_str),
            reboot: self.reboot.filter(|_| script != Script::Delete),
            logging: *self.logging,
        };
        Box::pin(command.run(client)).await
    }
}

impl From<Printed> for State {
    fn from(printed: Printed) -> Self {
        let [stdout, stderr] = [printed.stdout, printed.stderr].map(|text| Property::from(text).with_secrecy(true));
        Self { stdout, stderr, ..Self::default() }
    }
}

#[tonic::async_trait]
impl HostResource for SshCommand {
    type State = State;
    type Work = Work;
    type Source = ();

    const DEFINITION: Definition =
        Definition::public::<Declared<Self>, State>("ssh:index:SshCommand", example!("ssh_command"));

    fn validate(&self) -> Result<(), Failure> {
        check_command("create", Some(&self.create))?;
        for script in [Script::Create, Script::Update, Script::Delete] {
            check_command(script.name(), self.text(script))?;
            self.refuse_previous_output(script)?;
        }
        let stdin = self.stdin.as_deref().unwrap_or_default();
        check_surroundings(self.environment.as_ref().unwrap_or(&BTreeMap::new()), stdin, self.directory.as_deref())
    }

    fn plan(Change { new, old: Stored { inputs: old, state }, machine, .. }: &Change<Self>) -> Plan<Self> {
        let is_edited = new.create.differs_from(&old.create)
            || new.update.filled_differs_from(&old.update)
            || new.environment.filled_differs_from(&old.environment)
            || new.stdin.filled_differs_from(&old.stdin)
            || new.directory.filled_differs_from(&old.directory)
            || new.sudo.differs_from(&old.sudo)
            || new.triggers.filled_differs_from(&old.triggers);
        let work = match machine {
            _ if *state.is_imported => Some(Work::Adopt),
            Machine::Same if !is_edited && !*state.has_failed => None,
            Machine::Same if new.text(Script::Update).is_some() => Some(Work::Run(Script::Update)),
            _ => Some(Work::Run(Script::Create)),
        };
        Plan {
            outdated_input: (*state.has_failed && !is_edited).then_some("create"),
            state: if matches!(work, Some(Work::Run(_))) { State::default() } else { state.clone() },
            work,
        }
    }

    async fn apply(change: &Change<Self>, work: Work, (): (), host: &Host) -> Outcome<Self> {
        let old = &change.old.state;
        let mut state = match work {
            Work::Adopt => State { is_imported: Property::default(), ..old.clone() },
            Work::Run(script) => match change.new.run(script, host.client().await?).await {
                Ok(printed) => printed.into(),
                Err(run) if run.may_have_run && change.machine == Machine::Same => {
                    let failed =
                        State { has_failed: true.into(), instance: old.instance.clone(), ..Printed::default().into() };
                    let with_output = State { has_failed: true.into(), ..old.clone() };
                    return Err(Unfinished::WithOldInputs(run.failure, [with_output, failed]));
                }
                Err(run) => return Err(run.failure.into()),
            },
        };
        let instance = old.instance.known().cloned();
        state.instance = instance.unwrap_or_else(|| host.shared().successors.add(host, &change.new)).into();
        Ok(state)
    }

    async fn observe(stored: Stored<Self>, _: &Host) -> Result<Option<State>, Stop> {
        Ok(Some(stored.state))
    }

    async fn remove(Stored { inputs, state }: Stored<Self>, host: &Host) -> Result<(), Stop> {
        if inputs.text(Script::Delete).is_none() {
            return Ok(());
        }
        if let Some(successor) = host.shared().successors.of(host, &inputs, &state.instance) {
            let name = own(Urn(&successor).name());
            host.logger.info(&text!("`delete` is not run, since it would undo what the new {} has just done", name));
            return Ok(());
        }
        let client = host.client().await?;
        // An earlier release has stored it without this check.
        let ran = match inputs.refuse_previous_output(Script::Delete) {
            Ok(()) => inputs.run(Script::Delete, client).await.map(drop).map_err(|run| run.failure),
            Err(failure) => Err(failure),
        };
        match ran {
            Err(failure) if matches!(failure.stage, Stage::Input | Stage::Command) => {
                let way_out = hint!(
                    "`delete` runs as it is in state. Mend the host by hand, or change `delete` with an `up` that still has this \
                     resource, or drop the resource without it: pulumi state delete {}",
                    own(shell::quote(host.urn()))
                );
                Err(failure.extend_hint(".\n  ", way_out).into())
            }
            ran => Ok(ran?),
        }
    }

    fn import() -> Option<State> {
        Some(State { is_imported: true.into(), ..Printed::default().into() })
    }
}
