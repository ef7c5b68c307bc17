//! The example in each entry point's description. The files are compiled with the other examples.

use crate::release;

macro_rules! sources {
    ($name:literal) => {
        [
            ("typescript", include_str!(concat!("../../../../examples/reference/typescript/", $name, ".ts"))),
            ("python", include_str!(concat!("../../../../examples/reference/python/", $name, ".py"))),
            ("go", include_str!(concat!("../../../../examples/reference/go/", $name, "/main.go"))),
        ]
    };
}

pub type Sources = [(&'static str, &'static str); 3];

pub const WAIT_FOR_SSH: Sources = sources!("wait_for_ssh");
pub const SSH_READY: Sources = sources!("ssh_ready");
pub const SSH_TUNNEL: Sources = sources!("ssh_tunnel");

/// In the markup from which Pulumi's generators pick each SDK's own language.
pub fn after(description: &str, sources: Sources) -> String {
    let blocks = sources.map(|(language, code)| {
        let code = code.replace("\r\n", "\n").replace("pulumi-ssh/sdk/go", &release::go_module());
        format!("```{language}\n{code}```\n")
    });
    let (open, close) =
        ("{{% examples %}}\n## Example Usage\n{{% example %}}\n", "{{% /example %}}\n{{% /examples %}}");
    format!("{description}\n\n{open}{}{close}", blocks.concat())
}
