//! The plugin's life as a child of the engine: listen, say where, and leave nothing behind.

use std::{
    io::{self, Write},
    process::ExitCode,
    sync::Arc,
};

use pulumi_rpc::{Engine, MAX_MESSAGE_BYTES, proto::resource_provider_server::ResourceProviderServer};
use tokio::sync::oneshot;
use tonic::transport::Server;

use super::service::Service;
use crate::{framework::listener::listen, resources::Context};

/// What the engine passes. Only its address matters to us.
#[derive(clap::Args)]
pub struct EngineArguments {
    #[arg(hide = true)]
    address: Option<String>,
    #[arg(long, hide = true)]
    logtostderr: bool,
    #[arg(short = 'v', hide = true)]
    verbosity: Option<String>,
    #[arg(long, hide = true)]
    tracing: Option<String>,
}

pub async fn serve(arguments: EngineArguments) -> io::Result<ExitCode> {
    let address = arguments.address.unwrap_or_default();
    if !address.contains(':') {
        return Err(io::Error::other(format!("`{address}` is not a command; try `pulumi-resource-ssh --help`")));
    }
    let engine = Engine::new(&address).map_err(|status| io::Error::other(status.message()))?;
    // Hundreds of waits need more than the usual soft limit. Linux may allow a billion, and some programs close each one.
    let _ = rlimit::increase_nofile_limit(65_536);
    let stopped = stop_signal()?;
    let context = Arc::new(Context::new(engine));
    let (own_address, incoming) = listen().await?;
    writeln!(io::stdout(), "{}", own_address.port())?;

    let service =
        ResourceProviderServer::new(Service::new(context.clone())).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let served = tokio::select! {
        served = Server::builder().serve_with_incoming(service, incoming) => served.map_err(io::Error::other),
        () = stopped => Ok(()),
        _ = engine_death() => Ok(()),
    };
    context.shut_down().await;
    served.map(|()| ExitCode::SUCCESS)
}

/// The engine holds our stdin open for as long as it lives.
fn engine_death() -> oneshot::Receiver<()> {
    let (died, death) = oneshot::channel();
    std::thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        let _ = died.send(());
    });
    death
}

#[cfg(unix)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate, mut hangup) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

/// The engine asks a plugin to stop with Ctrl-Break.
#[cfg(windows)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
    let (mut interrupt, mut stop, mut close) = (ctrl_c()?, ctrl_break()?, ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = stop.recv() => {}
            _ = close.recv() => {}
        }
    })
}
