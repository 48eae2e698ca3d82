"""Column names: matching them however they are typed, and what they suggest."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from deq_rul.errors import InputError

_THING = (
    "(unit|engine|machine|asset|equipment|device|pump|cell|battery|bearing|motor|turbine|vehicle"
    "|component|filter|compressor|serial|esn)"
)
_TAG = "(id|no|nr|num|number|name|serial|tag|code)"
_CLOCK = "(cycles?|time|timestamp|datetime|date|hours?|hrs|days?|weeks?|months?|age|timestep|runtime|odometer)"
_MEASURE = "(cycles?|hours?|hrs?|h|days?|d|weeks?|months?|minutes?|min|seconds?|secs?|s|ms|km|miles|utc)"
_USE = "(operating|operation|op|run|running|service|flight|elapsed|total|engine|machine|reading|unix|epoch)"

# Each pattern is matched against the whole of a name's `key`.
UNIT = re.compile(f"{_THING}{_TAG}*|id|sn")
TIME = re.compile(f"{_USE}?{_CLOCK}((in)?{_MEASURE}|no|nr|num|number|index|count|id)?")
LABEL = re.compile(f"(true|actual)?(rul|ttf|remaining(useful)?life|(time|{_MEASURE})tofailure){_MEASURE}?")
CONDITION = re.compile(r"(op|operating|operation|operational)?(settings?|cond|conditions?|regime|mode)\d*")
EVENT = re.compile("(is|has)?(event|fail|failed|failure|broken|dead|(right)?censored|censor)(flag|observed)?")
SURVIVAL = re.compile(
    "(is|was|still)?((right)?censor(ed|ing)?|suspended|suspension|running|alive|active|healthy|survived"
    "|inservice|working|ok|not?fail(ed|ure))(flag)?"
)
METER = re.compile(f"{_USE}*(hours?|hrs|hourmeter|meter|smu|time|age|odometer|mileage)(meter|{_MEASURE})?")
INSTALLED = re.compile("(date)?(of)?(install(ed|ation)?|commission(ed|ing)?|inservice)(date|on|at|since)?")
RUNNING_FLAG = re.compile(f"(is|{_THING})?(run|running|on|online|operating|status|state)(flag|status|state)?")
TAG = re.compile("(tag|sensor|signal|variable|parameter|metric|measurement|measure|channel|point)(name|id)?|name")
VALUE = re.compile("(tag|sensor)?(value|val|reading|measurement|result)")
QUALITY = re.compile("(opc|data)?quality(code|flag)?")
FAILURE_WORD = "fail(s|ed|ures?)?"  # for `has_word`
UNNAMED = re.compile(r"(unnamed\d*|index|level0|indexlevel\d+)?")


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return tuple(re.findall(r"[^\W_]+", spaced.casefold()))


def key(name: str) -> str:
    """The name without its letter case, spacing and punctuation."""
    return "".join(words(name))


def matching(pattern: re.Pattern[str], names: Iterable[str]) -> list[str]:
    return [name for name in names if pattern.fullmatch(key(name))]


def has_word(pattern: str, name: str) -> bool:
    """Whether one of the name's words is wholly matched by `pattern`."""
    return any(re.fullmatch(pattern, word) for word in words(name))


def is_identifier(name: str) -> bool:
    """Whether the name reads like `pump`, `Data_No` or `site id`."""
    tagged = re.fullmatch(_TAG, "".join(words(name)[-1:])) and not TIME.fullmatch(key(name))
    return bool(tagged or UNIT.fullmatch(key(name)))


def find(name: str | None, names: Iterable[str]) -> str | None:
    """The one of `names` that is `name`, exactly or else regardless of case and spacing."""
    if name is None or name in names:
        return name
    alike = [other for other in names if key(other) == key(name)]
    if len(alike) > 1:
        raise InputError(f"Columns {listed(alike)} could each be '{name}'. Rename or remove all but one.")
    return alike[0] if alike else None


def listed(names: Iterable[str], most: int = 30) -> str:
    quoted = [f"'{name}'" for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")
