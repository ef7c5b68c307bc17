//! The ways in which a file on the host can differ from what we left there.

use std::ops::{BitAnd, BitOr, Sub};

use serde::{Deserialize, Serialize};

/// A set of them. The bits are stored state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Aspects(pub(super) u8);

impl Aspects {
    pub const NONE: Self = Self(0);
    /// Also whether it is there at all.
    pub const CONTENT: Self = Self(1);
    pub const MODE: Self = Self(2);
    pub const OWNER: Self = Self(4);
    pub const GROUP: Self = Self(8);
    pub const RIGHTS: Self = Self(2 | 4 | 8);
    pub const ALL: Self = Self(1 | 2 | 4 | 8);

    pub fn has_any(self, of: Self) -> bool {
        self & of != Self::NONE
    }

    #[must_use]
    pub fn when(self, holds: bool) -> Self {
        if holds { self } else { Self::NONE }
    }
}

impl BitOr for Aspects {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Aspects {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Aspects {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
