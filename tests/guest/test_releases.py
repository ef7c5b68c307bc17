"""The recipes for `activate` in docs/releases.md, with real systemd and nginx."""

import shutil

import pytest
from lab.recipes import RECIPES, recipe_stack
from lab.site import read_tree

pytestmark = [pytest.mark.cli, pytest.mark.scenario]

FETCH = r"printf 'GET / HTTP/1.0\r\nHost: app.example.com\r\n\r\n' | nc 127.0.0.1 80"
# nginx answers 502 while the service is down, so only a request without any answer is noted.
WATCH = f"while sleep 0.2; do {FETCH} | grep -q ^HTTP && echo answer || echo silence; done >/asked"
UP = ("up", "--skip-preview", "--continue-on-error")


@pytest.mark.long
def test_a_broken_service_and_a_broken_nginx_config_are_taken_back(lab, guest):
    guest.write("/watch", WATCH)
    guest.boot().run("apt-get update && apt-get install -y nginx")
    host = {"connection": guest.connection(user="deploy")}
    stack = recipe_stack(lab, "activate", recipe=["systemdService", "nginxConfig"], args=[host])
    service = shutil.copytree(RECIPES / "service", stack.project / "service")
    config = stack.project / "app.conf"
    good_service, good_config = read_tree(service), (RECIPES / "app.conf").read_text()

    def assert_the_good_release_runs():
        assert guest.run(FETCH).endswith(good_service["site/index.html"])
        assert read_tree(guest.disk / "opt/app") == good_service
        assert guest.run("cat /etc/nginx/conf.d/app.conf") == good_config
        assert guest.run("systemctl is-enabled app") == "enabled\n"
        loaded = guest.run("systemctl show --property Restart,NeedDaemonReload app")
        assert set(loaded.split()) == {"Restart=on-failure", "NeedDaemonReload=no"}

    # A first release of the service fails, and leaves no unit that would start at boot.
    config.write_text(good_config)
    (service / "serve").write_text("#!/bin/sh\nsleep 2; echo out of milk; exit 3\n")
    said = stack.run(*UP, fails=True).output
    assert "out of milk" in said
    assert guest.run("find /etc/systemd /opt -name 'app*'; systemctl list-units -q 'app.*'") == ""

    (service / "serve").write_text(good_service["serve"])
    stack.run(*UP)
    assert_the_good_release_runs()
    master = guest.run("systemd-run --quiet sh /watch; cat /run/nginx.pid")

    # The program dies at once, until systemd's start limit is hit. nginx refuses the config.
    (service / "serve").write_text("#!/bin/sh\necho out of cheese; exit 3\n")
    (service / "app.service").write_text(
        good_service["app.service"].replace("on-failure", "always")
    )
    config.write_text(good_config.replace("proxy_pass", "proxy_past"))
    said = stack.run(*UP, fails=True).output
    assert "out of cheese" in said and "Start request repeated too quickly" in said
    assert 'unknown directive "proxy_past"' in said
    assert_the_good_release_runs()

    # `nginx -t` and the reload both succeed with a port that sshd has.
    for name, text in good_service.items():
        (service / name).write_text(text)
    config.write_text(good_config.replace("listen 80", "listen 22"))
    said = stack.run(*UP, fails=True).output
    assert "Address already in use" in said
    assert_the_good_release_runs()
    assert guest.run("cat /run/nginx.pid") == master
    assert guest.run("sort -u /asked") == "answer\n"

    stack.run("destroy", "--skip-preview")
    assert guest.run("find /etc/systemd /etc/nginx /opt -name 'app*'") == ""
    assert guest.ssh("systemctl is-active app").stdout == "inactive\n"
