"""The speed benchmarks' tables and chart, under bench/results/."""

import platform
from importlib.metadata import version
from pathlib import Path

from cpuinfo import get_cpu_info
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter
from threadpoolctl import threadpool_info

from bench.peers import THREADS

FOLDER = Path(__file__).with_name("results")
HEADER = ("Work", "l3m-fast", "Against", "Same cluster", "Ratio", "Target", "")
SYMBOLS = {"p50": "s", "memory": "B"}
COLOURS = {
    "l3m-fast, threshold": "#c8321e",
    "l3m-fast, preset": "#ee8f27",
    "NumPy (BLAS)": "#2b6cb0",
    "FAISS flat": "#2f9079",
    "hnswlib (approximate)": "#8464b8",
    "TF-IDF + sparse_dot_topn": "#5a6572",
}


def machine():
    """The hardware, and the BLAS kernel that NumPy chose: an old one would flatter us."""
    kernels = [
        pool.get("architecture") for pool in threadpool_info() if "numpy" in pool["filepath"]
    ]
    return (
        f"{get_cpu_info().get('brand_raw', platform.machine())}, {THREADS} cores; "
        f"Python {platform.python_version()}, Numba {version('numba')}, "
        f"NumPy {version('numpy')} with BLAS kernel {kernels[0] if kernels else 'unknown'}"
    )


def _path(name):
    FOLDER.mkdir(exist_ok=True)
    return FOLDER / name


def write_table(suite, rows, scale):
    columns = zip(HEADER, *(row.cells() for row in rows), strict=True)
    columns = [column for column in columns if any(column[1:])]
    cells = list(zip(*columns, strict=True))
    widths = [max(map(len, column)) for column in columns]
    cells.insert(1, ["-" * width for width in widths])
    lines = [f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in cells]
    note = "" if scale == 1 else f" Lengths are scaled by {scale:g}; targets are for full length."
    page = _path(f"{suite}.md")
    page.write_text(f"{''.join(lines)}\n{machine()}.{note}\n")
    return page


def draw_chart(curves):
    """Plot `curves[contender][measure]`, each a mapping from history size to value."""
    panels = [
        ("Vectors: throughput", "items a second", {"rate": "-"}),
        (
            "Vectors: latency of one item",
            "p50 solid, p99 dotted",
            {"p50": "-", "p99": ":"},
        ),
        ("Vectors: peak memory", "resident", {"memory": "-"}),
        ("News text: throughput", "items a second", {"text rate": "-"}),
    ]
    panels = [p for p in panels if any(p[2].keys() & curve.keys() for curve in curves.values())]
    columns = min(len(panels), 2)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(10, 0.8 + 3.1 * rows), layout="constrained")
    figure.get_layout_engine().set(wspace=0.06, hspace=0.08)
    handles = {}
    for place, (title, unit, styles) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, place, xscale="log", yscale="log", ylabel=unit)
        for name, colour in COLOURS.items():
            for measure, style in styles.items():
                if points := curves.get(name, {}).get(measure):
                    (line,) = axes.plot(
                        list(points),
                        list(points.values()),
                        linestyle=style,
                        color=colour,
                        marker="o" if style == "-" else "",
                        markersize=4,
                        linewidth=2.4 if name.startswith("l3m") and style == "-" else 1.3,
                    )
                    handles.setdefault(name, line)
        axes.set_title(title, loc="left", fontweight="bold", fontsize=11)
        axes.set_xlabel("items in the stream" if "text rate" in styles else "items in the history")
        low, high = axes.get_ylim()
        if high < 30 * low:
            axes.yaxis.get_major_locator().set_params(subs=(1, 2, 5))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(EngFormatter(sep=""))
            axis.set_minor_formatter(NullFormatter())
        if symbol := SYMBOLS.get(next(iter(styles))):
            axes.yaxis.set_major_formatter(EngFormatter(symbol))
        axes.grid(color="#e6e6e6")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=3, frameon=False)
    figure.supxlabel(f"Vectors are 384 wide. {machine()}.", fontsize=8, color="#666666")
    figure.savefig(_path("speed.png"), dpi=130)
