//! Relaying through a login whose start-up files print something, which would otherwise be taken for the first reply.

use tokio::io::AsyncBufReadExt;

use super::{Request, Stream};

const MARKING: &str = "echo pulumi-ssh-relay; ";
const MARK: &[u8] = b"pulumi-ssh-relay\n";

impl Request {
    /// Its stream starts with the first byte that `command` itself prints.
    pub(crate) fn relay_after_noise(command: &str) -> Self {
        Self::Relay(format!("{MARKING}{command}"))
    }
}

/// It does nothing for any other request.
pub(super) async fn skip(request: &Request, stream: &mut Stream) {
    if matches!(request, Request::Relay(command) if command.starts_with(MARKING)) {
        let mut line = Vec::new();
        while matches!(stream.reader.read_until(b'\n', &mut line).await, Ok(1..)) && !line.ends_with(MARK) {
            line.clear();
        }
    }
}
