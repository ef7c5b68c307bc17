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
use crate::framework::listener::listen;
use crate::resources::Context;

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
    allow_many_descriptors();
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

/// Hundreds of waits need more than the usual soft limit, which is 256 on macOS.
fn allow_many_descriptors() {
    #[cfg(unix)]
    {
        use nix::sys::resource::{Resource, getrlimit, setrlimit};
        if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
            // macOS refuses more than this. Linux may allow a billion, and some programs that we start close each one.
            let most = if cfg!(target_os = "macos") { 10_240 } else { 65_536 };
            let _ = setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(most)), hard);
        }
    }
}
