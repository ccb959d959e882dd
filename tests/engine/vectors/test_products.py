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
from l3m_fast.engine.vectors.products import BYTE_OFFSET, four_by_panel
from l3m_fast.engine.vectors.tile import STAGES, TILE, copy_strip, full_bound, sift_four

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


def sift(items, q, f, groups, depth):
    rows = q, q + STRIDE, q + 2 * STRIDE, q + 3 * STRIDE
    facts = f, f + FACT_BYTES, f + 2 * FACT_BYTES, f + 3 * FACT_BYTES
    return sift_four(items, rows, facts, groups, depth)


def bound(items, item, rows, query, facts):
    copy_strip(items, item & -LANES, rows, STRIDE)
    return full_bound(items, item, rows + item * STRIDE, query, facts, STRIDE)


def multiply(rows, panel, out):
    four_by_panel(rows, panel, WIDTH, out, TILE)


def columns_of(rows):
    return rows.view(np.int32).T.copy()


def test_the_screens_loops_give_the_products_of_bytes_with_the_right_instruction():
    rng = np.random.default_rng(0)
    values = rng.integers(-8, 9, (TILE + 4, WIDTH))
    if tile.LARGEST_BYTE == 127:
        values *= 15
    values[:, 4:6] = rng.choice([-1, 1], (TILE + 4, 1)) * tile.LARGEST_BYTE
    head, facts = np.zeros((tile.FACTS, TILE), "f4"), np.zeros((4, tile.QUERY_FACTS), "f4")
    head[tile.SCALE] = facts[:, tile.SCALE] = 1
    stored = columns_of((values[4:] + BYTE_OFFSET).astype(np.uint8))
    items = np.concatenate(
        [head.view(np.int32), stored, rng.integers(99, size=(16, 64), dtype="i4")]
    )
    queries = np.pad(values[:4], ((0, 0), (0, STRIDE - WIDTH))).astype(np.int8)
    run, assembly = compiled(sift)
    assert INSTRUCTIONS[processor.FAMILY] in assembly
    for depth, read in ((3, 48), (STAGES - 1, WIDTH)):
        expected = values[:4, :read] @ values[4:, :read].T
        facts[:, tile.SUMS + depth] = values[:4, :read].sum(axis=1)
        facts[:, tile.OFFSET] = expected[:, 7]
        masks = np.array(run(items, queries, facts, read // 4, depth))
        assert (masks[:, None] >> np.arange(TILE) & 1 == (expected >= expected[:, 7:8])).all()
    run, rows = compiled(bound)[0], np.zeros((TILE, STRIDE), np.int8)
    assert [run(items, j, rows, queries, facts) for j in range(TILE)] == expected[0].tolist()


def test_the_panel_loop_gives_the_products_of_16_bit_integers():
    values = np.random.default_rng(1).integers(-2300, 2300, (TILE + 4, WIDTH), np.int16)
    out = np.zeros((4, TILE), np.float32)
    compiled(multiply)[0](values, columns_of(values[4:]), out)
    assert (out == (values[:4].astype(int) @ values[4:].T).astype(np.float32)).all()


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
