//! The version of Docker's API that our own requests name. Docker has deprecated those that name none.

/// The newest whose replies we know. A later daemon still answers in it.
const NEWEST_KNOWN: (u32, u32) = (1, 52);

#[derive(Clone, Debug, Default)]
pub struct Api {
    /// `None` if the daemon has not said which version it has.
    version: Option<(u32, u32)>,
}

impl Api {
    pub fn of(daemons: &str) -> Self {
        let numbers = daemons.split_once('.').and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
        Self { version: numbers.map(|numbers| NEWEST_KNOWN.min(numbers)) }
    }

    pub fn is_at_least(&self, version: (u32, u32)) -> bool {
        self.version >= Some(version)
    }

    /// `request` is a path, or a method and a path.
    pub fn versioned(&self, request: &str) -> String {
        let prefix = self.version.map(|(major, minor)| format!("/v{major}.{minor}")).unwrap_or_default();
        request.replacen('/', &format!("{prefix}/"), 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_names_the_newest_version_that_both_know() {
        for (daemons, expected) in [("1.41", "/v1.41"), ("1.9", "/v1.9"), ("1.99", "/v1.52"), ("", ""), ("1./x", "")] {
            assert_eq!(Api::of(daemons).versioned("GET /images/a/json"), format!("GET {expected}/images/a/json"));
        }
    }
}
