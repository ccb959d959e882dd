"""Run the `l3m` command from a checkout: `python cli.py cluster feed.jsonl`."""

from l3m_fast.commands import main

if __name__ == "__main__":
    main(prog_name="l3m")
