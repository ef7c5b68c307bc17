//! Serving a Docker client, so that a failure never costs its user a resource in state.

use std::{sync::Arc, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::timeout,
};

use super::{
    listener::Client,
    pipe::{Conversation, Finish, Traffic, has_hung_up, hung_up, pipe},
    pool::{Pool, Refusal},
};
use crate::docker::{
    Daemon, empty,
    http::{self, RequestLine},
};

const MAX_DELIVERIES: u8 = 3;
const MAX_REQUEST_LINE: usize = 16 * 1024;
/// How long we keep reading a request that we have already answered, so that closing does not reset the client.
const LINGER: Duration = Duration::from_secs(1);
/// Far longer than the Docker provider waits for a network.
const HOLD_LIMIT: Duration = Duration::from_secs(600);

pub async fn serve(client: &mut dyn Client, pool: &Arc<Pool>, daemon: &Daemon, traffic: &Traffic) {
    let (mut held, mut undelivered, mut deliveries_left) = (false, None, MAX_DELIVERIES);
    // Each turn of the loop is a request that has no stream yet.
    loop {
        let opening = match undelivered.take() {
            Some(opening) => opening,
            None => match read_request_line(client).await {
                Some(opening) if pool.settings.stands_in => http::without_keep_alive(opening),
                Some(opening) => opening,
                None => break,
            },
        };
        let talk = Conversation::new(traffic, true);
        talk.client_said(&opening);
        let reply = match pool.open().await {
            // A client that gave up while it was held no longer wants its request carried out.
            Ok(_) if has_hung_up(client).await => return,
            Ok(mut lease) => match pipe(client, &mut lease, &opening, &talk).await {
                Finish::Done | Finish::ClientLeft | Finish::Failed(_) => return,
                Finish::Cut(end) if talk.turn().unanswered => {
                    pool.doubt_docker();
                    deliveries_left = deliveries_left.saturating_sub(1);
                    // No byte reached the daemon, so sending the request once it is back is no replay.
                    if Daemon::was_never_reached(&end) && talk.turn().pieces == 1 && deliveries_left > 0 {
                        undelivered = Some(opening);
                        continue;
                    }
                    let cause = pool.report_cut(&daemon.explain(lease.session(), &end));
                    (!talk.turn().client_would_retry).then(|| http::bad_gateway(&cause))
                }
                Finish::Cut(end) => {
                    pool.report_cut(&daemon.explain(lease.session(), &end));
                    None
                }
            },
            Err(Refusal::Gone { api_version }) => {
                let reply = RequestLine::parse(&opening).map(|request| empty::answer(&request, &api_version));
                return send(client, &reply.unwrap_or_default()).await;
            }
            Err(Refusal::Failed(message)) => Some(http::bad_gateway(&message)),
        };
        if talk.turn().reads_a_network {
            // Neither an answer nor a close. If the reply was in fact complete, the next request starts afresh.
            held = true;
            continue;
        }
        return match reply {
            Some(reply) => send(client, &reply).await,
            None => client.abort(),
        };
    }
    if held && !has_hung_up(client).await {
        let _ = timeout(HOLD_LIMIT, hung_up(client)).await;
    }
}

/// Reads until the request line is whole. `None` means that the client has no more to say.
async fn read_request_line(client: &mut dyn Client) -> Option<Vec<u8>> {
    let mut opening = Vec::with_capacity(4096);
    while !opening.contains(&b'\n') && opening.len() < MAX_REQUEST_LINE {
        if client.read_buf(&mut opening).await.ok()? == 0 {
            return Some(opening).filter(|opening| !opening.is_empty());
        }
    }
    Some(opening)
}

async fn send(client: &mut dyn Client, reply: &[u8]) {
    if client.write_all(reply).await.is_ok() && client.shutdown().await.is_ok() {
        let _ = timeout(LINGER, tokio::io::copy(client, &mut tokio::io::sink())).await;
    }
}
