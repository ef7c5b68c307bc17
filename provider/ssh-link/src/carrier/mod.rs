//! The byte stream under an SSH connection.

mod tcp;

use std::time::Duration;

use futures_util::{StreamExt, stream::FuturesUnordered};

use crate::{Failure, retry::HEDGE_AFTER, route::Hop, session::Duplex, trace::Trace};

pub const FIREWALL_HINT: &str =
    "check that the host is running, and that its firewall or security group lets this machine reach the SSH port";

pub async fn connect(hop: &Hop, poll: Option<Duration>, trace: &Trace) -> Result<Box<dyn Duplex>, Failure> {
    let stream = hedged(poll, trace, || tcp::connect(&hop.host, hop.port, &hop.place, trace)).await?;
    Ok(Box::new(stream))
}

/// Starts `connect` again every second until one of them has an answer, because TCP's own retries back off to
/// many seconds. The first keeps running, so that a slow link still gets through.
async fn hedged<T, F: Future<Output = T>>(poll: Option<Duration>, trace: &Trace, connect: impl Fn() -> F) -> T {
    let mut first = Box::pin(connect());
    let mut latest = FuturesUnordered::new();
    loop {
        tokio::select! {
            answer = &mut first => return answer,
            Some(answer) = latest.next() => return answer,
            () = tokio::time::sleep(poll.unwrap_or(HEDGE_AFTER).max(HEDGE_AFTER)) => {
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
        hedged(None, &Trace::default(), connect).await;
        assert_eq!(zero.elapsed().as_secs(), 40);
    }
}
