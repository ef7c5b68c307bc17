//! Property values: JSON plus secrets and unknowns, and their encoding on the wire.

use std::{collections::BTreeMap, fmt};

use prost_types::{ListValue, Struct, value::Kind};

const SIGNATURE_KEY: &str = "4dabf18193072939515e22adb298388d";
const SECRET_SIGNATURE: &str = "1b47061264138c4ac30d75fd1eb44270";
const OUTPUT_SIGNATURE: &str = "d0e6a833031e9bbcd3f4e8bde6ca49a4";
pub const ASSET_SIGNATURE: &str = "c44067f5952c0a294b673a41bacd8c17";
const ARCHIVE_SIGNATURE: &str = "0def7320c3a5731c473e5ecbe6d01bc7";
const UNKNOWN_STRING: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
/// One sentinel for each type that an unknown value can have.
const UNKNOWNS: [&str; 7] = [
    UNKNOWN_STRING,
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
    "030794c1-ac77-496b-92df-f27374a8bd58",
    "e48ece36-62e2-4504-bad9-02848725956a",
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
];

pub type Map = BTreeMap<String, Value>;

#[derive(Clone, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(f64),
    String(String),
    List(Vec<Value>),
    Object(Map),
    Secret(Box<Value>),
    /// Not known until the update runs.
    Unknown,
}

impl Value {
    pub fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::Object(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    /// A missing struct is an empty one.
    pub fn from_wire(fields: Option<Struct>) -> Self {
        Self::decode(Kind::StructValue(fields.unwrap_or_default()))
    }

    /// The fields of an object, as a request or response carries them.
    pub fn into_wire(self) -> Option<Struct> {
        match self.encode().kind {
            Some(Kind::StructValue(fields)) => Some(fields),
            _ => None,
        }
    }

    pub(crate) fn decode(kind: Kind) -> Self {
        let decode = |value: prost_types::Value| value.kind.map_or(Self::Null, Self::decode);
        match kind {
            Kind::NullValue(_) => Self::Null,
            Kind::BoolValue(value) => Self::Bool(value),
            Kind::NumberValue(value) => Self::Number(value),
            Kind::StringValue(text) if UNKNOWNS.contains(&text.as_str()) => Self::Unknown,
            Kind::StringValue(text) => Self::String(text),
            Kind::ListValue(list) => Self::List(list.values.into_iter().map(decode).collect()),
            Kind::StructValue(object) => {
                let mut fields: Map = object.fields.into_iter().map(|(name, value)| (name, decode(value))).collect();
                match fields.get(SIGNATURE_KEY).and_then(Self::as_str) {
                    Some(SECRET_SIGNATURE) => fields.remove("value").unwrap_or_default().into_secret(),
                    // The engine gives a transform its secrets and unknowns in this form.
                    Some(OUTPUT_SIGNATURE) => {
                        let is_secret = fields.get("secret") == Some(&Self::Bool(true));
                        fields.remove("value").unwrap_or(Self::Unknown).secret_if(is_secret)
                    }
                    _ => Self::Object(fields),
                }
            }
        }
    }

    pub(crate) fn encode(self) -> prost_types::Value {
        let kind = match self {
            Self::Null => Kind::NullValue(0),
            Self::Bool(value) => Kind::BoolValue(value),
            Self::Number(value) => Kind::NumberValue(value),
            Self::String(text) => Kind::StringValue(text),
            Self::Unknown => Kind::StringValue(UNKNOWN_STRING.to_owned()),
            Self::List(items) => Kind::ListValue(ListValue { values: items.into_iter().map(Self::encode).collect() }),
            Self::Object(fields) => Kind::StructValue(Struct {
                fields: fields.into_iter().map(|(name, value)| (name, value.encode())).collect(),
            }),
            Self::Secret(inner) => {
                return Self::object([(SIGNATURE_KEY, SECRET_SIGNATURE.into()), ("value", *inner)]).encode();
            }
        };
        prost_types::Value { kind: Some(kind) }
    }

    /// Takes the place of a value that a transform was given, and keeps the resources that it comes from.
    pub(crate) fn encode_in_place_of(self, old: &mut prost_types::Value) {
        match &mut old.kind {
            Some(Kind::StructValue(output)) if output.fields.contains_key("dependencies") => {
                output.fields.insert("secret".into(), Self::Bool(self.is_secret()).encode());
                output.fields.insert("value".into(), self.revealed().clone().encode());
            }
            _ => *old = self.encode(),
        }
    }

    /// A value from `pulumi stack export --show-secrets`. `None` if a secret in it is still encrypted.
    pub fn from_export(json: &serde_json::Value) -> Option<Self> {
        Some(match json {
            serde_json::Value::Object(_) if json[SIGNATURE_KEY] == SECRET_SIGNATURE => {
                Self::from_export(&serde_json::from_str(json["plaintext"].as_str()?).ok()?)?.into_secret()
            }
            serde_json::Value::Object(fields) => Self::Object(
                fields
                    .iter()
                    .map(|(name, value)| Some((name.clone(), Self::from_export(value)?)))
                    .collect::<Option<_>>()?,
            ),
            serde_json::Value::Array(items) => Self::List(items.iter().map(Self::from_export).collect::<Option<_>>()?),
            plain => plain.clone().into(),
        })
    }

    /// Plain JSON: secrets lose their mark and unknowns become null.
    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Null | Self::Unknown => serde_json::Value::Null,
            Self::Bool(value) => (*value).into(),
            // The wire has only doubles, and serde wants whole numbers to look whole.
            #[allow(clippy::cast_possible_truncation)]
            Self::Number(value) if value.fract() == 0.0 && value.abs() < 1e15 => (*value as i64).into(),
            Self::Number(value) => (*value).into(),
            Self::String(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Object(fields) => fields.iter().map(|(name, value)| (name.clone(), value.to_json())).collect(),
            Self::Secret(inner) => inner.to_json(),
        }
    }

    #[must_use]
    pub fn into_secret(self) -> Self {
        match self {
            Self::Secret(_) => self,
            plain => Self::Secret(Box::new(plain)),
        }
    }

    #[must_use]
    pub fn secret_if(self, secret: bool) -> Self {
        if secret { self.into_secret() } else { self }
    }

    pub fn is_secret(&self) -> bool {
        matches!(self, Self::Secret(_))
    }

    /// The value inside a secret, or the value itself.
    pub fn revealed(&self) -> &Self {
        match self {
            Self::Secret(inner) => inner.revealed(),
            plain => plain,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self.revealed() {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// A copy of one field, or null. The field of a secret object is secret, and that of an unknown is unknown.
    #[must_use]
    pub fn field(&self, name: &str) -> Self {
        match self {
            Self::Object(fields) => fields.get(name).cloned().unwrap_or_default(),
            Self::Secret(inner) => match inner.field(name) {
                Self::Null => Self::Null,
                value => value.into_secret(),
            },
            Self::Unknown => Self::Unknown,
            _ => Self::Null,
        }
    }

    /// A copy of an object without one field.
    #[must_use]
    pub fn without(&self, name: &str) -> Self {
        let mut copy = self.clone();
        if let Self::Object(fields) = &mut copy {
            fields.remove(name);
        }
        copy
    }

    pub fn is_asset(&self) -> bool {
        self.has_signature(ASSET_SIGNATURE)
    }

    pub fn is_archive(&self) -> bool {
        self.has_signature(ARCHIVE_SIGNATURE)
    }

    fn has_signature(&self, signature: &str) -> bool {
        matches!(self, Self::Object(fields) if fields.get(SIGNATURE_KEY).and_then(Self::as_str) == Some(signature))
    }

    /// Leaves only the hash of each asset and archive. The engine sends old ones so, and new ones whole.
    #[must_use]
    pub fn with_assets_as_hashes(self) -> Self {
        match self {
            Self::List(items) => Self::List(items.into_iter().map(Self::with_assets_as_hashes).collect()),
            Self::Secret(inner) => inner.with_assets_as_hashes().into_secret(),
            Self::Object(mut fields) => {
                let text = |name| fields.get(name).and_then(Self::as_str).unwrap_or_default();
                if matches!(text(SIGNATURE_KEY), ASSET_SIGNATURE | ARCHIVE_SIGNATURE) && !text("hash").is_empty() {
                    fields.retain(|name, _| name == SIGNATURE_KEY || name == "hash");
                }
                Self::Object(fields.into_iter().map(|(name, value)| (name, value.with_assets_as_hashes())).collect())
            }
            plain => plain,
        }
    }

    pub fn has_unknowns(&self) -> bool {
        self.any(&|value| matches!(value, Self::Unknown))
    }

    /// Whether `test` holds for this value, or for one inside it.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::List(items) => items.iter().any(|item| item.any(test)),
                Self::Object(fields) => fields.values().any(|field| field.any(test)),
                Self::Secret(inner) => inner.any(test),
                _ => false,
            }
    }
}

/// Shows the structure and never a string, since a key need not be marked secret.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Number(value) => value.fmt(f),
            Self::String(text) => write!(f, "[{} bytes]", text.len()),
            Self::List(items) => items.fmt(f),
            Self::Object(fields) => fields.fmt(f),
            Self::Secret(_) => f.write_str("[secret]"),
            Self::Unknown => f.write_str("[unknown]"),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<serde_json::Value> for Value {
    fn from(json: serde_json::Value) -> Self {
        match json {
            serde_json::Value::Null => Self::Null,
            serde_json::Value::Bool(value) => Self::Bool(value),
            serde_json::Value::Number(number) => number.as_f64().map_or(Self::Null, Self::Number),
            serde_json::Value::String(text) => Self::String(text),
            serde_json::Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            serde_json::Value::Object(fields) => {
                Self::Object(fields.into_iter().map(|(name, value)| (name, value.into())).collect())
            }
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use proptest::{collection, prelude::*, test_runner::RngSeed};

    use super::*;

    pub fn objects() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Unknown),
            any::<bool>().prop_map(Value::Bool),
            (-9.0..9.0).prop_map(Value::Number),
            "[a-c]{0,2}".prop_map(Value::String),
        ];
        let value = leaf.prop_recursive(3, 16, 3, |inner| {
            prop_oneof![
                collection::vec(inner.clone(), 0..3).prop_map(Value::List),
                collection::btree_map("[a-c]", inner.clone(), 0..3).prop_map(Value::Object),
                inner.prop_map(Value::into_secret),
            ]
        });
        collection::btree_map("[a-c]", value, 0..3).prop_map(Value::Object)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn values_survive_the_wire(value in objects()) {
            prop_assert_eq!(Value::from_wire(value.clone().into_wire()), value);
        }
    }

    #[test]
    fn a_field_of_a_secret_object_is_secret() {
        let object = Value::object([("host", "vm".into())]).into_secret();
        assert_eq!(object.field("host"), Value::from("vm").into_secret());
        assert_eq!(object.field("port"), Value::Null);
    }

    #[test]
    fn an_asset_is_as_good_as_its_hash() {
        for signature in [ASSET_SIGNATURE, ARCHIVE_SIGNATURE] {
            let trigger = |hash: &str, path: &str| {
                let asset =
                    Value::object([(SIGNATURE_KEY, signature.into()), ("hash", hash.into()), ("path", path.into())]);
                Value::List(vec![Value::object([("inner", asset.into_secret())])]).with_assets_as_hashes()
            };
            assert_eq!(trigger("1", ""), trigger("1", "app.tar"));
            assert_ne!(trigger("1", "app.tar"), trigger("2", "app.tar"));
            assert_ne!(trigger("", "a.tar"), trigger("", "b.tar"));
        }
        let plain = Value::object([("hash", "1".into()), ("path", "a".into())]);
        assert_eq!(plain.clone().with_assets_as_hashes(), plain);
    }

    #[test]
    fn debug_output_shows_no_text() {
        assert!(!format!("{:?}", Value::object([("key", "hunter2".into())])).contains("hunter2"));
    }
}
