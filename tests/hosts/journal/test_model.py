"""Two stacks change at random, on one host at once. Nothing that one of them holds is lost."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pytest
from lab.images import KIND, Shipping, docker_machine, images_on
from lab.journal import leftovers, settle
from lab.site import read_tree, write_tree

ROUNDS = 7
TREES = [["a", "sub/b"], ["a", "c"], ["sub/b", "sub/deep/d"]]


@dataclass
class Stack:
    """As the engine does, it compares and creates, and deletes once all of that has passed."""

    name: str
    new_plugin: object
    rng: random.Random
    # By name, a kind and its inputs.
    program: dict = field(default_factory=dict)
    live: dict = field(default_factory=dict)
    replaced: list = field(default_factory=list)
    history: list = field(default_factory=list)

    def up(self, *, target=None, replace=None, fails_after=None):
        plugin, names = self.new_plugin(), [n for n in self.program if target in (None, n)]
        self.rng.shuffle(names)
        for name in names[:fails_after]:
            (kind, inputs), old = self.program[name], self.live.get(name)
            diff = old and name != replace and plugin.diff(old, inputs)
            if not diff or diff.replaces:
                self.live[name] = plugin.create(kind, inputs, name=f"{self.name}/{name}")
                self.replaced += [old] if old else []
            elif diff.diffs:
                self.live[name] = plugin.update(old, inputs)
        if fails_after is None:
            self.delete(plugin, [n for n in self.live if n not in self.program], target)
        plugin.close()

    def destroy(self, target=None):
        plugin = self.new_plugin()
        self.delete(plugin, list(self.live), target)
        plugin.close()

    def delete(self, plugin, names, target):
        def is_meant(resource):
            return target in (None, resource.name.partition("/")[2])

        doomed = [self.live.pop(name) for name in names if target in (None, name)]
        doomed += filter(is_meant, self.replaced)
        self.replaced = [each for each in self.replaced if not is_meant(each)]
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(plugin.delete, doomed))

    def change(self, slots):
        """Each slot makes inputs for one resource, under ever new names."""
        rng, before = self.rng, dict(self.program)
        for slot in rng.sample(sorted(slots), 2):
            name = next((n for n in self.program if n.startswith(f"{slot}-")), None)
            edit = rng.choice(["rename", "edit", "both", "both", "remove"]) if name else "both"
            old = self.program.pop(name, None)
            if edit != "remove":
                name = name if edit == "edit" else f"{slot}-{rng.randrange(1 << 20)}"
                self.program[name] = old if edit == "rename" else slots[slot](self)
        names = sorted(self.program | self.live)
        action = rng.choice(["up", "up", "fail", "fail and revert", "target", "replace", "destroy"])
        self.history.append((action, dict(self.program)))
        if action.startswith("fail"):
            self.up(fails_after=rng.randint(1, 4))
            if action.endswith("revert"):
                self.program = before
                self.up()
        elif action == "destroy":
            self.up(fails_after=len(names))
            self.destroy(rng.choice([n for n in names if n not in self.program] or names or [""]))
        else:
            self.up(**({} if action == "up" else {action: rng.choice(names or [""])}))


def play(stacks, slots, check, rounds=ROUNDS):
    with ThreadPoolExecutor(len(stacks)) as pool:
        for stack in stacks:
            stack.program = {f"{slot}-0": make(stack) for slot, make in slots.items()}
        list(pool.map(Stack.up, stacks))
        for _ in range(rounds):
            list(pool.map(lambda stack: stack.change(slots), stacks))
            for stack in stacks:
                for name, resource in stack.live.items():
                    # One that only awaits its delete may have lost its work with its successor.
                    if resource.kind == "SshCommand" and name not in stack.program:
                        continue
                    assert check(resource), (resource.name, [each.history for each in stacks])
        list(pool.map(Stack.destroy, stacks))


def test_files_and_commands(app_site):
    site, disk = app_site, app_site.disk
    sources = [write_tree(site.lab.folder("tree"), dict.fromkeys(tree, "")) for tree in TREES]
    (alias := site.lab.folder("alias") / "disk").symlink_to(disk)
    alias.parent.chmod(0o755)

    def place(stack, *names):
        return f"{stack.rng.choice([disk, disk, alias])}/{stack.rng.choice(names)}"

    def folder(stack):
        path = place(stack, "opt/app", "opt/app", "opt/app/sub", "opt/releases/1")
        return "SshDirectory", site.access | {
            "path": path,
            "source": str(stack.rng.choice(sources)),
        }

    def file(stack):
        path = place(stack, "opt/app/a", "opt/app/sub/b", "opt/env")
        return "SshFile", site.access | {"path": path, "content": ""}

    def command(work, create):
        return "SshCommand", site.access | {"create": create, "delete": f"rm -f {work}"}

    def application(stack):
        work = disk / f"{stack.name}-runs"
        return command(work, f"touch {work} # {stack.rng.randrange(1000)}")

    def shared(stack):
        kind, inputs = command(disk / "installed", f"touch {disk}/installed")
        return kind, inputs | {"triggers": [stack.rng.randrange(3)]}

    def is_there(resource):
        inputs = resource.inputs
        if resource.kind == "SshCommand":
            return (disk / inputs["delete"].rpartition("/")[2]).exists()
        names = TREES[[*map(str, sources)].index(inputs["source"])] if "source" in inputs else [""]
        return all((disk / inputs["path"] / name).is_file() for name in names)

    stacks = [Stack(n, site.lab.plugin, random.Random(site.seed + n)) for n in ("blue", "green")]
    slots = {"folder": folder, "file": file, "application": application, "shared": shared}
    play(stacks, slots, is_there)
    settle(site.machine)
    assert (read_tree(disk), leftovers(site.machine)) == ({}, [])


@pytest.mark.parametrize(("client", "sudo"), [("builtin", True), ("openssh", False)])
def test_images(lab, client, sudo):
    shipping = Shipping(lab, docker_machine(lab, sshd=False).docker, docker_machine(lab))
    host, names = shipping.host, ["web:1", "worker:1", "cron:1"]
    host.accounts.add("app", keys=[lab.key], docker=not sudo)
    host.allow_sudo("app ALL=(ALL) NOPASSWD: ALL")
    for name in names:
        shipping.build(name, name)
    connection = host.connection(user="app", client=client, sshConfigPath="/dev/null")

    def image(stack):
        name = stack.rng.choice(names)
        return KIND, {"connection": connection, "sudo": sudo, "image": name}

    def new_plugin():
        return lab.plugin(environment=shipping.environment)

    stacks = [Stack(n, new_plugin, random.Random(client + n)) for n in ("blue", "green")]
    slots = {"first": image, "second": image}
    play(stacks, slots, lambda each: each.inputs["image"] in images_on(host.docker))
    settle(host)
    assert (images_on(host.docker), leftovers(host)) == ([], [])
