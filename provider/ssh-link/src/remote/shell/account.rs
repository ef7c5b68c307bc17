//! What a shell says about itself when it starts, and how to tell later that a new `ssh` would start otherwise.

use super::{pipes, script::word};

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
pub struct Account {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
    /// Of the user who logged in, also under sudo.
    pub home: String,
    pub login_shell: String,
    pub has_setsid: bool,
    /// Where the login shell's start-up files left it.
    pub folder: String,
    /// A login that is made while this is the same gets the same groups and variables.
    pub login_settings: String,
    sum_tool: String,
    /// Of all the files that bear on a new session.
    sums: String,
}

impl Account {
    /// Prints the facts that [`Self::read`] takes, after whatever the login scripts have printed, and goes on to read
    /// scripts. `home` is a word.
    pub(super) fn greeting(mark: &str, user: &str, home: &str) -> String {
        let settings =
            format!("id -G {}; grep {} /etc/passwd; $sum {READ_AT_LOGIN}", word(user), word(&format!("^{user}:")));
        let facts = [
            r#""$(id -u)" "$(id -g)" "$(id -G)" "$home" "${SHELL:-sh}" "$(command -v setsid)" "$PWD""#,
            &format!(r#""$(exec 2>/dev/null; {settings})" "$sum" "$({})""#, summing("$sum")),
        ];
        format!(
            r"(home={home}; sum=$(command -v cksum || command -v md5sum || echo :); printf '\000%s' {}); {}; exec sh -s",
            facts.join(" "),
            pipes::ending_a_reply(mark, "")
        )
    }

    pub(super) fn read(greeting: &[u8]) -> Option<Self> {
        let greeting = String::from_utf8_lossy(greeting);
        let mut facts = greeting.rsplit('\0').map(str::to_owned);
        let [sums, sum_tool, login_settings, folder, setsid, login_shell, home, groups, gid, uid] =
            std::array::from_fn(|_| facts.next().unwrap_or_default());
        Some(Self {
            uid: uid.parse().ok()?,
            gid: gid.parse().ok()?,
            groups: groups.split(' ').filter_map(|group| group.parse().ok()).collect(),
            home,
            login_shell,
            has_setsid: !setsid.is_empty(),
            folder,
            login_settings,
            sum_tool,
            sums,
        })
    }

    /// Takes what sudo has changed.
    pub(super) fn elevate(&mut self, root: Self) {
        // Root may read more of the files. If one has changed meanwhile, this shell stays as outdated as it was.
        if self.sums.lines().all(|line| root.sums.lines().any(|now| now == line)) {
            (self.sum_tool, self.sums) = (root.sum_tool, root.sums);
        }
        (self.uid, self.gid, self.groups) = (root.uid, root.gid, root.groups);
    }

    /// A command that succeeds while none of the files has changed since the shell started.
    pub(super) fn is_current(&self) -> String {
        format!(r#"[ "$(home={}; {})" = {} ]"#, word(&self.home), summing(&word(&self.sum_tool)), word(&self.sums))
    }

    /// A path as a user writes it, made absolute and without `.` or doubled slashes.
    pub fn absolute(&self, path: &str) -> String {
        let start = if path.starts_with('/') { "" } else { &self.home };
        let names = start.split('/').chain(path.strip_prefix('~').unwrap_or(path).split('/'));
        format!("/{}", names.filter(|name| !matches!(*name, "" | ".")).collect::<Vec<_>>().join("/"))
    }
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
