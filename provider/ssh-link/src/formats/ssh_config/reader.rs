//! Walking through the files, and deciding which lines apply.

use std::{
    net::Ipv6Addr,
    path::{Path, PathBuf},
    rc::Rc,
};

use super::{
    MAX_FILE_BYTES, MAX_FILES, MAX_INCLUDE_DEPTH, MAX_TOTAL_BYTES, Query, Settings, Unhonoured,
    criteria::{self, Facts},
    include,
    line::{Line, Origin},
    local_user,
    options::{self, Options, Value},
    settings,
    tokens::{self, Tokens},
};
use crate::{
    base::{Failure, Text, describe, files, hint, text},
    formats::known_hosts::matches_pattern_list,
};

const MAX_UNDECIDED_NAMED: usize = 20;

/// A file that reading starts from.
pub struct Root {
    pub path: PathBuf,
    /// Where a relative `Include` looks.
    pub folder: PathBuf,
    pub own: bool,
}

#[derive(Clone, Copy)]
struct Scope<'a> {
    root: &'a Root,
    depth: usize,
    /// False in a file that another host's block includes. It is still read, for its `Match final`.
    reachable: bool,
}

struct Reader<'a> {
    query: &'a Query<'a>,
    local_user: String,
    options: Options,
    /// Settled by the first pass, and so `Some` during the final one.
    final_host: Option<String>,
    wants_final_pass: bool,
    undecided: Vec<Text>,
    files_read: Vec<PathBuf>,
    file_count: usize,
    byte_count: usize,
}

pub fn read(roots: &[Root], query: &Query) -> Result<Settings, Failure> {
    let mut reader = Reader {
        query,
        local_user: local_user(),
        options: Options::default(),
        final_host: None,
        wants_final_pass: false,
        undecided: Vec::new(),
        files_read: Vec::new(),
        file_count: 0,
        byte_count: 0,
    };
    reader.pass(roots)?;
    let host = normalise(reader.host_name()?);
    if reader.wants_final_pass || reader.options.get("CanonicalizeHostname").is_some_and(|value| !value.is_off()) {
        reader.final_host = Some(host.clone());
        reader.pass(roots)?;
    }

    let mut tokens = Tokens::new(query, &reader.options, host)?;
    if query.user.is_none() && reader.options.get("User").is_some() {
        // Before OpenSSH 10.0 `User` had no tokens, so what does not expand is a plain name.
        tokens.user = tokens.expand(&tokens.user).unwrap_or_else(|_| tokens.user.clone());
    }
    let mut settings = settings::build(&reader.options, &tokens)?;
    settings.unhonoured.extend(reader.undecided.into_iter().map(|name| Unhonoured { name, bears_on: None }));
    Ok(Settings { files_read: reader.files_read, ..settings })
}

fn normalise(host: String) -> String {
    match host.parse::<Ipv6Addr>().map(|address| address.to_string()) {
        Ok(short) if !short.eq_ignore_ascii_case(&host) => short,
        // The zone of an address is an interface's name, in which letter case counts.
        _ if host.contains(':') => host,
        _ => host.to_ascii_lowercase(),
    }
}

impl Reader<'_> {
    fn pass(&mut self, roots: &[Root]) -> Result<(), Failure> {
        (self.file_count, self.byte_count) = (0, 0);
        for root in roots {
            match files::read(&root.path, MAX_FILE_BYTES) {
                Ok(text) => self.file(&root.path, &text, Scope { root, depth: 0, reachable: true })?,
                Err(_) if !root.own => {}
                Err(error) => {
                    let hint = hint!("set `sshConfigPath` to an ssh_config file, or to \"none\" to read no file");
                    return Err(super::mistake(
                        text!("cannot read {}: {}", files::show(&root.path), describe(&error)),
                        hint,
                    ));
                }
            }
        }
        Ok(())
    }

    fn file(&mut self, path: &Path, text: &str, scope: Scope) -> Result<(), Failure> {
        self.file_count += 1;
        self.byte_count += text.len();
        if scope.root.own && !self.files_read.iter().any(|read| read.as_os_str() == path) {
            self.files_read.push(path.into());
        }
        let file: Rc<Path> = path.into();
        let mut active = scope.reachable;
        for (index, text) in text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r')).enumerate() {
            let origin = Origin { file: Some(file.clone()), line: index + 1, own: scope.root.own };
            let Some(line) = Line::parse(text, origin) else { continue };
            if line.is("Host") {
                let host = self.final_host.as_deref().unwrap_or(self.query.host);
                active = scope.reachable && matches_pattern_list(line.words("Host")?.iter().map(String::as_str), host);
            } else if line.is("Match") {
                active = self.matches(&line, scope)?;
            } else if line.is("Include") {
                self.include(&line, Scope { depth: scope.depth + 1, reachable: active, ..scope })?;
            } else if let Some(option) = options::name_of(&line).filter(|name| active && self.options.is_open(name)) {
                self.options.add(Value::parse(option, &line)?)?;
            }
        }
        Ok(())
    }

    fn host_name(&self) -> Result<String, Failure> {
        self.final_host.clone().map_or_else(|| tokens::host_name(self.query, &self.options), Ok)
    }

    fn matches(&mut self, line: &Line, scope: Scope) -> Result<bool, Failure> {
        let facts = Facts {
            host: &self.host_name()?,
            original_host: self.query.host,
            user: tokens::user(self.query, &self.options),
            local_user: &self.local_user,
            tag: self.options.get("Tag").map_or("", Value::text),
            final_pass: self.final_host.is_some(),
        };
        let verdict = criteria::evaluate(line, &facts)?;
        self.wants_final_pass |= verdict.wants_final_pass;
        let possible = verdict.possible && scope.reachable;
        let Some(criterion) = verdict.undecided else { return Ok(possible) };
        let note = text!("Match {} ({})", criterion, &line.origin);
        if possible && scope.root.own && self.undecided.len() < MAX_UNDECIDED_NAMED && !self.undecided.contains(&note) {
            self.undecided.push(note);
        }
        Ok(false)
    }

    fn include(&mut self, line: &Line, scope: Scope) -> Result<(), Failure> {
        let refuse = |problem: Text, hint| Err(line.origin.error("Include", problem, hint));
        let no_loops = || hint!("check that no file includes itself, directly or through a wildcard");
        for word in line.words("Include")? {
            // Before OpenSSH 9.9 `Include` had no tokens, so what does not expand is a plain name.
            let pattern = Tokens::new(self.query, &self.options, self.host_name()?)?.expand(&word).unwrap_or(word);
            for path in include::find(&pattern, &scope.root.folder) {
                if scope.depth > MAX_INCLUDE_DEPTH {
                    return refuse(text!("is nested more than {} deep", MAX_INCLUDE_DEPTH), no_loops());
                }
                if self.file_count >= MAX_FILES || self.byte_count > MAX_TOTAL_BYTES {
                    let mebibytes = MAX_TOTAL_BYTES / (1024 * 1024);
                    return refuse(text!("leads to more than {} files or {} MiB", MAX_FILES, mebibytes), no_loops());
                }
                match files::read(&path, MAX_FILE_BYTES) {
                    Ok(text) => self.file(&path, &text, scope)?,
                    Err(error) => {
                        let problem = text!("cannot read {}: {}", files::show(&path), describe(&error));
                        return refuse(problem, hint!("fix that file, or narrow the Include to leave it out"));
                    }
                }
            }
        }
        Ok(())
    }
}
