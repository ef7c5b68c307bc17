//! Servers that send a link in their banner, and hold the login until someone has signed in there, as Tailscale does.

use std::{pin::pin, time::Duration};

use tokio::time::sleep;

use crate::base::Trace;

/// A legal notice can have a link too, but then the server's answer comes right behind it.
const HELD_AFTER: Duration = Duration::from_secs(1);

const SIGN_IN_WORDS: [&str; 6] = ["authenticate", "sign in", "sign-in", "log in", "approve", "verify"];

/// The last one, since a server that asks again sends a new one. Once the server has `answered` a request, a silence
/// may be mere slowness, so the words before the link must ask for a sign-in.
pub fn link_in(banner: &str, answered: bool) -> Option<String> {
    let start = banner.rfind("https://").max(banner.rfind("http://"))?;
    let lead_in = banner[..start].trim_end().lines().last().unwrap_or_default().to_lowercase();
    (!answered || SIGN_IN_WORDS.iter().any(|word| lead_in.contains(word))).then_some(())?;
    let link = banner[start..].split(|c: char| c.is_whitespace() || "\"<>".contains(c)).next()?;
    Some(link.trim_end_matches(['.', ',', ')']).to_owned())
}

/// Awaits the server's `answer`. If a `link` has come and the answer does not, the link is shown and time stands still.
pub async fn awaiting<T>(
    trace: &Trace,
    link: impl Future<Output = Option<String>>,
    answer: impl Future<Output = T>,
) -> T {
    let mut answer = pin!(answer);
    let held = async {
        let link = link.await?;
        sleep(HELD_AFTER).await;
        Some(link)
    };
    tokio::select! {
        biased;
        answer = &mut answer => answer,
        Some(link) = held => trace.signing_in(link, answer).await,
    }
}
