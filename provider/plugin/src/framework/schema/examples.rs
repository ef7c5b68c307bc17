//! The example in each member's description. The files are compiled with the other examples.

use crate::framework::release;

/// The code in each language.
pub type Example = [(&'static str, &'static str); 5];

/// The files of this name under examples/reference.
macro_rules! example {
    ($name:literal) => {
        [
            ("typescript", example!(@file "typescript/", $name, ".ts")),
            ("python", example!(@file "python/", $name, ".py")),
            ("go", example!(@file "go/", $name, "/main.go")),
            ("csharp", example!(@file "csharp/", $name, ".cs")),
            ("java", example!(@file "java/", $name, "/App.java")),
        ]
    };
    (@file $($part:literal),*) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/reference/", $($part),*))
    };
}
pub(crate) use example;

/// In the markup from which Pulumi's generators pick each SDK's own language.
pub fn after(description: &str, example: Example) -> String {
    let blocks = example.map(|(language, code)| {
        let code = code.replace("\r\n", "\n").replace("pulumi-ssh/sdk/go", &release::go_module());
        format!("```{language}\n{code}```\n")
    });
    let (open, close) =
        ("{{% examples %}}\n## Example Usage\n{{% example %}}\n", "{{% /example %}}\n{{% /examples %}}");
    format!("{description}\n\n{open}{}{close}", blocks.concat())
}
