//! What one attempt to log in is asked to do.

use std::{sync::Arc, time::Duration};

use super::retry::{Pace, PasswordLimit};
use crate::{base::Trace, route::Pins, spec::Connection};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To learn that the host is ready.
    Wait,
    /// The same in a preview, which must leave password attempts for the update that follows.
    Preview,
    /// A wait with a new password, whose preview may have tried both that and the old one.
    NewPassword,
    /// To carry a tunnel's streams.
    Tunnel,
    /// To run commands or copy files.
    Work,
}

impl Purpose {
    /// Whether the connection is used after the login, and so is more than an answer to a question.
    pub(crate) fn carries_streams(self) -> bool {
        matches!(self, Self::Tunnel | Self::Work)
    }

    pub(super) fn password_limit(self) -> PasswordLimit {
        match self {
            Self::Wait | Self::Work => PasswordLimit { rejections: 3, sends: 3 },
            Self::Preview => PasswordLimit { rejections: 1, sends: 1 },
            Self::NewPassword => PasswordLimit { rejections: 2, sends: 2 },
            // This password has worked before, so a rejection means that it was changed.
            Self::Tunnel => PasswordLimit { rejections: 1, sends: 3 },
        }
    }
}

pub struct Attempt {
    pub connection: Arc<Connection>,
    pub pins: Pins,
    /// The user's fixed pause between attempts.
    pub poll: Option<Duration>,
    pub purpose: Purpose,
    pub trace: Arc<Trace>,
}

impl Attempt {
    pub(super) fn pace(&self) -> Pace {
        // Most VMs are up before a wait's first spell. A tunnel's must be over within the default `reconnectSeconds`.
        let seconds = if self.purpose == Purpose::Tunnel { 60 } else { 100 };
        Pace { poll: self.poll, quiet_spell_after: Duration::from_secs(seconds) }
    }
}
