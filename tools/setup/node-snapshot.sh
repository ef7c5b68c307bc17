#!/usr/bin/env bash
# Makes .tools/node/start.blob for a Node that was built without a snapshot of its own start-up, as conda-forge's is.
# Such a Node compiles its own library each time, and the tests start it thousands of times.
# shellcheck source=tools/setup/common.sh
source "$(dirname "$0")/common.sh"
take_turn node-snapshot

cd "$TOOLS/node"
rm -f start.blob
if [[ $("$BIN/node" --print process.config.variables.node_use_node_snapshot) == false ]]; then
    true >start.js
    "$BIN/node" --snapshot-blob start.blob --build-snapshot start.js
fi
