"""Every install command that the docs give. test_installing.py checks that none is missing here."""

from outside import VERSION

MAKE_INSTALL = "make install"
PACKAGE_ADD = f"pulumi package add ssh@{VERSION}"
CARGO_INSTALL = f"""\
cargo install --locked --git "$REPOSITORY" pulumi-resource-ssh
pulumi plugin install resource ssh {VERSION} --file "$(command -v pulumi-resource-ssh)"
"""
MAKE_DIST_PLUGIN = "make dist-plugin"
ARCHIVE = f"pulumi-resource-ssh-v{VERSION}-linux-amd64.tar.gz"
INSTALL_ARCHIVE = f"pulumi plugin install resource ssh {VERSION} --file ./vendor/{ARCHIVE}"
PULUMI_INSTALL = "pulumi install"
MAKE_DIST = "make dist"
NPM_INSTALL = f"npm install ./vendor/pulumi-ssh-{VERSION}.tgz"
PIP_INSTALL = f"pip install ./vendor/pulumi_ssh-{VERSION}-py3-none-any.whl"
GO_INSTALL = f"""\
tar -xzf pulumi-ssh-go-{VERSION}.tar.gz
go mod edit -require=pulumi-ssh/sdk/go@v{VERSION} -replace=pulumi-ssh/sdk/go=./pulumi-ssh-go
go mod tidy
"""

ALL = [
    MAKE_INSTALL,
    PACKAGE_ADD,
    CARGO_INSTALL,
    MAKE_DIST_PLUGIN,
    INSTALL_ARCHIVE,
    PULUMI_INSTALL,
    MAKE_DIST,
    NPM_INSTALL,
    PIP_INSTALL,
    GO_INSTALL,
]
