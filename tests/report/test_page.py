"""The page in a real browser."""

from collections import Counter

import numpy as np
import pytest

from l3m_fast.report import content, render

pytest.importorskip("playwright")
from playwright.sync_api import expect

from tests.report.browser import CHROMIUM, chromium

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, state_of):
    """Opens the report of some items. No page may raise, break its policy or fetch anything."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("file:") or faults.append(request))

    def open_report(*arguments, **settings):
        path, page.answers = state_of(*arguments, **settings)
        path.with_suffix(".html").write_text(render(path), "utf-8")
        page.goto(path.with_suffix(".html").as_uri())
        return page

    yield open_report
    page.close()
    assert not faults


def fits(page):
    return page.evaluate(
        "[document.documentElement, document.querySelector('dialog')]"
        ".every((box) => box.scrollWidth <= box.clientWidth)"
    )


def test_a_card_has_a_headline_terms_size_sources_and_span(show, records):
    ferry = [record for record in records if record["label"] == "ferry"][:3]
    page = show([record for record in records if record["label"] != "ferry" or record in ferry])
    page.fill("#search", "petrel")
    card = page.locator(".card").first
    assert card.locator("h3").inner_text() in [record["title"] for record in ferry]
    assert card.locator(".terms li").count() >= 3
    for text in "3 items", "4 Mar 2031, 06:10–10:40", "Tarnwick Courier", "1 more":
        expect(card).to_contain_text(text)
    expect(page.locator("#left-out")).to_be_hidden()


def test_the_timeline_puts_a_later_story_further_right(show):
    days = [("ferry aground", 1), ("ferry aground", 2), ("cheese theft", 8), ("cheese theft", 9)]
    page = show([{"text": text, "time": f"2031-03-0{day}"} for text, day in days])
    dots = [dot.bounding_box() for dot in page.locator(".dot").all()]
    places = np.array([dot["x"] - dots[0]["x"] for dot in dots])
    assert places / places[-1] == pytest.approx([0, 1 / 8, 7 / 8, 1], abs=0.01)
    expect(page.locator(".axis")).to_contain_text("Mar")


def test_search_ignores_case_and_accents_and_marks_the_item(show, records):
    page = show(records)
    page.fill("#search", "FARMÉR smell")
    expect(page.locator("#found")).to_contain_text("1 of ")
    expect(page.locator(".match")).to_contain_text("stolen cheese turns up")
    page.click(".card")
    expect(page.locator(".marked")).to_contain_text("n58")
    page.go_back()
    page.fill("#search", "zeppelin")
    expect(page.locator("#cards")).to_contain_text("No story on this page matches")


def test_sorting_orders_the_cards(show):
    texts = ["ferry", "cheese", "cheese", "cheese", "ferry", "comet"]
    page = show([{"text": text, "time": 1e9 + at} for at, text in enumerate(texts)])
    for order, expected in {
        "latest": "comet ferry cheese",
        "earliest": "ferry cheese comet",
        "size": "cheese ferry comet",
    }.items():
        page.select_option("#sort", order)
        expect(page.locator(".card h3")).to_have_text(expected.split())


def test_a_story_opens_and_closes_by_keyboard_and_survives_a_reload(show, records):
    page = show(records)
    address = page.url
    page.keyboard.press("/")
    page.keyboard.type("brindle")
    for key in "Tab", "Tab", "Enter":
        page.keyboard.press(key)
    expect(page.locator("dialog")).to_contain_text("n41 began the story")
    page.keyboard.press("Escape")
    expect(page.locator(".card a")).to_be_focused()
    expect(page).to_have_url(address)
    page.keyboard.press("Enter")
    expect(page).not_to_have_url(address)
    page.reload()
    expect(page.locator("dialog")).to_contain_text("n41 began the story")
    page.click("dialog form button")
    expect(page).to_have_url(address)


def test_the_drawn_tree_is_the_tree_of_links(show):
    walk = np.random.default_rng(0).standard_normal((150, 3)) + 3
    page = show(walk, 0.5)
    page.click(".card")
    rows = page.locator(".tree li").evaluate_all(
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
    assert len(links) == max(Counter(page.answers.cluster.tolist()).values()) > 100
    assert links == {id: page.answers.link[id] for id in links}


def test_a_chain_thousands_deep_runs_straight_down_a_phone(show):
    angles = np.arange(3000) / 500
    page = show(np.stack([np.cos(angles), np.sin(angles)], axis=1), 0.9)
    page.set_viewport_size(PHONE)
    expect(page.locator(".card h3")).to_have_text("Story 0")
    page.fill("#search", "1500")
    page.click(".card")
    expect(page.locator(".marked")).to_contain_text("1500 links to 1499")
    expect(page.locator(".marked")).to_be_in_viewport()
    assert page.locator(".marked .node").bounding_box()["x"] < 40
    page.click("dialog .more")
    expect(page.locator("dialog .more")).to_have_text("Show more (1,100 left)")


def test_a_decision_for_review_leads_to_its_item(show, records):
    page = show(records)
    link = page.locator(".doubt a").first
    link.click()
    expect(page.locator(".marked .headline")).to_have_text(link.inner_text())


def test_markup_stays_text_and_only_web_addresses_are_links(show):
    markup = "</script><!-- <b>bold</b> <img src=x> &amp; $data"
    urls = ["https://example.org/a?b=1&c=2", "javascript:void(0)", "data:text/html,x", "/page"]
    roles = dict.fromkeys(["title", "text", "source", "author", "room"], markup)
    items = [roles | {"id": f"{markup}{at}", "url": url} for at, url in enumerate(urls)]
    page = show(items, key="room")
    page.click(".card")
    expect(page.locator(".tree .headline")).to_have_text([markup] * 4)
    assert page.locator("img, .tree b").count() == 0
    assert [link.get_attribute("href") for link in page.locator(".tree a").all()] == urls[:1]


def test_right_to_left_and_cjk_text_reads_and_fits_on_a_phone(show):
    titles = ["جنوح عبارة في الضباب الكثيف!", "渡轮在浓雾中搁浅" * 20, "x" * 500]
    page = show([{"title": title, "source": title} for title in titles * 2])
    page.set_viewport_size(PHONE)
    headlines = page.locator(".card h3")
    directions = headlines.evaluate_all("(all) => all.map((h) => getComputedStyle(h).direction)")
    assert directions == ["rtl", "ltr", "ltr"] and fits(page)
    page.fill("#search", "浓雾")
    expect(headlines).to_have_text([titles[1]])
    page.click(".card")
    expect(page.locator(".tree li")).to_have_count(2)
    assert fits(page)


def test_streams_keep_their_own_stories(show):
    items = [{"room": room, "text": f"ferry aground {room}"} for room in ("x", "x", "x", 0, 0)]
    page = show(items, key="room", window=100)
    expect(page.locator("#about")).to_contain_text("window of 100 items")
    page.select_option("#key", "0")
    page.click(".card")
    expect(page.locator(".tree .headline")).to_have_text(["ferry aground 0"] * 2)


def test_it_says_what_it_leaves_out(show, monkeypatch):
    for name, limit in {"ITEMS": 10, "LARGEST": 1, "LATEST": 1, "DOUBTS": 0}.items():
        monkeypatch.setattr(content, name, limit)
    page = show(np.eye(6)[[0] * 20 + [1, 2, 3, 4, 5]], 0.5)
    expect(page.locator("#left-out")).to_contain_text("2 of 6 stories")
    expect(page.locator("#left-out")).to_contain_text("leaves out 15 of 25 items")
    page.click(".card")
    expect(page.locator("dialog")).to_contain_text("Showing 9 of 20 items")
    expect(page.locator("dialog")).to_contain_text("18 links to 17 (not shown)")


def test_an_empty_state_says_so_in_light_and_dark(show):
    page, colours = show([], None), set()
    expect(page.locator("#empty")).to_be_visible()
    for scheme in "light", "dark":
        page.emulate_media(color_scheme=scheme)
        colours.add(page.evaluate("getComputedStyle(document.body).color"))
    assert len(colours) == 2
