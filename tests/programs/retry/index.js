"use strict";
const fs = require("node:fs");
const pulumi = require("@pulumi/pulumi");
const ssh = require("pulumi-ssh");

const { connection } = JSON.parse(fs.readFileSync("settings.json", "utf8"));

module.exports = async () => {
    // The arguments never change, so a remembered failure would repeat for ever.
    for (let timeouts = 0; ; timeouts++) {
        try {
            const { ready, hostKey } = await ssh.waitForSsh({ connection, timeoutSeconds: 2 });
            return { ready, hostKey, timeouts };
        } catch (error) {
            if (timeouts === 30) throw error;
            await pulumi.log.info(`caught: ${error.message}`);
        }
    }
};
