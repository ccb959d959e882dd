"""Create the tables of a state file."""

import sqlite3
from pathlib import Path

from l3m_fast.store import database, pages
from l3m_fast.store.query import indexing


def create_tables(db: sqlite3.Connection) -> None:
    """Create them empty, inside the open transaction."""
    script = Path(__file__).with_name("schema.sql").read_text("utf-8")
    db.execute(f"PRAGMA application_id = {database.APPLICATION}")
    db.execute(f"PRAGMA user_version = {database.FORMAT}")
    database.run_script(db, script.format(columns=pages.column_sql()))
    db.execute("INSERT INTO totals VALUES (?, ?, ?, ?, ?, ?)", database.sealed(*database.Totals()))
    indexing.create(db)
