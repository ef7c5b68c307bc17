//! Sharing on Windows.
//!
//! - Each process keeps an owner-only pipe `pulumi-ssh-<id>.<pid>-<random>`. One that is listed is a live sibling.
//! - Every process creates instances of the address's pipe, and a client gets any of them.
//! - A TCP port has one listener. A sibling takes it over when that leaves.

use std::{
    io::{self, ErrorKind},
    net::Ipv4Addr,
    time::Duration,
};

use tokio::net::{
    TcpListener, TcpStream,
    windows::named_pipe::{NamedPipeServer, ServerOptions},
};

use super::{owner::Owner, pipe_client::PipeClient};
use crate::tunnel::listener::Client;

const PIPES: &str = r"\\.\pipe\";
const BUFFER_BYTES: u32 = 256 * 1024;
const TAKE_OVER_POLL: Duration = Duration::from_millis(10);

pub struct Door {
    path: String,
    owner: Owner,
    /// A pipe exists only while it has an instance, so there is always a next one.
    next: NamedPipeServer,
}

impl Door {
    /// `name` may exist already, but only as a pipe of this user's.
    pub fn open(name: &str) -> io::Result<Self> {
        let (path, owner) = (format!("{PIPES}{name}"), Owner::current()?);
        let next = match owner.create_pipe(options().first_pipe_instance(true), &path) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                let next = owner.create_pipe(&options(), &path)?;
                if !owner.owns(&next)? {
                    return Err(io::Error::new(ErrorKind::AddrInUse, "another user's pipe has that name"));
                }
                next
            }
            first => first?,
        };
        Ok(Self { path, owner, next })
    }

    pub async fn accept(&mut self) -> io::Result<Box<dyn Client>> {
        let connected = self.next.connect().await;
        let client = std::mem::replace(&mut self.next, self.owner.create_pipe(&options(), &self.path)?);
        connected.map(|()| Box::new(PipeClient(client)) as Box<dyn Client>)
    }
}

fn options() -> ServerOptions {
    let mut options = ServerOptions::new();
    options.reject_remote_clients(true).in_buffer_size(BUFFER_BYTES).out_buffer_size(BUFFER_BYTES);
    options
}

pub struct Membership {
    prefix: String,
    name: String,
}

impl Membership {
    pub fn join(tunnel: &str) -> io::Result<(Self, Door)> {
        let prefix = format!("{tunnel}.");
        let name = format!("{prefix}{}-{:04x}", std::process::id(), fastrand::u16(..));
        Door::open(&name).map(|door| (Self { prefix, name }, door))
    }

    /// Returns whether a sibling carries on. Our pipes vanish with their handles.
    pub fn leave(&self) -> bool {
        self.live_sibling().is_some()
    }

    pub async fn call_sibling(&self) -> Option<tokio::net::windows::named_pipe::NamedPipeClient> {
        // Its door is busy for a moment after each caller.
        for _ in 0..50 {
            match tokio::net::windows::named_pipe::ClientOptions::new().open(format!("{PIPES}{}", self.live_sibling()?))
            {
                Ok(sibling) => return Some(sibling),
                Err(_) => tokio::time::sleep(TAKE_OVER_POLL).await,
            }
        }
        None
    }

    pub fn live_sibling(&self) -> Option<String> {
        let mut names =
            std::fs::read_dir(PIPES).ok()?.map_while(Result::ok).filter_map(|pipe| pipe.file_name().into_string().ok());
        names.find(|name| name.starts_with(&self.prefix) && *name != self.name)
    }
}

pub struct Port {
    number: u16,
    /// `None` while a sibling has the port.
    listener: Option<TcpListener>,
}

impl Port {
    pub fn bind(number: u16, membership: &Membership) -> io::Result<Self> {
        match listen(number) {
            Err(error) if membership.live_sibling().is_none() => Err(error),
            bound => Ok(Self { number, listener: bound.ok() }),
        }
    }

    pub async fn accept(&mut self) -> io::Result<TcpStream> {
        loop {
            if let Some(listener) = &self.listener {
                return Ok(listener.accept().await?.0);
            }
            tokio::time::sleep(TAKE_OVER_POLL).await;
            self.listener = listen(self.number).ok();
        }
    }
}

fn listen(port: u16) -> io::Result<TcpListener> {
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}
