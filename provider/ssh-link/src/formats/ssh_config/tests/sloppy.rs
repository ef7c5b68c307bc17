//! Files as editors and web pages leave them.

use super::{Folder, settings};

const CLEAN: &str = "Host web\n  HostName 10.0.0.5\n  IdentityFile \"/my keys/web\"\nHost *\n  Port 2222\n";

#[test]
fn they_read_like_the_clean_file() {
    let clean = settings(CLEAN, "web");
    assert_eq!((clean.host_name.as_str(), clean.port), ("10.0.0.5", 2222));
    for text in [
        format!("\u{feff}{}", CLEAN.replace("Host *", "\u{feff}Host *")),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', " \t\n\n"),
        CLEAN.replace("  ", "\u{a0}\u{a0}").replace("Port ", "Port\u{a0}"),
        CLEAN.trim_end().into(),
    ] {
        assert_eq!(settings(&text, "web"), clean, "{text:?}");
    }
}

#[test]
fn powershell_writes_utf16() {
    let folder = Folder::with(&[]);
    let bytes: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(folder.path("config"), bytes).unwrap();
    assert_eq!(folder.resolve("web").unwrap().host_name, "10.0.0.5");
}
