#!/usr/bin/env bash
# A recent OpenSSH beside Debian's, for what old ones lack: penalties, and `RefuseConnection`.
# shellcheck source=tools/setup/common.sh
source "$(dirname "$0")/common.sh"
take_turn new-openssh

from_conda openssh 10.5p1 "OpenSSH 10.5"
