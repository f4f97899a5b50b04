"""Devices that the user's own classes drive, as a rig's file names them."""

import inspect
import pkgutil
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ConfigDict, Field, PlainValidator

from ccjax.base.errors import InputError
from ccjax.hardware.readings import powers
from ccjax.settings import Settings

TARGET = "_target_"
MEASURE, METER, ARRAY = "measure", "power_db", "steer"  # the method that each kind must have


class OwnSettings(Settings):
    """A class, as `module.Name`. Every other key is passed to it."""

    model_config = ConfigDict(extra="allow")

    target: str = Field(alias="_target_")


def _ours_or_own(ours: type[Settings], given: Any) -> Any:
    own = isinstance(given, OwnSettings) or (isinstance(given, dict) and TARGET in given)
    return (OwnSettings if own else ours).model_validate(given)


def or_own(ours: type[Settings]) -> PlainValidator:
    """Checks a device's settings as `ours`, unless they name a class."""
    return PlainValidator(partial(_ours_or_own, ours))


def search_beside(rig: Path) -> None:
    """Let a rig's file name modules that lie in its own folder."""
    if (folder := str(rig.resolve().parent)) not in sys.path:
        sys.path.append(folder)


class OwnDevice:
    """An OSError from the user's class, such as a time-out, counts as a failed reading."""

    def __init__(self, method: str, settings: OwnSettings) -> None:
        self.streaming, given = True, settings.model_extra or {}
        try:
            kind = pkgutil.resolve_name(settings.target)
            inspect.signature(kind).bind(**given)
        except (ImportError, AttributeError, ValueError, TypeError) as error:
            raise InputError(f"{TARGET}={settings.target}: {error}") from error
        self._device = kind(**given)
        if not callable(getattr(self._device, method, None)):
            self.close()
            raise InputError(f"{TARGET}={settings.target}: it needs a method {method}")

    def _call(self, method: str, *arguments: Any, failed: Any) -> Any:
        try:
            answer, self.streaming = getattr(self._device, method)(*arguments), True
        except OSError:
            answer, self.streaming = failed, False
        return answer

    def _confirms(self, method: str, *beams: int) -> bool:
        answer = self._call(method, *beams, failed=False)
        return not isinstance(answer, bool | np.bool_) or bool(answer)

    def steer(self, beam: int) -> bool:
        return self._confirms(ARRAY, beam)

    def serve(self, tx: int, rx: int) -> bool:
        return not hasattr(self._device, "serve") or self._confirms("serve", tx, rx)

    def power_db(self) -> float:
        return float(powers(self._call(METER, failed=np.nan), 1)[0])

    def measure(self, pairs: np.ndarray) -> np.ndarray:
        return powers(self._call(MEASURE, pairs, failed=np.full(len(pairs), np.nan)), len(pairs))

    def close(self) -> None:
        if hasattr(self._device, "close"):
            self._device.close()
