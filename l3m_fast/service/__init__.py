"""The HTTP service (the `serve` extra): `server.serve` runs the application of `app`."""

from l3m_fast.extras import require

for _library in ("starlette", "uvicorn", "prometheus_client"):
    require(_library, "serve")
