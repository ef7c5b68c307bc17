# Reads what `docker compose config --format json` prints, which has one value on each line, and prints these lines:
#
#   project NAME            image SERVICE NAME      builds SERVICE          container NAME
#   service SERVICE         mount SERVICE PATH      content SERVICE TEXT    variable NAME
#   job SERVICE             pulls SERVICE           joins SERVICE NAME      sidecar SERVICE MODE
#   network KEY             name KEY NAME           setting KEY TEXT        owner SERVICE OWNER
#
# A job is a service that is declared to end. A service pulls if it may do so even when the host has its image.
# A sidecar uses another's network. Its mode is service:NAME or container:NAME, and it has an owner if that is one of the services.
# A network is one that is not external. Its settings are those that are not the default.
# Content is what Compose copies into a container, from the compose file or
# from a variable. The value of such a variable is read from the key x-pulumi-ssh-NAME.

function plain(text) {
    gsub(/\\u0026/, "\\&", text); gsub(/\\u003c/, "<", text); gsub(/\\u003e/, ">", text)
    gsub(/\\"/, "\"", text); gsub(/\$\$/, "$", text)
    return text
}

{
    match($0, /^ */)
    depth = RLENGTH / 2
    value = substr($0, RLENGTH + 1)
    key[depth] = ""
    if (match(value, /^"[^"]*": /)) {
        key[depth] = substr(value, 2, RLENGTH - 4)
        value = substr(value, RLENGTH + 1)
    }
    if (key[depth] == "") next
    sub(/,$/, "", value)
    if (value ~ /^"/) value = substr(value, 2, length(value) - 2)
}

depth == 1 && key[1] == "name" { project = value }
depth == 1 && key[1] ~ /^x-pulumi-ssh-/ { variable[substr(key[1], 14)] = value }
depth == 3 && (key[1] == "configs" || key[1] == "secrets") { source[key[1], key[2], key[3]] = value }
depth == 3 && key[1] == "networks" && key[3] == "name" { network_name[key[2]] = value; next }
depth == 3 && key[1] == "networks" && key[3] == "external" && value == "true" { is_external[key[2]] = 1 }
depth == 3 && key[1] == "networks" && (key[3] ":" value) ~ /^(driver:bridge|(external|internal|attachable):false)$/ { next }
depth >= 3 && key[1] == "networks" && value !~ /^(\[|[{][}]?)$/ { print "setting", key[2], key[3], key[depth], value }
key[1] != "services" { next }

depth == 2 { services[++count] = key[2] }
depth == 3 && key[3] == "image" { image[key[2]] = value }
depth == 3 && key[3] == "build" { has_build[key[2]] = 1 }
depth == 3 && key[3] == "container_name" { print "container", value; service_of["container:" value] = key[2] }
depth == 3 && key[3] == "network_mode" && value ~ /^(container|service):/ { network_mode[key[2]] = value }
depth == 3 && key[3] == "pull_policy" && value !~ /^(never|missing|if_not_present|build)$/ { print "pulls", key[2] }
depth == 3 && key[3] == "restart" && value == "no" { print "job", key[2] }
depth == 4 && key[3] == "networks" { joiner[++joins] = key[2]; joined[joins] = key[4] }
depth == 5 && key[3] == "depends_on" && value == "service_completed_successfully" { print "job", key[4] }
depth == 5 && key[5] == "source" && key[3] == "volumes" && value ~ /^\// { print "mount", key[2], plain(value) }
depth == 5 && key[5] == "source" && (key[3] == "configs" || key[3] == "secrets") {
    user[++uses] = key[2]
    used[uses] = key[3] SUBSEP value
}

END {
    print "project", project
    for (at = 1; at <= count; at++) {
        name = services[at]
        service_of["service:" name] = name
        service_of["container:" project "-" name "-#"] = service_of["container:" project "_" name "_#"] = name
    }
    for (at = 1; at <= count; at++) {
        print "service", services[at]
        mode = network_mode[services[at]]
        if (mode != "") print "sidecar", services[at], mode
        # Any replica's number stands for its service.
        if (!(mode in service_of)) sub(/[0-9]+$/, "#", mode)
        if (mode in service_of) print "owner", services[at], service_of[mode]
        # An id names an image that exists, and no build can get it.
        if (services[at] in has_build && !(services[at] in image && image[services[at]] ~ /^sha256:/)) print "builds", services[at]
        print "image", services[at], (services[at] in image ? image[services[at]] : project "-" services[at])
    }
    for (at = 1; at <= joins; at++) {
        print "joins", joiner[at], network_name[joined[at]]
        if (joined[at] in is_external || is_printed[joined[at]]++) continue
        print "network", joined[at]
        print "name", joined[at], network_name[joined[at]]
    }
    for (at = 1; at <= uses; at++) {
        name = source[used[at], "environment"]
        if (source[used[at], "file"] != "") print "mount", user[at], plain(source[used[at], "file"])
        if (source[used[at], "content"] != "") print "content", user[at], source[used[at], "content"]
        if (name != "") print "variable", name
        if (name != "") print "content", user[at], variable[name]
    }
}
