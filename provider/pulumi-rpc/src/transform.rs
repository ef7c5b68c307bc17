//! The messages of transforms, through which a plugin sees another provider's resources and calls, and changes them.

use prost::Message;
use prost_types::Struct;
use tonic::Status;

use crate::{
    Map, Urn, Value,
    proto::{
        Alias, TransformInvokeOptions, TransformInvokeRequest, TransformInvokeResponse, TransformRequest,
        TransformResourceOptions, TransformResponse, register_resource_request::ResourceHooksBinding,
    },
};

#[derive(Clone, Debug, Default)]
pub struct Registration {
    pub kind: String,
    pub name: String,
    pub is_custom: bool,
    pub parent: String,
    pub depends_on: Vec<String>,
    /// The inputs of a provider, and `None` for anything else. Those can be large, and too deep for prost.
    pub configuration: Option<Value>,
    /// A URN and an id. Empty for a default provider.
    pub provider: String,
    pub is_retained: bool,
    pub deleted_with: String,
    pub deletes_before_replace: bool,
    /// Null if it has none.
    pub replacement_trigger: Value,
    pub aliases: Vec<Alias>,
}

impl Registration {
    /// The aliases for a resource of another `kind` that has this one's parent, and its name with `suffix`.
    pub fn aliases_for(&self, kind: &str, suffix: &str) -> Vec<Alias> {
        let retyped = self.aliases.iter().cloned().map(|mut alias| {
            alias.urn =
                alias.urn.map(|urn| urn.replacen(&format!("{}::", Urn(&urn).kind()), &format!("{kind}::"), 1) + suffix);
            if let Some(spec) = &mut alias.spec {
                spec.r#type.clear();
                spec.name += if spec.name.is_empty() { "" } else { suffix };
            }
            alias
        });
        retyped.collect()
    }
}

/// The options to change. By default there are none.
#[derive(Debug, Default, PartialEq)]
pub struct Amendment {
    /// An empty URN removes the option.
    pub deleted_with: Option<String>,
    pub delete_before_replace: Option<bool>,
    pub retain_on_delete: Option<bool>,
    /// The names of hooks. Like the next two lists, it is added to what the resource has.
    pub before_update: Vec<String>,
    pub replace_with: Vec<String>,
    pub replace_on_changes: Vec<String>,
    pub replacement_trigger: Option<Value>,
    /// New values for inputs of a provider.
    pub configuration: Map,
}

/// `TransformResourceOptions` would leave an empty `deleted_with` out.
#[derive(Message)]
struct DeletedWith {
    #[prost(string, optional, tag = "11")]
    deleted_with: Option<String>,
}

/// Turns an encoded `TransformRequest` into an encoded `TransformResponse`.
///
/// A reply's options replace all the old ones, including those that we have no name for. So the options stay bytes, and
/// ours are appended: of a field that comes twice, the last one counts.
pub async fn answer_transform<F: Future<Output = Result<Amendment, Status>>>(
    request: &[u8],
    amend: impl FnOnce(Registration) -> F,
) -> Result<Vec<u8>, Status> {
    let unreadable = |_| Status::invalid_argument("the ssh plugin cannot read this resource's options");
    let TransformRequest { r#type, name, custom, parent, properties, options: mut encoded } =
        Message::decode(request).map_err(unreadable)?;
    let options = TransformResourceOptions::decode(&*encoded).map_err(unreadable)?;
    let trigger = options.replacement_trigger.and_then(|trigger| trigger.kind).map_or(Value::Null, Value::decode);

    let inputs = r#type.starts_with("pulumi:providers:").then(|| Struct::decode(&*properties).unwrap_or_default());
    let amendment = amend(Registration {
        kind: r#type,
        name,
        is_custom: custom,
        parent,
        depends_on: options.depends_on,
        configuration: inputs.clone().map(|inputs| Value::from_wire(Some(inputs))),
        provider: options.provider,
        is_retained: options.retain_on_delete == Some(true),
        deleted_with: options.deleted_with,
        deletes_before_replace: options.delete_before_replace == Some(true),
        replacement_trigger: trigger,
        aliases: options.aliases,
    })
    .await?;
    if amendment == Amendment::default() {
        return Ok(Vec::new());
    }
    let Amendment {
        deleted_with,
        delete_before_replace,
        retain_on_delete,
        before_update,
        replace_with,
        replace_on_changes,
        replacement_trigger,
        configuration,
    } = amendment;
    let replacement_trigger = replacement_trigger.map(Value::encode);
    let hooks = (!before_update.is_empty()).then_some(ResourceHooksBinding { before_update });
    let ours = TransformResourceOptions {
        delete_before_replace,
        retain_on_delete,
        hooks,
        replace_with,
        replace_on_changes,
        replacement_trigger,
        ..Default::default()
    };
    encoded.extend([ours.encode_to_vec(), DeletedWith { deleted_with }.encode_to_vec()].concat());
    let properties = inputs.filter(|_| !configuration.is_empty()).map(|mut inputs| {
        for (name, value) in configuration {
            value.encode_in_place_of(inputs.fields.entry(name).or_default());
        }
        inputs
    });
    Ok(TransformResponse { properties, options: encoded }.encode_to_vec())
}

/// Turns an encoded `TransformInvokeRequest` into an encoded `TransformInvokeResponse`. `redirect` gets the function's
/// token and its provider, and may return another provider.
pub fn answer_invoke_transform(request: &[u8], redirect: impl FnOnce(&str, &str) -> Option<String>) -> Vec<u8> {
    let TransformInvokeRequest { token, options } = Message::decode(request).unwrap_or_default();
    let provider = redirect(&token, &options.unwrap_or_default().provider);
    TransformInvokeResponse { options: provider.map(|provider| TransformInvokeOptions { provider }) }.encode_to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn before_update(names: &[&str]) -> ResourceHooksBinding {
        ResourceHooksBinding { before_update: names.iter().map(ToString::to_string).collect() }
    }

    #[tokio::test]
    async fn ours_win_and_options_that_we_do_not_know_are_kept() {
        let given = TransformResourceOptions {
            deleted_with: "parent".into(),
            hooks: Some(before_update(&["theirs"])),
            replace_with: vec!["a".into()],
            replacement_trigger: Some(Value::Null.encode()),
            ..TransformResourceOptions::default()
        };
        let mut options = given.encode_to_vec();
        prost::encoding::string::encode(99, &"from a later engine".to_owned(), &mut options);
        let request = TransformRequest { options: options.clone(), ..TransformRequest::default() }.encode_to_vec();

        let reply = answer_transform(&request, async |seen| {
            assert_eq!(seen.replacement_trigger, Value::Null);
            Ok(Amendment {
                deleted_with: Some(String::new()),
                delete_before_replace: Some(false),
                before_update: vec!["ours".into()],
                replace_with: vec!["b".into()],
                replacement_trigger: Some("vm-1".into()),
                ..Amendment::default()
            })
        })
        .await;
        let replied = TransformResponse::decode(&*reply.unwrap()).unwrap().options;
        assert!(replied.starts_with(&options));
        let expected = TransformResourceOptions {
            delete_before_replace: Some(false),
            hooks: Some(before_update(&["theirs", "ours"])),
            replace_with: vec!["a".into(), "b".into()],
            replacement_trigger: Some(Value::from("vm-1").encode()),
            ..TransformResourceOptions::default()
        };
        assert_eq!(TransformResourceOptions::decode(&*replied).unwrap(), expected);
        assert_eq!(answer_transform(&request, async |_| Ok(Amendment::default())).await.unwrap(), [0; 0]);
    }
}
