//! The few password attempts that one account can afford.

use std::time::Duration;

use tokio::{
    sync::{Mutex, MutexGuard},
    time::Instant,
};

use crate::base::digest;

/// The pause after so many rejections, since the password may be set late in the boot.
const PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_secs(10), Duration::from_secs(40)];

/// ESXi locks an account at five failures, and a preview and an update together stay under that.
#[derive(Clone, Copy)]
pub struct PasswordLimit {
    pub rejections: usize,
    /// A password that got no answer counts here too, since the server may have held it against the account.
    pub sends: usize,
}

/// One for each host and user in the process.
#[derive(Default)]
pub struct PasswordBudget(Mutex<Tries>);

/// Since the last success.
#[derive(Default)]
struct Tries {
    sends: usize,
    rejections: usize,
    /// The digest of the password last tried, and when.
    last: Option<(String, Instant)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PasswordSetback {
    /// It will be tried again after a pause.
    Rejected,
    RejectedForGood,
    /// The limit was reached without the server ever saying no.
    UnansweredForGood,
}

/// Leave to try a password. Only one exists at a time, so that parallel waits cannot overspend.
pub struct Permit<'a> {
    tries: MutexGuard<'a, Tries>,
    digest: String,
    limit: PasswordLimit,
}

impl PasswordBudget {
    pub async fn permit(&self, password: &str, limit: PasswordLimit) -> Result<Permit<'_>, PasswordSetback> {
        let permit = Permit { tries: self.0.lock().await, digest: digest([password]), limit };
        let pause = PAUSES.get(permit.tries.rejections).copied().unwrap_or(Duration::MAX);
        let is_pausing = |(last, at): &(String, Instant)| *last == permit.digest && at.elapsed() < pause;
        match permit.spent() {
            Some(setback) => Err(setback),
            None if permit.tries.last.as_ref().is_some_and(is_pausing) => Err(PasswordSetback::Rejected),
            None => Ok(permit),
        }
    }
}

impl Permit<'_> {
    pub fn rejections(&self) -> usize {
        self.tries.rejections
    }

    /// Call this before sending, so that an attempt that is cut off counts too.
    pub fn sending(&mut self) {
        self.tries.sends += 1;
        self.tries.last = Some((self.digest.clone(), Instant::now()));
    }

    pub fn accepted(mut self) {
        *self.tries = Tries::default();
    }

    pub fn rejected(mut self) -> PasswordSetback {
        self.tries.rejections += 1;
        self.spent().unwrap_or(PasswordSetback::Rejected)
    }

    /// `None` means that it may be sent again.
    pub fn unanswered(self) -> Option<PasswordSetback> {
        self.spent()
    }

    /// For an attempt that the server turned away without holding it against the account.
    pub fn refund(mut self) {
        self.tries.sends = self.tries.sends.saturating_sub(1);
    }

    fn spent(&self) -> Option<PasswordSetback> {
        match *self.tries {
            Tries { sends, rejections, .. } if sends < self.limit.sends && rejections < self.limit.rejections => None,
            Tries { rejections: 0, .. } => Some(PasswordSetback::UnansweredForGood),
            Tries { .. } => Some(PasswordSetback::RejectedForGood),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use futures_util::future::join_all;
    use proptest::{collection, prelude::*, test_runner::RngSeed};
    use tokio::time::sleep;

    use super::*;
    use crate::connect::Purpose;

    /// The seconds at which wrong passwords are sent by waits that each retry every `pace` seconds.
    fn attempts(waits: &[(u64, &str)], preview: bool) -> Vec<u64> {
        let limit = if preview { Purpose::Preview } else { Purpose::Wait }.password_limit();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async {
            let (budget, zero, sent) = (PasswordBudget::default(), Instant::now(), RefCell::new(Vec::new()));
            let (budget, log) = (&budget, &sent);
            join_all(waits.iter().map(|(pace, password)| async move {
                while zero.elapsed().as_secs() < 600 {
                    if let Ok(mut permit) = budget.permit(password, limit).await {
                        permit.sending();
                        log.borrow_mut().push(zero.elapsed().as_secs());
                        sleep(Duration::from_millis(300)).await;
                        permit.rejected();
                    }
                    sleep(Duration::from_secs(*pace)).await;
                }
            }))
            .await;
            sent.into_inner()
        })
    }

    #[test]
    fn the_three_attempts_are_spread_out() {
        assert_eq!(attempts(&[(1, "a"), (1, "a")], false), [0, 10, 50]);
    }

    #[tokio::test]
    async fn a_password_that_works_costs_nothing() {
        let budget = PasswordBudget::default();
        for _ in 0..9 {
            let mut permit = budget.permit("right", Purpose::Preview.password_limit()).await.ok().unwrap();
            permit.sending();
            permit.accepted();
        }
    }

    #[tokio::test]
    async fn a_tunnel_sends_an_unanswered_password_three_times_and_a_rejected_one_once() {
        let send = async |budget| {
            let mut permit = PasswordBudget::permit(budget, "a", Purpose::Tunnel.password_limit()).await?;
            permit.sending();
            Ok::<_, PasswordSetback>(permit)
        };
        let (cut, changed) = (PasswordBudget::default(), PasswordBudget::default());
        for expected in [None, None, Some(PasswordSetback::UnansweredForGood)] {
            assert_eq!(send(&cut).await.unwrap().unanswered(), expected);
        }
        assert_eq!(send(&cut).await.err(), Some(PasswordSetback::UnansweredForGood));
        assert_eq!(send(&changed).await.unwrap().rejected(), PasswordSetback::RejectedForGood);
        assert_eq!(send(&changed).await.err(), Some(PasswordSetback::RejectedForGood));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(8), ..ProptestConfig::default() })]

        #[test]
        fn no_mix_of_waits_overspends(waits in collection::vec((1u64..30, "[ab]"), 1..8), preview: bool) {
            let waits: Vec<_> = waits.iter().map(|(pace, password)| (*pace, password.as_str())).collect();
            prop_assert_eq!(attempts(&waits, preview).len(), if preview { 1 } else { 3 });
        }
    }
}
