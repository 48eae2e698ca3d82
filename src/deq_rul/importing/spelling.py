"""Numbers and missing values as they are typed."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
MISSING = (
    "",
    "-",
    "--",
    "–",
    "—",
    "?",
    ".",
    "na",
    "n/a",
    "#n/a",
    "n.a.",
    "n.a",
    "nan",
    "nat",
    "<na>",
    "null",
    "none",
    "\\n",
)
TRUTH = dict.fromkeys(("true", "yes", "on", "running", "run"), 1.0)
TRUTH |= dict.fromkeys(("false", "no", "off", "stopped", "stop", "standby", "idle", "shutdown"), 0.0)
NO_READING = (  # one word of a historian's state, such as `Bad Input` or `Pt Created`, or of a spreadsheet's error
    "bad|data|timeout|fail(ed|ure)?|error|shutdown|scan|created|configure|connect(ed)?|offline|range|invalid|missing"
    "|unavailable|inf(inity)?|div|value|ref|num"
)
# A word has no digit, or is an error code such as `#DIV/0!` or `[-11059] No Good Data`.
_WORD = r"^(\D*|[#\[].*|\pL[^\d]*\(.*\))$"


class Numbers(NamedTuple):
    values: np.ndarray  # float64, NaN where the cell is no number
    is_word: np.ndarray  # such as `No Data`. A plainly missing cell, such as `NA`, is not counted
    is_garbled: np.ndarray  # holds digits and is no number, such as `12 bar`


def parse_numbers(text: pa.Array) -> Numbers:
    try:
        nowhere = np.zeros(len(text), bool)
        return Numbers(text.cast(pa.float64()).to_numpy(zero_copy_only=False), nowhere, nowhere)
    except pa.ArrowInvalid:
        text = pc.replace_substring(pc.utf8_trim_whitespace(text.fill_null("")), "−", "-")
    grouped = pc.match_substring_regex(text, r"^[+-]?\d{1,3}((,\d{3})+\.\d+|(,\d{3}){2,})$")
    text = pc.if_else(grouped, pc.replace_substring(text, ",", ""), text)
    is_number = pc.match_substring_regex(text, NUMBER)
    values = pc.if_else(is_number, text, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    others = np.flatnonzero(~is_number.to_numpy(zero_copy_only=False))
    wordlike = pc.match_substring_regex(text.take(others), _WORD).to_numpy(zero_copy_only=False)
    missing = pc.is_in(pc.utf8_lower(text.take(others)), pa.array(MISSING, text.type)).to_numpy(zero_copy_only=False)
    is_word = np.zeros(len(text), bool)
    is_word[others] = wordlike & ~missing
    is_garbled = np.zeros(len(text), bool)
    is_garbled[others] = ~wordlike
    return Numbers(values, is_word, is_garbled)


def with_decimal_points(text: pa.Array) -> pa.Array:
    """Cells such as `1.234,5` rewritten as `1234.5`; the others as they are."""
    number = r"^\s*[+−-]?(\d*|[1-9]\d{0,2}([. \x{a0}\x{202f}]\d{3})+)(,\d+)?([eE][+-]?\d+)?\s*$"
    plain = pc.replace_substring(pc.replace_substring_regex(text, r"[. \x{a0}\x{202f}]", ""), ",", ".")
    return pc.if_else(pc.match_substring_regex(text, number), plain, text)
