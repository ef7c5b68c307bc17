//! The credentials of one hop: those given, or else those that `ssh` would find.

pub mod agent;
mod key_cache;

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use russh::keys::{Certificate, PrivateKey, PublicKey};

pub use self::key_cache::KeyCache;
use crate::{
    base::{Failure, Text, describe, digest, files, hint, own, text},
    formats::{
        keys::{self, KeyError},
        ssh_config::{Agent, Settings},
    },
    spec::{Client, Secret, SshHost, filled},
};

const DEFAULT_KEY_FILES: [&str; 5] = ["id_ed25519", "id_ecdsa", "id_rsa", "id_ed25519_sk", "id_ecdsa_sk"];

/// Where a key or a certificate came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// The input of this name.
    Input(&'static str),
    File(PathBuf),
    Agent,
}

impl From<&Source> for Text {
    fn from(source: &Source) -> Self {
        match source {
            Source::Input(name) => text!("`{}`", *name),
            Source::File(path) => files::show(path),
            Source::Agent => "agent".into(),
        }
    }
}

pub struct Key {
    pub source: Source,
    /// `None` for a key that only the agent, or `ssh`, can sign with.
    pub private: Option<Arc<PrivateKey>>,
    pub public: Option<PublicKey>,
    /// Kept where we cannot use the key ourselves, for `client: "openssh"`.
    #[cfg_attr(windows, allow(dead_code, reason = "only the OpenSSH client reads it"))]
    pub text: Option<Secret>,
    /// It is one of `~/.ssh/id_*`, and so comes after the agent's keys.
    pub is_default: bool,
}

#[derive(Default)]
#[allow(clippy::struct_excessive_bools)]
pub struct Credentials {
    pub keys: Vec<Key>,
    pub certificates: Vec<(Source, Certificate)>,
    /// The sockets to try, in order. The first that answers is the agent.
    pub agents: Vec<agent::Location>,
    /// Whether the agent's keys count even if they are not among `keys`.
    pub any_agent_key: bool,
    /// The inputs name a key or an agent.
    pub has_given_key: bool,
    pub password: Option<Secret>,
    pub no_public_key: bool,
    pub no_password: bool,
    pub no_keyboard_interactive: bool,
    /// Which files were read and what came of it, as evidence.
    pub notes: Vec<Text>,
    /// A problem that is the likely cause if the login fails, but that another credential may get round.
    pub suspect: Option<Failure>,
}

impl Credentials {
    pub fn load(
        spec: &SshHost,
        field: &str,
        settings: &Settings,
        client: Client,
        cache: &KeyCache,
    ) -> Result<Self, Failure> {
        let (key_path, agent_path) = (filled(spec.private_key_path.as_ref()), filled(spec.agent_socket_path.as_ref()));
        let names_a_key = spec.private_key.is_some() || key_path.is_some();
        let mut loader = Loader { spec, cache, client, credentials: Self::default() };
        let credentials = &mut loader.credentials;
        credentials.has_given_key = names_a_key || agent_path.is_some();
        credentials.any_agent_key = agent_path.is_some() || !(names_a_key || settings.identities_only);
        credentials.password = spec.password().cloned();
        // Explicit fields win over ssh_config.
        credentials.no_public_key = settings.no_public_key && !credentials.has_given_key;
        credentials.no_password = settings.no_password;
        credentials.no_keyboard_interactive = settings.no_keyboard_interactive;
        credentials.agents.extend(agent_path.map(|path| agent::Location::Path(files::expand_home(path))));
        match &settings.identity_agent {
            Some(Agent::Disabled) if agent_path.is_none() => {}
            Some(Agent::Socket(path)) if agent_path.is_none() => {
                credentials.agents.push(agent::Location::Path(path.clone()));
            }
            _ => credentials.agents.extend(agent::usual()),
        }

        if let Some(key) = &spec.private_key {
            let refuse = |error: KeyError| Failure::input(&format!("{field}.privateKey"), error).hint(error.hint());
            loader.add_given_key(Source::Input("privateKey"), key.expose(), None, refuse)?;
        }
        if let Some(path) = key_path {
            loader.add_given_key_file(&format!("{field}.privateKeyPath"), path)?;
        }
        if let Some(certificate) = filled(spec.certificate.as_ref()) {
            loader.add_given_certificate(&format!("{field}.certificate"), certificate)?;
        }
        if client == Client::Builtin {
            settings.certificate_files.iter().for_each(|path| loader.add_certificate_file(path));
            if !loader.credentials.has_given_key {
                loader.add_usual_keys(settings);
            }
        }
        // Keys are large, and thousands of waits may each hold a list.
        loader.credentials.keys.shrink_to_fit();
        Ok(loader.credentials)
    }

    /// Whether the agent may hold a key that counts.
    pub fn uses_agent(&self) -> bool {
        self.any_agent_key || !self.has_given_key || self.suspect.is_some()
    }

    /// Equal for two hops that would log in with the same things.
    pub fn digest(&self) -> String {
        let keys =
            self.keys.iter().map(|key| key.public.as_ref().map_or_else(|| format!("{:?}", key.source), keys::bare));
        let certificates = self.certificates.iter().filter_map(|(_, certificate)| certificate.to_openssh().ok());
        let rest = [format!("{:?}", self.agents), self.password.as_ref().map_or("", Secret::expose).to_owned()];
        digest(keys.chain(certificates).chain(rest))
    }
}

struct Loader<'a> {
    spec: &'a SshHost,
    cache: &'a KeyCache,
    client: Client,
    credentials: Credentials,
}

impl Loader<'_> {
    /// A key that we cannot sign with is added too, since the agent may hold it.
    fn add_key(&mut self, source: Source, text: &str, path: Option<&Path>, is_default: bool) -> Result<(), KeyError> {
        let loaded = self.cache.load(text, self.spec.passphrase());
        let beside = || keys::public_half(&files::read(&with_suffix(path?, ".pub"), keys::MAX_KEY_BYTES).ok()?);
        self.credentials.keys.push(Key {
            source,
            public: loaded
                .as_ref()
                .map(|key| key.public_key().clone())
                .ok()
                .or_else(|| keys::public_half(text))
                .or_else(beside),
            private: loaded.clone().ok(),
            text: loaded.is_err().then(|| text.to_owned().into()),
            is_default,
        });
        if let Some(path) = path {
            let stem = if path.extension().is_some_and(|end| end == "pub") { &path.with_extension("") } else { path };
            self.add_certificate_file(&with_suffix(stem, "-cert.pub"));
        }
        loaded.map(drop)
    }

    fn add_given_key(
        &mut self,
        source: Source,
        text: &str,
        path: Option<&Path>,
        refuse: impl Fn(KeyError) -> Failure,
    ) -> Result<(), Failure> {
        match self.add_key(source, text, path, false) {
            Ok(()) => Ok(()),
            Err(KeyError::SecurityKey) if self.client == Client::Openssh => Ok(()),
            Err(error @ (KeyError::PassphraseMissing | KeyError::IsPublicKey | KeyError::SecurityKey))
                if path.is_some() && !self.credentials.agents.is_empty() =>
            {
                self.credentials.suspect = Some(refuse(error));
                Ok(())
            }
            Err(error) => Err(refuse(error)),
        }
    }

    fn add_given_key_file(&mut self, field: &str, path: &str) -> Result<(), Failure> {
        if path.contains('\n') || path.contains("PRIVATE KEY") || path.len() > 1024 {
            return Err(
                Failure::input(field, "holds a key and not a path").hint(hint!("put the key's text in `privateKey`"))
            );
        }
        let path = files::expand_home(path);
        let text = read_given(field, &path)?;
        let refuse = |error: KeyError| {
            Failure::input(field, text!("names {}, which {}", files::show(&path), error)).hint(error.hint())
        };
        self.add_given_key(Source::File(path.clone()), &text, Some(&path), refuse)
    }

    fn add_given_certificate(&mut self, field: &str, given: &str) -> Result<(), Failure> {
        let refuse = |error: KeyError| Failure::input(field, error).hint(error.hint());
        let is_path =
            !given.contains('\n') && !given.contains(" AAAA") && !given.contains("-----") && given.len() < 256;
        let text = if is_path { read_given(field, &files::expand_home(given))? } else { given.to_owned() };
        let certificate = keys::load_user_certificate(&text).map_err(refuse)?;
        // One that is not valid yet may only show that our clock is behind.
        if let Err(error @ KeyError::Expired { .. }) = keys::check_validity(&certificate, SystemTime::now()) {
            return Err(refuse(error));
        }
        let given_keys: Vec<_> = self.credentials.keys.iter().filter_map(|key| key.public.as_ref()).collect();
        if let Some(key) = given_keys.first().filter(|_| !self.credentials.any_agent_key)
            && given_keys.iter().all(|key| key.key_data() != certificate.public_key())
        {
            return Err(Failure::input(field, "is for another key than the private key given")
                .evidence(text!(
                    "the certificate's key: {}",
                    own(keys::fingerprint(&certificate.public_key().clone().into()))
                ))
                .evidence(text!("the private key: {}", own(keys::fingerprint(key))))
                .hint(hint!("have this key signed, or give the key that was")));
        }
        self.credentials.certificates.push((Source::Input("certificate"), certificate));
        Ok(())
    }

    fn add_certificate_file(&mut self, path: &Path) {
        let source = Source::File(path.to_owned());
        match files::read(path, keys::MAX_KEY_BYTES).map(|text| keys::load_user_certificate(&text)) {
            Ok(Ok(certificate)) => self.credentials.certificates.push((source, certificate)),
            Ok(Err(error)) => self.credentials.notes.push(text!("{} {}", &source, error)),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => self.credentials.notes.push(text!("{}: {}", &source, describe(&error))),
        }
    }

    fn add_usual_keys(&mut self, settings: &Settings) {
        let list = |paths: &[PathBuf]| Text::join(paths.iter().map(|path| files::show(path)), ", ");
        let config = if settings.files_read.is_empty() { "none".into() } else { list(&settings.files_read) };
        self.credentials.notes.push(text!("ssh_config files read: {}", config));

        let use_defaults = settings.identity_files.is_empty() && !settings.no_default_identities;
        let defaults = DEFAULT_KEY_FILES.map(|name| files::home().join(".ssh").join(name));
        let mut absent = Vec::new();
        for path in if use_defaults { &defaults[..] } else { &settings.identity_files } {
            let source = Source::File(path.to_owned());
            let public_only = || files::read(&with_suffix(path, ".pub"), keys::MAX_KEY_BYTES).ok();
            match files::read(path, keys::MAX_KEY_BYTES).or_else(|error| public_only().ok_or(error)) {
                Ok(text) => {
                    if let Err(error) = self.add_key(source.clone(), &text, Some(path), use_defaults) {
                        self.credentials.notes.push(text!("{} {} ({})", &source, error, error.hint()));
                    }
                }
                Err(error) if error.kind() == ErrorKind::NotFound => absent.push(path.clone()),
                Err(error) => self.credentials.notes.push(text!("{}: {}", &source, describe(&error))),
            }
        }
        if !absent.is_empty() {
            self.credentials.notes.push(text!("key files not found: {}", list(&absent)));
        }
    }
}

fn read_given(field: &str, path: &Path) -> Result<String, Failure> {
    files::read(path, keys::MAX_KEY_BYTES).map_err(|error| {
        let text = path.to_string_lossy();
        let is_base64 = text.len() >= 60 && text.chars().all(|c| c.is_ascii_alphanumeric() || "+/= ".contains(c));
        files::unreadable(field, if is_base64 { Path::new("something that looks like a key") } else { path }, &error)
    })
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
