"""One class that people typed in several ways."""

import unicodedata
from collections import Counter
from collections.abc import Collection


def _key(word: str) -> str:
    plain = unicodedata.normalize("NFKC", word)
    return plain if len(plain) == 1 else plain.casefold().removesuffix(".")  # "a" and "A" may well be two classes


def usual_spellings(rows: Counter[str], listed: Collection[str]) -> dict[str, str]:
    """For each rarer spelling of a word, the commonest. Spellings that are both `listed` stay apart."""
    commonest: dict[str, str] = {}
    respelt = {}
    for word, _ in rows.most_common():
        usual = commonest.setdefault(_key(word), word)
        if word != usual and not (word in listed and usual in listed):
            respelt[word] = usual
    return respelt
