//! Facts about this machine.

use std::{env, path::PathBuf};

pub fn local_user() -> String {
    // Containers often run under an id that has no entry in passwd.
    whoami::fallible::username().or_else(|_| env::var("USER")).unwrap_or_else(|_| user_id())
}

pub fn user_id() -> String {
    #[cfg(unix)]
    return nix::unistd::getuid().to_string();
    #[cfg(not(unix))]
    return "0".into();
}

pub fn host_name() -> String {
    whoami::fallible::hostname().unwrap_or_default()
}

pub fn system_folder() -> PathBuf {
    if cfg!(windows) {
        PathBuf::from(env::var_os("PROGRAMDATA").unwrap_or_else(|| r"C:\ProgramData".into())).join("ssh")
    } else {
        "/etc/ssh".into()
    }
}
