//! How hard it pays to compress, from the time that the link takes.

use std::time::Duration;

use super::{Piece, compression::Effort};

/// sshd takes this much at once on any link, so it says nothing of the link's speed.
const WINDOW_BYTES: u64 = 2 << 20;
/// Once this much has been sent, the speed is known.
const TRIAL_BYTES: u64 = WINDOW_BYTES + (1 << 20);
/// Content that shrinks a lot would make the trial long.
const MAX_TRIAL_INPUT_BYTES: u64 = 32 << 20;
/// On a faster link, thorough compression would take longer than the bytes that it saves.
const SLOW_BYTES_PER_SECOND: u128 = 6_000_000;

#[derive(Default)]
pub struct LinkSpeed {
    read: u64,
    sent: u64,
    /// For the link to take what was ready.
    waited: Duration,
}

impl LinkSpeed {
    pub fn note(&mut self, sent: usize, waited: Duration) {
        self.sent += sent as u64;
        self.waited += waited;
    }

    pub fn effort_for(&mut self, piece: &Piece) -> Effort {
        self.read += piece.bytes.len() as u64;
        let is_slow = if self.sent < TRIAL_BYTES {
            self.read < MAX_TRIAL_INPUT_BYTES
        } else {
            u128::from(self.sent - WINDOW_BYTES) * 1000 < SLOW_BYTES_PER_SECOND * self.waited.as_millis()
        };
        match is_slow {
            _ if piece.is_compressed => Effort::Least,
            true => Effort::Thorough,
            false => Effort::Fast,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_slow_link_gets_thorough_compression() {
        let piece = Piece { bytes: vec![0; 1 << 20], ..Piece::default() };
        for (sent_mib, waited_ms, expected) in
            [(0, 0, Effort::Thorough), (10, 0, Effort::Fast), (10, 200, Effort::Fast), (10, 3300, Effort::Thorough)]
        {
            let mut speed = LinkSpeed::default();
            speed.note(sent_mib << 20, Duration::from_millis(waited_ms));
            assert_eq!(speed.effort_for(&piece), expected, "{sent_mib} MiB in {waited_ms} ms");
        }
        let mut sparse = LinkSpeed::default();
        assert_eq!((0..40).map(|_| sparse.effort_for(&piece)).last(), Some(Effort::Fast));
        assert_eq!(LinkSpeed::default().effort_for(&Piece { is_compressed: true, ..piece }), Effort::Least);
    }
}
