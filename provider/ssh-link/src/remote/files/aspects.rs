//! The ways in which a file on the host can differ from what we left there.

use serde::{Deserialize, Serialize};

/// A set of them. The bits are stored state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Aspects(pub(super) u8);

bitflags::bitflags! {
    impl Aspects: u8 {
        const NONE = 0;
        /// Also whether it is there at all.
        const CONTENT = 1;
        const MODE = 2;
        const OWNER = 4;
        const GROUP = 8;
        const RIGHTS = 2 | 4 | 8;
    }
}

impl Aspects {
    #[must_use]
    pub fn when(self, holds: bool) -> Self {
        if holds { self } else { Self::NONE }
    }
}
