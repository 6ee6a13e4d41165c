"""A user's file of JSON lines, which is read twice: to check it, and to send it."""

import io
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, NamedTuple, NoReturn

# Room for the largest message with every character escaped.
MAX_LINE_CHARACTERS = 8 * 2**20
# The key is the first line of a JSON document that spans several lines.
_ADVICE = {
    "[": "`jq -c '.[]'` puts each element of an array on a line.",
    "{": "`jq -c .` puts each object on a line.",
}


class BadFile(Exception):
    def __init__(self, number: int, problem: str) -> None:
        super().__init__(f"line {number}: {problem.strip()}")


class Line(NamedTuple):
    number: int
    text: str

    def json(self) -> Any:
        try:
            return _DECODER.decode(self.text)
        except json.JSONDecodeError as error:
            problem = f"{error.msg.removesuffix(' at')} at character {error.colno}"
        except (ValueError, RecursionError) as error:
            problem = str(error)
        advice = _ADVICE.get(self.text, "")
        raise BadFile(self.number, f"It is not one whole JSON value: {problem}. {advice}")


class Lines:
    """The file's non-blank lines. Each iteration starts again from the first."""

    def __init__(self, file: IO[bytes]) -> None:
        # Invalid UTF-8 is kept as surrogates, so that the error can name its line.
        self._text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape")
        self._start = self._text.tell()

    def __iter__(self) -> Iterator[Line]:
        self._text.seek(self._start)
        read = partial(self._text.readline, MAX_LINE_CHARACTERS + 1)
        for number, text in enumerate(iter(read, ""), 1):
            if len(text) > MAX_LINE_CHARACTERS:
                raise BadFile(number, f"It is over {MAX_LINE_CHARACTERS:,} characters long.")
            try:
                text.encode()
            except UnicodeEncodeError:
                raise BadFile(number, "It is not UTF-8. Save the file as UTF-8.") from None
            if stripped := text.strip():
                yield Line(number, stripped)


@contextmanager
def lines_of(file: IO[bytes]) -> Iterator[Lines]:
    if file.seekable():
        yield Lines(file)
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        yield Lines(copy)


def _reject_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}")


_DECODER = json.JSONDecoder(parse_constant=_reject_constant)
