"""Each processor's inner loops against NumPy. It compiles only those, so it suits an emulator."""

import os
import subprocess
import sys

import numpy as np
import pytest

from l3m_fast.engine.runtime import processor
from l3m_fast.engine.runtime.compiler import translate
from l3m_fast.engine.runtime.jit import numba_type
from l3m_fast.engine.vectors import tile
from l3m_fast.engine.vectors.products import BYTE_OFFSET, six_by_panel
from l3m_fast.engine.vectors.screen import _set_facts
from l3m_fast.engine.vectors.tile import STAGES, TILE, copy_strip, correct, full_bound, sift_four

INSTRUCTIONS = {
    "avx512vnni": "vpdpbusd",
    "avx512bw": "vpmaddubsw",
    "avxvnni": "vpdpbusd",
    "avx2": "vpmaddubsw",
    "dotprod": "sdot",
    "portable": "mul",
}
OTHERS = {
    "avx512bw": "+avx,+avx2,+fma,+avx512f,+avx512bw,+avx512vl,+avx512dq",
    "avxvnni": "+avx,+avx2,+fma,+avxvnni",
    "avx2": "+avx,+avx2,+fma",
    "portable": "",
}
LANES, WIDTH, STRIDE, FACT_BYTES = processor.LANES, 200, 256, 4 * tile.QUERY_FACTS


def compiled(function):
    """Runs on arrays' addresses, and is not cached, so that its assembly can be read."""
    result = translate(function, (numba_type(int),) * function.__code__.co_argcount)

    def run(*arguments):
        return result.entry_point(*(x if isinstance(x, int) else x.ctypes.data for x in arguments))

    return run, result.library.get_asm_str()


def sift(items, q, f, groups, depth, begin, stop, corrections):
    correct(items, begin, stop, corrections + 4 * TILE)
    rows = q, q + STRIDE, q + 2 * STRIDE, q + 3 * STRIDE
    facts = f, f + FACT_BYTES, f + 2 * FACT_BYTES, f + 3 * FACT_BYTES
    return sift_four(items, rows, facts, (depth, groups, begin, stop), corrections + 4 * TILE)


def bound(items, item, rows, query, facts):
    copy_strip(items, item & -LANES, rows, STRIDE)
    return full_bound(items, item, rows + item * STRIDE, query, facts, STRIDE)


def multiply(rows, panel, out):
    six_by_panel(rows, panel, WIDTH, out, TILE, 0)


def columns_of(rows):
    return rows.view(np.int32).T.copy()


def screen_of(values):
    """Four queries and their facts from the first rows, and a tile from the others."""
    head, facts = np.zeros((tile.FACTS, TILE), "f4"), np.zeros((4, tile.QUERY_FACTS), "f4")
    head[tile.SCALE] = facts[:, tile.SCALE] = 1
    stored = columns_of((values[4:] + BYTE_OFFSET).astype(np.uint8))
    items = np.concatenate([head.view(np.int32), stored, np.full((16, TILE), 0x01020304, "i4")])
    return np.pad(values[:4], ((0, 0), (0, STRIDE - WIDTH))).astype(np.int8), facts, items


def check_sift(run, values, depth, read, begin=0, stop=0):
    """Each query must reach its own product with each item in turn, and miss that plus 1."""
    queries, facts, items = screen_of(values)
    expected = values[:4, :read] @ values[4:, :read].T
    excess = BYTE_OFFSET * values[:4, :read].sum(axis=1)
    for at in range(4 * begin, 4 * stop, 12):
        u, v = values[:4, at : at + 4], values[:4, at + 4 : at + 8]
        excess += ((u - BYTE_OFFSET) * v).sum(axis=1)
    facts.view(np.int32)[:, tile.EXCESS + depth] = excess
    corrections = np.zeros(2 * TILE, np.int32)
    for needed in (*expected.T, *expected.T + 1):
        facts[:, tile.OFFSET] = needed
        masks = np.array(run(items, queries, facts, read // 4, depth, begin, stop, corrections))
        assert (masks[:, None] >> np.arange(TILE) & 1 == (expected >= needed[:, None])).all()


@pytest.mark.skipif(not processor.SPARE_ADDERS, reason="this processor takes no triples")
def test_triples_give_the_same_products_for_any_seven_bit_bytes():
    rng, run = np.random.default_rng(2), compiled(sift)[0]
    values = rng.choice([-63, -62, -1, 0, 1, 17, 63], (TILE + 4, WIDTH))
    check_sift(run, values, STAGES - 1, WIDTH, 0, 48)
    values[:, :20] *= 2
    check_sift(run, values, 7, 100, 5, 23)
    check_sift(run, values, 0, 12, 5, 5)


def test_the_screens_loops_give_the_products_of_bytes_with_the_right_instruction():
    rng = np.random.default_rng(0)
    values = rng.integers(-8, 9, (TILE + 4, WIDTH))
    if tile.LARGEST_BYTE == 127:
        values *= 15
    values[:, 4:6] = rng.choice([-1, 1], (TILE + 4, 1)) * tile.LARGEST_BYTE
    run, assembly = compiled(sift)
    assert INSTRUCTIONS[processor.FAMILY] in assembly
    check_sift(run, values, 3, 48)
    check_sift(run, values, STAGES - 1, WIDTH)
    (queries, facts, items), expected = screen_of(values), values[:4] @ values[4:].T
    facts.view(np.int32)[:, tile.EXCESS + STAGES] = BYTE_OFFSET * values[:4].sum(axis=1)
    run, rows = compiled(bound)[0], np.zeros((TILE, STRIDE), np.int8)
    assert [run(items, j, rows, queries, facts) for j in range(TILE)] == expected[0].tolist()


def set_facts(to, source):
    _set_facts(to, source)


def test_facts_that_share_a_word_give_bounds_that_are_a_little_higher():
    facts = np.random.default_rng(3).uniform(0, 2, (4, tile.QUERY_FACTS)).astype("f4")
    facts[:, tile.SCALE] = facts[:, tile.OFFSET] = facts[0, tile.UNSEEN + 2 : tile.UNSEEN + 4] = 0
    queries, mine, items = screen_of(np.zeros((TILE + 4, WIDTH), int))
    mine[:, tile.UNSEEN : tile.EXCESS], run, store = 1, compiled(sift)[0], compiled(set_facts)[0]
    for item in range(4):
        store(items.ctypes.data + 4 * item, facts[item])
    for depth in range(STAGES):
        for factor, reached in ((1, 1), (1.01, 0)):
            mine[:, tile.OFFSET] = facts[:, tile.UNSEEN + depth] * factor + 1e-9 * (1 - reached)
            masks = run(items, queries, mine, 1, depth, 0, 0, np.zeros(2 * TILE, np.int32))
            assert [mask >> item & 1 for item, mask in enumerate(masks)] == [reached] * 4


def test_the_panel_loop_gives_the_products_of_16_bit_integers():
    values = np.random.default_rng(1).integers(-2300, 2300, (TILE + 6, WIDTH), np.int16)
    out = np.zeros((6, TILE), np.float32)
    compiled(multiply)[0](values, columns_of(values[6:]), out)
    assert (out == (values[:6].astype(int) @ values[6:].T).astype(np.float32)).all()


def run_loops(settings, family):
    check = f"from {processor.__name__} import FAMILY; assert FAMILY == {family!r}, FAMILY"
    tests = f"import pytest; exit(pytest.main(['-q', {__file__!r}, '-k', 'give']))"
    command = [sys.executable, "-c", f"{check}; {tests}"]
    run = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize("family", OTHERS)
def test_the_loops_of_other_processors_agree(family):
    if not set(filter(None, OTHERS[family].split(","))) <= set(processor.TARGET[2].split(",")):
        pytest.skip(f"this processor cannot run {family}")
    run_loops({"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": OTHERS[family]}, family)


@pytest.mark.skipif(not processor.FAMILY.startswith("avx"), reason="this processor has no AVX")
def test_turning_avx_off_in_numba_turns_it_off_here():
    run_loops({"NUMBA_ENABLE_AVX": "0"}, "portable")
