#!/usr/bin/env bash
# Usage: toolchain.sh node|go|rust|java
# Offers the machine's own toolchain where it is new enough, or else conda-forge's.
# shellcheck source=tools/setup/common.sh
source "$(dirname "$0")/common.sh"
take_turn "toolchain-$1"

case $1 in
node)
    if node=$(installed node) && at_least 22.13 "$("$node" --version)" && npm=$(installed npm); then
        folder=$(dirname "$npm")
    else
        from_conda nodejs 24.16.0 "Node.js 22.13 or later, with npm"
        folder=$TOOLS/conda/nodejs/bin
        node=$folder/node
    fi
    # The real program, since a version manager's shim fails under the tests' fresh HOME.
    offer "$("$node" --print process.execPath)" node
    offer "$folder/npm"
    offer "$folder/npx"
    ;;
go)
    # In this module Go fails, or fetches a newer toolchain by itself, if it is too old for Pulumi.
    cd "$ROOT/tools/pulumi"
    if ! { go=$(installed go) && "$go" list -m &>/dev/null; }; then
        from_conda go-nocgo 1.26 "Go $(sed -n 's/^go //p' go.mod) or later"
        go=$TOOLS/conda/go-nocgo/bin/go
        export GOTOOLCHAIN=auto
    fi
    goroot=$("$go" env GOROOT)
    offer "$goroot/bin/go"
    if [[ -x $goroot/bin/gofmt ]]; then offer "$goroot/bin/gofmt"; else offer "$(dirname "$go")/gofmt"; fi
    ;;
rust)
    installed cc >/dev/null || lack "a C compiler (Debian: build-essential)."
    minimum=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$ROOT/Cargo.toml")
    if ! { rustc=$(installed rustc) && at_least "$minimum" "$("$rustc" --version)" && cargo=$(installed cargo); }; then
        from_conda rust 1.96.0 "Rust $minimum or later"
        cargo=$TOOLS/conda/rust/bin/cargo
    fi
    wrap cargo "PATH=\"$(dirname "$cargo"):\$PATH\" exec \"$cargo\" \"\$@\""
    ;;
java)
    if ! javac=$(installed javac) || ! at_least 11.0 "$("$javac" -version 2>&1)"; then
        from_conda openjdk 17 "a JDK 11 or later"
        javac=$TOOLS/conda/openjdk/bin/javac
    fi
    if ! mvn=$(installed mvn); then
        from_conda maven 3.9 "Maven"
        mvn=$TOOLS/conda/maven/bin/mvn
    fi
    jdk=$(dirname "$(dirname "$(realpath "$javac")")")
    offer "$jdk/bin/javac"
    # Maven ends before Java's optimising compiler has paid for itself.
    wrap mvn "export MAVEN_OPTS=\"-XX:TieredStopAtLevel=1 -XX:+UseSerialGC \${MAVEN_OPTS:-}\"" \
        "JAVA_HOME=\"$jdk\" exec \"$mvn\" -Dmaven.repo.local=\"$TOOLS/maven\" \"\$@\""
    ;;
*)
    say "unknown toolchain '$1': use node, go, rust or java"
    exit 2
    ;;
esac
