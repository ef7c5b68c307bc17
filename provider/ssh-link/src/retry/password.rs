//! The few password attempts that one account can afford.

use std::time::Duration;

use tokio::{
    sync::{Mutex, MutexGuard},
    time::Instant,
};

/// The pause before each attempt, since the password may be set late in the boot. ESXi locks an account at five
/// failures, and a preview and an update together stay under that.
const PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_secs(10), Duration::from_secs(40)];

/// One for each host and user in the process.
#[derive(Default)]
pub struct PasswordBudget(Mutex<Tries>);

#[derive(Default)]
struct Tries {
    failed: usize,
    /// The digest of the password last tried, and when.
    last: Option<(String, Instant)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Withheld {
    NotYet,
    Spent,
}

/// Leave to try a password. Only one exists at a time, so that parallel waits cannot overspend.
pub struct Permit<'a> {
    tries: MutexGuard<'a, Tries>,
    digest: String,
    limit: usize,
}

impl PasswordBudget {
    pub async fn permit(&self, password: &str, only_once: bool) -> Result<Permit<'_>, Withheld> {
        let (tries, digest) = (self.0.lock().await, crate::digest([password]));
        let limit = if only_once { 1 } else { PAUSES.len() };
        match &tries.last {
            _ if tries.failed >= limit => Err(Withheld::Spent),
            Some((last, at)) if *last == digest && at.elapsed() < PAUSES[tries.failed] => Err(Withheld::NotYet),
            _ => Ok(Permit { tries, digest, limit }),
        }
    }
}

impl Permit<'_> {
    pub fn failed_so_far(&self) -> usize {
        self.tries.failed
    }

    pub fn is_spent(&self) -> bool {
        self.tries.failed >= self.limit
    }

    /// Call this before sending, so that an attempt that is cut off counts too.
    pub fn spend(&mut self) {
        self.tries.failed += 1;
        self.tries.last = Some((self.digest.clone(), Instant::now()));
    }

    /// For an attempt that the server turned away without holding it against the account.
    pub fn refund(&mut self) {
        self.tries.failed = self.tries.failed.saturating_sub(1);
    }

    pub fn accepted(&mut self) {
        *self.tries = Tries::default();
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use futures_util::future::join_all;
    use proptest::{collection, prelude::*, test_runner::RngSeed};
    use tokio::time::sleep;

    use super::*;

    /// The seconds at which wrong passwords are sent by waits that each retry every `pace` seconds.
    fn attempts(waits: &[(u64, &str)], preview: bool) -> Vec<u64> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async {
            let (budget, zero, sent) = (PasswordBudget::default(), Instant::now(), RefCell::new(Vec::new()));
            let (budget, log) = (&budget, &sent);
            join_all(waits.iter().map(|(pace, password)| async move {
                while zero.elapsed().as_secs() < 600 {
                    if let Ok(mut permit) = budget.permit(password, preview).await {
                        permit.spend();
                        log.borrow_mut().push(zero.elapsed().as_secs());
                        sleep(Duration::from_millis(300)).await;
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
            let mut permit = budget.permit("right", true).await.ok().unwrap();
            permit.spend();
            permit.accepted();
        }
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
