"""Detection of aliases: strings that differ from a category or column name only in whitespace, case or Unicode form."""

import re
from collections.abc import Sequence

from treelearn.io.batch_stream import normalize_name, normalize_text

# Single letters are normally case-sensitive codes, but a column that holds exactly one of these pairs is binary.
_BINARY_PAIRS = ({"y", "n"}, {"t", "f"}, {"m", "f"})
_TWO_LETTER_WORDS = {"no", "on", "up", "ok", "ja", "si", "sí"}
_NATURAL_WORD = re.compile(r"(?:^|[\W_])[^\W\d_]{3,}(?:$|[\W_])")


def infer_aliases(strings: Sequence[str], counts: Sequence[int]) -> dict[str, str]:
    """Map each string that has a more frequent variant to that variant.

    Letter case is ignored only in natural-language words, so codes such as aB and Ab, or x1 and X1, stay distinct.
    """
    variants_by_key: dict[str, list[str]] = {}
    for _, string in sorted(zip((-count for count in counts), strings, strict=True)):
        variants_by_key.setdefault(normalize_name(string), []).append(string)
    is_binary = any(variants_by_key.keys() == pair for pair in _BINARY_PAIRS)
    aliases: dict[str, str] = {}
    for key, variants in variants_by_key.items():
        if len(variants) > 1:
            is_word = _NATURAL_WORD.search(key) and (len(key) > 4 or all(map(_has_regular_case, variants)))
            ignore_case = is_binary or key in _TWO_LETTER_WORDS or is_word
            most_frequent: dict[str, str] = {}
            for variant in variants:
                aliases[variant] = most_frequent.setdefault(key if ignore_case else normalize_text(variant), variant)
    return {alias: canonical for alias, canonical in aliases.items() if alias != canonical}


def match_aliases(strings: Sequence[str], canonical_names: Sequence[str]) -> dict[str, str]:
    """Map each string that is a variant of one of `canonical_names` to that name."""
    names_by_key: dict[str, list[str]] = {}
    for name in canonical_names:
        names_by_key.setdefault(normalize_name(name), []).append(name)
    # If two canonical names differ only in letter case, all are treated as case-sensitive codes.
    is_case_sensitive = any(len(set(map(normalize_text, names))) > 1 for names in names_by_key.values())
    aliases: dict[str, str] = {}
    for string in set(strings).difference(canonical_names):
        for name in names_by_key.get(normalize_name(string), ()):
            if not is_case_sensitive or normalize_text(name) == normalize_text(string):
                aliases.setdefault(string, name)
    return aliases


def _has_regular_case(string: str) -> bool:
    return string in (string.lower(), string.upper(), string.title(), string.capitalize())
