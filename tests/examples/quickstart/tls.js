// Takes the place of @pulumi/tls, with the key in settings.json.
"use strict";
const fs = require("node:fs");
const pulumi = require("@pulumi/pulumi");

const settings = JSON.parse(fs.readFileSync("settings.json", "utf8"));

exports.PrivateKey = class {
    publicKeyOpenssh = settings.publicKey;
    privateKeyOpenssh = pulumi.secret(settings.privateKey);
};
