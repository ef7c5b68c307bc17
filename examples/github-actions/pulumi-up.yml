# Copy this to .github/workflows/ in a TypeScript project that uses pulumi-ssh.
# The runner needs no ssh-agent, known_hosts file or tunnel step: the stack holds the key and the host's identity.
name: pulumi up

on:
  push:
    branches: [main]

permissions:
  contents: read

# Pulumi allows one update of a stack at a time.
concurrency: pulumi-production

jobs:
  up:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      # With no `command`, this only installs the CLI. SshTunnel needs 3.232 or later.
      - uses: pulumi/actions@v6
        with:
          pulumi-version: ^3.280.0
      # vendor/ holds the Linux archive from `make dist-plugin`. Without the plugin, Pulumi would look in its registry.
      - run: pulumi plugin install resource ssh 0.3.0 --file ./vendor/pulumi-resource-ssh-v0.3.0-linux-amd64.tar.gz
      # Generates the SDK that `pulumi package add` recorded in Pulumi.yaml, and installs the other dependencies.
      - run: pulumi install
      - run: pulumi up --yes --stack production
        env:
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          # Add your cloud's credentials here.
