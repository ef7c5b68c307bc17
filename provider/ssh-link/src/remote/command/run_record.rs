//! What the journal says of a command's run, and what follows from that.

use crate::host::journal::Fields;

#[derive(Debug, PartialEq, Eq)]
pub enum Finding {
    Nothing,
    /// What is there concerns us no longer, and runs no more.
    Outdated,
    EarlierVersionRuns,
    Running,
    Finished(u32),
    /// Its process is gone, and has left no status.
    CutShort,
    /// It does not say what ran, or whether that has ended.
    Damaged,
}

/// `key` is that of the command that we want to have run.
pub fn judge(run: Option<&Fields>, key: &str) -> Finding {
    let Some(run) = run else { return Finding::Nothing };
    let (is_alive, status) = (run.has("alive"), run.get("status").parse().ok());
    // A stop that comes just after a run has been removed makes the file again, with only its own mark.
    if (!run.has("key") || !run.has("starter")) && !run.has("stopped") {
        Finding::Damaged
    } else if run.get("key") != key || run.has("stopped") {
        // With a status, only a background process is left, which may never end.
        if is_alive && status.is_none() { Finding::EarlierVersionRuns } else { Finding::Outdated }
    } else if is_alive && !run.has("finished") {
        Finding::Running
    } else if !run.has("supervisor") {
        Finding::Outdated
    } else {
        status.map_or(Finding::CutShort, Finding::Finished)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::{Finding::*, *};

    #[test]
    fn each_state_of_a_run_has_its_consequence() {
        assert_eq!(judge(None, "k"), Nothing);
        for (line, expected) in [
            ("alive key=k starter=1", Running),
            ("key=k starter=1", Outdated),
            ("alive key=k starter=1 supervisor=2", Running),
            ("alive key=k starter=1 supervisor=2 status=0", Running),
            ("alive key=k starter=1 supervisor=2 status=3 finished", Finished(3)),
            ("key=k starter=1 supervisor=2 status=0 finished", Finished(0)),
            ("key=k starter=1 supervisor=2 status=0", Finished(0)),
            ("key=k starter=1 supervisor=2", CutShort),
            ("key=k starter=1 supervisor=2 finished", CutShort),
            ("alive key=k starter=1 supervisor=2 stopped", EarlierVersionRuns),
            ("key=k starter=1 supervisor=2 stopped status=143 finished", Outdated),
            ("alive key=old starter=1 supervisor=2", EarlierVersionRuns),
            ("alive key=old starter=1 supervisor=2 status=0", Outdated),
            ("key=old starter=1 supervisor=2", Outdated),
            ("stopped", Outdated),
            ("", Damaged),
            ("key=k", Damaged),
        ] {
            assert_eq!(judge(Some(&Fields::parse(line)), "k"), expected, "{line}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(26), ..ProptestConfig::default() })]

        #[test]
        fn only_our_own_run_gives_a_result(line in r"((alive|key=k|key=x|starter|supervisor|status=[0-9x]|finished|\PC{0,3}) ){0,9}") {
            let run = Fields::parse(&line);
            prop_assert!(!matches!(judge(Some(&run), "k"), Finished(_) | Running) || run.get("key") == "k");
        }
    }
}
