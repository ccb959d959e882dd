"""The `tickets` presets, on a made-up help desk."""

import csv
from pathlib import Path

import numpy as np
import pytest

from bench import data
from l3m_fast import Clusterer, metrics
from tests.shared_data import needs_data

DAY = 86400
TICKETS = [
    ("Export to PDF cuts off the last page", "The final page is missing from every exported PDF."),
    ("Calendar invites arrive twice", "Each attendee gets two copies of an invitation."),
    ("Cannot rename a folder", "The rename dialog closes and nothing changes."),
    ("Avatar upload is rejected", "A small JPEG gives an error about its size."),
    ("PDF export drops the last page", "Exported a ten page report and the PDF has nine."),
]
FORMS = {
    "plain": "{}",
    "letter": "Dear support team,\n\n{}\n\nKind regards,\nAna Verell\nHead of Billing, Orrin Ltd",
    "quoted": "{}\n\nOn 3 May, Support wrote:\n> Tell us more about your workspace",
    "form": "### Describe the bug\n{}\n### Steps to reproduce\n### Expected behaviour\nSee above.",
}


@pytest.mark.parametrize("days_apart", [0.001, 1, 60])
@pytest.mark.parametrize("form", FORMS)
def test_only_the_duplicate_joins_whatever_stands_around_the_texts(form, days_apart):
    items = [
        {"title": title, "text": FORMS[form].format(text), "time": 1.7e9 + at * days_apart * DAY}
        for at, (title, text) in enumerate(TICKETS)
    ]
    assert Clusterer("tickets").add_many(items).story.tolist() == [0, 1, 2, 3, 0]


def help_desk():
    with open(Path(__file__).parents[2] / "cases" / "tickets.csv", newline="") as file:
        return list(csv.DictReader(file))


def test_a_shared_greeting_joins_nothing_and_a_late_copy_is_found():
    assert Clusterer("tickets").add_many(help_desk()).story.tolist() == [0, 1, 2, 3, 4, 0]


def test_an_encoder_reads_only_the_subject_and_its_paraphrases_join():
    read = []

    def encoder(texts):
        read.extend(texts)
        topics = np.eye(64)[[0, 1, 2, 0, 1, 0]]
        return 2 * topics + np.eye(64)[[3, 4, 5, 6, 7, 3]] + np.eye(64)[9]

    assert Clusterer("tickets", embed=encoder).add_many(help_desk()).story.tolist() == [
        0,
        1,
        2,
        0,
        1,
        0,
    ]
    assert read[2] == "Export broken the CSV export in my account is empty"


@needs_data
def test_most_real_reports_are_left_alone():
    records = data.load("apache_bugs", "dev")
    found = Clusterer("tickets").add_many(records)
    assert found.new.mean() > 0.93
    assert metrics.pairwise([record["label"] for record in records], found.story).f1 > 0.27
