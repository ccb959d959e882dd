"""A text without what stands around its subject, for an encoder to read."""

from collections.abc import Iterable

from l3m_fast.engine.pipeline import new_core
from l3m_fast.engine.text.prose import find_subject


class _Owner:
    """The engine's working space lasts as long as this."""


def subjects(texts: Iterable[Iterable[str | None]]) -> list[str]:
    """Each text's fields, without greetings, signatures, quoted mail and headings, as one string.

    A text that has nothing else is kept whole.
    """
    owner = _Owner()
    core, found = new_core(owner), []
    core.scratch.resize(1)
    for fields in texts:
        cells = [field.replace("\0", " ") for field in fields if field]
        data = "\0".join(["", *cells, ""]).encode()
        find_subject(core, data)
        lines = core.scratch[0].ends.view()[2:].reshape(-1, 2).tolist()
        found.append(" ".join([data[start:stop].decode() for start, stop in lines] or cells))
    return found
