"""The HTTP service behind `l3m serve`. It needs the `serve` extra, and starts in `server`."""

from l3m_fast.extras import require

for _library in ("starlette", "uvicorn", "prometheus_client"):
    require(_library, "serve")
