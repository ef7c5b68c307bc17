import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

type Host = { connection: ssh.types.input.ConnectionArgs; machine?: pulumi.Input<string> };

export function withDatabase(host: Host) {
    const image = new ssh.SshDockerImage("shop", { ...host, image: "shop:dev" });
    const environment = { APP_IMAGE: image.imageId, DB_PASSWORD: new pulumi.Config().requireSecret("dbPassword") };
    new ssh.SshCompose("shop", { ...host, source: "./shop", path: "~/shop", environment });
}

export function oneAtATime(hosts: Record<string, Host>) {
    let dependsOn: pulumi.Resource[] = [];
    for (const [name, host] of Object.entries(hosts)) {
        const image = new ssh.SshDockerImage(name, { ...host, image: "app:dev" });
        const environment = { APP_IMAGE: image.imageId };
        dependsOn = [new ssh.SshCompose(name, { ...host, source: "./deploy", path: "~/app", environment }, { dependsOn })];
    }
}
