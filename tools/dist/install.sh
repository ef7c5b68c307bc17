#!/usr/bin/env bash
# Usage: install.sh BINARY
# Installs a built plugin for this user, and says how to add it to a project.
# shellcheck source=tools/dist/common.sh
source "$(dirname "$0")/common.sh"
[[ $# == 1 ]] || fail "usage: install.sh BINARY"

pulumi plugin install resource ssh "$VERSION" --reinstall --file "$1"

cat <<END

The ssh plugin $VERSION is installed. To use 'pulumi-resource-ssh probe' and 'exec' from a terminal, add its folder to your PATH:

  ${PULUMI_HOME:-$HOME/.pulumi}/plugins/resource-ssh-v$VERSION

To add the SDK to a Pulumi project, run this in the project's folder:

  pulumi package add ssh@$VERSION
END
