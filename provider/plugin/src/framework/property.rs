//! Inputs and state as Rust structs, whose fields still say whether they are secret or unknown.

use std::ops::Deref;

use pulumi_rpc::{Map, Value};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::{Value as Json, json};

/// One input or output. Every field of a struct that [`decode`] reads or [`encode`] writes has this type.
///
/// An input that is unknown holds `None` or a placeholder. An output that is unknown, which is the default, is left out.
/// A map or a list is secret if a part of it is.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(with = "T", inline)]
pub struct Property<T> {
    pub value: T,
    pub is_secret: bool,
    pub is_known: bool,
}

impl<T> Property<T> {
    pub fn with_secrecy(self, is_secret: bool) -> Self {
        Self { is_secret, ..self }
    }

    pub fn known(&self) -> Option<&T> {
        self.is_known.then_some(&self.value)
    }

    /// Whether this has another value than `old`, or may have. Becoming secret is not that.
    pub fn differs_from(&self, old: &Self) -> bool
    where
        T: PartialEq,
    {
        !self.is_known || self.value != old.value
    }
}

impl<T: Default + PartialEq> Property<Option<T>> {
    /// `None` also for a value that is empty or false, as a condition in a program leaves.
    pub fn filled(&self) -> Option<&T> {
        self.value.as_ref().filter(|value| **value != T::default())
    }

    pub fn filled_differs_from(&self, old: &Self) -> bool {
        !self.is_known || self.filled() != old.filled()
    }
}

impl Property<bool> {
    /// For a mark in state, which a refresh can only overwrite. One that was never set stays out of the state.
    pub fn cleared(&self) -> Self {
        Self { value: false, ..*self }
    }
}

impl<T> From<T> for Property<T> {
    fn from(value: T) -> Self {
        Self { value, is_secret: false, is_known: true }
    }
}

impl<T: Default> Default for Property<T> {
    fn default() -> Self {
        Self { is_known: false, ..T::default().into() }
    }
}

impl<T> Deref for Property<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// A field that the state lacks is unknown.
impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Property<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let marked = Option::deserialize(deserializer)?;
        Ok(marked.map_or_else(Self::default, |(value, is_secret, is_known)| Self { value, is_secret, is_known }))
    }
}

/// Reads the `plain` fields, each with the marks that it has in `marked`. serde's error is dropped, since it quotes values.
pub fn decode<T: DeserializeOwned>(marked: &Value, plain: impl IntoIterator<Item = (String, Json)>) -> Option<T> {
    let with_marks = |(name, value): (String, Json)| {
        let given = marked.field(&name);
        (name, Json::Array(vec![value, json!(given.any(&Value::is_secret)), json!(!given.has_unknowns())]))
    };
    serde_json::from_value(plain.into_iter().map(with_marks).collect()).ok()
}

pub fn decode_state<T: DeserializeOwned>(state: &Value) -> Option<T> {
    let Json::Object(fields) = state.to_json() else { return decode(state, []) };
    decode(state, fields.into_iter().filter(|(_, value)| !value.is_null()))
}

pub fn encode(state: &impl Serialize) -> Map {
    let Json::Object(fields) = json!(state) else { return Map::new() };
    let encode = |(name, mut field): (String, Json)| {
        let is_secret = field["is_secret"] == true;
        match field["value"].take() {
            // A saved plan needs an unknown to be as secret as its value will be.
            _ if field["is_known"] == false => is_secret.then(|| (name, Value::Unknown.into_secret())),
            Json::Null => None,
            value => Some((name, Value::from(value).secret_if(is_secret))),
        }
    };
    fields.into_iter().filter_map(encode).collect()
}
