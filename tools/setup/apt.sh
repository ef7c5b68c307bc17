# shellcheck shell=bash
# Fetching Debian's packages. They are unpacked, never installed, since installing would start
# an SSH server, a Docker daemon and a firewall on this machine.
# shellcheck source=tools/setup/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
take_turn debian

DEBIAN=$TOOLS/debian
APT=(-o "Dir::State::Lists=$DEBIAN/lists" -o "Dir::Cache=$DEBIAN/cache" -o "APT::Sandbox::User=$(id -un)")

# refresh_debian_lists WANTED...
refresh_debian_lists() {
    installed apt-get >/dev/null || lack "$*. Install them; only on Debian and its relatives can they be fetched."
    say "unpacking $* from Debian's packages"
    mkdir -p "$DEBIAN"/{lists/partial,cache/archives/partial}
    apt-get "${APT[@]}" -qq update
}

# shellcheck disable=SC2016 # apt expands it.
debian_mirror() {
    [[ -z ${DEBIAN_MIRROR:-} ]] || { echo "$DEBIAN_MIRROR" && return; }
    apt-get "${APT[@]}" indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sort -u | sed -n 1p | grep . ||
        lack "a Debian mirror among apt's sources. Name one in DEBIAN_MIRROR."
}

# Prints what installing these packages would add to this machine.
absent_dependencies() {
    apt-get "${APT[@]}" --simulate --no-install-recommends install "$@" | awk '$1 == "Inst" && $3 !~ /^\[/ { print $2 }'
}

# Prints the LD_LIBRARY_PATH for the programs that are unpacked in a folder.
library_path() { find "$1" -name 'lib*.so*' -printf '%h\n' | sort -u | paste -sd:; }

# unpack_packages FOLDER PACKAGE...
unpack_packages() {
    local archive folder=$1
    shift
    rm -rf "$DEBIAN/downloads"
    mkdir -p "$DEBIAN/downloads" "$folder"
    (cd "$DEBIAN/downloads" && apt-get "${APT[@]}" -qq download "$@")
    for archive in "$DEBIAN"/downloads/*.deb; do dpkg -x "$archive" "$folder"; done
    rm -r "$DEBIAN/downloads"
}
