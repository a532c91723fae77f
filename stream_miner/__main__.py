"""`python -m stream_miner`."""

from stream_miner.cli import main

if __name__ == "__main__":
    main()
