//! Serving a client of a `tcp`, `socket` or `stdio` tunnel.

use std::sync::Arc;

use super::{
    listener::Client,
    pipe::{Conversation, Finish, Traffic, pipe},
    pool::Pool,
};
use crate::target;

pub async fn serve(client: &mut dyn Client, pool: &Arc<Pool>, traffic: &Traffic) {
    let talk = Conversation::new(traffic, false);
    // While it is held, the client is waiting for us.
    talk.client_said(&[]);
    let Ok(mut lease) = pool.open().await else { return client.abort() };
    talk.server_replied();
    if lease.runs_command {
        lease.session().sweep_on_close();
    }
    match pipe(client, &mut lease, &[], &talk).await {
        Finish::Done | Finish::ClientLeft => {}
        Finish::Failed(end) => drop(pool.report_cut(&target::explain(lease.session(), &end))),
        Finish::Cut(end) => {
            pool.report_cut(&target::explain(lease.session(), &end));
            client.abort();
        }
    }
}
