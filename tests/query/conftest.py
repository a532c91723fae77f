"""The small map and the five tourists of docs/queries.md."""

import re

import orjson
import pytest
import shapely

from tests.support import ROOT

MANUAL = (ROOT / "docs" / "queries.md").read_text()


def spot(name, lon, lat, /, **attributes):
    return shapely.Point(lon, lat), {"id": name, **attributes}


def area(name, *bounds):
    return shapely.box(*bounds), {"id": name}


def river(name, kind, *corners):
    return shapely.LineString(corners), {"id": name, "kind": kind}


AIRPORT, ATTRACTION = {"categoryName": "Airport"}, {"categoryName": "Tourist Attraction", "price": "free"}
PLACES = {
    "hotels": [spot("H1", 4.1, 51.3, star=3), spot("H2", 4.1, 50.95, star=5)],
    "restaurants": [
        spot("R1", 4.2, 51.2, typeOfFood="French", price="cheap"),
        spot("R2", 4.4, 51.3, typeOfFood="French", price="expensive"),
        spot("R3", 4.2, 50.7, typeOfFood="Italian", price="cheap"),
    ],
    "airports": [spot("A1", 4.6, 51.2, **AIRPORT), spot("A2", 4.6, 50.7, **AIRPORT), spot("A3", 4.5, 50.95, **AIRPORT)],
    "attractions": [
        spot("C1", 4.5, 51.1, name="Cathedral of O.L.", **ATTRACTION),
        spot("C2", 4.25, 51.15, name="Castle of G. the D.", **ATTRACTION),
    ],
}
LAYERS = {
    **PLACES,
    "regions": [area("North", 4, 51, 5, 51.5), area("Capital", 4, 50.9, 5, 51), area("South", 4, 50.5, 5, 50.9)],
    "districts": [area("Ghent", 4.15, 51.1, 4.3, 51.25), area("Liege", 4.1, 50.6, 4.3, 50.8)],
    "rivers": [
        river("Ieperlee", "river", (4.8, 51.1), (4.9, 51.4)),
        river("Ourthe", "river", (4.8, 50.6), (4.9, 50.8)),
        river("Charleroi", "canal", (4.7, 50.8), (4.7, 51.1)),
    ],
}
SALES = """region,district,year,quarter,units
North,Ghent,2007,Q1,0
North,Ghent,2008,Q1,9
South,Liege,2007,Q1,1
South,Liege,2007,Q2,2
"""


def block(language, containing):
    return next(text for text in re.findall(rf"```{language}\n(.*?)```", MANUAL, re.S) if containing in text)


@pytest.fixture(scope="session")
def belgium(tmp_path_factory):
    folder = tmp_path_factory.mktemp("belgium")
    for name, rows in LAYERS.items():
        features = [{"type": "Feature", "geometry": shape.__geo_interface__, "properties": own} for shape, own in rows]
        (folder / f"{name}.geojson").write_bytes(orjson.dumps({"type": "FeatureCollection", "features": features}))
    where = {own["id"]: shape for rows in PLACES.values() for shape, own in rows}
    lines = [
        f"{name},2008-10-10 {int(hour) + number:02}:{minute:02}:00,{where[stop].y},{where[stop].x}"
        for name, stops, hour in re.findall(r"^\| (\w+) \| ([A-Z]\d.*) \| (\d\d):00 \|$", MANUAL, re.M)
        for number, stop in enumerate(stops.split(", "))
        for minute in (0, 10, 20)
    ]
    (folder / "tourists.csv").write_text("\n".join(["id,time,lat,lon", *lines]))
    (folder / "sales.csv").write_text(SALES)
    (folder / "mine.py").write_text(block("python", "register_function"))
    layers = "".join(f'[layers.{name}]\npath = "{name}.geojson"\n' for name in LAYERS)
    miner = f'[miners.m]\nkind = "sequence"\nplaces = {list(PLACES)}\nmin_support = 1\n'
    head = 'timezone = "Europe/Brussels"\nfunctions = "mine.py"\n'
    (folder / "c.toml").write_text(head + layers + block("toml", "[cubes.") + miner)
    return folder
