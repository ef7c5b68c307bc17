"use strict";
const pulumi = require("@pulumi/pulumi");
const ssh = require("pulumi-ssh");

// `word` is what the commands print, and `gainsProxy` gives the second tunnel `socks`.
const { connection, word, gainsProxy } = require("./settings.json");

const command = new ssh.SshCommand("command", { connection, create: `echo ${word}` });
const tcp = { host: connection.host, port: connection.port };
const outputs = {
    stdout: command.stdout,
    checked: new ssh.SshReady("ready", { connection, until: { command: `echo ${word}` } }).stdout,
    digest: new ssh.SshFile("file", { connection, path: "file", content: command.stdout }).digest,
    proxy: new ssh.SshTunnel("proxy", { connection, socks: {} }).socksUrl,
    laterProxy: new ssh.SshTunnel("later", { connection, tcp, socks: gainsProxy ? {} : undefined }).socksUrl,
};
for (const [name, text] of Object.entries(outputs)) {
    new pulumi.CustomResource("cloud:index:Record", name, { text });
}
module.exports = outputs;
