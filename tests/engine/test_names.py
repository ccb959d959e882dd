"""Who a message is taken to name."""

import pytest

from l3m_fast import Clusterer, Model


def links(lines, **options):
    """Each line's link under a model that joins only the latest line of whoever is named."""
    signals = [{"kind": "names", "weights": [2.0], **options}]
    model = Model.from_dict({"format": 1, "bias": -1.0, "signals": signals})
    return Clusterer(model).add_many([{"author": a, "text": t} for a, t in lines]).link


@pytest.mark.parametrize(
    ("author", "text"),
    [
        ("Ana_", "ana, look"),
        ("Ana Lopez", "thanks @Ana Lopez!"),
        ("U123", "<@U123> look"),
        ("U123", "look <@U123|ana>"),
    ],
)
def test_a_name_is_found_however_it_is_written(author, text):
    assert links([(author, "hello"), ("bo", "hello"), ("cy", text)]) == [None, None, 0]


def test_carry_keeps_the_partner_last_named_or_named_by():
    lines = [("ana", "help"), ("bo", "ana: sure"), ("cy", "hi"), ("bo", "try it"), ("ana", "ok")]
    assert links(lines) == [None, 0, None, None, None]
    assert links(lines, carry=True) == [None, 0, None, 0, 3]
