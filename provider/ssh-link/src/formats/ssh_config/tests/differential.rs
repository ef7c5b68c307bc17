//! Against the real `ssh -G`. What its versions read differently is tested in `reading`.

use std::{path::PathBuf, process::Command};

use proptest::{collection::vec, option, prelude::*, sample::select};

use super::{Folder, query, seeded};
use crate::{
    base::files,
    formats::ssh_config::{AddressFamily, Agent, Proxy, Query, Settings, Source, from_dump, local_user, resolve},
};

fn dump(folder: &Folder, query: &Query) -> String {
    let mut ssh = Command::new("ssh");
    ssh.arg("-G").arg("-F").arg(folder.path("config"));
    ssh.args(query.user.map(|user| format!("-l{user}"))).args(query.port.map(|port| format!("-p{port}")));
    let output = ssh.arg(query.host).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    // `ssh` takes the home folder from passwd, and we take it from HOME.
    let home = nix::unistd::User::from_uid(nix::unistd::getuid()).unwrap().unwrap().dir;
    let text = String::from_utf8(output.stdout).unwrap();
    text.replace(&format!(" {}/.ssh/", home.display()), &format!(" {}/", files::home().join(".ssh").display()))
}

fn assert_agrees(folder: &Folder, query: &Query) {
    let user = local_user();
    let query = Query { default_user: &user, ..*query };
    let dump = dump(folder, &query);
    let ours = resolve(&Source::File(folder.path("config")), &query).unwrap();
    let ours = Settings { files_read: Vec::new(), added_algorithms: Vec::new(), unhonoured: Vec::new(), ..ours };
    let context = format!("{query:?}\n{}", std::fs::read_to_string(folder.path("config")).unwrap());
    assert_eq!(ours, from_dump(&dump, &query).unwrap(), "{context}");

    // `from_dump` shares code with `resolve`, so also compare with the text itself.
    let printed = |option: &str| dump.lines().find_map(|line| line.strip_prefix(option)?.strip_prefix(' '));
    let is = |option, value| printed(option) == Some(value);
    assert!(is("hostname", &ours.host_name) && is("user", &ours.user), "{context}");
    assert_eq!(printed("port").unwrap(), ours.port.to_string());
    assert_eq!(printed("hostkeyalias"), ours.host_key_alias.as_deref());
    assert_eq!(is("identitiesonly", "yes"), ours.identities_only);
    assert_eq!(is("stricthostkeychecking", "true"), ours.strict_host_key_checking);
    assert_eq!(is("stricthostkeychecking", "false"), ours.tolerates_changed_host_key);
    assert_eq!(is("addressfamily", "inet"), ours.address_family == AddressFamily::Ipv4);
    assert_eq!(is("addressfamily", "inet6"), ours.address_family == AddressFamily::Ipv6);
    let seconds = printed("connecttimeout").unwrap().parse().unwrap_or(0);
    assert_eq!(seconds, ours.connect_timeout.unwrap_or_default().as_secs());
    let left_out = |method| printed("preferredauthentications").is_some_and(|list| !list.contains(method));
    assert_eq!(is("pubkeyauthentication", "false") || left_out("publickey"), ours.no_public_key);
    assert_eq!(is("passwordauthentication", "no") || left_out("password"), ours.no_password);
    assert_eq!(is("kbdinteractiveauthentication", "no") || left_out("keyboard"), ours.no_keyboard_interactive);
    let files = ["userknownhostsfile", "globalknownhostsfile"].into_iter().filter_map(printed);
    let our_files: Vec<_> = ours.known_hosts_files.iter().map(|path| path.to_str().unwrap()).collect();
    assert_eq!(files.filter(|&list| list != "none").collect::<Vec<_>>().join(" "), our_files.join(" "));
    if let Some(Agent::Socket(path)) = &ours.identity_agent {
        assert_eq!(printed("identityagent").map(PathBuf::from).as_ref(), Some(path));
    }
    if let Some(Proxy::Command(command)) = &ours.proxy {
        assert!(is("proxycommand", command), "{context}");
    }
}

const WRITTEN: [&str; 9] = [
    "",
    "Host web db?\n HostName %h.Example.COM\n User deploy\nHost *.example.com !db1*\n Port 2200\nHost *\n User last\n",
    "hOsT=web\r\n\tPORT = 2222 # why\r\n  user=\"a b\"\r\n\"HostName\" 'quoted'\r\nHostKeyAlias Al#ias\r\n",
    r#"IdentityFile "/keys/with space"
       IdentityFile /keys/escaped\ space
       IdentityFile '/keys/it\'s'
       IdentityFile /keys/back\slash\\
       IdentityFile ~/.ssh/%r@%h
       IdentityFile ~/.ssh/%r@%h
       CertificateFile /keys/%n-cert.pub
       UserKnownHostsFile "/known/with space" ~/.ssh/other
       GlobalKnownHostsFile /global/%h"#,
    "Host web\n HostName real\n HostKeyAlias Alias\nHost *\n IdentityAgent /agent/%%h/%C/${PATH}\n\
     UserKnownHostsFile /k/%h/%p/%r/%n/%u/%l/%L/%i/%k/%C/%%",
    "Host web\n ProxyJump a@one:22,ssh://b@two:2222,[::1]:23 # three\n ProxyCommand unused\n\
     Host db1\n ProxyCommand = nc -X 5 \"%h\" %p # kept\n ProxyJump unused\n\
     Host WEB\n ProxyCommand none\nHost *\n ProxyJump %r@gate-%h",
    "Host web\n HostName Inner\nHost inner\n Port 2\nMatch final host inner\n User late\n HostName unused\n\
     Match canonical all\n IdentitiesOnly yes\nMatch !final\n ConnectTimeout 1m30s",
    "Match originalhost WEB,db* !user admin\n User admin\nMatch user admin\n Port 7\nMatch !localuser *\n Port 8\n\
     Match host=db1\n AddressFamily inet6\nMatch all\n ConnectTimeout none\n ConnectTimeout 4",
    "Host db1\n Include DIR/conf.d/*\n User after\nHost *\n Include DIR/missing DIR/conf.d/[b-z]* \"DIR/**/b\"",
];

#[test]
fn written_files_agree_with_ssh() {
    let folder = Folder::with(&[
        ("conf.d/b", "Port 2\nHost web\n User included\nHost nobody\n"),
        ("conf.d/a", "Port 1\nMatch all\n IdentityFile /a\n"),
        ("conf.d/.hidden", "Port 3\n"),
        ("conf.d/deep/b", "IdentityFile /deep\n"),
    ]);
    for config in WRITTEN {
        folder.write("config", config);
        for host in ["web", "WEB", "db1", "app.example.com", "0:0::1"] {
            assert_agrees(&folder, &query(host));
        }
        assert_agrees(&folder, &Query { user: Some("given"), port: Some(99), ..query("web") });
    }
}

const OPTIONS: &[(&str, &[&str])] = &[
    ("Host", &["*", "web", "db? web", "* !web", "!db1", "*.lan", "WEB", "inner"]),
    ("Host", &["*", "w* d*"]),
    ("Match", &["all", "final", "final all", "canonical", "host *.lan,inner", "!host web", "originalhost web,DB1"]),
    ("Match", &["user ann", "!user ann,bob host *", "localuser *", "final host *,!web", "host INNER user *"]),
    ("HostName", &["inner", "%h.lan", "Inner", "10.0.0.5", "web"]),
    ("User", &["ann", "bob", "\"cy\""]),
    ("Port", &["22", "2222", "'65535'"]),
    ("IdentityFile", &["/k/one", "\"/k/t wo\"", "~/.ssh/%h", "none"]),
    ("CertificateFile", &["/c/one", "/c/%r"]),
    ("IdentitiesOnly", &["yes", "No", "TRUE"]),
    ("IdentityAgent", &["none", "SSH_AUTH_SOCK", "/agent/%r-%p", "~/.ssh/agent"]),
    ("ProxyJump", &["gate", "u@gate:2,other", "%r@gate"]),
    ("ProxyCommand", &["none", "nc %h %p", "sh -c 'a  b'"]),
    ("UserKnownHostsFile", &["none", "/dev/null", "/u/%k /u/%n-%h"]),
    ("GlobalKnownHostsFile", &["none", "/g/one /g/two"]),
    ("StrictHostKeyChecking", &["yes", "no", "ask", "accept-new", "off", "true"]),
    ("HostKeyAlias", &["alias", "Other"]),
    ("ConnectTimeout", &["0", "7", "2m", "1H5", "none"]),
    ("AddressFamily", &["any", "inet", "INET6"]),
    ("PubkeyAuthentication", &["yes", "no"]),
    ("PasswordAuthentication", &["yes", "no"]),
    ("KbdInteractiveAuthentication", &["yes", "no"]),
    ("ChallengeResponseAuthentication", &["yes", "false"]),
    ("PreferredAuthentications", &["publickey", "password,keyboard-interactive"]),
    ("ForwardAgent", &["yes"]),
];

fn line() -> impl Strategy<Value = String> {
    let option = select(OPTIONS).prop_flat_map(|(keyword, values)| (Just(keyword), select(values)));
    let layout = (select(&["", "  ", "\t"][..]), select(&[" ", "=", " = ", "\t"][..]));
    let end = select(&["\n", "\r\n", " \n\n", " # note\n", "\n# Port 1\n"][..]);
    (option, layout, end, any::<bool>()).prop_map(|((keyword, value), (indent, separator), end, upper)| {
        let keyword = if upper { keyword.to_uppercase() } else { keyword.into() };
        format!("{indent}{keyword}{separator}{value}{end}")
    })
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn generated_files_agree_with_ssh(
        parts in vec(vec(line(), 0..14), 3),
        host in select(&["web", "WEB", "db1", "app.lan"][..]),
        user in option::weighted(0.2, Just("ann")),
        port in option::weighted(0.2, Just(99)),
    ) {
        let config = format!("{}Include DIR/included\n{}", parts[0].concat(), parts[1].concat());
        let folder = Folder::with(&[("config", &config), ("included", &parts[2].concat())]);
        assert_agrees(&folder, &Query { user, port, ..query(host) });
    }
}

#[test]
fn a_dump_gives_only_what_ssh_will_not_do_for_us() {
    let config = "BindAddress 127.0.0.1\nHostbasedAuthentication yes\nCiphers +aes128-cbc\n";
    let dump = dump(&Folder::with(&[("config", config)]), &query("web"));
    let settings = from_dump(&dump, &query("web")).unwrap();
    assert_eq!(
        (settings.unhonoured, settings.bind),
        (vec![], Some(crate::formats::ssh_config::Bind::Address("127.0.0.1".into())))
    );
    assert!(settings.added_algorithms.is_empty() && settings.identity_files.is_empty());
    assert!(from_dump("usage: dbclient", &query("web")).is_err());
}
