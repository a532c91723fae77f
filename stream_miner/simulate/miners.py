"""Settings that find what a scenario plants. They follow from the scenario alone, before any point exists."""

from stream_miner.model.patterns import Json
from stream_miner.simulate.plans import FULL_FLEET
from stream_miner.simulate.scenario import Scenario

_VEHICLES_A_TOURIST = 50
_WIDEST_NEAR_M = 500
"""Any wider, and all the traffic of a district travels together."""
_PLANTED_SHARE = 2.5
"""Per cent. Each of five routes carries about 3% of the trips."""


def miners_for(scenario: Scenario) -> Json:
    """The `miners` tables, for a layer named `places` and, with an incident, one named `truth`.

    Only what the scenario calls for differs from the defaults.
    """
    tourists = max(2, min(scenario.vehicles, FULL_FLEET) // _VEHICLES_A_TOURIST)
    share = _PLANTED_SHARE * min(1, FULL_FLEET / scenario.vehicles)
    blur_m = round(5 * scenario.noise_m)
    # Between two fixes a vehicle may round a corner, and the straight line misses it by about this much.
    tolerance_m = max(50, blur_m, 3 * scenario.interval_ms // 1000)
    miners: Json = {
        "routes": {
            "kind": "route",
            "tolerance": f"{tolerance_m}m",
            "min_support": f"{share:.4f}".rstrip("0").rstrip(".") + "%",
        },
        "convoys": {"kind": "convoy", "space": f"near:{min(max(200, 2 * tolerance_m), _WIDEST_NEAR_M)}m"},
        "visits": {"kind": "sequence", "places": ["places"], "radius": f"{max(50, blur_m)}m", "min_support": tourists},
    }
    if scenario.incident:
        miners["traffic"] = {"kind": "corridor", "lines": "truth", "tolerance": f"{tolerance_m}m"}
    return miners
