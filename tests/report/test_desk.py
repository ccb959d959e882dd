"""Working at the served page in a real browser: live updates and corrections."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect

ROWS = "#members li"
TEXTS = ["ferry aground", "ferry aground in fog", "ferry aground again", "cheese stolen", "comet"]
WORDS = [
    first + second for first in ("ab", "cd", "ef", "gh", "ij", "kl") for second in "mnopqrstuv"
]


def open_story(page, id, *tick):
    page.goto(f"{page.home}#story={id}")
    for item in tick:
        page.get_by_label(f"Select item {item}", exact=True).check()


def stories(page, ids):
    return [page.feed.stored.item(id).story for id in ids]


def test_it_opens_on_what_is_growing_and_follows_the_feed(opener):
    old = [{"text": "ferry aground", "time": "2031-01-01"}] * 5
    page = opener("served", [*old, {"text": "cheese stolen", "time": "2031-03-01"}])
    expect(page.locator(".card h3")).to_have_text(["cheese stolen", "ferry aground"])
    page.feed.add_many([{"text": "comet", "time": "2031-03-01"}] * 2)
    expect(page.locator(".card h3").first).to_have_text("comet", timeout=10_000)
    page.select_option("[name=since]", "7d")
    expect(page.locator(".card h3")).to_have_text(["comet", "cheese stolen"])


def test_an_update_moves_nothing_under_a_reader_who_has_scrolled(opener):
    page = opener("served", WORDS, 0.5)
    page.click("#stories .more")
    expect(page.locator(".card")).to_have_count(48)
    card = page.locator(".card", has_text=WORDS[20])
    card.locator("a").focus()
    place = card.bounding_box()
    page.feed.add_many([WORDS[20]] * 3)
    expect(card).to_contain_text("4 items", timeout=10_000)
    expect(card.locator("a")).to_be_focused()
    assert card.bounding_box()["y"] == pytest.approx(place["y"], abs=1)
    page.click("#update")
    expect(page.locator(".card").first).to_contain_text(WORDS[20])
    page.click("#stories .more")
    expect(page.locator(".card")).to_have_count(len(WORDS))


def test_an_open_story_grows_and_keeps_its_ticks_and_selection(opener):
    page = opener("served", TEXTS)
    open_story(page, 0, 1)
    page.locator(f"{ROWS} .headline").first.select_text()
    page.feed.add("ferry aground still")
    expect(page.locator(ROWS)).to_have_count(4, timeout=10_000)
    expect(page.get_by_label("Select item 1")).to_be_checked()
    assert page.evaluate("getSelection().toString()").strip() == TEXTS[0]


def test_a_reviewer_merges_with_a_story_found_by_search(opener):
    page = opener("served", TEXTS)
    open_story(page, 1)
    page.click("#merge")
    page.fill("#ask [type=search]", "ferry")
    page.locator(".options label", has_text="Story 0").click()
    page.click("#confirm")
    expect(page.locator(ROWS)).to_have_count(4)
    expect(page.locator("#story-head")).to_contain_text("Merged into it: story 1")
    expect(page.locator(".card")).to_have_count(2)
    assert page.feed.story(1) == 0


def test_a_reviewer_moves_by_number_and_splits_on_a_phone(opener):
    page = opener("served", [*TEXTS, "ferry aground still"])
    page.set_viewport_size({"width": 360, "height": 740})
    open_story(page, 0, 0)
    page.click("#move")
    page.fill("#ask [type=search]", "2")
    page.locator(".options label", has_text="Story 2").click()
    page.click("#confirm")
    expect(page.locator(ROWS)).to_have_count(3)
    open_story(page, 0, 1, 2)
    page.click("#split")
    expect(page.locator(ROWS)).to_have_count(1)
    assert stories(page, range(6)) == [2, 3, 3, 1, 2, 0]
    page.click("#message a")
    expect(page.locator("#story-name")).to_contain_text("Story 3")


def test_forgetting_asks_first_and_takes_the_very_item_that_was_ticked(opener):
    ids = [2**62, 2**62 + 1, "https://example.org/a?b#c"]
    page = opener("served", [{"id": id, "text": "ferry aground"} for id in ids])
    open_story(page, 0, *ids[1:])
    page.click("#forget")
    page.keyboard.press("Escape")
    assert page.feed.stored.totals().items == 3
    page.click("#forget")
    page.click("#confirm")
    expect(page.locator(ROWS)).to_have_count(1)
    assert [item.id for item in page.feed.stored.members(0)] == ids[:1]


def test_the_review_list_mends_a_decision_and_keeps_the_keyboard(opener, records):
    page = opener("served", records)
    doubt = page.feed.stored.review(1)[0]
    page.click("#to-review")
    page.locator(".doubt button").first.press("Enter")
    if doubt.kind == "alike":
        page.locator("#confirm").press("Enter")
    expect(page.locator("#message")).to_contain_text("Merged" if doubt.kind == "alike" else "Moved")
    if doubt.kind == "alike":
        assert page.feed.story(doubt.story.id) == page.feed.story(doubt.other.id)
    else:
        assert doubt.story.id not in stories(page, doubt.items)
    expect(page.locator(".doubt button").first).to_be_focused()


def test_a_doubt_that_looks_right_stays_dismissed(opener, records):
    page = opener("served", records)
    page.click("#to-review")
    second = page.locator(".doubt").nth(1).text_content()
    page.get_by_text("Looks right").first.dblclick()
    expect(page.locator(".doubt").first).to_have_text(second)
    page.reload()
    expect(page.locator(".doubt").first).to_have_text(second)


def test_the_items_that_a_search_finds_split_off_together_even_if_their_ids_came_again(opener):
    texts = [*TEXTS[:2], "fog: ferry aground", "cheese stolen", "comet", "rain"]
    page = opener("served", [{"id": at % 3, "text": text} for at, text in enumerate(texts)])
    open_story(page, 0)
    page.fill("#find", "fog")
    expect(page.locator(ROWS)).to_have_count(2)
    page.click("#tick-all")
    page.click("#split")
    expect(page.locator("#message")).to_contain_text("Moved 2 items to story 4")
    assert [item.text for item in page.feed.stored.members(4)] == texts[1:3]
    page.get_by_text("Move back").click()
    expect(page.locator(ROWS)).to_have_count(2)
    assert page.feed.stored.cluster(0).size == 3


def test_a_failed_correction_and_a_lost_service_are_told(opener):
    page = opener("served", TEXTS)
    open_story(page, 0, 1)
    page.feed.forget([1])
    page.click("#split")
    expect(page.locator("#message")).to_contain_text("That failed")
    page.context.set_offline(True)
    expect(page.locator("#status")).to_contain_text("Not up to date", timeout=10_000)
    page.context.set_offline(False)
    expect(page.locator("#status")).to_have_text("Live", timeout=10_000)


@pytest.mark.parametrize("kind", ["read-only", "offline"])
def test_a_page_that_cannot_correct_does_not_offer_to(opener, records, kind):
    page = opener(kind, records)
    page.click("#to-review")
    page.locator(".doubt a").first.click()
    expect(page.locator(ROWS).first).to_be_visible()
    expect(page.locator("#actions")).to_be_hidden()
    assert page.locator(".doubt button, .tick-box").count() == 0
