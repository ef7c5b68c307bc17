#!/bin/sh
# For RUSTC_WORKSPACE_WRAPPER. `cargo clippy` would go through every dependency again, and our crates once more for the
# tests. This lints our crates while it compiles their tests, against the dependencies that `make build` has compiled.
exec clippy-driver "$@" --deny warnings
