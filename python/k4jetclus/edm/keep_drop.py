"""k4FWCore's outputCommands."""

import re

from k4jetclus.errors import InputError


class KeepDrop:
    """Commands are "keep|drop <wildcard>" or "keep|drop type <collection type>". The last match wins."""

    def __init__(self, commands: list[str]) -> None:
        self._rules: list[tuple[bool, bool, re.Pattern[str]]] = []
        for command in commands:
            match command.split():
                case ["keep" | "drop" as action, "type", name]:
                    self._rules.append((action == "keep", True, re.compile(re.escape(name))))
                case ["keep" | "drop" as action, wildcard]:
                    pattern = re.escape(wildcard).replace(r"\*", ".*").replace(r"\?", ".")
                    self._rules.append((action == "keep", False, re.compile(pattern)))
                case _:
                    raise InputError(
                        f"IOSvc.outputCommands: '{command}' is neither 'keep|drop NAME' nor 'keep|drop type TYPE'"
                    )

    def keeps(self, name: str, collection_type: str) -> bool:
        for keep, by_type, pattern in reversed(self._rules):
            if pattern.fullmatch(collection_type if by_type else name):
                return keep
        return True
