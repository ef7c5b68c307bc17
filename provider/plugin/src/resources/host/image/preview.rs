//! Saying which image an update will put in the place of which.

use ssh_link::base::{Text, own, text};

const UNITS: [(&str, u64); 4] = [("year", 365 * 86_400), ("day", 86_400), ("hour", 3600), ("minute", 60)];

/// Times are in seconds since 1970.
pub fn describe(id: &str, created: Option<u64>, now: u64) -> Text {
    let id = own(format!("{:.12}", id.trim_start_matches("sha256:")));
    let Some(age) = created.map(|created| now.saturating_sub(created)) else { return id };
    let (unit, length) = UNITS.into_iter().find(|(_, length)| age >= 2 * length).unwrap_or(("second", 1));
    text!("{} (built {} {}{} ago)", id, age / length, unit, if age == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use ssh_link::base::Secrets;

    use super::*;

    #[test]
    fn an_age_is_in_the_largest_unit_of_which_it_has_two() {
        let now = 1_800_000_000;
        for (created, expected) in [
            (None, ""),
            (Some(now + 5), " (built 0 seconds ago)"),
            (Some(now - 1), " (built 1 second ago)"),
            (Some(now - 119), " (built 119 seconds ago)"),
            (Some(now - 7200), " (built 2 hours ago)"),
            (Some(now - 400 * 86_400), " (built 400 days ago)"),
        ] {
            let shown = describe("sha256:0123456789abcdef", created, now).render(&Secrets::default());
            assert_eq!(shown, format!("0123456789ab{expected}"));
        }
    }
}
