//! Letting many who wait for the same thing on one host ask no more often than one would.

use super::Failure;

#[derive(Default)]
pub struct SharedLooks {
    begun: u64,
    /// Only "not yet" is shared. Each one confirms anything else on its own connection.
    not_yet: Option<Failure>,
}

impl SharedLooks {
    /// Returns the last answer if another has looked since this one's last turn, which `seen` notes. If not, this one looks.
    pub fn take_turn(&mut self, seen: &mut Option<u64>) -> Option<Failure> {
        let answer = self.not_yet.clone().filter(|_| seen.is_some_and(|seen| seen < self.begun));
        self.begun += u64::from(answer.is_none());
        *seen = Some(self.begun);
        answer
    }

    pub fn note(&mut self, not_yet: Option<Failure>) {
        self.not_yet = not_yet;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_of_five_looks_in_each_round_until_the_answer_changes() {
        let (mut looks, mut seen) = (SharedLooks::default(), [None; 5]);
        let mut round = |is_over: bool| {
            let turn = |seen: &mut Option<u64>| {
                let is_own = looks.take_turn(seen).is_none();
                if is_own {
                    looks.note((!is_over).then(|| Failure::input("it", "is running")));
                }
                usize::from(is_own)
            };
            seen.iter_mut().map(turn).sum::<usize>()
        };
        assert_eq!([false, false, false, false, true, true].map(&mut round), [5, 1, 1, 1, 1, 5]);
    }
}
