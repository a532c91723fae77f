"""The page in a real browser."""

from dataclasses import replace

from playwright.sync_api import expect

from stream_miner.web.page import Basemap, write_report
from stream_miner.web.server import serve
from stream_miner.write.formats import write_events
from tests.support import T0_MS, drive, points_of
from tests.web.scenes import (
    HOSTILE,
    Story,
    flow,
    group,
    line,
    new_board,
    position,
    ranked,
    route,
    sequence,
    serving_command,
)

# Never the real tile server. The test that switches it on answers in its place.
TILES = Basemap.of("http://127.0.0.1/tiles/{z}/{x}/{y}.png", "© Test <b>tiles</b>")


def served(board, port=0):
    return serve(board, "127.0.0.1", port, TILES)


def row(tab, pattern_id):
    return tab(f'.pattern[data-id="{pattern_id}"]')


def test_patterns_appear_change_and_end(tab):
    board, story = new_board(), Story()
    board.report(note="Compiling")
    with served(board) as site:
        tab.open(site.url)
        expect(tab("#note")).to_have_text("Compiling")
        board.show(story(busy={"a": route(5), "b": route(3, 900)}), points_of(drive("van", 0)))
        board.report(lag=1234, rejected={"late": 2, "duplicate": 5})
        expect(tab(".pattern .value")).to_have_text(["10", "6"])
        expect(tab("#note")).to_be_hidden()
        expect(tab("#health dd")).to_have_text(["1", "100", "1,234", "7"])
        tab.until(lambda: tab.drawn_ids("patterns-stretch") == {"busy/a", "busy/b"})
        widths = {each["width"] for each in tab.drawn("patterns-stretch") if each["id"] == "busy/a"}
        assert len(widths) == 2, "its second segment has twice the trips"
        tab.until(lambda: tab.drawn("patterns-direction") and tab.drawn("traces"))

        board.show(story(busy={"b": route(8, 900)}))
        expect(tab(".pattern .value")).to_have_text(["16", "10"])
        board.show(story(busy={"a": None}))
        expect(tab(".pattern .value")).to_have_text(["16"])
        expect(tab("#ticker .verb")).to_have_text(["ended", "changed", "appeared", "appeared"])
        expect(tab("#time")).to_have_text("Mon 1 Jan 2024, 08:03")
        tab.until(lambda: tab.drawn_ids("patterns-stretch") == {"busy/b"})
        tab.page.close()


def test_selection_filters_and_the_basemap(tab):
    board, story, tiles = new_board(), Story(), []
    board.show(story(busy={"a": route(5)}, together={"c": group(["van", "bus", "cab"], line(1200))}))
    board.show(story(busy={"a": route(9)}, flows={"f": flow(["van", "car"], 2400)}))
    board.show(story(together={"part": group(["van", "bus"], line(1500))}))
    board.show(story(visits={"s": sequence(["Port", "Mill", "Inn"], 7, -900)}))
    tab.page.route("**/tiles/**", lambda asked: (tiles.append(asked.request.url), asked.fulfill(status=204)))
    with served(board) as site:
        tab.open(site.url)
        tab.until(lambda: tab.drawn("patterns-stretch") and tab.drawn("patterns-area") and tab.drawn("cells"))
        assert tab.drawn_ids("patterns-path") == {"together/c"}
        tab("#drawn").select_option("100")
        tab.until(lambda: tab.drawn_ids("patterns-path") == {"together/c", "together/part"})
        tab.click_map(position(1500, 0))
        expect(row(tab, "busy/a")).to_have_attribute("aria-selected", "true")
        expect(tab("#details h3")).to_have_text("2.0 km east")
        expect(tab("#support")).to_have_attribute("aria-label", "Support over time, at most 9")
        tab.page.keyboard.press("Escape")
        expect(tab("#details")).to_be_hidden()

        tab("#map").click(position=tab.page.evaluate("streamMiner.atlas.annotations.targets[5]"))
        expect(tab("#details h3")).to_have_text("Port → Mill → Inn")
        row(tab, "together/c").click()
        tab.until(lambda: tab.drawn_ids("selected-path") == {"together/c"})
        board.show(story(together={"c": None}))
        expect(tab("#details .gone")).to_have_text("Ended at 08:05: below threshold")
        tab("#close").click()

        tab("#fit").click()
        tab.until(lambda: tab.drawn("patterns-stretch"))
        tab('#filters [name="busy"]').uncheck()
        expect(row(tab, "busy/a")).to_have_count(0)
        tab.until(lambda: not tab.drawn("patterns-stretch"))
        tab("#search").fill("MILL")
        expect(tab(".pattern .name")).to_have_text(["Port → Mill → Inn"])

        assert not tiles
        tab("#show-basemap").check()
        expect(tab("#credit")).to_contain_text("© Test <b>tiles</b>")
        tab.until(lambda: tiles)
        tab.page.close()


def test_roads_lead_and_a_redrawn_route_and_a_silence_are_shown(tab):
    def peak():
        script = "async () => (await streamMiner.atlas.map.getSource('selected').getData()).features[0].geometry"
        return tab.page.evaluate(script)["coordinates"]

    board, story = new_board(), Story()
    branches = {"b": ranked(route(8, 20), branch_of="a"), "stray": ranked(route(2, 1800), branch_of=HOSTILE)}
    board.show(story(busy={"a": ranked(route(9), 1), "c": ranked(route(3, 900), 14), **branches}))
    with served(board) as site:
        tab.open(site.url)
        expect(tab("#summary")).to_contain_text("4 routes on 2 roads")
        expect(tab(".pattern .rank")).to_have_text(["1", "2", "↳"])
        tab.page.get_by_role("button", name="1 branch").click()
        expect(tab(".pattern .value")).to_have_text(["18", "16", "6", "4"])
        row(tab, "busy/stray").click()
        expect(tab("#details dd").first).to_have_text(f"busy/{HOSTILE}")
        row(tab, "busy/b").click()
        expect(tab("#details dd").first).to_have_text("#1, 2.0 km east")
        tab("#list").press("ArrowLeft")
        expect(tab("#details dd").first).to_have_text("1 of 2 roads")
        expect(row(tab, "busy/b")).to_have_count(0)
        tab.until(lambda: tab.drawn_ids("selected-peak") == {"busy/a"} and peak() == line(0)["coordinates"][1:])

        north = {"type": "LineString", "coordinates": [position(0, north_m) for north_m in (0, 1000, 2000)]}
        *changes, slide = story(busy={"a": replace(ranked(route(9), 1), geometry=north)})
        board.show([*changes, slide])
        expect(tab("#details h3")).to_have_text("2.0 km north")
        expect(row(tab, "busy/a").locator(".name")).to_have_text("2.0 km north")
        tab.until(lambda: peak() == north["coordinates"][1:])

        for silent_s in (120, 180):
            board.show([{**slide, "properties": slide["properties"] | {"silent_s": silent_s}}])
        expect(tab("#silence")).to_have_text("The feed has been silent for 3 min")
        expect(tab("#time")).to_contain_text("08:02")
        tab("#scrub").press("Home")
        expect(tab("#details h3")).to_have_text("2.0 km east")
        expect(tab("#silence")).to_have_text("")
        tab.page.close()


def test_a_page_that_reconnects_gets_what_stands_now(tab):
    board, story = new_board(), Story()
    board.show(story(busy={"a": route(5), "b": route(3, 900)}))
    with served(board) as site:
        tab.open(site.url)
        expect(tab(".pattern .value")).to_have_text(["10", "6"])
    expect(tab("#state")).to_have_text("Reconnecting")
    board.show(story(busy={"a": None, "c": route(20, 400)}))
    with served(board, int(site.url.split(":")[2][:-1])):
        expect(tab(".pattern .value")).to_have_text(["40", "6"])
        expect(tab("#state")).to_have_text("Live")
        tab.page.close()
    tab.forgive_lost_connections()


def test_a_replay_pauses_scrubs_and_goes_on_to_its_end(tab, tmp_path):
    fixes = [fix for start_s in range(0, 1200, 30) for fix in drive(f"van-{start_s}", start_s)]
    rows = "".join(f"{name},{time_ms // 1000},{lat},{lon}\n" for name, time_ms, lat, lon, *_ in fixes)
    (tmp_path / "vans.csv").write_text("id,time,lat,lon\n" + rows)
    (tmp_path / "c.toml").write_text('[miners.busy]\nkind = "route"\nmin_support = 6')
    arguments = ("replay", "vans.csv", "-c", "c.toml", "--map", "--speed", 240, "--out", "report.html")
    with serving_command(*arguments, cwd=tmp_path) as (process, url):
        # Held from the start, so that it cannot end while a busy machine opens the page.
        assert tab.page.request.post(f"{url}pause").status == 204
        tab.open(url)
        expect(tab("#state")).to_have_text("Paused", timeout=300_000)
        tab.page.request.post(f"{url}resume")
        expect(tab(".pattern")).to_have_count(1)
        tab("#scrub").fill(str(T0_MS + 60_000))
        expect(tab("#time")).to_contain_text("08:01")
        expect(tab(".pattern")).to_have_count(0)
        tab.until(lambda: tab.page.evaluate("streamMiner.feed.status.paused"))
        tab("#play").click()
        expect(tab("#state")).to_have_text("Finished")
        expect(tab(".pattern .value")).to_have_text(["40"])
        tab.until(lambda: "until Ctrl-C" in process.stderr.readline())
        tab.open((tmp_path / "report.html").as_uri())
        expect(tab(".pattern .value")).to_have_text(["40"])
    assert process.returncode == 0


def test_a_report_scrubs_from_a_file_and_keeps_hostile_text_as_text(tab, tmp_path):
    board, story = new_board("recorded", HOSTILE), Story()
    board.show(story(busy={"a": route(5)}))
    board.show(story(busy={"a": None}, together={HOSTILE: group([HOSTILE, "bus"], line(600))}))
    board.show(story(visits={"s": sequence([HOSTILE, "<b>", "&amp;"], 7, -900)}), points_of(drive(HOSTILE, 60)))
    write_report(board, tmp_path / "report.html")
    tab.open((tmp_path / "report.html").as_uri())
    expect(tab(".pattern .name")).to_have_text([f"{HOSTILE}, bus", f"{HOSTILE} → <b> → &amp;"])
    tab(".pattern").first.click()
    expect(tab("#details")).to_contain_text(f"together/{HOSTILE}")
    assert (tab("h1").text_content(), tab("img").count(), tab("script").count()) == (HOSTILE, 0, 3)
    tab("#scrub").press("Home")
    expect(tab(".pattern .value")).to_have_text(["10"])
    tab("#scrub").press("ArrowRight")
    expect(tab(".pattern .value")).to_have_text(["2"])
    tab("#play").click()
    expect(tab(".pattern .value")).to_have_text(["2", "7"])


def test_ten_thousand_patterns_from_a_file_stay_usable(tab, tmp_path):
    story = Story()
    events = story(busy={f"r{n}": route(2 + n, 40 * (n % 100), 300 * (n // 100)) for n in range(10_000)})
    write_events([*events, *story(busy={"r0": route(20_000)})], tmp_path / "events.ndjson")
    with serving_command("map", tmp_path / "events.ndjson") as (_, url):
        tab.open(url)
        expect(tab("#summary")).to_have_text("10,000 routes")
        expect(tab(".pattern .value").first).to_have_text("40,000")
        tab("#list").evaluate("(list) => (list.scrollTop = list.scrollHeight)")
        row(tab, "busy/r1").click()
        expect(row(tab, "busy/r1").locator(".rank")).to_have_text("10,000")
        tab.until(lambda: tab.drawn_ids("selected-stretch") == {"busy/r1"})
        assert tab(".row").count() < 30

        # A burst of steps costs one redraw, and not one each.
        script = """async (step) => {
            const { feed, scene } = streamMiner, update = scene.update;
            let updates = 0;
            scene.update = (timeline) => { updates++; update.call(scene, timeline); };
            for (let n = 0; n < 200; n++) feed.take({ type: "step", kept: 1000, step });
            await new Promise(requestAnimationFrame);
            return updates;
        }"""
        assert tab.page.evaluate(script, {"end_ms": story.end_ms, "vehicles": None, "changes": []}) == 1
        tab.page.close()


def test_without_webgl_the_list_still_works(tab, tmp_path):
    board = new_board("recorded")
    board.show(Story()(busy={"a": route(5)}))
    write_report(board, tmp_path / "report.html")
    tab.page.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")
    tab.open((tmp_path / "report.html").as_uri())
    tab(".pattern").click()
    expect(tab("#note")).to_contain_text("no WebGL")
    expect(tab("#details h3")).to_have_text("2.0 km east")
