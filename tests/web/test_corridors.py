"""A look with a `status`, in a real browser."""

import numpy as np
from playwright.sync_api import expect

from stream_miner.engine.logs import mine_points, replay_points
from stream_miner.miners.registry import family_of
from stream_miner.web.board import Board
from stream_miner.web.page import write_report
from tests.miners.roads import DAY_S, HOUR_S, ROAD, between, corridor_config, mornings, traffic
from tests.support import fix, points_of


def test_corridors_have_the_colour_of_their_state_and_the_slow_come_first(tab, tmp_path):
    starts_s = mornings([0, 1])
    starts_s = starts_s[starts_s < DAY_S + 8.5 * HOUR_S]
    eastward = traffic(starts_s, np.where(between(starts_s, 1, 8, 9), 400, 200))
    westward = points_of([fix("van", DAY_S + 30 * step, 2200 - 300 * step) for step in range(9)])
    points = eastward.join([eastward, westward])
    config, board = corridor_config({"road": ROAD}), Board("Test", "recorded")
    board.configure(config)
    for slide in replay_points(points[np.argsort(points.time_ms, kind="stable")], config):
        board.show(slide.events)
    write_report(board, tmp_path / "report.html")
    tab.open((tmp_path / "report.html").as_uri())
    expect(tab(".pattern .hint")).to_contain_text(["slow", "learning"])
    colours = family_of("corridor").look.statuses
    tab.until(
        lambda: {one["colour"] for one in tab.drawn("patterns-stretch")} == {colours["slow"], colours["learning"]}
    )
    expect(tab("#legend")).to_contain_text("c: slow")
    tab(".pattern").first.click()
    expect(tab("#facts")).to_contain_text("Usual time")


def test_the_map_of_a_whole_log_shows_what_was_slow_and_when(tab, tmp_path):
    starts_s, config = mornings([0, 1]), corridor_config()
    board = Board("Test", "recorded")
    board.configure(config)
    durations_s = np.select([between(starts_s, 0, 7.5, 8), between(starts_s, 1, 9, 9.5)], [400, 720], 200)
    board.show(mine_points(traffic(starts_s, durations_s), config).events)
    write_report(board, tmp_path / "report.html")
    tab.open((tmp_path / "report.html").as_uri())
    expect(tab(".pattern .hint")).to_contain_text(
        "was slow · 12 min · usually 3 min · 2 Jan 09:00 to 09:32 · 1 other period"
    )
    tab(".pattern").first.click()
    expect(tab("#facts")).to_contain_text("7 min, usually 3 min; 2 Jan 09:00")
