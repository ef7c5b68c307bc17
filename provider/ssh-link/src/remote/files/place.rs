//! Finding where `path` really is on the host, and whether its owner and group exist there.

use super::{
    paths,
    survey::{DESCRIBE, described, is_closed},
};
use crate::{
    base::{Failure, hint, text, value},
    host::shell::script::{HAS, trimmed, word},
};

/// Takes `user` or `group`, and a name or a number. A minimal host has no `find`.
const KNOWS: &str = r#"knows() { if has find; then find / -prune "-$1" "$2"; else
case $1:$2 in user:*[!0-9]*) id -- "$2" ;; group:*[!0-9]*) getent -- group "$2" || [ $? = 127 ] ;; esac; fi >/dev/null 2>&1; }"#;

pub struct Place {
    /// Symlinks above `path` are followed, as any program would follow them. This has none left.
    pub root: String,
    /// If nothing is at `root`, the deepest folder above it that exists.
    pub missing_below: Option<String>,
    /// The mode that a new folder gets in that one, if that was asked and we may write there.
    pub passed_down: Option<u32>,
    /// Where `root` leads, if it is a symlink to a folder.
    pub leads_to: Option<String>,
    /// `owner` or `group`, if the host does not know that name, and the name.
    pub unknown: Option<(&'static str, String)>,
}

pub struct Search<'a> {
    /// It is absolute.
    pub path: &'a str,
    pub owner: &'a str,
    pub group: Option<&'a str>,
}

impl Search<'_> {
    fn names(&self) -> [(&'static str, &'static str, Option<&str>); 2] {
        [("owner", "user", Some(self.owner)), ("group", "group", self.group)]
    }

    /// `probe` is the name of a folder that may be made for a moment.
    pub fn script(&self, probe: Option<&str>) -> String {
        let path = self.path;
        let above: Vec<_> = paths::above(path).chain((path == "/").then_some("/")).collect();
        let checks = self
            .names()
            .into_iter()
            .filter_map(|(field, test, name)| Some(format!("knows {test} {} || unknown={field}\n", word(name?))));
        let probing = |name| {
            format!(r#"{}[ -n "$at" ] || [ "$real" = "${{real#/}}" ] || probe "${{real%/}}/{name}""#, trimmed(DESCRIBE))
        };
        format!(
            r#"{HAS}; {KNOWS}; unknown=; {}for folder in {}; do if [ -e "$folder" ] || [ -L "$folder" ]; then break; fi; done
if [ ! -d "$folder" ]; then real=file; elif cd -P "$folder" 2>/dev/null; then real=$PWD; else real=closed; fi
path={}; if [ -L "$path" ] && cd -P "$path" 2>/dev/null; then at=$PWD; elif [ -e "$path" ] || [ -L "$path" ]; then at=something; else at=; fi
printf '%s\000' "$unknown" "$folder" "$real" "$at"
{}"#,
            checks.collect::<String>(),
            above.iter().map(|folder| word(folder)).collect::<Vec<_>>().join(" "),
            word(path),
            probe.map(probing).unwrap_or_default(),
        )
    }

    pub fn read(&self, printed: &[u8]) -> Result<Place, Failure> {
        let reply = String::from_utf8_lossy(printed);
        let mut fields = reply.split('\0');
        let [unknown, folder, real, at, probed] = std::array::from_fn(|_| fields.next().unwrap_or_default());
        if real == "file" {
            return Err(Failure::input(
                "path",
                text!("lies below {}, which is not a folder on the host", value(folder)),
            )
            .hint(hint!("choose another `path`, or move that file. If it is this resource's old one, set the option `deleteBeforeReplace`")));
        }
        let rest =
            paths::below(folder, self.path).filter(|_| real.starts_with('/')).ok_or_else(|| is_closed(folder))?;
        let unknown = self.names().into_iter().find(|(field, ..)| *field == unknown);
        Ok(Place {
            root: paths::join(real, rest),
            missing_below: at.is_empty().then(|| real.to_owned()),
            passed_down: described(probed.trim_start_matches('r'))
                .find(|(name, ..)| *name != "/")
                .map(|(_, mode, _)| mode),
            leads_to: at.starts_with('/').then(|| at.to_owned()),
            unknown: unknown.map(|(field, _, name)| (field, name.unwrap_or_default().to_owned())),
        })
    }
}
