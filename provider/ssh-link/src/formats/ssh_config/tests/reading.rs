//! What `ssh -G` cannot confirm: it does not print it, or only recent versions know it.

use std::{env, ffi::OsStr, os::unix::ffi::OsStrExt, path::PathBuf};

use super::{Folder, query, settings};
use crate::{
    base::files,
    formats::ssh_config::{Agent, Proxy, Source, line::split, local_user, resolve},
};

#[test]
fn no_file_gives_the_defaults() {
    let settings = resolve(&Source::None, &query("Web")).unwrap();
    assert_eq!((settings.host_name.as_str(), settings.port, settings.user.as_str()), ("web", 22, "fallback"));
    assert_eq!(settings.known_hosts_files[0], files::home().join(".ssh/known_hosts"));
    assert_eq!(Folder::with(&[]).resolve("Web").unwrap(), settings);
}

#[test]
fn the_system_file_comes_second_and_is_not_the_users_own() {
    let folder = Folder::with(&[
        ("config", "Include more\nMACs ^hmac-sha1,hmac-md5\nCiphers -aes128-ctr\nPubkeyAcceptedKeyTypes +ssh-rsa"),
        ("more", "User own"),
        ("etc/ssh_config", "Include more\nGSSAPIAuthentication yes\nKexAlgorithms +old\nMatch final exec true"),
        ("etc/more", "User system\nPort 2"),
    ]);
    let settings = folder.resolve("web").unwrap();
    assert_eq!((settings.user.as_str(), settings.port), ("own", 2));
    assert_eq!(settings.files_read, [folder.path("config"), folder.path("more")]);
    assert_eq!(settings.added_algorithms, ["hmac-sha1", "hmac-md5", "ssh-rsa"]);
    assert!(settings.unhonoured.is_empty());
}

#[test]
fn what_we_cannot_do_is_named_once_and_only_where_it_might_apply() {
    let config = "Match host web exec \"touch DIR/ran\"\n User never\nMatch !exec false host db\n\
        Match final !localnetwork 10.0.0.0/8\n User never\nHost db\n VerifyHostKeyDNS yes\n Include other\n\
        Host *\n GSSAPIAuthentication yes\n VerifyHostKeyDNS no\n VerifyHostKeyDNS yes\n PKCS11Provider none\n";
    let folder = Folder::with(&[("config", config), ("other", "Match exec true")]);
    let settings = folder.resolve("web").unwrap();
    let named: Vec<_> = settings.unhonoured.iter().map(|note| folder.anonymise(&note.name.plain())).collect();
    let expected = [
        "GSSAPIAuthentication (DIR/config, line 10)",
        "Match exec (DIR/config, line 1)",
        "Match localnetwork (DIR/config, line 4)",
    ];
    assert_eq!(named, expected);
    assert_eq!(settings.user, "fallback");
    assert!(!folder.path("ran").exists());
}

#[test]
fn tags_select_blocks() {
    let config = "Host web\n Tag prod\nMatch tagged pro*\n Port 1\nMatch tagged \"\"\n Port 2";
    assert_eq!((settings(config, "web").port, settings(config, "db").port), (1, 2));
}

#[test]
fn key_paths_and_jump_hosts_are_expanded() {
    let config = "User %u-x\nProxyJump one, ssh://a%40b@two,%r@gate-%h:2\nIdentityFile ~/%n/%j\nIdentityFile none\n\
        CertificateFile %d/${PATH}";
    let settings = settings(config, "web");
    let hops = vec!["one".into(), "ssh://a%40b@two".into(), format!("{}-x@gate-web:2", local_user())];
    assert_eq!(settings.proxy, Some(Proxy::Jump(hops)));
    assert_eq!(settings.identity_files, [files::home().join("web/gate-%h")]);
    assert!(settings.no_default_identities);
    let certificate = format!("{}/{}", files::home().display(), env::var("PATH").unwrap());
    assert_eq!(settings.certificate_files, [PathBuf::from(certificate)]);
}

#[test]
fn none_is_a_first_value_too() {
    assert_eq!(settings("ProxyJump none\nProxyJump gate\nProxyCommand nc", "web").proxy, None);
}

#[test]
fn the_agent_may_come_from_a_variable() {
    let agent = |value| settings(&format!("IdentityAgent {value}"), "web").identity_agent;
    assert_eq!(agent("$PATH"), Some(Agent::Socket(env::var("PATH").unwrap().into())));
    assert_eq!(agent("$NOT_SET_ANYWHERE"), Some(Agent::Disabled));
    assert_eq!(agent("none"), Some(Agent::Disabled));
    assert_eq!(agent("SSH_AUTH_SOCK"), None);
}

#[test]
fn include_takes_tokens_and_copes_with_odd_names() {
    let folder = Folder::with(&[("config", "Include %h.conf odd/* [x"), ("web.conf", "Port 1"), ("[x", "User x")]);
    folder.write("odd/folder/file", "");
    std::os::unix::fs::symlink("gone", folder.path("odd/dangling")).unwrap();
    // Some file systems refuse such a name.
    let _ = std::fs::write(folder.path("odd").join(OsStr::from_bytes(b"\xff")), "");
    let settings = folder.resolve("web").unwrap();
    assert_eq!((settings.port, settings.user.as_str()), (1, "x"));
}

#[test]
fn on_windows_backslashes_stay() {
    let words = split(r#"\\.\pipe\agent "C:\My Keys\" C:\a"#, false).unwrap();
    assert_eq!(words, [r"\\.\pipe\agent", r"C:\My Keys\", r"C:\a"]);
}
