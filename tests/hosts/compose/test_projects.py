"""What a good release changes, what a refresh sees, and what a delete removes."""

import json
from pathlib import Path

import pytest
from lab import PluginError, Secret, in_background, wait_until
from lab.compose import KIND, Deployment, install_compose, service
from lab.hints import Hint
from lab.site import changed, write_tree

TOKEN = "s3cret-t0ken-value"


def test_a_changed_mount_makes_its_own_service_again_and_no_other(shop):
    services = {
        "file": service(volumes=["./a & b.conf:/it"]),
        "folder": service(volumes=["./site:/it"]),
        "linked": service(volumes=["./link:/it"]),
        "switched": service(volumes=["./current/conf:/it"]),
        "config": service(configs=[{"source": "kept", "target": "/it"}]),
        "secret": service(secrets=[{"source": "key", "target": "/it"}]),
        "inline": service(configs=[{"source": "typed", "target": "/it"}]),
        "variable": service(secrets=[{"source": "token", "target": "/it"}]),
        "data": service(volumes=["./data:/it", "./sit:/other"]),
    }
    configs = {"kept": {"file": "config"}, "typed": {"content": "${TYPED}"}}
    secrets = {"key": {"file": "keys/key"}, "token": {"environment": "TOKEN"}}
    files = dict.fromkeys(["a & b.conf", "site/deep/page", "target", "config", "keys/key"], "old")
    files |= {"blue/conf": "old", "green/conf": "new", "current": Path("blue")}
    shop.write(
        services,
        files | {".env": "TOKEN=old\nCOMPOSE_REMOVE_ORPHANS=true"},
        configs=configs,
        secrets=secrets,
    )
    (shop.source / "link").symlink_to("target")
    project = shop.create(environment={"TYPED": "old"})

    def made_again(edits, **changes):
        nonlocal project
        before = shop.starts()
        write_tree(shop.source, edits)
        project = shop.update(project, **changes)
        after = shop.starts()
        return {name.split("-")[1] for name in after if after[name] != before[name]}

    (shop.path / "data/written-by-the-service").touch()
    assert made_again({"README": "", "keys/other": ""}) == set()
    assert made_again({"a & b.conf": "new", "config": "new"}) == {"file", "config"}
    assert made_again({"site/deep/page": "new", ".env": "TOKEN=new"}) == {"folder", "variable"}
    edits = {"keys/key": "new", "target": "new"}
    assert made_again(edits, environment={"TYPED": "new"}) == {"secret", "linked", "inline"}
    (shop.source / "current").unlink()
    assert made_again({"current": Path("green")}) == {"switched"}
    assert made_again({}, triggers=[1]) == set()
    for name in services.keys() - {"data"}:
        assert shop.read(f"shop-{name}-1", "/it/deep/page" if name == "folder" else "/it") == "new"


def test_an_unchanged_project_dials_nothing_and_a_preview_names_its_files(old_shop):
    shop = old_shop
    shop.write({"web": service()}, {"old.conf": ""})
    project = shop.create(environment={"A": "b"})
    logins = shop.machine.sshd.logins()
    assert shop.changes(project) == []
    assert shop.update(project, healthSeconds=9).outputs == project.outputs

    shop.write({"web": service("app:two")}, {"new.conf": ""})
    shop.next_operation().update(project, changed(project), preview=True)
    said = shop.plugin.engine.messages().splitlines()
    assert said == ["will remove old.conf", "will add new.conf", "will change compose.yaml"]
    assert shop.machine.sshd.logins() == logins


def test_a_refresh_sees_what_is_wrong_and_the_next_up_repairs_just_that(shop):
    names = ["stopped", "missing", "unhealthy", "edited", "well"]
    services = {name: service() for name in names} | {"edited": service(volumes=["./conf:/conf"])}
    shop.write(services, {"conf": "ours"})
    project = shop.create()
    assert shop.refresh(project).outputs == project.outputs

    well, run = shop.starts()["shop-well-1"], shop.machine.sandbox.run
    run("docker", "stop", "shop-stopped-1")
    run("docker", "rm", "--force", "shop-missing-1")
    run("docker", "exec", "shop-unhealthy-1", "sh", "-c", "echo > /sick")
    health = lambda: shop.containers()["shop-unhealthy-1"]["State"]["Health"]["Status"]  # noqa: E731
    wait_until(lambda: health() == "unhealthy", "the health check to fail")
    project = shop.refresh(project)
    expected = "missing lacks a container, stopped is stopped, unhealthy is unhealthy"
    assert expected in shop.plugin.engine.messages()
    assert shop.changes(project) == ["source"]

    (shop.path / "conf").write_text("theirs")
    project = shop.update(shop.refresh(project))
    assert set(shop.running()) == {f"shop-{name}-1" for name in names}
    assert (health(), shop.read("shop-edited-1", "/conf")) == ("healthy", "ours")
    assert shop.starts()["shop-well-1"] == well
    assert shop.changes(shop.refresh(project)) == []


def test_a_service_that_is_given_an_image_id_is_not_built(shop):
    shop.write({"web": service("${APP_IMAGE}", build="../only-on-the-laptop")})
    shop.create(environment={"APP_IMAGE": shop.add_image("two")})
    assert shop.running() == {"shop-web-1": "two"}


def test_no_volume_is_ever_removed(shop):
    def write(**volume):
        db = service(volumes=["data:/data", "/anonymous"], labels=volume)
        shop.write({"db": db}, volumes={"data": {"labels": volume}})

    write(edition="one")
    project = shop.create()
    shop.machine.sandbox.run(
        "docker", "exec", "shop-db-1", "sh", "-c", "echo 1 >/data/x; echo 2 >/anonymous/x"
    )
    volumes = shop.docker.volumes()
    # Today's Compose offers to make such a volume afresh.
    write(edition="two")
    project = shop.update(project)
    assert [shop.read("shop-db-1", f"/{each}/x") for each in ("data", "anonymous")] == [
        "1\n",
        "2\n",
    ]
    shop.delete(project)
    assert (shop.containers(), shop.docker.volumes(), len(volumes)) == ({}, volumes, 2)


def test_files_project_and_profiles_are_composes_own(shop):
    def overriding(name):
        return json.dumps({"services": {"web": {"labels": {"from": name}}}})

    def label():
        return [
            each["Config"]["Labels"].get("from")
            for n, each in shop.containers().items()
            if "web" in n
        ]

    files = {"compose.override.yml": overriding("default"), "a b/more.yaml": overriding("more")}
    shop.write({"web": service(), "debug": service(profiles=["tools"])}, files)
    project = shop.create()
    assert (set(shop.running()), label()) == ({"shop-web-1"}, ["default"])

    project = shop.update(project, files=["compose.yaml", "./a b/more.yaml"], profiles=["tools"])
    assert (set(shop.running()), label()) == ({"shop-web-1", "shop-debug-1"}, ["more"])

    write_tree(shop.source, {".env": "COMPOSE_FILE=compose.yaml\r\n"})
    project = shop.update(project, files=None, profiles=None, project="store")
    assert (set(shop.containers()), label()) == ({"store-web-1"}, [None])


def test_a_service_without_a_health_check_is_watched_only_when_it_is_new(old_shop):
    shop = old_shop
    late = ["sh", "-c", "sleep 4; exit 1"]
    shop.write({"web": service(healthcheck=None, command=late)})
    with pytest.raises(PluginError, match="the service web ended with status 1"):
        shop.create()
    shop.write({"web": service(healthcheck=None)})
    shop.create()
    assert shop.running() == {"shop-web-1": "one"}


def test_a_renamed_resource_keeps_its_project_running(old_shop):
    shop = old_shop
    shop.write({"web": service(volumes=["./conf:/conf"])}, {"conf": ""})
    old = shop.create()
    starts = shop.starts()
    new = shop.create(name="renamed")
    shop.delete(old)
    assert "since another resource has deployed it" in shop.plugin.engine.messages()
    assert (shop.starts(), (shop.path / "conf").exists()) == (starts, True)
    shop.delete(new)
    assert (shop.containers(), shop.path.exists()) == ({}, False)


@pytest.mark.parametrize("machines", [("vm-1", "vm-2"), (None, None)], ids=["named", "unnamed"])
def test_a_project_that_moves_to_a_clone_of_its_host_is_taken_down(lab, old_shop, machines):
    shop, clone = old_shop, Deployment(lab)
    clone.machine.sshd.host_keys = shop.machine.sshd.host_keys
    clone.machine.sshd.restart()
    for each in (shop, clone):
        each.write({"web": service()})
    old = shop.create(machine=machines[0])
    clone.create(name="moved", machine=machines[1])
    clone.plugin.delete(old)
    assert (shop.containers(), clone.running()) == ({}, {"shop-web-1": "one"})


def test_a_second_folder_of_the_same_name_does_not_take_the_project_over(old_shop):
    shop, other = old_shop, old_shop.lab.folder("disk") / "shop"
    shop.write({"web": service()})
    shop.create()
    starts = shop.starts()
    shop.write({"blog": service()})
    Hint("to run beside that one").is_raised_by(shop.create, name="blog", path=other)
    assert shop.starts() == starts
    shop.create(name="blog", path=other, project="blog")
    assert set(shop.running()) == {"shop-web-1", "blog-blog-1"}


def test_a_secret_variable_is_in_no_file_process_list_log_or_state(old_shop):
    shop, seen = old_shop, []
    leak = ["sh", "-c", 'echo "token: $$TOKEN"; exit 1']
    shop.write({"web": service(environment={"TOKEN": "${TOKEN}"})})
    creating = in_background(lambda: shop.create(environment={"TOKEN": Secret(TOKEN)}))
    search = ["grep", "-rs", TOKEN, shop.path, "/var/lib/pulumi-ssh"]
    while not creating.done():
        seen.append(shop.machine.sandbox.run("ps", "-eww", "-o", "args"))
        seen.append(shop.machine.sandbox.attempt(*search).stdout.decode())
    project = creating.result()
    assert f"TOKEN={TOKEN}" in shop.containers()["shop-web-1"]["Config"]["Env"]
    assert any("docker-compose" in each for each in seen)
    seen += [shop.plugin.engine.messages(), str(project.outputs)]

    shop.write({"web": service(environment={"TOKEN": "${TOKEN}"}, command=leak)})
    with pytest.raises(PluginError, match=r"web: token: \[secret\]") as error:
        shop.update(project)
    assert TOKEN not in "".join([*seen, str(error.value), shop.plugin.engine.messages()])


def test_bad_input_names_its_field_before_anything_is_dialled(lab, source):
    def refusal(hint, **inputs):
        usual = {"connection": {"host": "127.0.0.1", "port": 1}, "source": str(source)}
        with pytest.raises(PluginError) as error:
            plugin.create(KIND, usual | {"path": "/opt/shop", "timeoutSeconds": 0} | inputs)
        return hint.is_in(str(error.value)) if hint else str(error.value)

    plugin = lab.plugin()
    assert refusal(Hint("put a compose.yaml at the top")).startswith("`source` has no compose file")
    write_tree(source, {"compose.yaml": ""})
    missing = Hint("give the path from the top of `source`")
    assert refusal(missing, files=["compose.yaml", "prod.yaml"]).startswith("`files[1]` names prod")
    assert refusal(Hint("use small letters, digits"), project="My Shop").startswith("`project`")
    assert refusal(None, profiles=["a\nb"]).startswith("`profiles[0]`")
    assert refusal(None, healthSeconds=0).startswith("`healthSeconds`")
    assert refusal(None, environment={"A B": ""}).startswith("`environment`")
    assert refusal(None, files=["./compose.yaml"], project="shop").count("127.0.0.1")


def test_a_host_without_compose_or_a_daemon_says_so_and_keeps_no_file(lab):
    shop = Deployment(lab)
    (shop.machine.accounts.home("root") / ".docker/cli-plugins/docker-compose").unlink()
    shop.write({"web": service()})
    message = Hint("install Docker and its Compose plugin").is_raised_by(shop.create)
    assert message.startswith("`connection` leads to a host that has no `docker compose`")
    assert not shop.path.exists()

    install_compose(shop.machine)
    shop.docker.stop()
    stopped = Hint("If Docker is not running, start it")
    stopped.is_raised_by(shop.create)
    shop.docker.start()
    project = shop.create()
    shop.docker.stop()
    assert "pulumi state delete" in stopped.is_raised_by(shop.delete, project)
    shop.docker.start()
    shop.delete(project)
    assert shop.containers() == {}
