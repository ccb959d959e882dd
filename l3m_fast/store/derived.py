"""The writer's two duties to the tables that queries read."""

import sqlite3


def create(db: sqlite3.Connection) -> None:
    db.execute("CREATE VIEW items AS SELECT * FROM arrivals")


def pages_changed(db: sqlite3.Connection, path: str, page_ids: list[int]) -> None:
    """Called inside the transaction that has rewritten or deleted these pages."""
