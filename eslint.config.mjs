import { createRequire } from "node:module";

// The packages live under .tools, where `make tools` puts them.
const require = createRequire(new URL(".tools/node/", import.meta.url));
const { defineConfig, globalIgnores } = require("eslint/config");

export default defineConfig(
  globalIgnores([".tools/", "target/", "dist/", "sdk/", "**/sdks/", "**/venv/"]),
  require("@eslint/js").configs.recommended,
  { languageOptions: { globals: require("globals").node } },
  { files: ["**/*.ts"], extends: [require("typescript-eslint").configs.recommended] },
);
