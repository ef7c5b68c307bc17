import * as ssh from "pulumi-ssh";

export const twoBastions: ssh.types.input.ConnectionArgs = {
    host: "10.0.2.15",
    privateKeyPath: "~/.ssh/app",
    jumpHosts: [
        { host: "jump@bastion.example.com", privateKeyPath: "~/.ssh/bastion" },
        { host: "jump@10.0.1.4", privateKeyPath: "~/.ssh/bastion" },
    ],
};
