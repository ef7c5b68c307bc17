//! The Docker daemon that the `docker` command of this machine talks to.

use std::{env, io, process::Stdio};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, join},
    process::{ChildStderr, Command},
    time::timeout,
};

use super::inspected::{Inspected, Platform};
use crate::{
    base::{
        Cause, Failure, Stage, describe, hint,
        process::{Group, Tail},
        quote, text, value,
    },
    docker::{
        Api, EXIT_PATIENCE, REPLY_PATIENCE,
        http::{Http, Reader, Reply, Writer},
    },
    spec::ImageReference,
};

const BUFFER_BYTES: usize = 256 * 1024;

/// An image that the local daemon has.
#[derive(Clone)]
pub struct LocalImage {
    pub(super) reference: ImageReference,
    pub(super) inspected: Inspected,
    /// Picks one image out of several under one id.
    query: String,
    api: Api,
}

impl LocalImage {
    pub async fn find(reference: &ImageReference) -> Result<Self, Failure> {
        let (reply, api) = ask(&Inspected::request(&reference.exact())).await?;
        match reply.json() {
            Some(inspected) => Ok(Self { reference: reference.clone(), inspected, query: String::new(), api }),
            None if reply.status == 404 => {
                let problem = text!("is {}, which the local Docker daemon does not have", value(&reference.text));
                let mut failure = Failure::input("image", problem).hint(hint!(
                    "build or pull it here first; `docker images` lists what there is. If a resource builds it, name \
                     that in `dependsOn`"
                ));
                failure.evidence.extend(variable("DOCKER_HOST").map(|host| text!("DOCKER_HOST is {}", quote(&host))));
                Err(failure)
            }
            None => Err(not_given(&reply.message())),
        }
    }

    /// It changes when the image does.
    pub fn content_id(&self) -> String {
        self.inspected.content_id()
    }

    /// In seconds since 1970.
    pub fn created(&self) -> Option<u64> {
        self.inspected.created()
    }

    pub fn id(&self) -> &str {
        &self.inspected.id
    }

    /// The containerd store can hold one image for several platforms, and shows this machine's unless it is asked.
    pub(super) async fn for_platform(&self, host: &Platform) -> Result<Self, Failure> {
        if self.inspected.runs_on(host) {
            return Ok(self.clone());
        }
        let query = format!("?platform={}", utf8_percent_encode(&host.to_json(), NON_ALPHANUMERIC));
        let other: Option<Inspected> = ask(&format!("GET /images/{}/json{query}", self.id())).await?.0.json();
        let Some(mut inspected) = other.filter(|other| !other.layers().is_empty() && other.runs_on(host)) else {
            let (own, host) = (quote(&self.inspected.platforms()), quote(&host.to_string()));
            let summary = text!("the image {} is for {}, but the host is {}", value(&self.reference.text), own, &host);
            return Err(Failure::new(Stage::Image, Cause::Fatal, summary)
                .hint(hint!("build or pull it with `--platform {}`", host)));
        };
        inspected.id.clone_from(&self.inspected.id);
        Ok(Self { reference: self.reference.clone(), inspected, query, api: self.api.clone() })
    }

    /// By id, since the name may be given to another image meanwhile.
    pub(super) fn save_request(&self) -> String {
        self.api.versioned(&format!("GET /images/{}/get{}", self.id(), self.query))
    }
}

pub(super) fn not_given(said: &str) -> Failure {
    Failure::new(Stage::Input, Cause::Fatal, "the local Docker daemon could not give the image")
        .quoting("it says", said)
        .hint(hint!(
            "check that `docker save` of this image works here; it needs room for a copy in Docker's data folder"
        ))
}

async fn ask(request: &str) -> Result<(Reply, Api), Failure> {
    let mut link = Link::open().await?;
    let asking = async {
        let pinged = link.http().ask_all(&["GET /_ping".into()], |reply| reply.api_version).await?;
        let api = Api::of(&pinged.into_iter().flatten().collect::<String>());
        Ok((link.http().ask_last(&api.versioned(request)).await?, api))
    };
    match timeout(REPLY_PATIENCE, asking).await {
        Ok(Ok(reply)) => Ok(reply),
        Ok(Err(error)) => Err(link.explain(&error).await),
        Err(_) => Err(not_answering().evidence(text!("it gave no answer within {} s", REPLY_PATIENCE.as_secs()))),
    }
}

pub(super) struct Link {
    reader: Box<Reader>,
    writer: Box<Writer>,
    command: Option<(ChildStderr, Group)>,
}

impl Link {
    /// Contexts, TLS and `ssh://` are left to the `docker` command, so that they mean here what they mean to it.
    pub async fn open() -> Result<Self, Failure> {
        let (host, has_context) = (variable("DOCKER_HOST"), variable("DOCKER_CONTEXT").is_some());
        if let Some(path) = host.as_ref().and_then(|host| host.strip_prefix("unix://")).filter(|_| !has_context) {
            return Self::to_socket(path).await;
        }
        match Self::through_command() {
            Err(error) if error.kind() == io::ErrorKind::NotFound && host.is_none() && !has_context => {
                let without_command = Self::to_socket("/var/run/docker.sock").await;
                without_command.map_err(|failure| failure.evidence("there is no `docker` command on PATH"))
            }
            opened => opened
                .map_err(|error| not_answering().evidence(text!("`docker` could not be run: {}", describe(&error)))),
        }
    }

    #[cfg(unix)]
    async fn to_socket(path: &str) -> Result<Self, Failure> {
        let connected = tokio::net::UnixStream::connect(path).await;
        let socket =
            connected.map_err(|error| not_answering().evidence(text!("{}: {}", quote(path), describe(&error))))?;
        let (reader, writer) = socket.into_split();
        Ok(Self {
            reader: Box::new(BufReader::with_capacity(BUFFER_BYTES, reader)),
            writer: Box::new(writer),
            command: None,
        })
    }

    #[cfg(windows)]
    fn to_socket(_: &str) -> impl Future<Output = Result<Self, Failure>> {
        std::future::ready(Err(not_answering()))
    }

    fn through_command() -> io::Result<Self> {
        let mut command = Command::new("docker");
        command.args(["system", "dial-stdio"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, group) = Group::spawn(&mut command)?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        tokio::spawn(async move { child.wait().await });
        let reader = Box::new(BufReader::with_capacity(BUFFER_BYTES, stdout));
        Ok(Self { reader, writer: Box::new(stdin), command: Some((stderr, group)) })
    }

    pub fn http(&mut self) -> Http<'_> {
        Http { reader: &mut *self.reader, writer: &mut *self.writer }
    }

    /// The stream lasts as long as the command that comes with it.
    pub fn into_stream(self) -> (impl AsyncRead + AsyncWrite + Unpin, impl Send) {
        (join(self.reader, self.writer), self.command)
    }

    pub async fn explain(mut self, error: &io::Error) -> Failure {
        let said = Tail::default();
        let _ = self.writer.shutdown().await;
        drop(self.writer);
        if let Some((stderr, _)) = &mut self.command {
            let _ = timeout(EXIT_PATIENCE, said.follow(stderr)).await;
        }
        match said.text() {
            said if said.trim().is_empty() => {
                not_answering().evidence(text!("its reply broke off: {}", describe(error)))
            }
            said => not_answering().quoting("`docker` says", &said),
        }
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn not_answering() -> Failure {
    Failure::new(Stage::Input, Cause::Fatal, "the local Docker daemon, from which `image` is copied, is not answering")
        .hint(hint!("start Docker on this machine, so that `docker images` works for the user who runs Pulumi"))
}
