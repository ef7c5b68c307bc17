use proptest::prelude::*;

use crate::formats::keys::tests::seeded;
use crate::formats::known_hosts::{matches_pattern, matches_pattern_list};

fn by_definition(pattern: &[u8], text: &[u8]) -> bool {
    match pattern {
        [] => text.is_empty(),
        [b'*', rest @ ..] => (0..=text.len()).any(|taken| by_definition(rest, &text[taken..])),
        [first, rest @ ..] => {
            text.first().is_some_and(|byte| *first == b'?' || first == byte) && by_definition(rest, &text[1..])
        }
    }
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn matching_agrees_with_the_definition(pattern in "[abé*?]{0,7}", text in "[abé*]{0,7}") {
        prop_assert_eq!(matches_pattern(&pattern, &text), by_definition(pattern.as_bytes(), text.as_bytes()));
    }
}

#[test]
fn many_stars_do_not_blow_up() {
    assert!(!matches_pattern(&format!("{}b", "*a".repeat(200)), &"a".repeat(1000)));
}

#[test]
fn a_negation_wins_wherever_it_stands_but_never_matches_alone() {
    assert!(matches_pattern_list(["*.test", "!db.test"], "web.test"));
    assert!(!matches_pattern_list(["*.test", "!db.test"], "db.test"));
    assert!(!matches_pattern_list(["!db.test", "*.test"], "db.test"));
    assert!(!matches_pattern_list(["!db.test"], "web.test"));
}
