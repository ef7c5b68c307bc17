#!/usr/bin/env bash
# Usage: debian.sh PROGRAM...
# Offers each program: the machine's own, or else Debian's.
# shellcheck source=tools/setup/apt.sh
source "$(dirname "$0")/apt.sh"

TREE=$DEBIAN/root

# Debian keeps PostgreSQL's programs off the PATH, in a folder for each version.
for folder in /usr/lib/postgresql/*/bin; do PATH=$folder:$PATH; done

versioned() { apt-cache "${APT[@]}" depends "$1" | awk -v name="$1" '$1 ~ /Depends/ && $2 ~ "^" name "-[0-9]+$" { print $2 }'; }

package_of() {
    case $1 in
    sshd) echo openssh-server ;;
    scp | ssh | ssh-*) echo openssh-client ;;
    dropbear*) echo dropbear-bin ;;
    puttygen) echo putty-tools ;;
    busybox) echo busybox-static ;;
    postgres | initdb) versioned postgresql ;;
    psql) versioned postgresql-client ;;
    containerd*) echo containerd ;;
    dockerd) echo docker.io ;;
    docker) if apt-cache "${APT[@]}" show docker-cli 2>/dev/null | grep '^Version' >/dev/null; then echo docker-cli; else echo docker.io; fi ;;
    *) echo "$1" ;;
    esac
}

suitable() {
    local path
    path=$(installed "$1") || return 1
    # busybox becomes a container image, which holds no libraries.
    if [[ $1 == busybox ]] && ldd "$path" &>/dev/null; then return 1; fi
    echo "$path"
}

unpacked() {
    local folder
    for folder in "$TREE"/{usr/sbin,usr/bin,sbin,bin,usr/lib/postgresql/*/bin}; do
        if [[ -x $folder/$1 ]]; then
            echo "$folder/$1"
            return
        fi
    done
    return 1
}

unpack() {
    local program packages libraries
    refresh_debian_lists "$@"
    mapfile -t packages < <(for program; do package_of "$program"; done | sort -u)
    mapfile -t libraries < <(absent_dependencies "${packages[@]}" | grep '^lib')
    unpack_packages "$TREE" "${packages[@]}" "${libraries[@]}"
}

offer_unpacked() {
    local path libraries options=""
    path=$(unpacked "$1") || lack "$1, and Debian's package did not bring it."
    if [[ $1 == sshd ]]; then
        # OpenSSH 9.8 and later look for their other halves at a compiled-in path.
        [[ -x $TREE/usr/lib/openssh/sshd-session ]] && options+=" -o 'SshdSessionPath=\"$TREE/usr/lib/openssh/sshd-session\"'"
        [[ -x $TREE/usr/lib/openssh/sshd-auth ]] && options+=" -o 'SshdAuthPath=\"$TREE/usr/lib/openssh/sshd-auth\"'"
    fi
    if [[ $1 == dockerd ]]; then
        wrap "$1" "PATH=\"$BIN:\$PATH\" exec \"$path\" \"\$@\""
    elif [[ $1 == sshd || $1 == initdb || $(ldd "$path" 2>&1) == *"not found"* ]]; then
        libraries=$(library_path "$TREE")
        wrap "$1" "LD_LIBRARY_PATH=\"$libraries\" exec \"$path\"$options \"\$@\""
    else
        offer "$path"
    fi
}

missing=()
for program; do
    suitable "$program" >/dev/null || unpacked "$program" >/dev/null || missing+=("$program")
done
if ((${#missing[@]})); then unpack "${missing[@]}"; fi

for program; do
    if path=$(suitable "$program"); then offer "$path"; else offer_unpacked "$program"; fi
done
