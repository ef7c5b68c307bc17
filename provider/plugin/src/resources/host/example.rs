//! The resource that CONTRIBUTING.md shows. It is compiled for the tests only.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ssh_link::remote::command::Command;

use super::{Change, Declared, Host, HostResource, Machine, Outcome, Plan, Stop, Stored};
use crate::framework::{property::Property, resource::Definition};

/// A systemd unit that starts at boot.
#[derive(Deserialize, JsonSchema)]
pub struct SshEnabledUnit {
    /// The unit's name.
    unit: Property<String>,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
pub struct State {
    /// The unit's name, once it is enabled.
    enabled: Property<String>,
}

pub struct Enable;

#[tonic::async_trait]
impl HostResource for SshEnabledUnit {
    type State = State;
    type Work = Enable;
    type Source = ();

    const DEFINITION: Definition = Definition::private::<Declared<Self>>("ssh:index:SshEnabledUnit");

    fn plan(change: &Change<Self>) -> Plan<Self> {
        let is_needed = change.machine == Machine::New || change.new.unit.differs_from(&change.old.state.enabled);
        Plan {
            work: is_needed.then_some(Enable),
            state: State { enabled: change.new.unit.clone() },
            outdated_input: None,
        }
    }

    async fn apply(change: &Change<Self>, _: Enable, (): (), host: &Host) -> Outcome<Self> {
        let (new, old) = (&change.new.unit, &change.old.state.enabled);
        run(r#"systemctl enable -- "$UNIT""#, new, host).await?;
        if change.machine == Machine::Same {
            run(r#"systemctl disable -- "$UNIT""#, old, host).await?;
        }
        Ok(State { enabled: new.clone() })
    }

    async fn observe(stored: Stored<Self>, host: &Host) -> Result<Option<State>, Stop> {
        let said = run(r#"systemctl is-enabled -- "$UNIT" || true"#, &stored.state.enabled, host).await?;
        Ok((said.trim() == "enabled").then_some(stored.state))
    }

    async fn remove(stored: Stored<Self>, host: &Host) -> Result<(), Stop> {
        run(r#"systemctl disable -- "$UNIT""#, &stored.state.enabled, host).await.map(drop)
    }
}

/// The unit's name travels in a variable, so that it stays text.
async fn run(text: &str, unit: &str, host: &Host<'_>) -> Result<String, Stop> {
    let environment = [("UNIT".into(), unit.into())].into();
    let command = Command { field: "unit", text, environment, ..Command::default() };
    Ok(command.run(host.client().await?).await.map_err(|unfinished| unfinished.failure)?.stdout)
}

#[test]
fn it_has_work_for_another_unit_or_machine() {
    use serde_json::json;

    use super::testing::{change, update_request};

    for (edit, has_work) in [(json!({}), false), (json!({"unit": "other"}), true), (json!({"machine": "vm-2"}), true)] {
        let request = update_request(&json!({"unit": "app"}), &json!({"enabled": "app"}), &edit, &[]);
        assert_eq!(SshEnabledUnit::plan(&change(&request)).work.is_some(), has_work, "{edit}");
    }
}
