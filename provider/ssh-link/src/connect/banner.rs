//! The exchange of version lines. We do it ourselves, to bound it and to quote whatever answered.

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::carrier::CommandEnded;
use crate::base::{Cause, Failure, Stage, Text, Trace, describe, hint, quote, text};

pub const OUR_VERSION: &str = concat!("SSH-2.0-pulumi_ssh_", env!("CARGO_PKG_VERSION"));
/// Servers may send other lines before their version. This is how much of that we read.
const MAX_PREAMBLE_BYTES: u64 = 64 * 1024;

/// Sends `ours`, a whole line. Returns the server's version line, without its line ending.
pub async fn exchange(
    stream: &mut (impl AsyncBufRead + AsyncWrite + Unpin),
    ours: &str,
    trace: &Trace,
) -> Result<Vec<u8>, Failure> {
    // If this fails, the read below still gets the server's last words.
    let _ = stream.write_all(ours.as_bytes()).await;
    let _ = stream.flush().await;

    let mut limited = stream.take(MAX_PREAMBLE_BYTES);
    let mut received = Vec::new();
    let failure = loop {
        let start = received.len();
        let read = limited.read_until(b'\n', &mut received).await;
        let line = &received[start..];
        let refused = |summary: Text| Failure::new(Stage::Banner, Cause::Refused, summary);
        let wrong_service = |summary: &'static str| {
            refused(summary.into()).hint(hint!("check `port`: another service seems to listen there"))
        };
        let closed = |how: &'static str| {
            refused(text!("the connection was {} before the SSH version line", how)).hint(hint!(
                "sshd may still be starting, or be turning us away (`MaxStartups`, `PerSourcePenalties`, fail2ban); \
                 a proxy or load balancer with nothing behind it does the same"
            ))
        };
        match read {
            Ok(_) if line.ends_with(b"\n") && (line.starts_with(b"SSH-2.0-") || line.starts_with(b"SSH-1.99-")) => {
                let end = line.len() - if line.ends_with(b"\r\n") { 2 } else { 1 };
                return Ok(line[..end].to_vec());
            }
            Ok(_) if line.starts_with(b"SSH-1.") => {
                break Failure::new(Stage::Banner, Cause::Fatal, "the server speaks only SSH 1")
                    .hint(hint!("turn on SSH 2 on the server"));
            }
            Ok(_) if line.starts_with(b"HTTP/") => {
                break wrong_service("a web server answered");
            }
            Ok(_) if limited.limit() == 0 => {
                break wrong_service("64 KiB arrived without an SSH version line");
            }
            Ok(0) => break closed("closed"),
            Ok(_) if start == 0 && !line.trim_ascii().is_empty() => {
                trace.heard(text!("received: {}", quote(&String::from_utf8_lossy(line))));
            }
            Ok(_) => {}
            Err(error) if error.kind() == std::io::ErrorKind::ConnectionReset => break closed("reset"),
            // A proxy command has its own account of why it ended.
            Err(error) => match error.downcast::<CommandEnded>() {
                Ok(CommandEnded(failure)) => break failure,
                Err(error) => break closed("lost").evidence(text!("cause: {}", describe(&error))),
            },
        }
    };
    Err(failure.quoting("received", &String::from_utf8_lossy(&received)))
}
