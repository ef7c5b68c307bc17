// Takes the place of examples/deploy-app-typescript/vm.ts, with a VM of the lab's cloud.
import * as pulumi from "@pulumi/pulumi";

class Vm extends pulumi.CustomResource {
    declare readonly address: pulumi.Output<string>;
    declare readonly port: pulumi.Output<number>;
}

const image = new pulumi.Config().require("image");
const server = new Vm("cloud:index:Vm", "server", { image, publicKey: "", address: undefined, port: undefined });

export const vm = { id: server.id, address: pulumi.interpolate`${server.address}:${server.port}` };
