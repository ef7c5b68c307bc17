use proptest::{collection::vec, prelude::*, sample::select};

use super::{Folder, query, seeded, settings};
use crate::formats::ssh_config::{MAX_FILE_BYTES, MAX_IDENTITIES, MAX_INCLUDE_DEPTH, Source, from_dump, resolve};

#[test]
fn a_mistake_is_named_with_its_place_and_never_quoted() {
    for (line, option, problem) in [
        ("port hunter2", "Port", "is not a port"),
        ("Port 0", "Port", "is not a port"),
        ("Port 65536", "Port", "is not a port"),
        ("User # hunter2", "User", "has no value"),
        ("ProxyCommand", "ProxyCommand", "has no value"),
        ("User \"hunter2", "User", "has a quote that is never closed"),
        ("IdentityFile /my hunter2", "IdentityFile", "has more than one value"),
        ("IdentityFile /%z", "IdentityFile", "cannot use the token %z"),
        ("HostName %p", "HostName", "cannot use the token %p"),
        ("IdentityFile ${hunter2", "IdentityFile", "has a `${` that is never closed"),
        ("IdentityAgent ${NOT_SET}", "IdentityAgent", "uses the environment variable NOT_SET, which is not set"),
        ("IdentitiesOnly hunter2", "IdentitiesOnly", "has an unknown value"),
        ("ConnectTimeout 9999999w", "ConnectTimeout", "is not a time"),
        ("ProxyJump a,,hunter2", "ProxyJump", "is not a list of hosts"),
        ("Match hunter2 x", "Match", "has an unknown criterion"),
        ("Match host", "Match", "has a criterion with no value"),
        (&format!("HostName {}", "%h".repeat(20_000)), "HostName", "is longer than 32 KiB"),
    ] {
        let folder = Folder::with(&[("config", &format!("# first\r\n\r\n{line}\n"))]);
        assert_eq!(folder.refusal(), format!("{option} (DIR/config, line 3) {problem}"));
    }
}

#[test]
fn mistakes_that_do_not_concern_us_are_passed_over() {
    assert_eq!(settings("UseKeychain yes\nNovelty \"\nHost db\n Port x\nHost web\n Port 2\n Port y", "web").port, 2);
}

#[test]
fn a_named_file_must_be_there() {
    let folder = Folder::with(&[]);
    let error = resolve(&Source::File(folder.path("gone")), &query("web")).unwrap_err();
    assert_eq!(folder.anonymise(&error.summary.plain()), "cannot read DIR/gone: no such file or directory");
}

#[test]
fn a_file_has_a_size_limit() {
    let folder = Folder::with(&[("config", "Include big"), ("big", &"#".repeat(MAX_FILE_BYTES))]);
    assert!(folder.resolve("web").is_ok());
    folder.write("big", &"#".repeat(MAX_FILE_BYTES + 1));
    assert_eq!(folder.refusal(), "Include (DIR/config, line 1) cannot read DIR/big: it is larger than 1 MiB");
}

#[test]
fn includes_nest_only_so_deep() {
    let folder = Folder::with(&[("config", "Include 1")]);
    for depth in 1..=MAX_INCLUDE_DEPTH {
        folder.write(&depth.to_string(), &format!("Include {}", depth + 1));
    }
    assert!(folder.resolve("web").is_ok());
    folder.write("17", "");
    assert_eq!(folder.refusal(), "Include (DIR/16, line 1) is nested more than 16 deep");
    let looping = Folder::with(&[("config", "Include * * *")]);
    assert_eq!(looping.refusal(), "Include (DIR/config, line 1) is nested more than 16 deep");
}

#[test]
fn includes_that_fan_out_are_stopped() {
    let wide = Folder::with(&[("config", "Include 1")]);
    for depth in 1..MAX_INCLUDE_DEPTH {
        wide.write(&depth.to_string(), &format!("Include {}\n", depth + 1).repeat(9));
    }
    let heavy = Folder::with(&[("config", &"Include big\n".repeat(20)), ("big", &"#".repeat(MAX_FILE_BYTES))]);
    for folder in [wide, heavy] {
        assert!(folder.refusal().ends_with("leads to more than 1000 files or 8 MiB"));
    }
}

#[test]
fn key_files_have_a_limit() {
    let lines: Vec<_> = (0..=MAX_IDENTITIES).map(|n| format!("IdentityFile /{n}")).collect();
    let refusal = Folder::with(&[("config", &lines.join("\n"))]).refusal();
    assert_eq!(refusal, "IdentityFile (DIR/config, line 101) is given more than 100 times for this host");
}

const STARTS: &[&str] =
    &["Host ", "Match ", "hostname ", "User=", "Port ", "IdentityFile ", "ProxyJump ", "ConnectTimeout ", ""];
const PIECES: &[&str] =
    &["%", "h", "C", "${", "}", "~", "\"", "'", "\\", " ", "=", "!", "#", ",", "[", "é", "\0", "9", "host", "final"];

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_text_gives_settings_or_an_error_with_a_place(lines in vec((select(STARTS), vec(select(PIECES), 0..7)), 1..4)) {
        let lines: Vec<_> = lines.iter().map(|(start, pieces)| format!("{start}{}", pieces.concat())).collect();
        let text = lines.join("\n");
        match Folder::with(&[("config", &text)]).resolve("web") {
            Ok(settings) => prop_assert!(settings.port != 0 && !settings.host_name.is_empty()),
            Err(error) => prop_assert!(error.summary.plain().contains("config, line ")),
        }
        if let Err(error) = from_dump(&text, &query("web")) {
            prop_assert!(error.summary.plain().contains("ssh -G"));
        }
    }
}
