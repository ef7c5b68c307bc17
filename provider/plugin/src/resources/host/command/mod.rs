//! `SshCommand`.

mod deletes;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use pulumi_rpc::Urn;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use ssh_link::{
    base::{Failure, Stage, digest, hint, own, quote, random_name, shell, text},
    host::journal::Claim,
    remote::command::{self, Command, CommandClaim, Identity, Printed, Role, Successor},
    spec::{Logging, Reboot, check_command, check_surroundings},
};

pub use self::deletes::Deletes;
use super::{Change, Declared, Host, HostResource, Machine, Outcome, Plan, Stop, Stored, Unfinished, holder};
use crate::framework::{property::Property, resource::Definition, schema::example};

/// A command on a host, run as `ssh host command` would run it. It runs once, even if the connection drops
/// or Pulumi is killed: the same `up` or the next one picks it up.
///
/// It runs `create` when it is created and on every new `machine`. A change of `create`, `update`, `environment`,
/// `stdin`, `directory`, `sudo`, `sudoUser` or `triggers` runs `update`, or else `create`. A new key or route runs
/// nothing. With the `import` option, whatever its value, the command is recorded as having run already, in every
/// stack that does not have it yet.
#[derive(Deserialize, JsonSchema)]
pub struct SshCommand {
    /// The command for the user's login shell, under 128 KiB.
    #[schemars(extend("command" = true))]
    create: Property<String>,
    /// The command to run after a change, in place of `create`.
    #[schemars(extend("command" = true))]
    update: Property<Option<String>>,
    /// The command to run when this resource is removed. It does not run for a change or a new `machine`, nor while it
    /// would undo the work of a command that has taken this one's place.
    #[schemars(extend("command" = true))]
    delete: Property<Option<String>>,
    /// A command that `refresh` runs. If it fails, the next `up` runs `update`, or else `create`. A change of it runs nothing.
    #[schemars(extend("command" = true))]
    check: Property<Option<String>>,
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
    /// The last refresh has run `check`, and that has failed.
    #[serde(rename = "__checkFailed")]
    #[schemars(skip)]
    has_failed_its_check: Property<bool>,
    /// The journal on the host has a claim of this command, even if `delete` has been removed since.
    #[serde(rename = "__claimed")]
    #[schemars(skip)]
    is_claimed: Property<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Script {
    Create,
    Update,
    Delete,
    Check,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Work {
    Run(Script),
    /// Record an imported command as having run.
    Adopt,
}

impl Script {
    fn name(self) -> &'static str {
        ["create", "update", "delete", "check"][self as usize]
    }
}

impl SshCommand {
    /// A blank one, as a condition in a program leaves, is none.
    fn text(&self, script: Script) -> Option<&str> {
        [Some(self.create.as_str()), self.update.as_deref(), self.delete.as_deref(), self.check.as_deref()]
            [script as usize]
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
}

impl Declared<SshCommand> {
    /// A digest, since `stdin` can be large.
    fn surroundings(&self) -> String {
        let small = json!([self.directory.filled(), self.environment.filled()]).to_string();
        digest([self.stdin.as_deref().unwrap_or_default(), &small])
    }

    fn claim(&self, urn: &str) -> CommandClaim {
        let with_surroundings = |delete: &str| digest([delete, &self.surroundings(), &self.working_user()]);
        let delete = self.text(Script::Delete).map(with_surroundings);
        CommandClaim { delete, create: (*self.create).clone(), name: Urn(urn).name().to_owned() }
    }

    async fn run(
        &self,
        script: Script,
        instance: &str,
        old: &State,
        host: &Host<'_>,
    ) -> Result<Result<Printed, command::Unfinished>, Stop> {
        let (client, claimant, claim) = (host.client().await?, &host.claimant(instance), &self.claim(host.urn()));
        let (role, again_for) = if script == Script::Delete {
            (Role::Delete(claim), json!(instance))
        } else {
            // What a killed operation has left is no result for a resource or a stack that has been deleted since.
            let lifetime = json!([old.instance.known(), host.shared().operation.provider_id()]);
            (Role::Work(claim), json!([self.triggers.filled(), self.host.machine, lifetime]))
        };
        let version = json!([script.name(), self.text(script), self.surroundings(), again_for]).to_string();
        let command = Command { identity: Some(Identity { claimant, role, version }), ..self.command(script) };
        Ok(command.run(client).await)
    }

    fn command(&self, script: Script) -> Command<'_> {
        Command {
            field: script.name(),
            text: self.text(script).unwrap_or_default(),
            is_secret: [self.create.is_secret, self.update.is_secret, self.delete.is_secret, self.check.is_secret]
                [script as usize],
            environment: (*self.environment).clone().unwrap_or_default(),
            stdin: self.stdin.as_deref().unwrap_or_default(),
            directory: self.directory.filled().map(String::as_str),
            reboot: self.reboot.filter(|_| matches!(script, Script::Create | Script::Update)),
            logging: *self.logging,
            ..Command::default()
        }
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
        for script in [Script::Create, Script::Update, Script::Delete, Script::Check] {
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
        let is_outdated = *state.has_failed || (*state.has_failed_its_check && new.text(Script::Check).is_some());
        let work = match machine {
            _ if *state.is_imported => Some(Work::Adopt),
            Machine::Same if !is_edited && !is_outdated => None,
            Machine::Same if new.text(Script::Update).is_some() => Some(Work::Run(Script::Update)),
            _ => Some(Work::Run(Script::Create)),
        };
        Plan {
            outdated_input: (is_outdated && !is_edited).then_some("create"),
            state: if matches!(work, Some(Work::Run(_))) { State::default() } else { state.clone() },
            work,
        }
    }

    async fn apply(change: &Change<Self>, work: Work, (): (), host: &Host) -> Outcome<Self> {
        let (new, old) = (&change.new, &change.old.state);
        let instance = old.instance.known().cloned().unwrap_or_else(random_name);
        host.shared().deletes.turn(host.urn()).await.forget();
        let state = match work {
            Work::Adopt => {
                let client = host.client().await?;
                Box::pin(new.claim(host.urn()).record(&host.claimant(&instance), client)).await?;
                State { is_imported: Property::default(), ..old.clone() }
            }
            Work::Run(script) => match new.run(script, &instance, old, host).await? {
                Ok(printed) => printed.into(),
                Err(run) if run.may_have_run && change.machine == Machine::Same => {
                    let with_output = State { has_failed: true.into(), ..old.clone() };
                    let State { stdout, stderr, .. } = Printed::default().into();
                    let failed = State { stdout, stderr, ..with_output.clone() };
                    return Err(Unfinished::WithOldInputs(run.failure, [with_output, failed]));
                }
                Err(run) => return Err(run.failure.into()),
            },
        };
        let is_claimed = if new.text(Script::Delete).is_some() { true.into() } else { Property::default() };
        Ok(State { instance: instance.into(), is_claimed, ..state })
    }

    async fn observe(Stored { inputs, state }: Stored<Self>, host: &Host) -> Result<Option<State>, Stop> {
        if inputs.text(Script::Check).is_none() {
            return Ok(Some(state));
        }
        let has_failed_its_check = match inputs.command(Script::Check).run(host.client().await?).await {
            Ok(_) => state.has_failed_its_check.cleared(),
            // A missing `directory` fails it too.
            Err(mut run) if run.has_failed || run.failure.stage == Stage::Input => {
                run.failure.hint = None;
                host.logger.info(&text!("the next `up` runs the command again: {}", &run.failure));
                true.into()
            }
            Err(run) => return Err(run.failure.into()),
        };
        Ok(Some(State { has_failed_its_check, ..state }))
    }

    async fn remove(Stored { inputs, state }: Stored<Self>, host: &Host) -> Result<(), Stop> {
        let (turn, claimant) = (host.shared().deletes.turn(host.urn()).await, host.claimant(&state.instance));
        let delete = inputs.claim(host.urn()).delete.filter(|delete| !turn.has_run(&claimant.host, delete));
        let Some(delete) = delete else {
            release(&state, host).await;
            return Ok(());
        };
        if claimant.is_replaced() {
            say_skipped(&Successor { name: Urn(host.urn()).name().to_owned(), is_in_another_stack: false }, host);
            release(&state, host).await;
            return Ok(());
        }
        // An earlier release has stored it without this check.
        let ran = match inputs.refuse_previous_output(Script::Delete) {
            Ok(()) => inputs.run(Script::Delete, &state.instance, &state, host).await?.map_err(|run| run.failure),
            Err(failure) => host.client().await.map(|_| Err(failure))?,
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
            ran => {
                if let Some(successor) = ran?.successor {
                    say_skipped(&successor, host);
                    release(&state, host).await;
                } else {
                    turn.note(claimant.host, delete);
                }
                Ok(())
            }
        }
    }

    fn claim(Stored { inputs, state }: &Stored<Self>, urn: &str) -> Option<Claim> {
        Some(inputs.claim(urn).of(&holder(urn, &state.instance)))
    }

    fn import() -> Option<State> {
        Some(State { is_imported: true.into(), ..Printed::default().into() })
    }
}

fn say_skipped(successor: &Successor, host: &Host) {
    let place = if successor.is_in_another_stack { " in another stack" } else { "" };
    host.logger.info(&text!(
        "`delete` is not run, since it would undo the work of {}{}",
        quote(&successor.name),
        place
    ));
}

/// Nothing has to run on the host, so one that does not answer holds up no delete.
async fn release(state: &State, host: &Host<'_>) {
    if (*state.is_claimed || *state.has_failed)
        && let Ok(client) = host.client().await
    {
        let _ = Box::pin(CommandClaim::release(&host.claimant(&state.instance), client, *state.has_failed)).await;
    }
}
