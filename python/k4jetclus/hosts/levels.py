"""Gaudi's output levels, and Python's."""

LEVELS = {"VERBOSE": 1, "DEBUG": 2, "INFO": 3, "WARNING": 4, "ERROR": 5, "FATAL": 6, "ALWAYS": 7}


def python_level(level: int) -> int:
    return max(1, 10 * (level - 1))


def gaudi_level(level: int) -> int:
    return min(level // 10 + 1, LEVELS["ALWAYS"])
