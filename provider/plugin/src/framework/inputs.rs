//! Checking inputs at the edge, so that the rest of the plugin sees plain, valid Rust values.

use pulumi_rpc::{Map, Value, proto::CheckFailure};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use ssh_link::base::{Failure, Text};
use tonic::Status;

use super::{
    line_ends,
    schema::{Field, Shape},
    secrets,
};

/// So that an error stays readable whatever was given.
const MAX_PROBLEMS: usize = 10;
const MAX_NAME_CHARS: usize = 60;

pub trait Decode: Sized {
    /// `plain` is `marked` without its marks, and with a placeholder for each unknown.
    fn decode(marked: &Value, plain: Json) -> Option<Self>;
}

impl<T: DeserializeOwned> Decode for T {
    fn decode(_: &Value, plain: Json) -> Option<Self> {
        serde_json::from_value(plain).ok()
    }
}

pub trait Validate: Decode + JsonSchema + 'static {
    /// The rules that a type alone cannot state. Unless `is_known`, an input may look absent or have a placeholder.
    fn validate(&self, is_known: bool) -> Result<(), Failure>;
}

pub struct Checked<T> {
    /// The inputs under their proper names, with every secret field marked.
    pub value: Value,
    /// `None` while any input is unknown.
    pub known: Option<T>,
}

/// Each problem names its field. None repeats a string that was given, since any of them might be a key.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct Problems(Vec<String>);

impl Problems {
    /// `inputs` say which values are secret.
    pub fn of(failure: &Failure, inputs: &Value) -> Self {
        Self(vec![Text::from(failure).render(&secrets::of(inputs))])
    }

    pub fn into_failures(self) -> Vec<CheckFailure> {
        self.0.into_iter().map(|reason| CheckFailure { reason }).collect()
    }
}

impl From<Problems> for Status {
    fn from(problems: Problems) -> Self {
        Self::invalid_argument(problems.to_string())
    }
}

pub fn check<T: Validate>(value: Value) -> Result<Checked<T>, Problems> {
    let shape = Shape::of::<T>();
    let mut problems = Problems(Vec::new());
    let value = line_ends::normalise(problems.conform("", value, shape, false), shape);
    if problems.0.len() > MAX_PROBLEMS {
        let more = problems.0.split_off(MAX_PROBLEMS).len();
        problems.0.push(format!("and {more} more"));
    }
    if !problems.0.is_empty() {
        return Err(problems);
    }
    // What is known is checked now, so that a bad key fails the first preview and not the `up` after it.
    let inputs: T = decode(&value).ok_or_else(|| Problems(vec!["a number in the inputs is too large".into()]))?;
    let known = !value.has_unknowns();
    inputs.validate(known).map_err(|failure| Problems::of(&failure, &value))?;
    Ok(Checked { known: known.then_some(inputs), value })
}

/// For inputs that have been checked, perhaps by an earlier release with other rules.
pub fn decode<T: Validate>(value: &Value) -> Option<T> {
    T::decode(value, with_placeholders(value, Shape::of::<T>()))
}

impl Problems {
    fn conform(&mut self, path: &str, value: Value, shape: &Shape, secret: bool) -> Value {
        match (value, shape) {
            (Value::Secret(inner), _) => match self.conform(path, *inner, shape, true) {
                Value::Null => Value::Null,
                inner => inner.into_secret(),
            },
            (value @ Value::Unknown, _)
            | (value, Shape::Any)
            | (value @ Value::Bool(_), Shape::Bool)
            | (value @ Value::String(_), Shape::String) => value,
            (value, Shape::Blob { is_archive }) if if *is_archive { value.is_archive() } else { value.is_asset() } => {
                value
            }
            (Value::Number(number), Shape::Number { whole, min, max })
                if number.is_finite()
                    && (!whole || number.fract() == 0.0)
                    && min.is_none_or(|min| number >= min)
                    && max.is_none_or(|max| number <= max) =>
            {
                Value::Number(number)
            }
            (Value::String(text), Shape::Enum(named)) if named.members.iter().any(|one| one.value == text) => {
                Value::String(text)
            }
            (Value::List(items), Shape::List(shape)) => {
                let conform = |(index, item)| self.conform(&format!("{path}[{index}]"), item, shape, secret);
                Value::List(items.into_iter().enumerate().map(conform).collect())
            }
            // The keys are the user's own, so they are neither checked nor renamed.
            (Value::Object(given), Shape::Map(shape)) => {
                let conform = |(key, item): (String, Value)| {
                    let shown = if secret { "[secret]".into() } else { shorten(&key) };
                    (key, self.conform(&format!("{path}[\"{shown}\"]"), item, shape, secret))
                };
                Value::Object(
                    given.into_iter().filter(|(_, item)| *item.revealed() != Value::Null).map(conform).collect(),
                )
            }
            (Value::Object(given), Shape::Object(object)) => self.conform_object(path, given, &object.members, secret),
            (value, _) => {
                let found = match (&value, shape) {
                    (Value::Number(number), Shape::Number { .. }) if !secret => format!(", not {number}"),
                    (Value::Number(_), Shape::Number { .. }) | (Value::String(_), Shape::Enum(_)) => String::new(),
                    (Value::Number(_), _) => ", not a number".into(),
                    (Value::String(_), _) => ", not a string".into(),
                    (Value::Bool(_), _) => ", not a boolean".into(),
                    (Value::List(_), _) => ", not a list".into(),
                    (Value::Null, _) => ", not null".into(),
                    _ if value.is_asset() => ", not an asset".into(),
                    _ if value.is_archive() => ", not an archive".into(),
                    _ => ", not an object".into(),
                };
                self.0.push(format!("`{path}` must be {}{found}", expected(shape)));
                Value::Unknown
            }
        }
    }

    fn conform_object(&mut self, path: &str, given: Map, fields: &[Field], secret: bool) -> Value {
        let path_of = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        let mut conformed = Map::new();
        for (name, value) in given {
            // SDKs add keys such as `__defaults`, and an absent input can arrive as null.
            if name.starts_with("__") || *value.revealed() == Value::Null {
                continue;
            }
            // Python sends the keys of a dict as they were typed.
            let Some(field) = fields.iter().find(|field| field.name == camel_case(&name)) else {
                let name = shorten(&name);
                self.0.push(format!("`{}` is not a known field; {}", path_of(&name), suggestion(&name, fields)));
                continue;
            };
            let value = self.conform(&path_of(&field.name), value, &field.shape, secret).secret_if(field.secret);
            if conformed.insert(field.name.clone(), value).is_some() {
                self.0.push(format!("`{}` is given twice, in camelCase and in snake_case", path_of(&field.name)));
            }
        }
        let missing = fields.iter().filter(|field| field.required && !conformed.contains_key(&field.name));
        self.0.extend(missing.map(|field| format!("`{}` is required", path_of(&field.name))));
        Value::Object(conformed)
    }
}

fn expected(shape: &Shape) -> String {
    match shape {
        Shape::Bool => "true or false".into(),
        Shape::Any | Shape::String => "a string".into(),
        Shape::Blob { is_archive: true } => "an archive".into(),
        Shape::Blob { is_archive: false } => "an asset".into(),
        Shape::List(_) => "a list".into(),
        Shape::Object(_) | Shape::Map(_) => "an object".into(),
        Shape::Enum(named) => {
            format!(
                "one of {}",
                named.members.iter().map(|one| format!("\"{}\"", one.value)).collect::<Vec<_>>().join(", ")
            )
        }
        Shape::Number { whole, min, max } => {
            let kind = if *whole { "a whole number" } else { "a number" };
            match (min, max) {
                (Some(min), Some(max)) => format!("{kind} from {min} to {max}"),
                (Some(min), None) => format!("{kind} of at least {min}"),
                _ => kind.into(),
            }
        }
    }
}

fn shorten(name: &str) -> String {
    let mut short: String = name.chars().take(MAX_NAME_CHARS).flat_map(char::escape_debug).collect();
    short.extend(name.chars().nth(MAX_NAME_CHARS).map(|_| '…'));
    short
}

fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let mut camel = words.next().unwrap_or_default().to_owned();
    for word in words {
        let mut letters = word.chars();
        camel.extend(letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters));
    }
    camel
}

fn suggestion(name: &str, fields: &[Field]) -> String {
    let likeness = |field: &Field| strsim::jaro_winkler(&field.name.to_lowercase(), &name.to_lowercase());
    match fields.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|field| likeness(field) > 0.8) {
        Some(field) => format!("did you mean `{}`?", field.name),
        None => format!("the fields are {}", fields.iter().map(|field| &*field.name).collect::<Vec<_>>().join(", ")),
    }
}

/// Plain JSON in which each unknown is replaced by something that passes validation.
fn with_placeholders(value: &Value, shape: &Shape) -> Json {
    match (value.revealed(), shape) {
        (Value::List(items), Shape::List(shape)) => items.iter().map(|item| with_placeholders(item, shape)).collect(),
        (Value::Object(items), Shape::Map(shape)) => {
            items.iter().map(|(key, item)| (key.clone(), with_placeholders(item, shape))).collect()
        }
        (Value::Unknown, Shape::Map(_)) => Json::Object(serde_json::Map::new()),
        (Value::Object(_) | Value::Unknown, Shape::Object(object)) => {
            let field = |field: &Field| match value.field(&field.name) {
                // An encrypted key needs a passphrase to pass, and any will do.
                given
                    if *given.revealed() == Value::Unknown && !field.required && field.name != "privateKeyPassword" =>
                {
                    None
                }
                Value::Null => None,
                given => Some((field.name.clone(), with_placeholders(&given, &field.shape))),
            };
            object.members.iter().filter_map(field).collect()
        }
        (Value::Unknown, Shape::String) => "unknown".into(),
        (Value::Unknown, Shape::Number { .. }) => 1.into(),
        (plain, _) => plain.to_json(),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::{collection, prelude::*, sample, test_runner::RngSeed};
    use serde::Deserialize;
    use serde_json::json;
    use ssh_link::spec::{Connection, SshHost, Waiting};

    use super::*;

    #[derive(Deserialize, JsonSchema)]
    struct Inputs {
        connection: Connection,
        #[serde(flatten)]
        waiting: Waiting,
        forwards: Option<BTreeMap<String, SshHost>>,
    }

    impl Validate for Inputs {
        fn validate(&self, _: bool) -> Result<(), Failure> {
            self.connection.validate().and_then(|()| self.waiting.validate())
        }
    }

    fn problems(inputs: Json) -> Vec<String> {
        check::<Inputs>(inputs.into()).err().map(|problems| problems.0).unwrap_or_default()
    }

    #[test]
    fn every_problem_names_its_field() {
        assert_eq!(
            problems(json!({"connection": {"port": 70000, "privatekey": "x"}, "timeoutSeconds": -1})),
            [
                "`connection.port` must be a whole number from 1 to 65535, not 70000",
                "`connection.privatekey` is not a known field; did you mean `privateKey`?",
                "`connection.host` is required",
                "`timeoutSeconds` must be a number of at least 0, not -1",
            ]
        );
    }

    #[test]
    fn snake_case_is_renamed_and_secrets_are_marked() {
        let inputs = json!({"connection": {"host": "vm", "private_key_password": "p"}});
        let connection = check::<Inputs>(inputs.into()).ok().unwrap().value.field("connection");
        assert_eq!(connection.field("privateKeyPassword"), Value::from("p").into_secret());
    }

    #[test]
    fn a_bad_key_is_found_while_the_host_is_unknown() {
        let connection = |key: Value| {
            Value::object([("connection", Value::object([("host", Value::Unknown), ("privateKey", key)]))])
        };
        assert!(check::<Inputs>(connection("nonsense".into())).is_err());
        assert!(check::<Inputs>(connection(Value::Unknown)).is_ok_and(|checked| checked.known.is_none()));
    }

    #[test]
    fn a_map_keeps_its_keys_and_has_its_values_checked() {
        let with =
            |forwards: Value| Value::object([("connection", json!({"host": "vm"}).into()), ("forwards", forwards)]);
        let checked = check::<Inputs>(with(json!({"my_db": {"host": "a", "password": "p"}}).into())).ok().unwrap();
        assert!(checked.value.field("forwards").field("my_db").field("password").is_secret());
        assert_eq!(checked.known.unwrap().forwards.unwrap()["my_db"].host, "a");
        for partly_known in [Value::Unknown, Value::object([("my_db", Value::Unknown)])] {
            assert!(check::<Inputs>(with(partly_known)).is_ok_and(|checked| checked.known.is_none()));
        }
        assert_eq!(
            problems(json!({"connection": {"host": "vm"}, "forwards": {"my_db": {"host": 1}}})),
            ["`forwards[\"my_db\"].host` must be a string, not a number"]
        );
    }

    #[test]
    fn an_error_is_short_whatever_was_given() {
        let unknown_fields = (0..500).map(|number| (format!("{number}{}", "x".repeat(9999)), json!(1))).collect();
        assert!(problems(Json::Object(unknown_fields)).concat().len() < 4096);
    }

    fn wild_values() -> impl Strategy<Value = Value> {
        let names = sample::select(vec!["connection", "host", "port", "privateKey", "until", "proxy", "command", "x"]);
        let leaf = prop_oneof![Just(Value::Unknown), Just("hunter2 !".into()), any::<f64>().prop_map(Value::Number)];
        leaf.prop_recursive(3, 12, 3, move |inner| {
            prop_oneof![
                collection::vec((names.clone(), inner.clone()), 0..3).prop_map(Value::object),
                inner.prop_map(Value::into_secret),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

        #[test]
        fn no_input_panics_or_is_echoed(connection in wild_values()) {
            if let Err(problems) = check::<Inputs>(Value::object([("connection", connection)])) {
                prop_assert!(!problems.0.concat().contains("hunter2"));
            }
        }
    }
}
