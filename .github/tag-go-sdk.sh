#!/usr/bin/env bash
# Usage: tag-go-sdk.sh FOLDER
# Pushes the tag sdk/go/vX.Y.Z, which `go get` looks for. Its commit is HEAD with sdk/go replaced by
# the Go SDK in FOLDER, whose module path names the repository. No branch moves.
# shellcheck source=tools/dist/common.sh
source "$(dirname "$0")/../tools/dist/common.sh"
[[ $# == 1 ]] || fail "usage: tag-go-sdk.sh FOLDER"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/tree/sdk/go"
tar -xzf "$1/pulumi-ssh-go-$VERSION.tar.gz" --strip-components 1 -C "$work/tree/sdk/go"

module=$(sed -n 's/^module //p' "$work/tree/sdk/go/go.mod")
[[ $module == "${PULUMI_SSH_REPOSITORY:?}/sdk/go" ]] || fail "the Go SDK's module is $module, which is not in $PULUMI_SSH_REPOSITORY"

cd "$ROOT"
export GIT_INDEX_FILE=$work/index
git read-tree HEAD
git --work-tree "$work/tree" add --all --force sdk/go

# The author and dates are HEAD's, so that a repeated run makes the same commit.
for role in AUTHOR COMMITTER; do
    export "GIT_${role}_NAME=$(git log -1 --format=%cn)" "GIT_${role}_EMAIL=$(git log -1 --format=%ce)"
    export "GIT_${role}_DATE=$(git log -1 --format=%cI)"
done
commit=$(git commit-tree -p HEAD -m "Generate the Go SDK for v$VERSION" "$(git write-tree)")
git push origin "$commit:refs/tags/sdk/go/v$VERSION"
