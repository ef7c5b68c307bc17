#!/usr/bin/env bash
# Usage: cargo-install.sh FOLDER [CARGO OPTION...]
# For the tests: runs `cargo install --git` on a snapshot of the working tree, into FOLDER/bin.
set -euo pipefail
mkdir -p "$1"
folder=$(cd "$1" && pwd)
cd "$(dirname "$0")/../.."

work=$folder/work
rm -rf "$work"
mkdir -p "$work/target"
trap 'rm -rf "$work"' EXIT

# A repository of its own, so that uncommitted changes are tested too.
(
    export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
    unset GIT_INDEX_FILE
    git init --quiet --bare --initial-branch main "$work/snapshot.git"
    export GIT_DIR=$work/snapshot.git GIT_WORK_TREE=$PWD
    git add .
    git -c user.name=tests -c user.email=tests@localhost commit --quiet --message Snapshot
)

# A copy lends the compiled dependencies, and leaves the plugin that the other tests run alone.
cp -a target/release "$work/target/"

cargo install --locked --git "file://$work/snapshot.git" pulumi-resource-ssh \
    --force --root "$folder" --target-dir "$work/target" "${@:2}"
