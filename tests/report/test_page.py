"""Reading the page in a real browser: the offline file and the served page behave alike."""

from functools import partial

import numpy as np
import pytest

from l3m_fast.report import content

expect = pytest.importorskip("playwright.sync_api").expect

PHONE = {"width": 360, "height": 740}
SEARCH, TITLES, ROWS = "[name=search]", ".card h3", "#members li"
START = 1_900_000_000


@pytest.fixture(params=["offline", "served"])
def show(request, opener):
    """For what depends on where the page gets its data."""
    return partial(opener, request.param)


def fits(page):
    return page.evaluate(
        "[document.documentElement, ...document.querySelectorAll('dialog, #story-scroll')]"
        ".every((box) => box.scrollWidth <= box.clientWidth)"
    )


def test_a_card_has_a_number_headline_terms_size_span_and_all_its_sources(show, records):
    ferry = [record for record in records if record["label"] == "ferry"][:4]
    ferry = [record | {"source": f"Outlet {at}"} for at, record in enumerate(ferry)]
    page = show(ferry + [record for record in records if record["label"] != "ferry"])
    page.fill(SEARCH, "petrel")
    expect(card := page.locator(".card")).to_have_count(1)
    assert card.locator("h3").inner_text() in [record["title"] for record in ferry]
    assert card.locator(".terms li").count() >= 3
    for text in "Story 0", "4 items", "4 Mar 2031, 06:10–":
        expect(card).to_contain_text(text)
    card.get_by_text("1 more").click()
    expect(card.locator(".sources span")).to_have_count(4)
    expect(page.locator("#story")).to_be_hidden()
    expect(page.locator("#left-out")).to_be_hidden()


def test_the_timeline_puts_a_later_story_further_right(show):
    days = [("ferry aground", 1), ("ferry aground", 2), ("cheese theft", 8), ("cheese theft", 9)]
    page = show([{"text": text, "time": f"2031-03-0{day}"} for text, day in days])
    expect(page.locator(".dot")).to_have_count(4)
    places = np.sort([dot.bounding_box()["x"] for dot in page.locator(".dot").all()])
    assert (places - places[0]) / np.ptp(places) == pytest.approx([0, 1 / 8, 7 / 8, 1], abs=0.01)
    expect(page.locator("#axis")).to_contain_text("Mar")


def test_search_finds_whole_words_anywhere_in_a_text_however_they_are_spelled(show):
    items = [
        {"title": "Apple’s new phone"},
        {"title": "Pineapple prices - Apple Daily", "source": "Apple Daily"},
        {"title": "Łódź meets Tromsø", "source": "Rappler"},
        {"title": "Minutes", "text": "and so on " * 100 + "zeppelin"},
        {"title": "渡轮在浓雾中搁浅"},
    ]
    page = show(items, 0.9)
    for search, found in [
        ("apple", [0]),
        ("lodz TROMSO", [2]),
        ("apple's", [0]),
        ('"phone new"', []),
        ("“new phone”", [0]),
        ("pine", []),
        ("pine*", [1]),
        ("浓雾", [4]),
        ("zeppelin", [3]),
    ]:
        page.fill(SEARCH, search)
        expect(page.locator(".card .facts:first-child")).to_contain_text(
            [f"Story {at}" for at in found]
        )
        expect(page.locator(".card")).to_have_count(len(found))
    expect(page.locator(".match")).to_contain_text("zeppelin")
    page.click(".card")
    expect(page.locator(".marked")).not_to_contain_text("zeppelin")
    page.get_by_text("Show all").click()
    expect(page.locator(".marked")).to_contain_text("zeppelin")


def test_menus_order_and_filter_the_cards_and_a_new_undated_item_is_the_latest(show):
    days = {"cheese": [0, 0, 0], "ferry": [5, 5]}
    items = [{"text": text, "time": START + 86_400 * day} for text in days for day in days[text]]
    page = show([*items, "comet"])
    for order, first in {"recent": "comet", "size": "cheese", "growth": "ferry"}.items():
        page.select_option("[name=order]", order)
        expect(page.locator(TITLES).first).to_have_text(first)
    page.select_option("[name=min_size]", "2")
    expect(page.locator(TITLES)).to_have_text(["ferry", "cheese"])


def test_a_reload_and_back_keep_the_search_and_the_menus(opener, records):
    page = opener("served", records)
    page.select_option("[name=order]", "recent")
    page.fill(SEARCH, "ferry")
    expect(page.locator(".card")).to_have_count(1)
    page.click("#to-review")
    for step in page.go_back, page.reload:
        step()
        expect(page.locator(".card")).to_have_count(1)
        expect(page.locator(SEARCH)).to_have_value("ferry")
        expect(page.locator("[name=order]")).to_have_value("recent")


def test_a_story_opens_and_closes_by_keyboard_and_survives_a_reload(opener, records):
    page = opener("served", records)
    page.keyboard.press("/")
    page.keyboard.type("brindle")
    expect(page.locator(".card")).to_have_count(1)
    address = page.url
    page.locator(".card a").press("Enter")
    expect(page.locator("#story")).to_contain_text("n41 began a story")
    page.keyboard.press("Escape")
    expect(page.locator(".card a")).to_be_focused()
    expect(page).to_have_url(address)
    page.keyboard.press("Enter")
    expect(page).not_to_have_url(address)
    page.reload()
    expect(page.locator("#story")).to_contain_text("n41 began a story")
    page.click("#close")
    expect(page).to_have_url(address)


def test_only_a_click_on_the_backdrop_closes_the_panel(opener, records):
    page, panel = opener("served", records), "#story"
    page.locator(".card").first.dblclick(delay=150)
    page.keyboard.press("Space")
    title = page.locator("#story-title").bounding_box()
    page.mouse.move(title["x"] + 200, title["y"] + 10)
    page.mouse.down()
    page.mouse.move(50, title["y"] + 10, steps=3)
    page.mouse.up()
    expect(page.locator(panel)).to_be_visible()
    page.mouse.click(50, 50)
    expect(page.locator(panel)).to_be_hidden()


def test_an_address_opens_a_story_or_an_item_or_says_why_not(show, records):
    page = show(records)
    page.goto(f"{page.home}#story=9999")
    expect(page.locator("#story")).to_contain_text("Story 9999")
    expect(page.locator("#story-missing")).to_contain_text("cannot be shown")
    page.click("#close")
    page.fill(SEARCH, "n58")
    page.get_by_text("Open the item with this id").click()
    expect(page.locator(".marked")).to_contain_text("stolen cheese turns up")


def test_items_are_in_order_of_time_and_the_tree_is_the_tree_of_links(opener):
    random = np.random.default_rng(0)
    times = START + random.permutation(150)
    vectors = random.standard_normal((150, 3)) + 6
    page = opener(
        "served",
        [{"vector": v, "time": t} for v, t in zip(vectors, times.tolist(), strict=True)],
        0.5,
    )
    page.click(".card")
    expect(page.locator(f"{ROWS} .headline")).to_have_text([f"Item {i}" for i in times.argsort()])
    page.select_option("#layout", "tree")
    expect(page.locator(".node")).to_have_count(150)
    rows = page.locator(ROWS).evaluate_all(
        """(rows) => rows.map((row) => [
            row.querySelector(".facts bdi bdi").textContent,
            ...[row, row.querySelector(".elbow, .above")].map(
                (part) => part?.style.getPropertyValue("--lane")),
        ])"""
    )
    latest_in, links = {}, {}
    for id, lane, source in rows:
        links[int(id)] = latest_in.get(source)
        latest_in[lane] = int(id)
    assert links == dict(enumerate(page.answers.link))


def test_every_part_of_a_long_chain_can_be_reached_on_a_phone(show):
    angles = np.arange(3000) / 500
    page = show(np.stack([np.cos(angles), np.sin(angles)], axis=1), 0.9)
    page.set_viewport_size(PHONE)
    page.goto(f"{page.home}#item=1500")
    expect(page.locator(".marked")).to_contain_text("1500 links to 1499")
    expect(page.locator(".marked")).to_be_in_viewport()
    page.select_option("#layout", "newest")
    expect(page.locator(ROWS).nth(1)).to_contain_text("2999 links to 2998")
    page.select_option("#layout", "tree")
    page.click("#story .more")
    expect(page.locator("#story .more")).to_have_text("Show more (2,600 left)")
    assert page.locator(".node").nth(300).bounding_box()["x"] < 40 and fits(page)


def test_a_decision_for_review_leads_to_its_item_and_gets_the_focus_back(opener, records):
    page = opener("offline", records)
    page.click("#to-review")
    link = page.locator(".doubt a[href*='at=']").nth(2)
    link.press("Enter")
    expect(page.locator(".marked .headline")).to_have_text(link.inner_text())
    page.keyboard.press("Escape")
    expect(page.locator("#story")).to_be_hidden()
    expect(link).to_be_focused()


def test_markup_stays_text_and_only_web_addresses_are_links(opener):
    markup = '</script><!-- <b>bold</b> <img src=x> &x; $data ,"id":12345678901234567890'
    urls = ["https://example.org/a?b=1&c=2", "javascript:void(0)", "data:text/html,x", "/page"]
    roles = dict.fromkeys(["source", "author", "room"], markup)
    title = "Vec<String> is x<y && $data"
    items = [
        roles | {"id": f"{markup}{at}", "url": url, "title": title} for at, url in enumerate(urls)
    ]
    page = opener("offline", items, key="room")
    page.click(".card")
    expect(page.locator(f"{ROWS} .headline")).to_have_text([title] * 4)
    expect(page.locator(f"{ROWS} .facts").first).to_contain_text(markup)
    assert page.locator("img, #members b").count() == 0
    assert [link.get_attribute("href") for link in page.locator("#members a").all()] == urls[:1]


def test_right_to_left_and_cjk_text_reads_and_fits_on_a_phone(opener):
    titles = ["جنوح عبارة في الضباب الكثيف!", "渡轮在浓雾中搁浅" * 20, "x" * 500]
    page = opener("offline", [{"title": title, "source": title} for title in titles * 2])
    page.set_viewport_size(PHONE)
    expect(headlines := page.locator(TITLES)).to_have_count(3)
    directions = headlines.evaluate_all("(all) => all.map((h) => getComputedStyle(h).direction)")
    assert sorted(directions) == ["ltr", "ltr", "rtl"] and fits(page)
    page.click(".card")
    expect(page.locator(ROWS)).to_have_count(2)
    assert fits(page)


def test_streams_keep_their_own_stories(show):
    items = [{"room": room, "text": f"ferry aground {room}"} for room in ("x", "x", "x", 0, 0)]
    page = show(items, key="room", window=100)
    expect(page.locator("#about")).to_contain_text("window of 100 items")
    page.fill("[name=key]", "0")
    expect(page.locator(".card")).to_have_count(1)
    page.click(".card")
    expect(page.locator(f"{ROWS} .headline")).to_have_text(["ferry aground 0"] * 2)


def test_an_offline_file_says_what_it_leaves_out(opener, monkeypatch):
    monkeypatch.setattr(content, "ITEMS", 10)
    monkeypatch.setattr(content, "CHARACTERS", 100)
    texts = ["ferry aground in thick fog"] * 20 + ["cheese", "comet"]
    page = opener("offline", texts, filters={"min_size": 2})
    for text in "--min-size 2", "1 of 3 stories", "leaves out 10 items", "cuts 10 long texts":
        expect(page.locator("#left-out")).to_contain_text(text)
    page.click(".card")
    expect(page.locator("#story")).to_contain_text("holds 10 of its items")
    expect(page.locator(ROWS).last).to_contain_text("cut short in this file")


def test_an_empty_state_says_so_in_light_and_dark(show):
    page, colours = show([], None), set()
    expect(page.locator("#empty")).to_be_visible()
    for scheme in "light", "dark":
        page.emulate_media(color_scheme=scheme)
        colours.add(page.evaluate("getComputedStyle(document.body).color"))
    assert len(colours) == 2
