"""From a command's text to a request's fields: files are opened, and JSON is parsed."""

import io
import os
import stat
import sys
from pathlib import Path
from typing import Any

import typer

from core.formats.content import parse_json
from core.formats.options import Limits
from core.things.errors import InputError, blame
from worker.jobs.fields import Form, GraphFields, Upload

STANDARD_INPUT = "-"


class Inputs:
    def __init__(self, forms: dict[str, Form], limits: Limits) -> None:
        self._forms, self._limits = forms, limits
        self._opened: list[os.stat_result] = []
        self._standard_input_is_taken = False
        self.not_files: dict[str, list[str]] = {}  # for a table's field, the words that stand for no file

    def fields(self, given: dict[str, Any]) -> dict[str, Any]:
        fields = {}
        for name, value in given.items():
            form = self._forms[name]
            with blame(name):
                if form.repeats and form.is_file:
                    fields[name] = [self._value(name, text) for text in value]
                else:
                    fields[name] = self._value(name, ",".join(value) if form.repeats else value)
        return fields

    def include(self, path: Path) -> bool:
        """Whether `path` is one of the files that were opened, under any name."""
        return path.exists() and any(os.path.samestat(path.stat(), opened) for opened in self._opened)

    def _value(self, name: str, text: Any) -> Any:
        form = self._forms[name]
        if not form.is_nested:
            return text
        may_be_file = form.is_file or not form.repeats
        # Path.exists would raise on JSON that is too long for a name.
        if may_be_file and (text == STANDARD_INPUT or (os.path.exists(text) and not Path(text).is_dir())):  # noqa: PTH110
            file = self._open(text)
            return file if form.is_file else parse_json(file.read(), self._limits)
        if text.lstrip().startswith(("{", "[")):
            return parse_json(os.fsencode(text), self._limits)
        if may_be_file and (not form.is_file or name in GraphFields.model_fields):
            raise InputError(no_file(text))
        if form.is_file:
            self.not_files.setdefault(name, []).append(text)
        return text

    def _open(self, text: str) -> Upload:
        """The file stays open until the command ends."""
        if text == STANDARD_INPUT and self._standard_input_is_taken:
            raise InputError("Standard input can be read only once. Give a file's name.")
        self._standard_input_is_taken |= text == STANDARD_INPUT
        try:
            file = sys.stdin.buffer if text == STANDARD_INPUT else Path(text).open("rb")  # noqa: SIM115
        except OSError as error:
            raise InputError(f"{text!r} cannot be read: {error.strerror}.") from None
        self._opened.append(status := os.fstat(file.fileno()))
        name = None if text == STANDARD_INPUT else typer.format_filename(text, shorten=True)
        if name and stat.S_ISREG(status.st_mode):
            return Upload(name, file, status.st_size)
        content = file.read()  # a pipe cannot be read again
        return Upload(name, io.BytesIO(content), len(content))


def no_file(text: str) -> str:
    return f"{text!r} is a folder, and no file." if os.path.isdir(text) else f"There is no file {text[:200]!r}."  # noqa: PTH112
