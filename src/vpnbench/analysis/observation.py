"""Something that analysis saw, as data. `wording` has the sentence for each code."""

from typing import Any


class Observation:
    def __init__(self, code: str, /, **facts: Any) -> None:
        self.code, self.facts = code, facts

    def __repr__(self) -> str:
        return f"Observation({self.code!r}, {self.facts})"

    @property
    def kind(self) -> str:
        """A code is a kind, and after a dot the evidence for it, where there are several."""
        return self.code.partition(".")[0]

    def plus(self, **facts: Any) -> "Observation":
        return Observation(self.code, **self.facts, **facts)
