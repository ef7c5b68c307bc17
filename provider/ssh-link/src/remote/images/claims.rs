//! The claims on images and their names.
//!
//! Pulumi creates a replaced or renamed resource before it deletes the old one, which would then take the name away.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use crate::{
    base::{Cause, Failure, Stage, hint, text},
    host::{
        HostClient,
        journal::{Claim, ClaimKind, Claimant, Holder, damaged_claim},
        shell::{Shell, script::word},
    },
};

const KIND: ClaimKind = ClaimKind::Image;
const LOCK: &str = "images";
const TRY_EVERY: Duration = Duration::from_millis(100);

/// An image on a host, and our name for it. This is stored state.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Held {
    pub id: String,
    /// In its canonical spelling.
    pub name: Option<String>,
}

impl Held {
    pub fn claim(&self, holder: &Holder) -> Claim {
        Claim::new(KIND, holder, serde_json::json!(self).to_string())
    }

    /// Whether removing this could take `other` away. An image goes with its last name.
    fn carries(&self, other: &Self) -> bool {
        match (&self.name, &other.name) {
            (Some(name), Some(other)) => name == other,
            _ => self.id == other.id,
        }
    }
}

/// The other resources' claims. Until this is closed or dropped, no other stack gives or removes a name.
pub struct LockedClaims<'a> {
    host: &'a HostClient,
    claimant: &'a Claimant<'a>,
    /// `None` on a host without `sh`.
    shell: Option<Shell>,
    others: Vec<Claim>,
}

impl<'a> LockedClaims<'a> {
    pub async fn open(host: &'a HostClient, claimant: &'a Claimant<'a>) -> Result<Self, Failure> {
        let (mut shell, mut in_journal) = (host.shell().await?, Vec::new());
        // A stack has one operation at a time, so a flag of its own is left from a link that has fallen silent.
        let locking = format!(
            r#"[ -z "$j_dir" ] || {{ rm -f "$j_dir"/lock.{LOCK}.{0}.*; j_try_lock {LOCK} {0} || exit; }}; j_claims image"#,
            claimant.holder.stack
        );
        while let Some(shell) = &mut shell {
            let answer = shell.ask_in_journal(&locking).await?;
            if answer.status != 1 {
                in_journal = Claim::all_in(KIND, &String::from_utf8_lossy(&answer.stdout));
                break;
            }
            if host.deadline().has_passed() {
                return Err(is_locked(host));
            }
            host.reporter().status(&"waiting for another stack, which is naming or removing an image".into());
            sleep(TRY_EVERY).await;
        }
        Ok(Self { host, claimant, shell, others: claimant.others(KIND, &in_journal) })
    }

    /// Whether there may be claims that nobody could record.
    pub fn may_be_incomplete(&self) -> bool {
        self.shell.as_ref().is_some_and(|shell| !shell.has_a_journal())
    }

    pub fn protect(&self, held: &Held) -> Result<bool, Failure> {
        let mut damaged = None;
        for claim in &self.others {
            match serde_json::from_str(&claim.summary) {
                Ok(claimed) if held.carries(&claimed) => return Ok(true),
                Ok(_) => {}
                Err(_) => damaged = Some(claim),
            }
        }
        damaged.map_or(Ok(false), |claim| Err(damaged_claim(claim)))
    }

    /// Leaves `held` as the resource's claim, or else none.
    pub async fn close(self, held: Option<&Held>) -> Result<(), Failure> {
        let holder = &self.claimant.holder;
        let script = if let Some(claim) = held.map(|held| held.claim(holder)) {
            let claiming = holder.claiming(KIND, &word(&claim.summary), "");
            self.claimant.note(claim);
            claiming
        } else {
            self.claimant.release();
            self.claimant.leaving()
        };
        let Some(mut shell) = self.shell else { return Ok(()) };
        let answer =
            shell.ask(&format!("{script}; status=$?; [ -z \"$j_dir\" ] || j_unlock {LOCK}; exit $status")).await?;
        self.host.give_back(shell);
        if answer.status != 0 && held.is_some() {
            let said = answer.stderr.text();
            let warning = Failure::new(
                Stage::Image,
                Cause::Fatal,
                "the host could not record that this resource holds the image",
            );
            self.host.reporter().warn(&(&warning.quoting("host says", &said)).into());
        }
        Ok(())
    }
}

fn is_locked(host: &HostClient) -> Failure {
    let summary = text!("another stack has been naming or removing an image for {} s", host.timeout().as_secs());
    Failure::new(Stage::Image, Cause::Fatal, summary).hint(hint!(
        "run Pulumi again when that has finished; if its connection has fallen silent, end its SSH session on the host"
    ))
}
