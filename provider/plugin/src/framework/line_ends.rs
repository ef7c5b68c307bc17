//! Making a command that was saved on Windows the same as one that was not.

use pulumi_rpc::Value;

use super::schema::Shape;

/// Gives every field that `shape` marks as a command LF line ends, and no byte order mark.
pub fn normalise(value: Value, shape: &Shape) -> Value {
    match (value, shape) {
        (Value::Secret(inner), _) => normalise(*inner, shape).into_secret(),
        (Value::List(items), Shape::List(shape)) => {
            Value::List(items.into_iter().map(|item| normalise(item, shape)).collect())
        }
        (Value::Object(mut given), Shape::Object(object)) => {
            for field in &object.members {
                if let Some(slot) = given.get_mut(&field.name) {
                    let value = std::mem::take(slot);
                    *slot = match value.as_str().filter(|_| field.command) {
                        Some(command) => Value::String(with_lf(command)).secret_if(value.is_secret()),
                        None => normalise(value, &field.shape),
                    };
                }
            }
            Value::Object(given)
        }
        (other, _) => other,
    }
}

/// A second pass changes nothing, or a stored command would never equal the program's.
fn with_lf(command: &str) -> String {
    let lines = command.trim_start_matches('\u{feff}').split_inclusive('\n');
    lines
        .flat_map(|line| line.strip_suffix('\n').map_or([line, ""], |text| [text.trim_end_matches('\r'), "\n"]))
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(26), ..ProptestConfig::default() })]

        #[test]
        fn only_the_mark_and_the_line_ends_go(lines in collection::vec("(\r?[aé ]\u{feff}?){0,3}", 0..4), end in "\r{0,2}\n", mark in "\u{feff}{0,2}") {
            let clean = lines.join("\n");
            prop_assert_eq!(with_lf(&(mark + &lines.join(&end))), clean.clone());
            prop_assert_eq!(with_lf(&clean), clean);
        }
    }
}
