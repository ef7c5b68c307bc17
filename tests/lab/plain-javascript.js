// Node loads this before each of the tests' JavaScript programs. It leaves out the parts of Pulumi's SDK that
// none of them uses, which would be more than half of a program's CPU time. The examples run without it.
"use strict";
const Module = require("node:module");

// The language host that set-up builds is too old to hear of `typescript: false`.
delete process.env.PULUMI_NODEJS_TYPESCRIPT;

const UNUSED = [
    /^source-map-support\/register$/,
    // Turning functions into text, which loads the TypeScript compiler and a debugger.
    /\/closure\/(serializeClosure|v8Hooks)$/,
    // What records and sends traces.
    /^@opentelemetry\/(?!api$)/,
    /^\.\/automation$/,
];
const load = Module.prototype.require;
Module.prototype.require = function (name) {
    const isUnused = UNUSED.some((pattern) => pattern.test(name));
    return isUnused ? { __esModule: true, isInitializedAsync: async () => {} } : load.call(this, name);
};
