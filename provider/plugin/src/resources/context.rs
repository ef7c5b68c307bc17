//! What all requests to one plugin process share.

use std::{
    collections::HashSet,
    pin::Pin,
    sync::{Arc, Mutex, OnceLock},
};

use futures_util::future::join_all;
use pulumi_rpc::{Engine, Value};
use ssh_link::{
    base::{cleanup, lock},
    connect::Dialer,
    tunnel::Tunnel,
};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use super::{
    host::SharedOnHosts,
    tunnel::{StackTransform, TargetUpdates},
};
use crate::framework::{callbacks::Callbacks, log::Log};

pub struct Context {
    pub engine: Engine,
    pub log: Log,
    pub dialer: Arc<Dialer>,
    /// For a preview's new credentials, once the old ones have used up the one password attempt that `dialer` allows.
    pub second_dialer: Arc<Dialer>,
    /// The one whose private provider this process is, or those that it holds open for a preview.
    pub tunnels: Mutex<Vec<Tunnel>>,
    pub callbacks: Callbacks,
    pub hosts: SharedOnHosts,
    pub target_updates: TargetUpdates,
    /// The URNs of the `VolumeTrigger`s that this operation replaces, since their `create` sees no old state.
    pub replaced_volume_triggers: Mutex<HashSet<String>>,
    pub stack_transform: Arc<StackTransform>,
    /// The generation of the tunnel that this process is, if the operation may not finish an earlier run's move.
    pub refresh_demanded_for: OnceLock<Value>,
    pub cancelled: CancellationToken,
}

impl Context {
    pub fn new(engine: Engine) -> Self {
        Self {
            log: Log::new(Some(engine.clone())),
            engine,
            dialer: Arc::default(),
            second_dialer: Arc::default(),
            tunnels: Mutex::default(),
            callbacks: Callbacks::default(),
            hosts: SharedOnHosts::default(),
            target_updates: TargetUpdates::default(),
            replaced_volume_triggers: Mutex::default(),
            stack_transform: Arc::default(),
            refresh_demanded_for: OnceLock::new(),
            cancelled: CancellationToken::new(),
        }
    }

    /// `work` is boxed because each async function that takes a future by value keeps another copy of its size, and
    /// thousands of waits can run at once.
    pub async fn unless_cancelled<T>(&self, work: Pin<Box<impl Future<Output = T>>>) -> Result<T, Status> {
        self.cancelled
            .run_until_cancelled(work)
            .await
            .ok_or_else(|| Status::cancelled("the wait for SSH was cancelled"))
    }

    /// Comes on Ctrl-C and before every normal close.
    pub async fn cancel(&self) {
        self.cancelled.cancel();
        lock(&self.tunnels).iter().for_each(Tunnel::cancel);
        self.hosts.logins.finish_receipts().await;
        self.log.flush().await;
    }

    /// Commands that are still running go on, and the next operation picks them up.
    pub async fn shut_down(&self) {
        cleanup::begin();
        self.cancelled.cancel();
        self.hosts.logins.finish_receipts().await;
        let tunnels = std::mem::take(&mut *lock(&self.tunnels));
        join_all(tunnels.into_iter().map(Tunnel::close)).await;
        self.hosts.logins.log_out();
        self.dialer.close();
        self.second_dialer.close();
        self.log.flush().await;
    }
}
