//! Finding the secrets in a resource's inputs, in every form in which a message could show them.

use pulumi_rpc::Value;
use ssh_link::{
    base::{Secrets, files, shell},
    spec::{Address, ImageReference, ProxyUrl},
};

/// Every line of output is searched for every word, which would take too long with a larger text.
const MAX_SPLIT_BYTES: usize = 128 * 1024;

pub fn of(inputs: &Value) -> Secrets {
    let mut secrets = Secrets::default();
    collect(&mut secrets, "", inputs, false);
    secrets
}

fn collect(secrets: &mut Secrets, name: &str, value: &Value, is_secret: bool) {
    match value {
        Value::Secret(inner) => collect(secrets, name, inner, true),
        Value::List(items) => items.iter().for_each(|item| collect(secrets, name, item, is_secret)),
        Value::Object(fields) => {
            // Every `proxyUrl` is secret for its password. Its address is hidden only with the whole connection.
            let proxy = fields.get("proxyUrl").and_then(Value::as_str).filter(|_| is_secret);
            if let Some(Ok(ProxyUrl { host, port, .. })) = proxy.map(|url| ProxyUrl::parse(url.trim())) {
                secrets.add_value(&host);
                secrets.add_value(&port.to_string());
            }
            // Its keys are the user's own.
            fields.keys().filter(|_| is_secret && name == "forwards").for_each(|key| secrets.add_value(key));
            for (name, field) in fields {
                collect(secrets, name, field, is_secret);
            }
        }
        Value::Number(port) if is_secret && name == "port" => secrets.add_value(&port.to_string()),
        Value::String(text) if is_secret => {
            if name.to_lowercase().ends_with("password") {
                secrets.add_password(text);
            } else {
                secrets.add_value(text);
                add_derived(secrets, name, text.trim());
            }
            if text.contains(['\n', '\r']) && text.len() <= MAX_SPLIT_BYTES {
                secrets.add_lines_of(text);
            }
        }
        _ => {}
    }
}

/// What we make of the input `name` before we show it.
fn add_derived(secrets: &mut Secrets, name: &str, text: &str) {
    let forms = match name {
        "host" => Address::parse(text).map_or(Vec::new(), |Address { user, host, port }| {
            [Some(text.to_owned()), Some(host.to_lowercase()), Some(host), user, port.map(|port| port.to_string())]
                .into_iter()
                .flatten()
                .collect()
        }),
        "path" | "source" => {
            secrets.add_path(text);
            Vec::new()
        }
        "image" | "name" => ImageReference::parse(text)
            .ok()
            .and_then(|image| image.name)
            .map_or(Vec::new(), |name| vec![name.canonical(), name.repository, name.text]),
        "user" => vec![text.to_owned()],
        "socketPath" => vec![text.trim_start_matches("unix://").to_owned()],
        "proxyUrl" => {
            if let Some((_, password)) = ProxyUrl::parse(text).ok().and_then(|url| url.login) {
                secrets.add_password(password.expose());
            }
            Vec::new()
        }
        "create" | "update" | "delete" | "check" | "activate" | "command" | "stdin"
            if text.len() <= MAX_SPLIT_BYTES =>
        {
            secrets.add_words_of(text);
            Vec::new()
        }
        _ if name.ends_with("Path") || name == "certificate" => vec![files::expand_home(text).display().to_string()],
        _ => Vec::new(),
    };
    for form in forms {
        secrets.add_value(&form);
        secrets.add_value(&shell::quote(&form));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use ssh_link::base::{quote, text, value};

    use super::*;

    #[test]
    fn a_secret_host_hides_each_of_its_parts() {
        let secrets = of(&Value::from(json!({"host": "ops@VM.internal:2222", "password": "horse"})).into_secret());
        let message = text!("{}@{}:{}, ops: {}", value("ops"), value("vm.internal"), value(2222), quote("not horse"));
        assert_eq!(message.render(&secrets), "[secret]@[secret]:[secret], ops: not [secret]");
    }

    #[test]
    fn a_proxy_is_named_unless_the_whole_connection_is_secret() {
        let connection = Value::object([("proxyUrl", Value::from("socks5://me:pw@gate").into_secret())]);
        assert_eq!(value("gate").render(&of(&connection)), "gate");
        assert_eq!(value("gate").render(&of(&connection.into_secret())), "[secret]");
    }

    #[test]
    fn what_is_not_marked_is_shown() {
        assert_eq!(value("vm.internal").render(&of(&json!({"host": "vm.internal"}).into())), "vm.internal");
    }
}
