import * as pulumi from "@pulumi/pulumi";

/** Makes every later Docker resource of `provider` move to the new machine when `server` is replaced. */
export function followServer(provider: pulumi.ProviderResource, server: pulumi.CustomResource): void {
    pulumi.runtime.registerStackTransformation(({ type, props, opts }) => {
        const inUse = opts.provider ?? opts.parent?.getProvider(type);
        if (!type.startsWith("docker:") || inUse !== provider) return undefined;
        return { props, opts: { ...opts, replacementTrigger: server.id, deletedWith: server } };
    });
}
