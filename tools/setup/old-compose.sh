#!/usr/bin/env bash
# The version of Compose that Debian 13 has. `make peer-tools` brings today's.
# shellcheck source=tools/setup/common.sh
source "$(dirname "$0")/common.sh"
take_turn old-compose

from_conda docker-compose 2.26.1 "Docker Compose 2.26" old-compose
