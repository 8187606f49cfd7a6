"""From an observation to its sentence, by a template whose fields are the observation's facts.

After a field's colon comes one of Python's formats, or the name of a form below. `{link:? on @}` gives its
text only if the fact is set, with the fact in place of the @. `{is_sure:?does|may}` gives one of two."""

from collections.abc import Callable, Mapping
from string import Formatter
from typing import Any

from vpnbench.analysis.observation import Observation
from vpnbench.model.units import significant
from vpnbench.wording.names import listing, name_of, place_of

MOST_NAMED = 4
_FORMS: dict[str, Callable[[Any], str]] = {
    "sig": significant,
    "sig2": lambda value: significant(value, 2),
    "and": lambda items: listing(map(str, items)),
    "some": lambda names: listing(names, MOST_NAMED),
    "name": name_of,
    "names": lambda targets: listing(map(name_of, targets), MOST_NAMED),
    "sorted": lambda names: listing(sorted(names), between=", "),
    "nodes": lambda nodes: listing((f"the {node}" for node in nodes), between=" and "),
    "trials": lambda count: f"{count} trial{'s' * (count != 1)}",
    "clause": lambda reason: reason.rstrip("."),
    "place": place_of,
}


class Phrasebook(Formatter):
    def __init__(self, templates: Mapping[str, str | tuple[str, ...]], **forms: Callable[[Any], str]) -> None:
        """A code may have several templates, for the parts of what is said. `forms` are this book's own."""
        self.templates, self._forms = templates, _FORMS | forms

    def parts(self, observation: Observation) -> list[str]:
        own = self.templates[observation.code]
        return [self.vformat(one, (), observation.facts) for one in ([own] if isinstance(own, str) else own)]

    def say(self, observation: Observation) -> str:
        return " ".join(self.parts(observation))

    def format_field(self, value: Any, format_spec: str) -> str:
        form, is_optional, texts = format_spec.partition("?")
        if is_optional:
            if_set, _, otherwise = texts.partition("|")
            return if_set.replace("@", self.format_field(value, form)) if value else otherwise
        if isinstance(value, Observation):
            return self.say(value)
        return self._forms[form](value) if form in self._forms else format(value, form)
