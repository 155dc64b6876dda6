"""`python -m vgf_adapter`"""

from vgf_adapter.cli import run

if __name__ == "__main__":
    run()
