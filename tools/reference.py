"""Prints docs/reference.md, made from schema.json."""

import json
import re
import sys
from pathlib import Path
from typing import Any

Spec = dict[str, Any]

SCHEMA = Path(__file__).resolve().parents[1] / "schema.json"
INTRODUCTION = """\
<!-- Written by `make generate` from schema.json. To change a text, edit its Rust doc comment. -->

# Reference

Names are as in TypeScript, Java and YAML.
Python writes `private_key`, and Go and C# write `PrivateKey`.
[examples/reference](../examples/reference) has each example below in all five SDKs."""


def name_of(token: str) -> str:
    return token.rpartition(":")[2]


def type_of(spec: Spec) -> str:
    if "oneOf" in spec:
        # An enum, declared beside `string` so that SDKs take plain strings too.
        return type_of(spec["oneOf"][-1])
    if "additionalProperties" in spec:
        return f"map of {type_of(spec['additionalProperties'])}"
    if "items" in spec:
        return f"list of {type_of(spec['items'])}"
    if "$ref" not in spec:
        return str(spec["type"])
    if spec["$ref"].startswith("pulumi.json#/"):
        return str(spec["$ref"]).removeprefix("pulumi.json#/").lower()
    name = name_of(spec["$ref"])
    return f"[{name}](#{name.lower()})"


def table(header: list[str], rows: list[list[str]]) -> str:
    def line(cells: list[str]) -> str:
        return (
            "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"
        )

    return "\n".join(map(line, [header, ["---"] * len(header), *rows]))


def fields(title: str, properties: Spec, required: list[str]) -> str:
    rows = []
    for name, spec in properties.items():
        marks = [type_of(spec)]
        if title == "output" and name not in required:
            marks.append("optional")
        if title != "output" and name in required:
            marks.append("required")
        if spec.get("secret"):
            marks.append("secret")
        rows.append([f"`{name}`", ", ".join(marks), spec["description"]])
    return table([title, "type", "meaning"], rows)


def introduce(description: str) -> list[str]:
    """The prose, then the TypeScript example without Pulumi's markup around it."""
    prose, _, examples = description.partition("{{% examples %}}")
    return [prose.strip(), *re.findall(r"```typescript\n.*?```", examples, re.DOTALL)]


def entry_point(heading: str, description: str, inputs: Spec, outputs: Spec) -> list[str]:
    return [
        f"## {heading}",
        *introduce(description),
        fields("input", inputs["properties"], inputs["required"]),
        fields("output", outputs["properties"], outputs["required"]),
    ]


def nested_type(name: str, spec: Spec) -> list[str]:
    if "enum" in spec:
        values = [[f"`{each['value']}`", each["description"]] for each in spec["enum"]]
        members = table(["value", "meaning"], values)
    else:
        members = fields("field", spec["properties"], spec["required"])
    return [f"### {name}", spec["description"], members]


def page(schema: Spec) -> str:
    parts = [INTRODUCTION]
    for token, spec in schema["functions"].items():
        parts += entry_point(name_of(token), spec["description"], spec["inputs"], spec["outputs"])
    for token, spec in schema["resources"].items():
        inputs = {"properties": spec["inputProperties"], "required": spec["requiredInputs"]}
        parts += entry_point(name_of(token), spec["description"], inputs, spec)
    parts.append("## Types")
    for token, spec in schema["types"].items():
        parts += nested_type(name_of(token), spec)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    sys.stdout.buffer.write(page(json.loads(SCHEMA.read_bytes())).encode())
