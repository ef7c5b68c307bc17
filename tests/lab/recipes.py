"""The manual's recipes as stacks. programs/recipes/index.js lists the settings."""

import subprocess

from .cloud import Cloud
from .lab import Lab
from .stack import Stack
from .tools import NODE_MODULES, REPOSITORY, tool

RECIPES = REPOSITORY / "examples/recipes"


def add_recipe(stack: Stack, name: str) -> None:
    """Puts examples/recipes/NAME.ts into the project, as recipe.js."""
    tsc = [tool("node"), NODE_MODULES / "typescript/bin/tsc", "--noCheck", "--noResolve"]
    options = ["--target", "es2022", "--module", "commonjs", "--outDir", stack.project]
    recipe = RECIPES / f"{name}.ts"
    subprocess.run([*tsc, *options, recipe], cwd=stack.folder, check=True)
    (stack.project / f"{name}.js").rename(stack.project / "recipe.js")


def recipe_stack(lab: Lab, name: str, cloud: Cloud | None = None, **settings: object) -> Stack:
    stack = lab.stack("tests/programs/recipes", cloud)
    add_recipe(stack, name)
    stack.settings = settings
    return stack
