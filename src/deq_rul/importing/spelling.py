"""Numbers and missing values as they are typed."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
MISSING = (
    *("", "-", "--", "–", "—", "?", ".", "na", "n/a", "n.a.", "nan", "-nan", "nat", "<na>", "null", "none"),
    *("missing", "\\n", "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"),
    *("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?"),
)


def parse_numbers(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Float64 values, NaN where there is none, and which cells are neither a number nor missing."""
    try:
        return text.cast(pa.float64()).to_numpy(zero_copy_only=False), np.zeros(len(text), bool)
    except pa.ArrowInvalid:
        text = pc.replace_substring(pc.utf8_trim_whitespace(text.fill_null("")), "−", "-")
    grouped = pc.match_substring_regex(text, r"^[+-]?\d{1,3}(,\d{3})+\.\d+$")
    text = pc.if_else(grouped, pc.replace_substring(text, ",", ""), text)
    good = pc.match_substring_regex(text, NUMBER)
    bad = pc.invert(pc.or_(good, pc.is_in(pc.utf8_lower(text), pa.array(MISSING, text.type))))
    values = pc.if_else(good, text, None).cast(pa.float64())
    return values.to_numpy(zero_copy_only=False), bad.to_numpy(zero_copy_only=False)


def with_decimal_points(text: pa.Array) -> pa.Array:
    """Cells such as `1.234,5` rewritten as `1234.5`; the others as they are."""
    number = r"^\s*[+−-]?(\d*|[1-9]\d{0,2}([. \x{a0}\x{202f}]\d{3})+)(,\d+)?([eE][+-]?\d+)?\s*$"
    plain = pc.replace_substring(pc.replace_substring_regex(text, r"[. \x{a0}\x{202f}]", ""), ",", ".")
    return pc.if_else(pc.match_substring_regex(text, number), plain, text)
