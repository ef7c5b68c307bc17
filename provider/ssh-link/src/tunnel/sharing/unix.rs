//! Sharing on Unix, through the folder `/tmp/pulumi-ssh-<id>`.
//!
//! - The folder is owner-only, and is changed only under an exclusive `flock` on the folder itself.
//! - Each process binds its own `<pid>-<random>.sock` there. A socket that takes a connection is a live sibling.
//!   A fallback's name ends in `-e.sock`, and the address points at one only when no other kind is alive.
//! - The address is a symlink to one of them, replaced atomically. A newcomer points it at itself, a leaver points
//!   it at a live sibling, and the last one removes the folder.
//! - A TCP port is shared with `SO_REUSEPORT`, and only while the folder shows a live sibling.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind},
    os::unix::{
        fs::{DirBuilderExt, MetadataExt, symlink},
        net::UnixStream,
    },
    path::{Path, PathBuf},
};

use futures_util::future::BoxFuture;
use tokio::net::{TcpListener, TcpSocket, TcpStream, UnixListener};

use super::{Role, folder_watch};
use crate::tunnel::{address::SOCKET_NAME, client::Client};

const FALLBACK_MARK: &str = "-e";
const BACKLOG: u32 = 1024;

pub struct LocalListener(UnixListener);

impl LocalListener {
    pub async fn accept(&mut self) -> io::Result<Box<dyn Client>> {
        Ok(Box::new(self.0.accept().await?.0))
    }
}

pub struct Port(TcpListener);

impl Port {
    /// `SO_REUSEPORT` would share the port with a stranger too, so a plain bind comes first.
    pub fn bind(number: u16, membership: &Membership) -> io::Result<Self> {
        let bind = |shared| {
            let socket = TcpSocket::new_v4()?;
            socket.set_reuseaddr(true)?;
            socket.set_reuseport(shared)?;
            socket.bind((std::net::Ipv4Addr::LOCALHOST, number).into())?;
            Ok::<_, io::Error>(socket)
        };
        let had_sibling = membership.live_sibling().is_some();
        if let Err(error) = bind(false)
            && !had_sibling
            && membership.live_sibling().is_none()
        {
            return Err(error);
        }
        bind(true)?.listen(BACKLOG).map(Self)
    }

    pub async fn accept(&mut self) -> io::Result<TcpStream> {
        Ok(self.0.accept().await?.0)
    }
}

pub struct Membership {
    folder: PathBuf,
    name: String,
    role: Role,
}

impl Membership {
    pub fn join(tunnel: &str, role: Role) -> io::Result<(Self, LocalListener)> {
        Self::join_in(Path::new("/tmp").join(tunnel), role)
    }

    fn join_in(folder: PathBuf, role: Role) -> io::Result<(Self, LocalListener)> {
        let mark = if role == Role::Operation { "" } else { FALLBACK_MARK };
        let member =
            Self { name: format!("{}-{:08x}{mark}.sock", std::process::id(), fastrand::u32(..)), folder, role };
        let listener = member.rejoin()?;
        Ok((member, listener))
    }

    /// Resolves once our socket or the address has been deleted from outside.
    pub fn deletion(&self) -> BoxFuture<'static, ()> {
        Box::pin(folder_watch::until_any_is_missing(
            self.folder.clone(),
            [SOCKET_NAME.into(), self.name.clone().into()],
        ))
    }

    /// Makes the folder, our socket and the address, whichever of them are there already.
    pub fn rejoin(&self) -> io::Result<LocalListener> {
        let _lock = lock(&self.folder, true)?;
        let (address, name) = (self.folder.join(SOCKET_NAME), Path::new(&self.name));
        if address.symlink_metadata().is_ok() && !fs::read_link(&address).is_ok_and(|name| is_member_name(&name)) {
            return Err(io::Error::new(ErrorKind::AddrInUse, "something that we did not make is in its place"));
        }
        let _ = fs::remove_file(self.folder.join(name));
        let listener = UnixListener::bind(self.folder.join(name))?;
        let preferred = match self.role {
            Role::Operation => None,
            Role::Fallback => self.live_sibling().filter(|name| !is_fallback(name)),
            Role::Standby => self.live_sibling(),
        };
        self.point_at(preferred.as_deref().unwrap_or(name))?;
        Ok(LocalListener(listener))
    }

    /// Returns whether a sibling carries on.
    pub fn leave(&self) -> bool {
        let Ok(_lock) = lock(&self.folder, false) else { return false };
        let address = self.folder.join(SOCKET_NAME);
        let sibling = self.live_sibling();
        match &sibling {
            Some(sibling) if fs::read_link(&address).is_ok_and(|name| name == Path::new(&self.name)) => {
                let _ = self.point_at(sibling);
            }
            Some(_) => {}
            None => drop(fs::remove_dir_all(&self.folder)),
        }
        let _ = fs::remove_file(self.folder.join(&self.name));
        sibling.is_some()
    }

    /// Prefers the one that the address points at, so that a fallback's arrival leaves it with a live operation.
    pub fn live_sibling(&self) -> Option<PathBuf> {
        let current = fs::read_link(self.folder.join(SOCKET_NAME)).ok();
        let names = fs::read_dir(&self.folder).ok()?.flatten().map(|entry| PathBuf::from(entry.file_name()));
        let mut names: Vec<_> = names.filter(|name| is_member_name(name) && name != Path::new(&self.name)).collect();
        names.sort_by_key(|name| (is_fallback(name), Some(name) != current.as_ref()));
        names.into_iter().find(|name| UnixStream::connect(self.folder.join(name)).is_ok())
    }

    pub async fn call_sibling(&self) -> Option<tokio::net::UnixStream> {
        tokio::net::UnixStream::connect(self.folder.join(self.live_sibling().filter(|name| !is_fallback(name))?))
            .await
            .ok()
    }

    fn point_at(&self, name: &Path) -> io::Result<()> {
        let fresh = self.folder.join("next");
        let _ = fs::remove_file(&fresh);
        symlink(name, &fresh)?;
        fs::rename(fresh, self.folder.join(SOCKET_NAME))
    }
}

fn is_fallback(name: &Path) -> bool {
    name.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with(FALLBACK_MARK))
}

fn is_member_name(name: &Path) -> bool {
    let stem = name.to_str().and_then(|name| name.strip_suffix(".sock"));
    stem.is_some_and(|stem| stem.contains('-') && stem.chars().all(|c| c.is_ascii_hexdigit() || c == '-'))
}

/// The lock lasts until the returned file is dropped.
fn lock(folder: &Path, create: bool) -> io::Result<File> {
    loop {
        if create {
            match DirBuilder::new().mode(0o700).create(folder) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
        match lock_if_still_there(folder) {
            // The last member removed the folder while we waited.
            Err(error) if create && error.kind() == ErrorKind::NotFound => {}
            locked => return locked,
        }
    }
}

fn lock_if_still_there(folder: &Path) -> io::Result<File> {
    let found = folder.symlink_metadata()?;
    if !found.is_dir() || found.uid() != nix::unistd::geteuid().as_raw() {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "its folder belongs to another user, or is no folder"));
    }
    if found.mode().trailing_zeros() < 6 {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "its folder is open to other users"));
    }
    let file = File::open(folder)?;
    file.lock()?;
    let (locked, now) = (file.metadata()?, folder.symlink_metadata()?);
    let same = [&found, &now].iter().all(|other| other.ino() == locked.ino() && other.uid() == locked.uid());
    if same && locked.nlink() > 0 { Ok(file) } else { Err(ErrorKind::NotFound.into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_address_always_leads_to_a_live_member_and_the_last_one_tidies_up() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("tunnel");
        let points_at = || fs::read_link(folder.join(SOCKET_NAME)).unwrap();
        let (first, _first_listener) = Membership::join_in(folder.clone(), Role::Operation).unwrap();
        let (killed, _) = Membership::join_in(folder.clone(), Role::Operation).unwrap();
        // A child that another test has just forked holds the listener until it execs.
        while UnixStream::connect(folder.join(&killed.name)).is_ok() {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        let (third, _third_listener) = Membership::join_in(folder.clone(), Role::Operation).unwrap();
        let (fallback, _fallback_listener) = Membership::join_in(folder.clone(), Role::Fallback).unwrap();
        assert_eq!(points_at(), Path::new(&third.name));
        assert!(third.leave());
        assert_eq!(points_at(), Path::new(&first.name));
        assert!(first.leave());
        let (standby, _standby_listener) = Membership::join_in(folder.clone(), Role::Standby).unwrap();
        assert_eq!(points_at(), Path::new(&fallback.name));
        assert!(standby.leave());
        assert!(!fallback.leave());
        assert!(!folder.exists());
    }

    #[tokio::test]
    async fn a_fallback_leaves_the_address_with_the_newest_operation_whatever_order_the_folder_lists() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("tunnel");
        let mut members = Vec::new();
        for _ in 0..8 {
            let operation = Membership::join_in(folder.clone(), Role::Operation).unwrap();
            let fallback = Membership::join_in(folder.clone(), Role::Fallback).unwrap();
            assert_eq!(fs::read_link(folder.join(SOCKET_NAME)).unwrap(), Path::new(&operation.0.name));
            members.extend([operation, fallback]);
        }
    }

    #[tokio::test]
    async fn a_strangers_socket_is_not_adopted() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("tunnel");
        DirBuilder::new().mode(0o700).create(&folder).unwrap();
        let _stranger = UnixListener::bind(folder.join(SOCKET_NAME)).unwrap();
        assert_eq!(Membership::join_in(folder, Role::Operation).err().unwrap().kind(), ErrorKind::AddrInUse);
    }
}
