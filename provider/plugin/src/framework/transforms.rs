//! The server through which the engine runs our transforms. It starts when the first one is offered.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, Mutex},
};

use pulumi_rpc::{
    Amendment, MAX_MESSAGE_BYTES, Registration, answer_transform,
    proto::{
        Callback, CallbackInvokeRequest, CallbackInvokeResponse,
        callbacks_server::{Callbacks, CallbacksServer},
    },
};
use ssh_link::base::lock;
use tokio::{net::TcpListener, sync::OnceCell};
use tonic::{
    Request, Response, Status,
    transport::{Server, server::TcpIncoming},
};

type Transform = dyn Fn(&Registration) -> Result<Amendment, Status> + Send + Sync;

#[derive(Default)]
pub struct Transforms {
    address: OnceCell<SocketAddr>,
    offered: Offered,
}

/// A transform's token is its place in this list.
#[derive(Clone, Default)]
struct Offered(Arc<Mutex<Vec<Arc<Transform>>>>);

impl Transforms {
    /// Returns what the engine needs in order to call `transform`. An error from that fails the registration.
    pub async fn offer(
        &self,
        transform: impl Fn(&Registration) -> Result<Amendment, Status> + Send + Sync + 'static,
    ) -> Result<Callback, Status> {
        let target = self.address.get_or_try_init(|| self.offered.clone().serve()).await?.to_string();
        let mut offered = lock(&self.offered.0);
        offered.push(Arc::new(transform));
        Ok(Callback { target, token: (offered.len() - 1).to_string(), accepts_byte_string: true })
    }
}

impl Offered {
    async fn serve(self) -> io::Result<SocketAddr> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let service = CallbacksServer::new(self).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
        Ok(address)
    }
}

#[tonic::async_trait]
impl Callbacks for Offered {
    async fn invoke(&self, call: Request<CallbackInvokeRequest>) -> Result<Response<CallbackInvokeResponse>, Status> {
        let CallbackInvokeRequest { token, request } = call.into_inner();
        let transform = token.parse().ok().and_then(|place: usize| lock(&self.0).get(place).cloned());
        let transform = transform.ok_or_else(|| Status::not_found("the ssh plugin has no such transform"))?;
        Ok(Response::new(CallbackInvokeResponse { response: answer_transform(&request, &*transform)? }))
    }
}
