//! Where this operation's update has led a tunnel.
//!
//! Only the update of `TunnelTarget` sees the old state, and `Construct` may run in another process. The news cannot
//! go into state, where every later operation would read it too. So `Construct` asks for it through a private function.

use std::{collections::HashMap, sync::Mutex};

use pulumi_rpc::{
    Value,
    proto::{ConstructRequest, InvokeResponse, ResourceInvokeRequest},
};
use serde::{Deserialize, Serialize};
use ssh_link::base::lock;
use tonic::Status;

use crate::{
    framework::{
        monitor::Monitor,
        release::{self, VERSION},
        resource::Definition,
    },
    resources::{Context, Function, machine::Continuity},
};

/// The function's argument, which is the URN of a `TunnelTarget`.
const TARGET: &str = "target";
/// The two fields of its result.
const NEWS: &str = "news";
const LEFTOVERS: &str = "leftovers";

/// The default is that of a tunnel which is new or unchanged.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Arrival {
    pub continuity: Continuity,
    pub is_in_preview: bool,
    /// The host has another key. In a preview, it may have.
    pub is_another_host: bool,
    pub is_another_daemon: bool,
    /// The URN of the VM that the resources behind the tunnel were tied to.
    pub earlier_vm: Option<String>,
    /// The outputs that named the local address.
    pub earlier_address: Option<serde_json::Value>,
    /// The record of the addresses that the update has taken away. It has secrets, whose marks JSON would lose.
    #[serde(skip)]
    pub leftovers: Value,
}

/// By the URN of the `TunnelTarget`.
#[derive(Default)]
pub struct Arrivals(Mutex<HashMap<String, Arrival>>);

impl Arrival {
    pub fn announce(self, context: &Context, target: &str) {
        lock(&context.arrivals.0).insert(target.to_owned(), self);
    }

    /// Whether `machine` names another VM than the one that the tunnel led to.
    pub fn is_at_a_new_machine(&self) -> bool {
        match self.continuity {
            Continuity::NewMachine if self.earlier_vm.is_some() => true,
            // The new value may be only another name for the same VM, as when its id takes the place of a literal.
            Continuity::NewMachine | Continuity::FirstMachine => self.is_another_host || self.is_another_daemon,
            Continuity::Same | Continuity::BackToTriggers | Continuity::NewTriggers => false,
        }
    }
}

/// Asks the provider that the engine has chosen for `target`.
pub async fn ask(monitor: &Monitor, request: &ConstructRequest, target: &str) -> Result<Arrival, Status> {
    let to = ResourceInvokeRequest {
        provider: request.providers.get("ssh").cloned().unwrap_or_default(),
        version: VERSION.into(),
        plugin_download_url: release::plugin_download_url().unwrap_or_default(),
        ..ResourceInvokeRequest::default()
    };
    let answer = monitor.invoke(TakeArrival.definition().token, Value::object([(TARGET, target.into())]), to).await?;
    let news = serde_json::from_value(answer.field(NEWS).to_json()).unwrap_or_default();
    Ok(Arrival { leftovers: answer.field(LEFTOVERS), ..news })
}

pub struct TakeArrival;

#[tonic::async_trait]
impl Function for TakeArrival {
    fn definition(&self) -> Definition {
        Definition::unchecked("ssh:index:takeArrival")
    }

    async fn invoke(&self, context: &Context, arguments: Value, _: bool) -> Result<InvokeResponse, Status> {
        let target = arguments.field(TARGET);
        let arrival = lock(&context.arrivals.0).remove(target.as_str().unwrap_or_default());
        let arrival = arrival.unwrap_or_default();
        let arrival = Value::object([(NEWS, serde_json::json!(arrival).into()), (LEFTOVERS, arrival.leftovers)]);
        Ok(InvokeResponse { r#return: arrival.into_wire(), failures: Vec::new() })
    }
}
