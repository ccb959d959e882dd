"""Put a state under new settings, with every id, answer and story kept."""

import time

from l3m_fast.history.history import History
from l3m_fast.history.stages import Stages
from l3m_fast.records import Batch
from l3m_fast.store import changes, database, live_segments
from l3m_fast.store.changes import SETTINGS, Change
from l3m_fast.store.pages import Row
from l3m_fast.store.stored_rows import batch_of, live_rows
from l3m_fast.store.writer import Store


def store_settings(store: Store, old: Stages, new: Stages) -> int:
    """Add the settings of `new`, which is empty, to the open transaction. Returns their id."""
    id = store.settings_id
    if store.totals.items:
        _encode_again(store, old, new)
        id += 1
        changes.log(store.db, [Change(store.totals.pages, SETTINGS, other=id, time=time.time())])
    database.save_settings(store.db, id, new.learned_settings())
    return id


def _encode_again(store: Store, old: Stages, new: Stages) -> None:
    """Store the window's items as the new model encodes them, a stream at a time."""
    assert old.model is not None and new.model is not None
    embeds = new.reader.encoder is not None and not old.keeps_vectors(new)
    if not embeds:
        new.fields.width = old.fields.width
    if new.history.inputs.vector and not (embeds or old.history.inputs.vector):
        raise ValueError(
            f"the model {new.model.name!r} reads vectors, and the stored items have none; "
            "give an encoder too"
        )
    window = old.settings.window_of(old.model)
    if (old.model, window, embeds) == (new.model, new.settings.window_of(new.model), False):
        return
    before, after = History(old.model, window, 1), new.history
    after.keep_for_state()
    streams, rows = database.stored_streams(store.db, store.path), None
    for stream in streams:
        live_segments.load(store.db, store.path, before, stream)
        if embeds or not _carried_over(after, before, stream.key):
            rows = rows or live_rows(store.db, store.path, streams)
            after.inherit(before, stream.key, _read(new, rows.pop(stream.id), embeds))
        live_segments.save_whole(store.db, after, stream)
        before.evict(stream.key)
        after.evict(stream.key)


def _carried_over(after: History, before: History, key: str | None) -> bool:
    """Take the items as they are encoded, if that will do: it keeps fields that no page has."""
    try:
        after.inherit(before, key, None)
    except ValueError:
        return False
    return True


def _read(stages: Stages, rows: list[Row], embeds: bool) -> Batch:
    columns = dict(zip(Row._fields, zip(*rows, strict=True), strict=True))
    batch = batch_of(stages.reader.wants, columns, len(rows))
    return stages.reader.embedded(batch) if embeds else batch
