"""Entry point for ``python -m treelearn``."""

from treelearn.cli.main import main

if __name__ == "__main__":
    main()
