"""`python -m l3m_fast` is the `l3m` command."""

from l3m_fast.commands import main

if __name__ == "__main__":
    main(prog_name="l3m")
