"""`stream-miner simulate`."""

from pathlib import Path

from stream_miner.cli.display import say
from stream_miner.outputs.files import check_output, replacing, write_points
from stream_miner.simulate.fleet import simulate_fleet


def simulate(out: Path, trips: int, seed: int) -> None:
    check_output(out, [".csv"], [])
    points = simulate_fleet(trips, seed=seed)
    with replacing(out) as file:
        write_points(points, file)
    say(f"Wrote {len(points):,} points to {out}")
