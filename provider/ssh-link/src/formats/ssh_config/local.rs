//! Facts about this machine.

use std::{env, path::PathBuf};

#[cfg(unix)]
pub fn local_user() -> String {
    // Containers often run under an id that has no entry in passwd.
    let entry = nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten();
    entry.map(|user| user.name).or_else(|| env::var("USER").ok()).unwrap_or_else(user_id)
}

#[cfg(not(unix))]
pub fn local_user() -> String {
    env::var("USERNAME").unwrap_or_default()
}

#[cfg(unix)]
pub fn user_id() -> String {
    nix::unistd::getuid().to_string()
}

#[cfg(not(unix))]
pub fn user_id() -> String {
    "0".into()
}

#[cfg(unix)]
pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

#[cfg(not(unix))]
pub fn host_name() -> String {
    env::var("COMPUTERNAME").unwrap_or_default()
}

pub fn system_folder() -> PathBuf {
    if cfg!(windows) {
        PathBuf::from(env::var_os("PROGRAMDATA").unwrap_or_else(|| r"C:\ProgramData".into())).join("ssh")
    } else {
        "/etc/ssh".into()
    }
}
