import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

type Host = { connection: ssh.types.input.ConnectionArgs; machine?: pulumi.Input<string> };

export function joinSwarm(manager: Host, worker: Host, managerAddress: pulumi.Input<string>) {
    const isMember = `[ "$(docker info --format '{{.Swarm.LocalNodeState}}')" = active ]`;
    const swarm = new ssh.SshCommand("swarm", {
        ...manager,
        environment: { ADDRESS: managerAddress },
        create: `${isMember} || docker swarm init --advertise-addr "$ADDRESS" >/dev/null`, // It prints the token.
        delete: "docker swarm leave --force",
    });
    const command = "docker swarm join-token --quiet worker";
    const token = new ssh.SshRead("token", { ...manager, command }, { dependsOn: swarm });
    new ssh.SshCommand("join", {
        ...worker,
        environment: { ADDRESS: managerAddress, TOKEN: token.content.apply((text) => text.trim()) },
        create: `${isMember} || docker swarm join --token "$TOKEN" "$ADDRESS:2377"`,
        delete: "docker swarm leave",
    });
}
