"""Headlines, and the list of what to review."""

from l3m_fast import Clusterer, Model

FERRY = [
    f"ferry Petrel aground Skelder rescue {word}" for word in ("abc", "bcd", "cde", "def", "efg")
]
VOTE = [f"council budget vote library closure {word}" for word in ("ghi", "hij", "ijk", "jkl")]
OTHERS = ["bakery wins prize", "fog closes airport", "choir tours abroad", "otters return"]


def feed_of(texts, threshold):
    feed = Clusterer(Model.threshold(threshold), state=":memory:")
    feed.add_many(texts)
    return feed


def test_the_headline_is_of_the_majority_not_of_a_few_that_are_alike():
    trailer = "Watch the new Night Harbour film trailer starring Jon Varek and Mia Sollis"
    arrests = [f"Jon Varek arrested, police say at {hour}:00" for hour in range(10, 20)]
    feed = feed_of([*OTHERS, *[trailer] * 4, *arrests], 0.03)
    story = feed.stored.clusters()[0]
    assert (story.size, story.headline in arrests) == (14, True)


def test_a_join_that_tied_two_stories_together_comes_first_and_can_be_undone():
    feed = feed_of([*OTHERS, *FERRY, f"{VOTE[0]} Skelder Petrel", *VOTE], 0.1)
    first = feed.stored.review()[0]
    assert (first.kind, first.story.size, first.other) == ("join", 10, None)
    assert first.items == [9, 10, 11, 12, 13]
    feed.move(first.items)
    assert [story.size for story in feed.stored.clusters(limit=2)] == [5, 5]
    assert not [doubt for doubt in feed.stored.review() if doubt.doubt > 0.5]


def test_stories_that_look_alike_come_first_until_they_are_merged():
    halves = [
        f"{text} harbour crew {side}" for side in ("north bay", "south cape") for text in FERRY
    ]
    feed = feed_of([*OTHERS, *VOTE], 0.1)
    feed.add_many(halves[:5])
    feed.reconfigure(model=Model.threshold(0.99))
    feed.merge(*feed.add_many(halves[5:]).cluster.tolist())
    first = feed.stored.review()[0]
    assert (first.kind, first.story.size, first.other.size) == ("alike", 5, 5)
    feed.merge(first.story.id, first.other.id)
    assert "alike" not in [doubt.kind for doubt in feed.stored.review()]
