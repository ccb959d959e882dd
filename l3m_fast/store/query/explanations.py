"""Why an item went where it did."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from l3m_fast.history.reasons import Share
from l3m_fast.store.pages import Item


class Candidate(NamedTuple):
    cluster: int
    score: float
    """By the model's rule: of the best link, of the join scorer, a sum, or a share of the mass."""
    link: Item | None
    """The best link into it; None if that has been pruned."""


@dataclass(frozen=True)
class Explanation:
    """A decision as it was made."""

    item: Item
    rule: str
    copy: bool
    """It joined outright, as a copy of its link."""
    link: Item | None
    """The link taken or, for a new cluster, the nearest one refused. None if pruned, or none."""
    score: float | None
    """Of that link: the sum of the shares."""
    signals: list[Share]
    terms: list[tuple[str, float]]
    """The terms shared with the link, and what each added to their cosine; largest first."""
    cluster_score: float | None
    """The chosen cluster's, on the scale of `runners_up`."""
    needed: float | None
    """What a cluster's score had to beat; None where scores are shares of the mass."""
    runners_up: list[Candidate]

    def to_dict(self) -> dict[str, Any]:
        """As plain JSON values."""
        return {name: _plain(value) for name, value in vars(self).items()}


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {name: _plain(part) for name, part in value._asdict().items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value
