"""Cut stored texts into words, in any script: for searching, and for describing a story."""

import re
from collections.abc import Callable
from unicodedata import category, normalize

_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u3005-\u3007\u3040-\u31ff\u3400-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]+"
)
"""Thai, Lao, Tibetan, Burmese, Khmer, Chinese, Japanese, and Korean, whose particles cling."""
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670\ufe00-\ufe0f]")
_PLAIN_LETTERS = str.maketrans(
    dict(zip("łøđðħıæœþ", ["l", "o", "d", "d", "h", "i", "ae", "oe", "th"], strict=True))
)
"""Letters that people type without their stroke, though Unicode does not take them apart."""
_ADDRESS = re.compile(r"https?://\S+")


class _Table(dict[int, str]):
    """A table for `str.translate` that works out each character when it first occurs."""

    def __init__(self, rule: Callable[[str], str]) -> None:
        self._rule = rule

    def __missing__(self, code: int) -> str:
        self[code] = self._rule(chr(code))
        return self[code]


def _lower(char: str) -> str:
    """A letter, mark or digit in lower case. Other characters part words, unless invisible."""
    kind = category(char)
    if kind[0] in "LMN" and char != "\u02bc":  # an apostrophe that Unicode calls a letter
        return char.lower()
    return "" if kind == "Cf" and char != "\u200b" else " "


def _fold(char: str) -> str:
    """The same without accents. An emoji, or a letter of an unspaced script, is a word."""
    lower = _lower(char)
    if _UNSPACED.match(lower) or (category(char) == "So" and char >= "\u2600"):
        return f" {char} "
    return _ACCENT.sub("", normalize("NFKD", lower.casefold())).translate(_PLAIN_LETTERS)


_LOWER, _FOLD = _Table(_lower), _Table(_fold)


def _normal(text: str) -> str:
    return normalize("NFKC", text.replace("™", " "))  # which would become the letters TM


def searchable(text: str) -> str:
    """A text as FTS5's `ascii` tokeniser needs it. That one folds and splits ASCII by itself."""
    return text if text.isascii() else _normal(text).translate(_FOLD)


def search_tokens(text: str) -> list[str]:
    """The words that a search sees in a text.

    >>> search_tokens("Łódź\u2019s STRAßE, 東京")
    ['lodz', 's', 'strasse', '東', '京']
    """
    return _normal(text).translate(_FOLD).split()


def words_of(text: str) -> list[str]:
    """A text's words as they can be shown. In an unspaced script, short runs of letters."""
    if "://" in text:
        text = _ADDRESS.sub(" ", text)
    if text.isascii():
        return text.translate(_LOWER).split()
    return _UNSPACED.sub(_runs, _normal(text).translate(_LOWER)).split()


def _runs(found: re.Match[str]) -> str:
    """Pairs of syllables, or fours of an alphabet's letters, which say less each."""
    letters, size = found[0], 2 if found[0] >= "\u3000" else 4
    runs = (letters[at : at + size] for at in range(max(1, len(letters) - size + 1)))
    return f" {' '.join(runs)} "


def without_outlet(title: str, source: str | None) -> str:
    """A title without the name of its source, which aggregators put after it.

    >>> without_outlet("Ferry refloated - Apple Daily", "Apple Daily")
    'Ferry refloated'
    """
    if source and title.endswith(source):
        rest = title[: -len(source)]
        if rest.endswith((" - ", " | ", " \u2013 ", " \u2014 ")):
            return rest[:-3]
    return title
