//! Sharing on Windows.
//!
//! - Each process keeps an owner-only pipe `pulumi-ssh-<id>.<n>`, with the lowest free number, from 16 for a
//!   fallback. One of this user's that takes a connection is a live sibling.
//! - Every process creates instances of the address's pipe, and a client gets any of them.
//! - A TCP port has one listener. A sibling takes it over when that leaves.

use std::{
    io::{self, ErrorKind},
    net::Ipv4Addr,
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::net::{
    TcpListener, TcpStream,
    windows::named_pipe::{ClientOptions, NamedPipeClient, NamedPipeServer, ServerOptions},
};
use windows_sys::Win32::Foundation::ERROR_PIPE_BUSY;

use super::{
    Role,
    owner::Owner,
    pipe_client::{PipeClient, pipe_state},
};
use crate::tunnel::client::Client;

const PIPES: &str = r"\\.\pipe\";
const MAX_MEMBERS: usize = 32;
const FIRST_FALLBACK: usize = 16;
const BUFFER_BYTES: u32 = 256 * 1024;
const TAKE_OVER_POLL: Duration = Duration::from_millis(10);

pub struct LocalListener {
    path: String,
    owner: Owner,
    /// A pipe exists only while it has an instance, so there is always a next one.
    next: NamedPipeServer,
}

impl LocalListener {
    /// `name` may exist already, but only as a pipe of this user's.
    pub fn open(name: &str) -> io::Result<Self> {
        let (path, owner) = (format!("{PIPES}{name}"), Owner::current()?);
        let next = owner.create_pipe(&options(), &path)?;
        if !owner.owns(&next)? {
            return Err(io::Error::new(ErrorKind::AddrInUse, "another user's pipe has that name"));
        }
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
    owner: Owner,
    /// Where siblings' own pipes would be.
    others: Vec<(usize, String)>,
}

pub enum Sibling {
    Answered(NamedPipeClient),
    /// A pipe is busy for a moment after each caller.
    Busy,
}

impl Membership {
    pub fn join(tunnel: &str, role: Role) -> io::Result<(Self, LocalListener)> {
        let owner = Owner::current()?;
        let paths = (0..MAX_MEMBERS).map(|number| format!("{PIPES}{tunnel}.{number}"));
        for path in paths.clone().skip(if role == Role::Operation { 0 } else { FIRST_FALLBACK }).take(FIRST_FALLBACK) {
            // Wine 8 ignores the request to be first.
            if let Ok(next) = owner.create_pipe(options().first_pipe_instance(true), &path)
                && pipe_state(&next).is_none_or(|state| state.CurrentInstances == 1)
            {
                let others = paths.enumerate().filter(|(_, other)| *other != path).collect();
                return Ok((Self { owner: owner.clone(), others }, LocalListener { path, owner, next }));
            }
        }
        Err(io::Error::new(ErrorKind::AddrInUse, format!("{FIRST_FALLBACK} processes have it open already")))
    }

    /// Nobody can delete a pipe that is open.
    #[allow(clippy::unused_self, reason = "the same interface as on Unix")]
    pub fn deletion(&self) -> BoxFuture<'static, ()> {
        Box::pin(std::future::pending())
    }

    #[allow(clippy::unused_self, reason = "the same interface as on Unix")]
    pub fn rejoin(&self) -> io::Result<LocalListener> {
        Err(ErrorKind::Unsupported.into())
    }

    /// Returns whether a sibling carries on. Our pipes vanish with their handles.
    pub fn leave(&self) -> bool {
        self.live_sibling().is_some()
    }

    pub async fn call_sibling(&self) -> Option<NamedPipeClient> {
        for _ in 0..50 {
            match self.sibling_below(FIRST_FALLBACK)? {
                Sibling::Answered(sibling) => return Some(sibling),
                Sibling::Busy => tokio::time::sleep(TAKE_OVER_POLL).await,
            }
        }
        None
    }

    pub fn live_sibling(&self) -> Option<Sibling> {
        self.sibling_below(MAX_MEMBERS)
    }

    /// A busy pipe's owner cannot be checked, so it proves nothing until it answers.
    fn has_proven_sibling(&self) -> bool {
        for _ in 0..50 {
            match self.live_sibling() {
                Some(Sibling::Busy) => std::thread::sleep(TAKE_OVER_POLL),
                found => return found.is_some(),
            }
        }
        false
    }

    /// Anyone can make a pipe with a sibling's name, so its owner is checked before it gets a byte.
    fn sibling_below(&self, limit: usize) -> Option<Sibling> {
        let mut found = None;
        for (_, path) in self.others.iter().filter(|(number, _)| *number < limit) {
            match ClientOptions::new().open(path) {
                Ok(pipe) if self.owner.owns(&pipe).unwrap_or(false) => return Some(Sibling::Answered(pipe)),
                Err(error) if error.raw_os_error() == Some(ERROR_PIPE_BUSY.cast_signed()) => {
                    found = Some(Sibling::Busy);
                }
                _ => {}
            }
        }
        found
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
            Err(error) if !membership.has_proven_sibling() => Err(error),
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
