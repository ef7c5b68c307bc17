//! What a shell says about itself when it starts, and how to tell later that a new `ssh` would start otherwise.

use super::script::{HAS, LOGIND, word};

const IDS: &str = r#""$(id -u)" "$(id -g)" "$(id -G)""#;
/// ESXi has no `id`. A new folder shows as well who we are.
const IDS_WITHOUT_ID: &str =
    r#"new=/tmp/pulumi-ssh-$$; mkdir "$new" && set -- $(ls -ldn "$new") && rmdir "$new"; set -- "$3" "$4" "$4""#;
const CURRENT: &str = "current";
/// PAM reads these when a user logs in, and every session of that login gets the result.
const READ_AT_LOGIN: &str = "/etc/environment /etc/default/locale /etc/locale.conf /etc/login.defs \
    /etc/security/pam_env.conf /etc/security/limits.conf /etc/security/limits.d/* \"$home/.pam_environment\"";
/// Each session reads these. A command reads them again, but would keep a variable that they have stopped setting.
const READ_BY_A_SESSION: &str = "/etc/bash.bashrc /etc/bashrc /etc/zshenv /etc/zsh/zshenv \"$home/.bashrc\" \
    \"$home/.zshenv\" \"$home/.cshrc\" \"$home/.tcshrc\" \"$home/.config/fish/config.fish\" \"$home/.ssh/environment\"";
/// Most changes of these concern another user, so a new session has to look closer.
const ACCOUNTS: &str = "/etc/passwd /etc/group";

/// Who a shell runs as, and for whom.
#[derive(Clone, Default)]
#[allow(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Account {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
    /// Of the user who logged in, also for root under sudo.
    pub home: String,
    pub login_shell: String,
    pub has_setsid: bool,
    pub(super) has_doas: bool,
    pub has_restorecon: bool,
    /// logind has `KillUserProcesses=yes`, and so ends all that is in this login's session when the connection goes.
    pub kills_user_processes: bool,
    /// The `TMOUT` that the login exports, which our own shells go without.
    pub read_timeout: String,
    /// Where the login shell's start-up files left it.
    pub folder: String,
    /// A login that is made while this is the same gets the same groups and variables.
    pub login_settings: String,
    sum_tool: String,
    /// A word for the sums that all the files which bear on a new session had when the shell started.
    sums: String,
}

impl Account {
    /// Prints the facts that [`Self::read`] takes, after whatever the login scripts have printed.
    pub(super) fn greeting(user: &str) -> String {
        let settings =
            format!("{}; grep {} /etc/passwd; $sum {READ_AT_LOGIN}", listing_groups(user), word(&format!("^{user}:")));
        let traits =
            "has setsid && echo setsid; has doas && echo doas; PATH=$PATH:/sbin; has restorecon && echo restorecon";
        let traits = format!(r#"{traits}; [ -z "$XDG_SESSION_ID" ] || logind get-property KillUserProcesses"#);
        let facts = format!(
            r#""$@" "$home" "${{SHELL:-sh}}" "$({traits})" "$tmout" "$PWD" "$({settings})" "$sum" "$({})""#,
            summing("$sum")
        );
        let choosing = "home=${HOME:-$PWD}; for sum in cksum md5sum :; do has $sum && break; done";
        let identifying = format!("if has id; then set -- {IDS}; else {IDS_WITHOUT_ID}; fi");
        format!(r"({HAS}; {LOGIND}; {choosing}; {identifying}; printf '\000%s' {facts}) 2>/dev/null")
    }

    pub(super) fn read(greeting: &[u8]) -> Option<Self> {
        let [uid, gid, groups, home, login_shell, traits, read_timeout, folder, login_settings, sum_tool, sums] =
            last_facts(greeting);
        let (uid, gid, groups) = parse_ids([uid, gid, groups])?;
        let has = |line| traits.lines().any(|each| each == line);
        Some(Self {
            uid,
            gid,
            groups,
            home,
            login_shell,
            has_setsid: has("setsid"),
            has_doas: has("doas"),
            has_restorecon: has("restorecon"),
            kills_user_processes: has("b true"),
            read_timeout,
            folder,
            login_settings,
            sum_tool,
            sums: word(&sums),
        })
    }

    /// The same for the shell that sudo starts. It is short, since sudo logs it and quotes it in a refusal.
    pub(super) fn greeting_after_sudo() -> String {
        format!(r#"unset TMOUT; printf '\000%s' {IDS} "$HOME""#)
    }

    /// To run just before sudo.
    pub(super) fn farewell(&self) -> String {
        format!(r"printf '\000'; {} && printf {CURRENT}", self.is_current())
    }

    /// Reads what [`Self::farewell`] and then [`Self::greeting_after_sudo`] have printed.
    pub(super) fn elevate(&mut self, printed: &[u8], takes_the_home: bool) {
        let [farewell, ids @ .., home] = last_facts::<5>(printed);
        (self.uid, self.gid, self.groups) = parse_ids(ids).unwrap_or((0, 0, vec![0]));
        if takes_the_home {
            (self.folder, self.home) = (home.clone(), home);
        }
        self.read_timeout.clear();
        // Root may read more of the files, so its shell notes sums of its own.
        self.sums = if farewell.starts_with(CURRENT) { r#""$sums""# } else { "outdated" }.into();
    }

    /// The first command of the shell that sudo starts. It is too long for the greeting.
    pub(super) fn noting_sums(&self) -> String {
        format!("sums={}", self.sums_now())
    }

    /// A command that succeeds while none of the files has changed since the shell started.
    pub(super) fn is_current(&self) -> String {
        format!(r#"[ "{}" = {} ]"#, self.sums_now(), self.sums)
    }

    fn sums_now(&self) -> String {
        format!("$(home={}; {})", word(&self.home), summing(&word(&self.sum_tool)))
    }

    /// A path as a user writes it, made absolute and without `.` or doubled slashes.
    pub fn absolute(&self, path: &str) -> String {
        let start = if path.starts_with('/') { "" } else { &self.home };
        let names = start.split('/').chain(path.strip_prefix('~').unwrap_or(path).split('/'));
        format!("/{}", names.filter(|name| !matches!(*name, "" | ".")).collect::<Vec<_>>().join("/"))
    }
}

/// Prints one line with no colon, which changes with the groups that a new login of `user` would get.
pub(super) fn listing_groups(user: &str) -> String {
    format!("{{ id -G {0} || grep -F {0} /etc/group | cksum; }} 2>/dev/null", word(user))
}

fn last_facts<const COUNT: usize>(printed: &[u8]) -> [String; COUNT] {
    let mut parts = printed.rsplit(|byte| *byte == 0).map(|part| String::from_utf8_lossy(part).into_owned());
    let mut facts = std::array::from_fn(|_| parts.next().unwrap_or_default());
    facts.reverse();
    facts
}

fn parse_ids([uid, gid, groups]: [String; 3]) -> Option<(u32, u32, Vec<u32>)> {
    Some((uid.parse().ok()?, gid.parse().ok()?, groups.split(' ').filter_map(|group| group.parse().ok()).collect()))
}

fn summing(tool: &str) -> String {
    format!("{tool} {ACCOUNTS} {READ_AT_LOGIN} {READ_BY_A_SESSION} 2>/dev/null")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_starts_at_the_root_or_at_home() {
        let account = Account { home: "/home/me".into(), ..Account::default() };
        for (path, absolute) in
            [("/opt//app/./", "/opt/app"), ("~", "/home/me"), ("~/a", "/home/me/a"), ("./~", "/home/me/~"), ("/", "/")]
        {
            assert_eq!(account.absolute(path), absolute);
        }
    }
}
