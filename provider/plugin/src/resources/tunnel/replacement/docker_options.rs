//! The options for a Docker provider at a tunnel's Docker address, and for its resources.
//!
//! A move replaces the provider. Pulumi deletes an old copy through its old provider, whose address then leads to an empty
//! daemon. So a delete is harmless in whichever run it comes, except under `--refresh --run-program`.

use pulumi_rpc::{Amendment, Registration, Urn, Value};
use ssh_link::base::{Text, own, text};

use super::{
    super::{addresses::TLS_MATERIAL, reporter::left_behind},
    RegisteredTunnel,
};
use crate::resources::machine::Continuity;

pub const PROVIDER: &str = "pulumi:providers:docker";
pub const VOLUME: &str = "docker:index/volume:Volume";
/// It is deleted in a registry, which no address of ours stands before.
pub const REGISTRY_IMAGE: &str = "docker:index/registryImage:RegistryImage";
/// These and volumes are deleted by name, and the other kinds by an id that only their own daemon knows.
const IMAGES: [&str; 3] = ["docker:index/remoteImage:RemoteImage", "docker:index/image:Image", "docker:index/tag:Tag"];

pub fn for_provider(tunnel: &RegisteredTunnel, provider: &Registration, configuration: &Value) -> Amendment {
    // The engine skips a provider's `Check` while it has unknown inputs, and a saved plan would then lack its defaults.
    // The program's own copy stays unknown, since only this provider is content with an empty daemon.
    let inputs = ["host"].into_iter().chain(TLS_MATERIAL).filter(|name| configuration.field(name).has_unknowns());
    let foretold: pulumi_rpc::Map = inputs
        .map(|name| {
            (name.to_owned(), tunnel.update.upcoming.field(name).secret_if(configuration.field(name).is_secret()))
        })
        .filter(|(_, value)| *value.revealed() != Value::Null)
        .collect();
    let is_known = foretold.contains_key("host") || !configuration.field("host").has_unknowns();
    let replacing = ["host", "certMaterial"].into_iter().filter(|_| tunnel.history.moves > 0 && is_known);
    Amendment {
        replace_on_changes: replacing.map(str::to_owned).collect(),
        // That order would delete every resource first, also where only the kind of address changes.
        delete_before_replace: (tunnel.history.moves > 0 && provider.deletes_before_replace).then_some(false),
        configuration: foretold,
        ..Amendment::default()
    }
}

/// All but the trigger, which for a volume needs a registration.
pub fn for_resource(tunnel: &RegisteredTunnel, resource: &Registration) -> Amendment {
    let update = &tunnel.update;
    let mut options = Amendment { deleted_with: spared_by(tunnel, resource), ..Amendment::default() };
    if update.is_move {
        // A trigger does nothing where state has none yet, so in this run the provider's replacement counts too.
        let provider = Urn::of_provider(&resource.provider).0.to_owned();
        // Under `up --refresh --run-program` an old copy takes the new provider, so a delete by name must be skipped.
        if update.refreshes_each_resource && IMAGES.contains(&resource.kind.as_str()) {
            options.deleted_with = Some(provider);
        } else {
            options.replace_with.push(provider);
        }
        // `deletedWith` would not spare the data in a later run that deletes the old copy alone, as `--target` does.
        options.retain_on_delete = (update.refreshes_each_resource && resource.kind == VOLUME).then_some(true);
        options.delete_before_replace = resource.deletes_before_replace.then_some(false);
    }
    options
}

/// A volume may be on a disk that outlives the VM, so it is not deleted in a run that deletes the VM.
fn spared_by(tunnel: &RegisteredTunnel, resource: &Registration) -> Option<String> {
    let needs_sparing = resource.kind == VOLUME && resource.deleted_with.is_empty() && !resource.is_retained;
    let vm = tunnel.vm.as_ref().ok().filter(|_| needs_sparing)?;
    // `deletedWith` also replaces the volume when the VM is replaced, which must not reach the daemon that has the data.
    // The tunnel is never replaced, and `destroy` deletes it too.
    let may_keep_its_daemon = tunnel.update.continuity != Continuity::Same && !tunnel.update.is_move;
    Some(if may_keep_its_daemon || resource.deletes_before_replace { &tunnel.urn } else { vm }.clone())
}

pub fn warning(tunnel: &RegisteredTunnel, resource: &Registration) -> Option<Text> {
    let update = &tunnel.update;
    // A program that tells the tunnel of a new VM, and sets a trigger itself, is taken at its word.
    let is_up_to_the_program = resource.replacement_trigger != Value::Null && update.continuity.is_broken();
    let reason = tunnel.vm.as_ref().err().copied().unwrap_or("the tunnel did not lead to Docker before");
    (update.is_another_daemon && !update.is_move && !is_up_to_the_program).then(|| {
        left_behind(text!(
            "the tunnel now reaches another Docker daemon. `{}` has not followed it, because {}. So the new daemon is \
             empty, while state still lists what was on the old one.",
            own(&resource.name),
            reason
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONTAINER: &str = "docker:index/container:Container";

    #[tokio::test]
    async fn only_a_delete_by_name_is_ever_skipped() {
        for (run, kind, deletes_before_replace, deleted_with, replace_with) in [
            ("", CONTAINER, false, None, 0),
            ("", VOLUME, false, Some("vm"), 0),
            ("", VOLUME, true, Some("tunnel"), 0),
            ("machine", VOLUME, false, Some("tunnel"), 0),
            ("machine move", VOLUME, false, Some("vm"), 1),
            ("machine move refresh", CONTAINER, true, None, 1),
            ("machine move refresh", IMAGES[0], false, Some("docker"), 0),
            ("machine move refresh", VOLUME, true, Some("tunnel"), 1),
        ] {
            let mut tunnel = RegisteredTunnel::to("vm");
            (tunnel.update.is_move, tunnel.update.refreshes_each_resource) =
                (run.contains("move"), run.contains("refresh"));
            tunnel.update.continuity = if run.contains("machine") { Continuity::NewMachine } else { Continuity::Same };
            let resource = Registration {
                kind: kind.into(),
                provider: "docker::1".into(),
                deletes_before_replace,
                ..Registration::default()
            };
            let options = for_resource(&tunnel, &resource);
            assert_eq!(
                (options.deleted_with.as_deref(), options.replace_with.len()),
                (deleted_with, replace_with),
                "{run}"
            );
            assert_eq!(options.retain_on_delete.is_some(), kind == VOLUME && run.contains("refresh"));
            assert_eq!(
                options.delete_before_replace,
                (tunnel.update.is_move && deletes_before_replace).then_some(false)
            );
        }
    }

    #[tokio::test]
    async fn a_provider_is_replaced_in_a_preview_only_if_its_address_can_be_told() {
        let mut tunnel = RegisteredTunnel::to("vm");
        tunnel.history.moves = 1;
        let configuration = Value::object([("host", Value::Unknown.into_secret())]);
        assert_eq!(for_provider(&tunnel, &Registration::default(), &configuration), Amendment::default());
        tunnel.update.upcoming = Value::object([("host", "next".into()), ("keyMaterial", "key".into())]);
        let deletes_first = Registration { deletes_before_replace: true, ..Registration::default() };
        let options = for_provider(&tunnel, &deletes_first, &configuration);
        assert_eq!(options.delete_before_replace, Some(false));
        assert_eq!(Value::Object(options.configuration), Value::object([("host", Value::from("next").into_secret())]));
        assert!(options.replace_on_changes.contains(&"host".into()));
    }
}
