"""The exceptions."""
from __future__ import annotations

from typing import Any


class Error(Exception):
    """A command or an expression failed."""


class UsageError(Error, ValueError):
    """A pipeline or an expression is wrong: its syntax, or a name in it."""


class FaultError(Error):
    """Something could not be read. `kind` is as in JSON: "excluded", "unmapped", "null", "corrupt"..."""

    def __init__(self, message: str, kind: str = "", address: int | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.address = address


class PartialError(FaultError):
    """A command could read only part of what it was asked for. `result` is its JSON object."""

    def __init__(self, message: str, kind: str = "", address: int | None = None,
                 result: dict[str, Any] | None = None) -> None:
        super().__init__(message, kind, address)
        self.result = result or {}
