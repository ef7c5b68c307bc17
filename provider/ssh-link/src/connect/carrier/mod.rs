//! The byte stream under an SSH connection.

mod command;
#[cfg(unix)]
mod passed_socket;
mod proxy;
mod tcp;

use std::time::Duration;

use futures_util::{StreamExt, stream::FuturesUnordered};

pub use self::command::CommandEnded;
use super::{Attempt, jump_host::HEDGE_BELOW_UNANSWERED, retry::HEDGE_AFTER};
use crate::{
    base::{Cause, Failure, Stage, Trace, hint, text},
    route::{Carrier, Hop},
    session::{Duplex, OpenError, Request, Session, Stream},
};

/// Reaches `hop` through the jump host `via`, or else by its own carrier.
pub async fn connect(hop: &Hop, via: Option<&Session>, attempt: &Attempt) -> Result<Box<dyn Duplex>, Failure> {
    let trace = &attempt.trace;
    let connect = || async {
        Ok::<Box<dyn Duplex>, Failure>(match (via, &hop.carrier) {
            (Some(jump_host), _) => Box::new(through(jump_host, hop, trace).await?),
            (None, Carrier::Direct) => Box::new(tcp::connect(&hop.host, hop.port, hop, &hop.place, trace).await?),
            (None, Carrier::Proxy(url)) => Box::new(Box::pin(proxy::Proxy(url).connect(hop, trace)).await?),
            #[cfg(unix)]
            (None, Carrier::Command { line, passes_socket: true }) => {
                Box::new(Box::pin(passed_socket::receive(line, hop, trace)).await?)
            }
            #[cfg(not(unix))]
            (None, Carrier::Command { passes_socket: true, .. }) => {
                return Err(Failure::input("ProxyUseFdpass", "is on in ssh_config, but Windows cannot pass a socket"));
            }
            (None, Carrier::Command { line, .. }) => Box::new(command::spawn(line, hop, trace)?),
        })
    };
    // A proxy command that is slow may be waking a VM, or waiting for someone to sign in.
    let is_command = matches!(hop.carrier, Carrier::Command { .. });
    let has_room = || via.map_or(!is_command, |via| via.transport.unanswered_opens() < HEDGE_BELOW_UNANSWERED);
    hedged(attempt.poll, trace, has_room, connect).await
}

async fn through(jump_host: &Session, hop: &Hop, trace: &Trace) -> Result<impl Duplex + use<>, Failure> {
    trace.enter(&hop.place, Stage::Connect);
    trace.through(&jump_host.place);
    let request = Request::Tcp { host: hop.host.clone(), port: hop.port };
    let error = match jump_host.open_or_retire(&request, 0).await {
        Ok(Stream { reader, writer, .. }) => return Ok(tokio::io::join(reader, writer)),
        Err(error) => error,
    };
    Err(match &error {
        OpenError::Refused(said) => {
            // The protocol has one code for every failed connect, so only the server's words tell them apart.
            let failure = if said.to_lowercase().contains("refused") {
                refused()
            } else {
                Failure::new(Stage::Connect, Cause::NoAnswer, "the jump host could not reach it").hint(hint!(
                    "check that the host is running, and that the jump host can resolve and reach this address"
                ))
            };
            failure.quoting(text!("{} says", &jump_host.place), said)
        }
        OpenError::Forbidden(_) | OpenError::Local(_) => {
            let mut failure = jump_host.root_cause(jump_host.explain(&request, &error)).await;
            // Our one login to a jump host would keep its answer, so there is nothing to wait for.
            failure.cause = if failure.cause == Cause::Local { Cause::Local } else { Cause::Fatal };
            failure
        }
        OpenError::Lost(_) => {
            let mut failure = jump_host.explain(&request, &error);
            failure.cause = Cause::Refused;
            failure
        }
    })
}

fn refused() -> Failure {
    Failure::new(Stage::Connect, Cause::Refused, "connection refused").hint(hint!(
        "nothing listens on that port, or a firewall rejects us: check `port`, and that sshd is installed and started"
    ))
}

/// Starts `connect` again every second until one of them has an answer, because TCP's own retries back off to
/// many seconds. The first keeps running, so that a slow link still gets through.
async fn hedged<T, F: Future<Output = T>>(
    poll: Option<Duration>,
    trace: &Trace,
    has_room: impl Fn() -> bool,
    connect: impl Fn() -> F,
) -> T {
    let mut first = Box::pin(connect());
    let mut latest = FuturesUnordered::new();
    loop {
        tokio::select! {
            answer = &mut first => return answer,
            Some(answer) = latest.next() => return answer,
            () = tokio::time::sleep(poll.unwrap_or(HEDGE_AFTER).max(HEDGE_AFTER)) => {
                if !has_room() {
                    continue;
                }
                trace.count_extra_connect();
                if latest.len() == 2 {
                    latest.clear();
                }
                latest.push(connect());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_host_that_dropped_our_packets_is_found_within_a_second() {
        let zero = Instant::now();
        let connect = || async move {
            if zero.elapsed().as_secs() < 40 {
                std::future::pending::<()>().await;
            }
        };
        hedged(None, &Trace::default(), || true, connect).await;
        assert_eq!(zero.elapsed().as_secs(), 40);
    }

    #[tokio::test(start_paused = true)]
    async fn a_jump_host_without_room_gets_no_extra_connects() {
        let trace = Trace::default();
        hedged(None, &trace, || trace.extra_connects() < 3, || tokio::time::sleep(Duration::from_secs(15))).await;
        assert_eq!(trace.extra_connects(), 3);
    }
}
