//! The mode of a file or folder that is ours.

use super::tree::Kind;

/// What a new folder gets where its parent passes nothing down.
pub const USUAL: u32 = 0o755;
pub const GROUP: u32 = 0o070;
pub const OTHERS: u32 = 0o007;
/// Reading and entering, for the group and others.
pub const READING: u32 = 0o055;
const SETGID: u32 = 0o2000;

/// What the inputs say about modes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Modes {
    /// Of a plain file, and of an executable one.
    pub given: Option<[u32; 2]>,
    pub is_secret: bool,
}

impl Modes {
    pub(super) fn given_for(self, kind: Kind) -> Option<u32> {
        let [plain, executable] = self.given.filter(|_| kind.is_file())?;
        Some(if kind == Kind::Executable { executable } else { plain })
    }

    /// The bits that a copy must not have, where its source is `lacking` these.
    pub(super) fn withheld(self, kind: Kind, lacking: u32) -> u32 {
        match self.given {
            // Whoever is meant to read the files has to reach them.
            Some([plain, _]) if kind.is_folder() => lacking & !classes_with(plain, 0o4),
            Some(_) => 0,
            None if self.is_secret => GROUP | OTHERS,
            None => lacking,
        }
    }

    /// `passed_down` is the mode that any program's new folder would get in that place.
    pub(super) fn of_ours(self, kind: Kind, lacking: u32, passed_down: u32) -> u32 {
        let new = match kind {
            Kind::Link => return 0o777,
            Kind::File => passed_down & 0o666 | 0o600,
            Kind::Executable => passed_down & 0o777 | 0o700,
            Kind::Folder | Kind::Parent => passed_down & (SETGID | 0o777) | 0o700,
        };
        self.given_for(kind).unwrap_or(new & !self.withheld(kind, lacking))
    }
}

/// The bits for group and others that a source with `mode` keeps from its copy. Writing goes with reading, since
/// whether a group may write to a checkout is a matter of the umask.
pub fn lacking(kind: Kind, mode: u32) -> u32 {
    let unread = (GROUP | OTHERS) & !classes_with(mode, 0o4);
    match kind {
        Kind::Link => 0,
        Kind::File => unread,
        _ => unread & 0o066 | 0o011 & !mode,
    }
}

/// All bits of the group, and all of others, if it has `bit` in `mode`.
pub fn classes_with(mode: u32, bit: u32) -> u32 {
    [GROUP, OTHERS].into_iter().filter(|class| mode & class & (bit * 0o011) != 0).sum()
}

/// `mode`, and executable for whoever may read.
pub fn executable(mode: u32) -> u32 {
    mode | (mode & 0o444) >> 2
}

/// Reads a mode as `ls -l` writes it.
pub fn parse(letters: &str) -> Option<u32> {
    let bits = |(place, letter): (u32, u8)| {
        let (plain, special) = (0o400 >> place, 0o4000 >> (place / 3));
        match letter {
            b'-' => 0,
            b'S' | b'T' => special,
            b's' | b't' => special | plain,
            _ => plain,
        }
    };
    Some((0..).zip(letters.get(1..10)?.bytes()).map(bits).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_no_more_open_than_its_source_or_its_place() {
        for (kind, source, passed_down, expected) in [
            (Kind::File, 0o666, USUAL, 0o644),
            (Kind::File, 0o400, USUAL, 0o600),
            (Kind::File, 0o640, USUAL, 0o640),
            (Kind::Executable, 0o744, USUAL, 0o744),
            (Kind::Executable, 0o711, USUAL, 0o711),
            (Kind::Folder, 0o700, USUAL, 0o700),
            (Kind::File, 0o644, 0o2770, 0o660),
            (Kind::File, 0o600, 0o2777, 0o600),
            (Kind::Folder, 0o755, 0o2770, 0o2770),
        ] {
            assert_eq!(Modes::default().of_ours(kind, lacking(kind, source), passed_down), expected, "{source:o}");
        }
    }

    #[test]
    fn a_given_mode_opens_the_folders_to_its_readers() {
        for (given, expected) in [(0o600, 0o700), (0o640, 0o750), (0o644, 0o755)] {
            let modes = Modes { given: Some([given, executable(given)]), is_secret: false };
            assert_eq!(modes.of_ours(Kind::Folder, lacking(Kind::Folder, 0o700), USUAL), expected);
        }
    }

    #[test]
    fn letters_become_a_mode() {
        assert_eq!(
            ["-rw-r-----+", "drwxrwsr-T", "-rwS--x--t", "-rw"].map(parse),
            [Some(0o640), Some(0o3774), Some(0o5611), None]
        );
    }
}
