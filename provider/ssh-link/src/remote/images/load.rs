//! Getting an image into the host's daemon, and making sure that it is whole.

use std::future::pending;

use futures_util::{TryFutureExt, future::try_join, stream};
use serde::Deserialize;

use super::{
    archive::Archive,
    daemon::{HostDaemon, failed, refused},
    inspected::Inspected,
};
use crate::{
    base::{Failure, Reporter, text},
    docker::http::Reply,
    remote::upload::{self, Progress},
};

/// The first of `ids` that the host has in working order.
pub async fn find(daemon: &mut HostDaemon<'_>, ids: &[String]) -> Result<Option<String>, Failure> {
    let (images, platform) = (inspect_all(daemon, ids).await?, &daemon.platform);
    Ok(images.into_iter().find(|image| image.is_whole() && image.runs_on(platform)).map(|image| image.id))
}

async fn inspect_all(daemon: &mut HostDaemon<'_>, ids: &[String]) -> Result<Vec<Inspected>, Failure> {
    let requests: Vec<_> = ids.iter().map(|id| Inspected::request(id)).collect();
    Ok(daemon.ask_all(&requests, |reply| reply.json()).await?.into_iter().flatten().collect())
}

/// Returns the image's id on the host.
pub async fn load(
    daemon: &mut HostDaemon<'_>,
    archive: &Archive<'_>,
    reporter: &dyn Reporter,
) -> Result<String, Failure> {
    #[derive(Deserialize)]
    struct Listed {
        #[serde(rename = "Id")]
        id: String,
    }
    archive.has_begun().await?;
    let listed = daemon.ask("GET /images/json".into()).await?;
    let listed: Vec<Listed> = listed.json().ok_or_else(|| refused("list its images", &listed))?;
    let mut images = inspect_all(daemon, &listed.into_iter().map(|image| image.id).collect::<Vec<_>>()).await?;
    images.retain(Inspected::is_whole);
    let layers = archive.image.layers();
    // A daemon knows a layer only together with all that lie below it.
    let in_common =
        |image: &Inspected| image.layers().iter().zip(layers).take_while(|(one, other)| one == other).count();
    let mut left_out = images.iter().map(in_common).max().unwrap_or(0);
    if left_out == layers.len() {
        let ids = archive.ids().await?;
        if let Some(image) = images.iter().find(|image| ids.contains(&image.id)) {
            return Ok(image.id.clone());
        }
    }
    loop {
        let said = match attempt(daemon, archive, left_out, reporter).await? {
            Ok(id) => return Ok(id),
            Err(said) => said,
        };
        // No daemon tells a missing layer from another error, except in words. A full disk only saves us the second try.
        if left_out == 0 || said.contains("no space left") {
            return Err(failed("load the image", &said));
        }
        reporter.debug(&text!("sending every layer, after: {}", failed("load a part of the image", &said).headline()));
        left_out = 0;
    }
}

/// The inner error is what the daemon has said. It then keeps no broken image.
async fn attempt(
    daemon: &mut HostDaemon<'_>,
    archive: &Archive<'_>,
    left_out: usize,
    reporter: &dyn Reporter,
) -> Result<Result<String, String>, Failure> {
    let count = archive.image.layers().len() - left_out;
    let progress = Progress::begin(reporter, text!("{} layer{}", count, if count == 1 { "" } else { "s" }), 0);
    let ((link, mut sent), format) = (upload::link(), daemon.format);
    let sizing = archive.size(left_out).map_ok(|size| progress.set_total(size));
    let sending = async {
        try_join(upload::send(archive.stream(left_out), Some(format), &progress, link), sizing).await?;
        // Only a failure ends the load from this side. Otherwise the reply does.
        pending().await
    };
    let body = stream::poll_fn(move |context| sent.poll_recv(context));
    let loading = async {
        tokio::select! {
            // After a failure, the end of the body must not be sent.
            biased;
            failed = sending => failed,
            reply = daemon.upload("POST /images/load?quiet=1", body) => reply,
        }
    };
    let reply = progress.shown_during(Box::pin(loading)).await;
    let reply = reply
        .map_err(|failure| failure.evidence("the image has not got its name, and the next `up` sends it again"))?;
    let (complaint, image) = (complaint_in(&reply), inspect_all(daemon, &archive.ids().await?).await?.pop());
    match (image, complaint) {
        (Some(image), None) if image.is_whole() => {
            progress.finish();
            Ok(Ok(image.id))
        }
        (image, complaint) => {
            if let Some(broken) = image.filter(|image| !image.has_a_name()) {
                daemon.ask(format!("DELETE /images/{}?noprune=1", broken.id)).await?;
            }
            Ok(Err(complaint.unwrap_or_else(|| String::from_utf8_lossy(&reply.body).into_owned())))
        }
    }
}

/// The status is sent before the work is done. The containerd store reports a failure to unpack as mere progress.
fn complaint_in(reply: &Reply) -> Option<String> {
    if !reply.is_ok() {
        return Some(reply.message());
    }
    let mut lines =
        serde_json::Deserializer::from_slice(&reply.body).into_iter::<serde_json::Value>().map_while(Result::ok);
    lines.find_map(|line| {
        let in_progress = line["stream"].as_str().filter(|text| text.starts_with("Error"));
        line["errorDetail"]["message"].as_str().or(line["error"].as_str()).or(in_progress).map(str::to_owned)
    })
}
