//! `pulumi-resource-ssh`: the Pulumi provider, and the commands that come with it.
//!
//! Each folder is a layer that uses only those before it. tools/check_layers.py holds the order.

mod cli;
mod framework;
mod resources;

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use clap::{Parser, Subcommand};

use crate::{
    cli::{exec, probe, serve},
    resources::PACKAGE,
};

/// The Pulumi provider that waits for SSH and keeps tunnels open. Pulumi starts it by itself; the commands below are
/// for you.
#[derive(Parser)]
#[command(version, arg_required_else_help = true, args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    engine: serve::EngineArguments,
}

#[derive(Subcommand)]
enum Command {
    Probe(Box<probe::Arguments>),
    Exec(exec::Arguments),
    /// Print the package's Pulumi schema
    Schema,
}

pub fn main() -> ExitCode {
    keep_freed_buffers();
    let arguments = Arguments::parse();
    let result = match arguments.command {
        Some(Command::Probe(arguments)) => run(probe::probe(*arguments)),
        Some(Command::Exec(arguments)) => run(exec::exec(arguments)),
        Some(Command::Schema) => writeln!(io::stdout(), "{:#}", PACKAGE.schema()).map(|()| ExitCode::SUCCESS),
        None => run(serve::serve(arguments.engine)),
    };
    result.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "error: {error}");
        ExitCode::FAILURE
    })
}

/// One thread serves everything: a byte then passes from socket to socket without waking another.
fn run(task: impl Future<Output = io::Result<ExitCode>>) -> io::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(16).build()?;
    let result = runtime.block_on(async {
        let result = task.await;
        ssh_link::base::cleanup::finish().await;
        result
    });
    // A name lookup cannot be interrupted, and is not worth waiting for.
    runtime.shutdown_timeout(Duration::from_millis(100));
    result
}

/// By default glibc hands each burst of packet buffers back to the kernel, and faulting them in again costs a quarter
/// of a download's speed.
fn keep_freed_buffers() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code)]
    // SAFETY: these only set the allocator's thresholds, and no other thread exists yet.
    unsafe {
        use nix::libc::{M_MMAP_THRESHOLD, M_TRIM_THRESHOLD, mallopt};
        mallopt(M_TRIM_THRESHOLD, 16 << 20);
        mallopt(M_MMAP_THRESHOLD, 4 << 20);
    }
}
