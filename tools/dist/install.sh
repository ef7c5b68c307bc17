#!/usr/bin/env bash
# Usage: install.sh FOLDER
# Installs this machine's plugin archive from FOLDER, and says how to add each SDK from there.
# shellcheck source=tools/dist/common.sh
source "$(dirname "$0")/common.sh"
[[ $# == 1 ]] || fail "usage: install.sh FOLDER"
command -v pulumi >/dev/null || fail "the Pulumi CLI is not on the PATH"

folder=$(cd "$1" && pwd)
archive=$(plugin_archive host)
pulumi plugin install resource ssh "$VERSION" --reinstall --file "$folder/$archive"

go_archive=pulumi-ssh-go-$VERSION.tar.gz
module=$(tar -xzOf - pulumi-ssh-go/go.mod <"$folder/$go_archive" | sed -n 's/^module //p')
dist=$(printf %q "$folder")
cat <<END

The ssh plugin $VERSION is installed. To add its SDK, run one of these in your Pulumi project:

  TypeScript:  npm install $dist/pulumi-ssh-$VERSION.tgz
  Python:      pip install $dist/pulumi_ssh-$VERSION-py3-none-any.whl
  Go:          tar -xzf $dist/$go_archive && go mod edit -require=$module@v$VERSION -replace=$module=./pulumi-ssh-go

In Python, use the pip of the project's virtual environment, and add the wheel's path to
requirements.txt. In Go, import $module/ssh
and run 'go mod tidy'. YAML needs no SDK.

For 'probe' and 'exec', put this folder on your PATH or call the program there:
  ${PULUMI_HOME:-$HOME/.pulumi}/plugins/resource-ssh-v$VERSION
END
