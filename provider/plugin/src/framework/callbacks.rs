//! The server through which the engine runs our transforms and hooks. It starts when the first one is offered.

use std::{
    io,
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use futures_util::future::{BoxFuture, ok};
use pulumi_rpc::{
    Amendment, HookedUpdate, MAX_MESSAGE_BYTES, Registration, answer_hook, answer_invoke_transform, answer_transform,
    proto::{
        Callback, CallbackInvokeRequest, CallbackInvokeResponse,
        callbacks_server::{self, CallbacksServer},
    },
};
use ssh_link::base::lock;
use tokio::sync::OnceCell;
use tonic::{Request, Response, Status, transport::Server};

use super::listener::listen;

/// Takes an encoded request, and returns an encoded response.
type Function = dyn Fn(Vec<u8>) -> BoxFuture<'static, Result<Vec<u8>, Status>> + Send + Sync;

#[derive(Default)]
pub struct Callbacks {
    address: OnceCell<SocketAddr>,
    offered: Offered,
}

/// A function's token is its place in this list.
#[derive(Clone, Default)]
struct Offered(Arc<Mutex<Vec<Arc<Function>>>>);

impl Callbacks {
    /// An error from `amend` fails the registration.
    pub async fn offer_transform<F: Future<Output = Result<Amendment, Status>> + Send + 'static>(
        &self,
        amend: impl Fn(Registration) -> F + Clone + Send + Sync + 'static,
    ) -> Result<Callback, Status> {
        self.offer(Arc::new(move |request| {
            let amend = amend.clone();
            Box::pin(async move { answer_transform(&request, amend).await })
        }))
        .await
    }

    pub async fn offer_invoke_transform(
        &self,
        redirect: impl Fn(&str, &str) -> Option<String> + Send + Sync + 'static,
    ) -> Result<Callback, Status> {
        self.offer(Arc::new(move |request| Box::pin(ok(answer_invoke_transform(&request, &redirect))))).await
    }

    pub async fn offer_hook(
        &self,
        observe: impl Fn(&HookedUpdate) + Send + Sync + 'static,
    ) -> Result<Callback, Status> {
        self.offer(Arc::new(move |request| Box::pin(ok(answer_hook(&request, &observe))))).await
    }

    /// Returns what the engine needs in order to call `function`.
    async fn offer(&self, function: Arc<Function>) -> Result<Callback, Status> {
        let target = self.address.get_or_try_init(|| self.offered.clone().serve()).await?.to_string();
        let mut offered = lock(&self.offered.0);
        offered.push(function);
        Ok(Callback { target, token: (offered.len() - 1).to_string(), accepts_byte_string: true })
    }
}

impl Offered {
    async fn serve(self) -> io::Result<SocketAddr> {
        let (address, incoming) = listen().await?;
        let service = CallbacksServer::new(self).max_decoding_message_size(MAX_MESSAGE_BYTES);
        tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
        Ok(address)
    }
}

#[tonic::async_trait]
impl callbacks_server::Callbacks for Offered {
    async fn invoke(&self, call: Request<CallbackInvokeRequest>) -> Result<Response<CallbackInvokeResponse>, Status> {
        let CallbackInvokeRequest { token, request } = call.into_inner();
        let function = token.parse().ok().and_then(|place: usize| lock(&self.0).get(place).cloned());
        let function = function.ok_or_else(|| Status::not_found("the ssh plugin has no such callback"))?;
        Ok(Response::new(CallbackInvokeResponse { response: function(request).await? }))
    }
}
