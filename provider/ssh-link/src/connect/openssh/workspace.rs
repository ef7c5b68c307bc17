//! The owner-only folder through which we and one `ssh` process talk.

use std::{
    ffi::OsString,
    fs::{self, File, OpenOptions},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
};

use nix::sys::stat::Mode;
use russh::keys::ssh_key::LineEnding;
use tempfile::TempDir;

use crate::{formats::keys, route::credentials::Credentials};

pub const HOST_KEY_MARK: &str = "pulumi-ssh-host-key ";

/// Runs `ssh`, and ends it and removes the folder once its own stdin closes. That also happens when we are killed.
pub const WATCHDOG: &str = r#"
folder=$1; shift
ssh "$@" </dev/null &
exec 2>/dev/null
trap '' TERM
read -r _
rm -rf "$folder"
kill 0
"#;

/// `ProxyCommand`: connects `ssh` to our two pipes.
const RELAY: &str = r#"
exec 3<"${0%/*}/to-ssh" 4>"${0%/*}/from-ssh" 2>/dev/null
cat <&3 &
exec cat >&4
"#;

/// `KnownHostsCommand`: shows us the host's key, and waits for our verdict before `ssh` sends any credential.
const ASK: &str = r#"
[ "$1" = HOSTNAME ] || exit 0
if [ ! -e "${0%/*}/trusted" ]; then
  echo "pulumi-ssh-host-key $2 $3" >&2
  read -r _ <"${0%/*}/judged"
fi
cat "${0%/*}/trusted"
"#;

pub struct Workspace {
    folder: TempDir,
}

impl Workspace {
    /// Under /tmp, because a socket's path must be short, and these paths go into `ssh` options unquoted.
    pub fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("pulumi-ssh.").permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let workspace = Self { folder: builder.tempdir_in("/tmp")? };
        workspace.write("relay", RELAY)?;
        workspace.write("ask", ASK)?;
        Ok(workspace)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> io::Result<PathBuf> {
        let path = self.path(name);
        OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path)?.write_all(text.as_bytes())?;
        Ok(path)
    }

    /// Opened both ways, so that neither side waits for the other to open it.
    pub fn pipe(&self, name: &str) -> io::Result<File> {
        nix::unistd::mkfifo(&self.path(name), Mode::S_IRUSR | Mode::S_IWUSR)?;
        OpenOptions::new().read(true).write(true).open(self.path(name))
    }

    /// Writes the given keys where `ssh` can read them, until [`Self::forget_keys`]. Returns the options that name them.
    pub fn lend(&self, credentials: &Credentials) -> io::Result<Vec<OsString>> {
        fs::create_dir(self.path("keys"))?;
        let mut arguments = Vec::new();
        for (index, key) in credentials.keys.iter().enumerate() {
            let name = format!("keys/{index}");
            let path = match (&key.private, &key.text) {
                (Some(private), _) => {
                    self.write(&name, &private.to_openssh(LineEnding::LF).map_err(io::Error::other)?)?
                }
                (None, text) => self.write(&name, text.as_ref().map_or("", |text| text.expose()))?,
            };
            if let Some(public) = &key.public {
                self.write(&format!("{name}.pub"), &keys::bare(public))?;
            }
            arguments.extend(["-i".into(), path.into()]);
        }
        for (index, (_, certificate)) in credentials.certificates.iter().enumerate() {
            let path = self.write(
                &format!("keys/certificate-{index}.pub"),
                &certificate.to_openssh().map_err(io::Error::other)?,
            )?;
            arguments.push(format!("-oCertificateFile={}", path.display()).into());
        }
        Ok(arguments)
    }

    pub fn forget_keys(&self) {
        let _ = fs::remove_dir_all(self.path("keys"));
    }
}
