//! The detailed diff between two sets of inputs.

use std::collections::{BTreeSet, HashMap};

use crate::{
    Map, Value,
    proto::{DiffResponse, PropertyDiff, diff_response::DiffChanges, property_diff::Kind},
};

type Changes = HashMap<String, PropertyDiff>;

/// Every change is an update in place. An unknown always counts as a change.
pub fn diff(olds: &Value, news: &Value) -> DiffResponse {
    let mut changes = Changes::new();
    compare(String::new(), olds, news, &mut changes);
    response(changes)
}

/// Reports `input` as changed too, for a difference that lies outside the inputs, such as in the file that it names.
pub fn with_update(diff: DiffResponse, input: &str) -> DiffResponse {
    let mut changes = diff.detailed_diff;
    changes.entry(input.to_owned()).or_insert(PropertyDiff { kind: Kind::Update.into(), input_diff: true });
    response(changes)
}

/// Asks for a new resource, because `input` has changed.
pub fn with_replacement(diff: DiffResponse, input: &str) -> DiffResponse {
    let mut changes = diff.detailed_diff;
    changes.insert(input.to_owned(), PropertyDiff { kind: Kind::UpdateReplace.into(), input_diff: true });
    DiffResponse { replaces: vec![input.to_owned()], ..response(changes) }
}

fn response(changes: Changes) -> DiffResponse {
    let top_level: BTreeSet<&str> = changes.keys().filter_map(|path| path.split(['.', '[']).next()).collect();
    DiffResponse {
        changes: if changes.is_empty() { DiffChanges::DiffNone } else { DiffChanges::DiffSome }.into(),
        diffs: top_level.into_iter().map(str::to_owned).collect(),
        detailed_diff: changes,
        has_detailed_diff: true,
        replaces: Vec::new(),
    }
}

fn compare(path: String, old: &Value, new: &Value, changes: &mut Changes) {
    let kind = match (old, new) {
        _ if old == new && !new.has_unknowns() => return,
        (Value::Object(old), Value::Object(new)) if has_plain_names(old) && has_plain_names(new) => {
            for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
                compare(path, old.get(name).unwrap_or(&Value::Null), new.get(name).unwrap_or(&Value::Null), changes);
            }
            return;
        }
        (Value::List(old), Value::List(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                compare(format!("{path}[{index}]"), old, new, changes);
            }
            return;
        }
        (Value::Null, _) => Kind::Add,
        (_, Value::Null) => Kind::Delete,
        _ => Kind::Update,
    };
    changes.insert(path, PropertyDiff { kind: kind.into(), input_diff: true });
}

/// Other names would need quoting in a property path; their object is reported as a whole.
fn has_plain_names(fields: &Map) -> bool {
    fields.keys().all(|name| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;
    use crate::value::tests::objects;

    #[test]
    fn paths_lead_to_the_changed_field() {
        let olds = json!({"connection": {"host": "a", "port": 22}, "triggers": [1, 2]}).into();
        let news = json!({"connection": {"host": "b", "user": "u"}, "triggers": [1, 3]}).into();
        let response = diff(&olds, &news);
        let mut kinds: Vec<_> = response.detailed_diff.iter().map(|(path, d)| (path.as_str(), d.kind())).collect();
        kinds.sort_unstable();
        assert_eq!(
            kinds,
            [
                ("connection.host", Kind::Update),
                ("connection.port", Kind::Delete),
                ("connection.user", Kind::Add),
                ("triggers[1]", Kind::Update)
            ]
        );
        assert_eq!(response.diffs, ["connection", "triggers"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

        #[test]
        fn only_equal_known_inputs_are_unchanged(olds in objects(), news in objects()) {
            let unchanged = diff(&olds, &news).changes() == DiffChanges::DiffNone;
            prop_assert_eq!(unchanged, olds == news && !news.has_unknowns());
        }
    }
}
