//! A resource's name in a stack: `urn:pulumi:stack::project::parent$type::name`.

const STACK_TYPE: &str = "pulumi:pulumi:Stack";

#[derive(Clone, Copy)]
pub struct Urn<'a>(pub &'a str);

impl<'a> Urn<'a> {
    /// From a provider's reference, which is its URN and its id.
    pub fn of_provider(reference: &'a str) -> Self {
        Self(reference.rsplit_once("::").map_or(reference, |(urn, _id)| urn))
    }

    pub fn name(self) -> &'a str {
        self.part(3).unwrap_or(self.0)
    }

    /// Its stack, with the project.
    pub fn stack(self) -> String {
        [0, 1].map(|index| self.part(index).unwrap_or_default()).join("::")
    }

    /// The resource's own type, without those of its parents.
    pub fn kind(self) -> &'a str {
        self.part(2).and_then(|types| types.rsplit('$').next()).unwrap_or_default()
    }

    /// The types of its parents, without the stack's. Empty if it has no other parent.
    pub fn parent_kinds(self) -> &'a str {
        self.part(2).and_then(|types| types.rsplit_once('$')).map_or("", |(parents, _)| parents)
    }

    /// The URN of the resource that stands for its stack.
    pub fn root(self) -> String {
        let [stack, project] = [0, 1].map(|index| self.part(index).unwrap_or_default());
        self.beside("", STACK_TYPE, &format!("{project}-{}", stack.trim_start_matches("urn:pulumi:")))
    }

    /// The URN that the engine gives to another resource of this one's stack. `parent` may be empty.
    pub fn beside(self, parent: &str, kind: &str, name: &str) -> String {
        let stack = self.stack();
        match Urn(parent).part(2).filter(|types| *types != STACK_TYPE) {
            Some(parents) => format!("{stack}::{parents}${kind}::{name}"),
            None => format!("{stack}::{kind}::{name}"),
        }
    }

    fn part(self, index: usize) -> Option<&'a str> {
        self.0.splitn(4, "::").nth(index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_has_the_types_of_its_parents_but_not_the_stacks() {
        let stack = "urn:pulumi:dev::app::pulumi:pulumi:Stack::app-dev";
        let outer = Urn(stack).beside(stack, "my:index:App", "a::b");
        assert_eq!(outer, "urn:pulumi:dev::app::my:index:App::a::b");
        assert_eq!(Urn(stack).beside("", "my:index:App", "a::b"), outer);

        let inner = Urn(stack).beside(&outer, "pulumi:providers:docker", "c::d");
        assert_eq!(inner, "urn:pulumi:dev::app::my:index:App$pulumi:providers:docker::c::d");
        assert_eq!((Urn(&inner).kind(), Urn(&inner).name()), ("pulumi:providers:docker", "c::d"));
        assert_eq!((Urn(&inner).parent_kinds(), Urn(&outer).parent_kinds()), ("my:index:App", ""));
        assert_eq!(Urn(&inner).root(), stack);
        assert_eq!(Urn::of_provider(&format!("{inner}::17")).0, inner);
    }
}
