//! What all requests to one plugin process share.

use std::{pin::Pin, sync::Arc};

use pulumi_rpc::Engine;
use ssh_link::{connect::Dialer, tunnel::Tunnel};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use super::log::Log;

pub struct Context {
    pub engine: Engine,
    pub log: Log,
    pub dialer: Arc<Dialer>,
    /// Set in a process that was configured as a tunnel's private provider.
    pub tunnel: Mutex<Option<Tunnel>>,
    cancelled: CancellationToken,
}

impl Context {
    pub fn new(engine: Engine) -> Self {
        Self {
            log: Log::new(Some(engine.clone())),
            engine,
            dialer: Arc::default(),
            tunnel: Mutex::default(),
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
        if let Some(tunnel) = &*self.tunnel.lock().await {
            tunnel.cancel();
        }
        self.log.flush().await;
    }

    pub async fn shut_down(&self) {
        self.cancelled.cancel();
        if let Some(tunnel) = self.tunnel.lock().await.take() {
            tunnel.close().await;
        }
        self.dialer.close();
        self.log.flush().await;
    }
}
