"""An error's cause: its headline, without the details that differ from message to message.

Errors that have the same cause can be counted, and redriven, together. A cause is computed when it
is read and never stored, so these rules can improve from one release to the next.
"""

import functools
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import dropwhile, islice, takewhile

PYTHON_TRACEBACK = "Traceback (most recent call last):"
MASK = "<*>"
MAX_CAUSE_CHARACTERS = 300

_HEADLINE_LINES = 3
# This bounds the time that the regular expressions can take.
_MAX_HEADLINE_CHARACTERS = 600
_JAVA_CAUSE = "Caused by: "
# How the library starts each exception that led to the one that it reports.
_PYTHON_CAUSE = "Caused by "
_EXCEPTION_GROUP = re.compile(r".* \(\d+ sub-exceptions?\)")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")

_STACK_START = re.compile(
    rf'\s+at |\s+File "|\s+from \S+:\d|#\d+ |goroutine \d|Stack trace:|{_JAVA_CAUSE}'
    rf"|{re.escape(PYTHON_TRACEBACK)}"
)
_JAVA_THREAD = re.compile(r'^Exception in thread "[^"]*" ')

_DAY = "Mon|Tue|Wed|Thu|Fri|Sat|Sun"
_MONTH = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
# Thai, Chinese, Japanese and Korean put no space between an id and the words around it.
_LETTER = r"[^\W\u0e00-\u0e7f\u2e80-\ud7ff]"
_ADDRESS_LETTER = rf"(?:{_LETTER}|[.+-])"
_QUOTED = r"""(?:'[^']*'|"[^"]*")"""

# Numbers that say what went wrong, and names that happen to contain a digit.
_KEPT = (
    r"\b(?i:status(?:[ _]?code)?|HTTP(?:/[\d.]+)?(?: error)?|response code|responded with|returned)"
    r"""["':= (]{1,4}[1-5]\d\d\b(?![.,]\d| (?:rows|items|results|bytes))""",
    r"\b[45]\d\d(?= (?:Client Error|Server Error|Bad |Unauthorized|Forbidden|Not Found|Conflict"
    r"|Unprocessable|Too Many Requests|Internal Server|Service Unavailable|Gateway Time))",
    r"(?<=error occurred \()\d{3}(?=\))",
    r"\b(?i:errno|winerror|sqlstate|error code|exit (?:code|status)|signal)[:= \[]{1,3}-?\w{1,5}\b",
    r"\b(?:ORA|SQL|ERR)-\d{4,5}\b",
    r"\b[A-Za-z_][\w.$]{0,200}(?:Error|Exception)\b",
    r"(?i:\b(?:utf-?(?:8|16|32)|latin-?1|base64|sha-?(?:1|256|512)|md5|s3|ec2|ipv[46]|oauth2"
    r"|x509|u?int(?:8|16|32|64)|float(?:32|64)|boto3|urllib3|psycopg2|sqlite3)\b(?!-))",
)
# Details that the rule for words would miss, or would mask only in part.
_MASKED = (
    r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b",
    rf"(?<!{_ADDRESS_LETTER}){_ADDRESS_LETTER}+@(?:{_LETTER}|-)+(?:\.(?:{_LETTER}|-)+)+",
    rf"\b(?:(?:{_DAY}),? )?(?:\d\d? (?:{_MONTH})[a-z]*|(?:{_MONTH})[a-z]* +\d\d?)\b",
    r"(?<![\w:])(?=[0-9a-f:]*\d)(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{1,4}\b",
    r"(?<![\w+/])[A-Za-z0-9+/]{20,}={1,2}(?![\w'\"])",
    r"(?<=/tmp/)[^\s'\":]+",
    r"(?<=\w\?)[\w%.-]+=[^\s'\")]*",
    # A parser or a database quotes the value that it rejected.
    r"(?<=\)=\()[^)]*",
    r"(?<=input_value=).*?(?=, input_type=)",
    r"(?<=Failing row contains ).*",
    rf"(?:(?<=with base 10: )|(?<=to float: )|(?<=input string: )|(?<=Duplicate entry )"
    rf"|(?<=isoformat string: )|(?<=time data )|(?<=Unexpected token )|(?<=from String ))"
    rf"{_QUOTED}",
    r'(?:\.\.\.)?".*"(?:\.\.\.)?(?= is not valid JSON)',
)
# This takes 10 ms to compile, so that is left to its first use and not done at every cold start.
_PARTS = (
    rf"(?P<kept>{'|'.join(_KEPT)})|(?P<masked>{'|'.join(_MASKED)})"
    rf"|(?P<word>{_LETTER}+(?:-+{_LETTER}+)*)"
)
# What an id's readable part looks like, as in `cus_9s6XKzkNRiz8i3` or `order-1042`.
_ID_PREFIX = re.compile(r"(?:(?![a-f]{4,}[-_])[a-z]+[-_])+|")
_HEX_LETTERS = re.compile(r"[a-f]{8,}|[A-F]{8,}")
_MIN_RANDOM_LETTERS = 12
_SHORTEST_MEAN_HUMP = 2.7
_HUMP = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_UNSPEAKABLE = re.compile(
    r"^(?!Db$|Ms$)[^AEIOUYaeiouy][^A-Zaeiouy]$|(?<![A-Z])[^A-Zaeiouy]{5}|q[^ul]|[A-Z]{6}"
)
_ESCAPED_MASK = re.escape(MASK)
_RUN_OF_MASKS = re.compile(
    rf"(?:(?<![\w>])-)?{_ESCAPED_MASK}(?:[-+.,:/ '\"]{{0,4}}{_ESCAPED_MASK})*"
)


@functools.lru_cache(maxsize=256)
def cause_of(error: str) -> str:
    """One line, in which `MASK` stands for each id, number, address or time."""
    headline = " ".join(_headline(error).split())[:_MAX_HEADLINE_CHARACTERS]
    cause = _RUN_OF_MASKS.sub(MASK, re.sub(_PARTS, _mask_detail, headline))
    return cause[:MAX_CAUSE_CHARACTERS]


def _headline(error: str) -> str:
    """The lines that name the error, without its stack."""
    lines = _COLOUR_CODE.sub("", _unwrapped(error.strip())).splitlines()
    if lines and lines[0] == PYTHON_TRACEBACK:
        last_start = len(lines) - lines[::-1].index(PYTHON_TRACEBACK)
        lines = list(dropwhile(lambda line: line.startswith(" "), lines[last_start:])) or lines
    headline = _JAVA_THREAD.sub("", _first_paragraph(lines))
    # An exception group's own text is the same whatever has failed inside it.
    if _EXCEPTION_GROUP.fullmatch(headline):
        for index, line in enumerate(lines):
            if line.startswith(_PYTHON_CAUSE) and not _EXCEPTION_GROUP.fullmatch(line):
                return _first_paragraph(lines[index:]).removeprefix(_PYTHON_CAUSE)
    # Java wraps exceptions, and the innermost one tells two failures of one call apart.
    inner = [line for line in lines[1:] if line.startswith(_JAVA_CAUSE)]
    if inner and inner[-1].removeprefix(_JAVA_CAUSE) not in headline:
        return f"{headline[: _MAX_HEADLINE_CHARACTERS // 4]} {inner[-1]}"
    return headline


def _first_paragraph(lines: Iterable[str]) -> str:
    first, *others = list(islice(lines, _HEADLINE_LINES)) or [""]
    continued = takewhile(lambda line: line.strip() and not _STACK_START.match(line), others)
    return " ".join([first, *continued])


def _unwrapped(error: str) -> str:
    """Lambda reports a function's error as a JSON object."""
    if error.startswith("{"):
        with suppress(ValueError, RecursionError, KeyError):
            report = json.loads(error)
            text = f"{report.get('errorType', 'Error')}: {report['errorMessage']}"
            # JSON can spell half of a surrogate pair, which no response could then encode.
            return text.encode(errors="replace").decode()
    return error


def _mask_detail(part: re.Match[str]) -> str:
    text = part[0]
    if part.lastgroup != "word":
        return text if part.lastgroup == "kept" else MASK
    prefix = match[0] if (match := _ID_PREFIX.match(text)) else ""
    return prefix + MASK if _is_id(text.removeprefix(prefix), has_prefix=bool(prefix)) else text


def _is_id(word: str, *, has_prefix: bool) -> bool:
    if any(map(str.isdigit, word)) or _HEX_LETTERS.fullmatch(word):
        return True
    if len(word) < _MIN_RANDOM_LETTERS or not word.isalpha() or word.islower() or word.isupper():
        return False
    # A random id may happen to have no digit. Unlike a name in camel case, it cannot be spoken.
    humps = _HUMP.findall(word)
    is_choppy = len(word) < _SHORTEST_MEAN_HUMP * len(humps)
    return has_prefix or is_choppy or any(map(_UNSPEAKABLE.search, humps))
