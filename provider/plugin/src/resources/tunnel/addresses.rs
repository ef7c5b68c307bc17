//! The outputs that say where a tunnel listens.

use std::net::Ipv4Addr;

use pulumi_rpc::{Map, Value};
use ssh_link::tunnel::{Certificates, DockerAddress, LocalAddress, Ports};

pub const LOCAL_PORTS: &str = "localPorts";
pub const SOCKS_URL: &str = "socksUrl";
pub const TLS_MATERIAL: [&str; 3] = ["caMaterial", "certMaterial", "keyMaterial"];
/// To the Docker provider, an empty `host` is the local daemon.
const NO_DOCKER_HOST: &str = "unix:///dev/null/the-ssh-tunnel-has-no-docker-target";

/// The name and the value of the input that is the tunnel's target. It also reads the `target` of a tunnel's record.
pub fn main_target(inputs: &Value) -> Option<(&'static str, Value)> {
    let given = |name: &'static str| Some((name, inputs.field(name))).filter(|(_, value)| *value != Value::Null);
    let default = (!has_ports(inputs)).then(|| ("docker", Value::object([])));
    ["docker", "tcp", "socket", "stdio"].into_iter().find_map(given).or(default)
}

pub fn is_for_docker(inputs: &Value) -> bool {
    main_target(inputs).is_some_and(|(name, _)| name == "docker")
}

pub fn has_ports(inputs: &Value) -> bool {
    ["forwards", "socks"].iter().any(|name| inputs.field(name) != Value::Null)
}

/// The names in a map, which may be secret.
pub fn names(map: &Value) -> impl Iterator<Item = &String> {
    let entries = if let Value::Object(entries) = map.revealed() { Some(entries) } else { None };
    entries.into_iter().flat_map(Map::keys)
}

/// What a tunnel does not have is left out, so that one from an earlier release shows no change.
pub fn outputs(inputs: &Value, address: &LocalAddress, ports: &Ports) -> Map {
    let (main, forwards) = (main_target(inputs).map(|_| address), inputs.field("forwards"));
    let host = main.filter(|_| forwards == Value::Null).map_or(Ipv4Addr::LOCALHOST.to_string(), LocalAddress::host);
    let port = |address: &LocalAddress| Value::Number(address.port().into());
    let mut outputs = Map::from([
        ("dockerHost".into(), Value::String(main.map_or(NO_DOCKER_HOST.into(), LocalAddress::url))),
        ("localHost".into(), Value::String(host)),
        ("localPort".into(), main.map_or(Value::Number(0.0), port)),
    ]);
    if !ports.forwards.is_empty() {
        let by_name = Value::object(ports.forwards.iter().map(|(name, address)| (name.as_str(), port(address))));
        outputs.insert(LOCAL_PORTS.into(), by_name.secret_if(forwards.is_secret()));
    }
    outputs.extend(ports.socks.iter().map(|socks| (SOCKS_URL.into(), Value::String(socks.url()).into_secret())));
    outputs
}

/// The outputs for an address that uses TLS.
pub fn tls_material(at: &DockerAddress) -> Map {
    let texts = at
        .certificates
        .iter()
        .flat_map(|Certificates { authority, client, client_key, .. }| [authority, client, client_key]);
    TLS_MATERIAL
        .iter()
        .zip(texts)
        .map(|(name, text)| ((*name).into(), Value::from(text.as_str()).into_secret()))
        .collect()
}

/// The addresses in `state`, without the proxy's password.
pub fn without_secrets(state: &Value) -> serde_json::Value {
    let proxy = state.field(SOCKS_URL).as_str().and_then(|url| url.rsplit('@').next()).map(Value::from);
    let open = ["dockerHost", "localHost", "localPort", LOCAL_PORTS].map(|name| (name, state.field(name)));
    Value::object(open.into_iter().chain(proxy.map(|proxy| (SOCKS_URL, proxy)))).to_json()
}

/// An output that a preview cannot know. A saved plan needs it to be as secret as its value will be.
pub fn unknown(name: &str, inputs: &Value) -> Value {
    Value::Unknown.secret_if(match name {
        SOCKS_URL => inputs.field("socks") != Value::Null,
        LOCAL_PORTS => inputs.field("forwards").is_secret(),
        _ => TLS_MATERIAL.contains(&name) && inputs.field("docker").field("listen").as_str() == Some("tcp"),
    })
}

/// Outside a preview, Node turns an unknown into `undefined`. To the Docker provider that is the local daemon, and to
/// Kubernetes it is a direct connection.
pub fn when_skipped(name: &str, inputs: &Value) -> Value {
    let forwards = inputs.field("forwards");
    match name {
        "dockerHost" => "unix:///dev/null/the-ssh-tunnel-was-skipped".into(),
        "localHost" => "the-ssh-tunnel-was-skipped.invalid".into(),
        SOCKS_URL => "socks5://the-ssh-tunnel-was-skipped.invalid:1".into(),
        LOCAL_PORTS => Value::object(names(&forwards).map(|name| (name.as_str(), Value::Number(0.0))))
            .secret_if(forwards.is_secret()),
        _ => Value::Unknown,
    }
}

/// Whether a provider's `configuration` holds one of the addresses in a tunnel's `outputs`.
pub fn shows_in(configuration: &Value, outputs: &Value) -> bool {
    let (url, forwards, proxy) = (outputs.field("dockerHost"), outputs.field(LOCAL_PORTS), outputs.field(SOCKS_URL));
    let host = outputs.field("localHost");
    let socket = url.as_str().filter(|url| !url.starts_with("tcp:")).map(|url| url.trim_start_matches("unix://"));
    let pipe = host.as_str().filter(|host| host.parse::<Ipv4Addr>().is_err());
    if socket.into_iter().chain(pipe).any(|path| has_text(configuration, |text| text.contains(path))) {
        return true;
    }
    let of_proxy = proxy.as_str().and_then(|url| url.rsplit(':').next()?.parse().ok());
    let numbers = names(&forwards).map(|name| forwards.field(name)).chain([outputs.field("localPort")]);
    let mut ports = numbers.filter_map(|port| port.to_json().as_u64()).chain(of_proxy).filter(|port| *port != 0);
    let has_port = |port: u64| {
        let digits = port.to_string();
        configuration.any(&|value| matches!(value, Value::Number(_)) && value.to_json() == port)
            || has_text(configuration, |text| text.split(|c: char| !c.is_ascii_digit()).any(|number| number == digits))
    };
    ports.any(has_port) && has_text(configuration, |text| text.contains("127.0.0.1") || text.contains("localhost"))
}

pub fn has_text(value: &Value, test: impl Fn(&str) -> bool) -> bool {
    value.any(&|inner| inner.as_str().is_some_and(&test))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_address_is_found_in_whatever_form_a_provider_takes_it() {
        let socket =
            json!({"localHost": "/tmp/t/docker.sock", "localPort": 0, "dockerHost": "unix:///tmp/t/docker.sock"});
        let port = json!({"localHost": "127.0.0.1", "localPort": 5432, "dockerHost": "tcp://127.0.0.1:5432"});
        let mixed = json!({
            "localHost": "127.0.0.1", "localPort": 0, "dockerHost": "unix:///tmp/t/docker.sock",
            "localPorts": {"db": 5432}, "socksUrl": "socks5://pulumi:word@127.0.0.1:1080",
        });
        let earlier = without_secrets(&mixed.clone().into());
        assert!(!earlier.to_string().contains("word"));
        for (outputs, configuration, expected) in [
            (&socket, json!({"host": "unix:///tmp/t/docker.sock"}), true),
            (&socket, json!({"host": "unix:///var/run/docker.sock", "retries": 0}), false),
            (&port, json!({"host": "127.0.0.1", "port": 5432}), true),
            (&port, json!({"host": "localhost", "port": "5432"}), true),
            (&port, json!({"kubeconfig": "clusters:\n- server: https://127.0.0.1:5432\n"}), true),
            (&port, json!({"host": "db.example.org", "port": 5432}), false),
            (&port, json!({"host": "127.0.0.1:54321"}), false),
            (&mixed, json!({"host": "unix:///tmp/t/docker.sock"}), true),
            (&mixed, json!({"host": "127.0.0.1", "port": 5432}), true),
            (&mixed, json!({"host": "127.0.0.1", "port": 3306, "retries": 0}), false),
            (&earlier, json!({"kubeconfig": "proxy-url: socks5://pulumi:word@127.0.0.1:1080"}), true),
        ] {
            let secret = Value::from(configuration.clone()).into_secret();
            assert_eq!(shows_in(&secret, &outputs.clone().into()), expected, "{configuration}");
        }
        assert!(!shows_in(&Value::object([("host", Value::Unknown)]), &Value::Unknown));
    }
}
