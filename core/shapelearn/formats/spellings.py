"""Unify the spellings of a value that differ only in case, spacing or a final full stop."""

import re
from collections import Counter
from collections.abc import Iterable
from unicodedata import normalize

# Case distinguishes the alleles of a genotype: AA, Aa and aa, or AaBb, or A/a.
_GENOTYPE = re.compile(r"(?:([a-z])/?\1[ ;]?)+", re.IGNORECASE)


def get_spelling_key(text: str) -> str:
    return " ".join(normalize("NFKC", text).casefold().split()).removesuffix(".")


def unify_spellings(values: Iterable[str]) -> dict[str, str]:
    """Map each of `values` to its most frequent spelling, or to the first of those that tie."""
    counts = Counter(values)
    keys = {value: value if _GENOTYPE.fullmatch(value) else get_spelling_key(value) for value in counts}
    spellings: dict[str, str] = {}
    for value, _ in counts.most_common():
        spellings.setdefault(keys[value], value)
    return {value: spellings[key] for value, key in keys.items()}
