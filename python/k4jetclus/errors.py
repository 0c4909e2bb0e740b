"""The errors that users can fix. Hosts print them as one line, without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, an array or a setting cannot be used."""


class EventError(InputError):
    """A fault in one event of a batch. The host knows its file and entry."""

    def __init__(self, event: int, problem: str) -> None:
        super().__init__(event, problem)
        self.event = event
        self.problem = problem

    def __str__(self) -> str:
        return f"event {self.event}: {self.problem}"


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, or all of them."""
    by_lower_case = {name.lower(): name for name in known}
    if close := difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.7):
        return f"did you mean '{by_lower_case[close[0]]}'?"
    return "there are: " + (", ".join(sorted(by_lower_case.values())) or "none")
