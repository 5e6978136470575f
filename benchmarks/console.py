"""The Radar screen's frame times in headless Chromium, with simulated aircraft all in sight.

Usage: python benchmarks/console.py [AIRCRAFT]

Chromium draws without a GPU here, and shares the machine with the server, so a desktop does better.
"""

import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from console.browsing import LAPTOP, chromium, watched
from serving import listening
from simulated import START_S, straight

from foretrack.feeds.replay import Replay
from foretrack.readers import read_tracks

SECONDS = 10
# Frame intervals from a loop that asks for every frame, and the time spent in the console's own frames.
PROBE = """{
    const request = requestAnimationFrame.bind(window);
    window.draws = [];
    window.requestAnimationFrame = (draw) => request((time) => {
        const began = performance.now();
        draw(time);
        draws.push(performance.now() - began);
    });
    window.intervals = async (seconds, isZooming) => {
        const map = document.querySelector('[role=application]'), times = [];
        const box = map.getBoundingClientRect();
        while (!times.length || times.at(-1) < times[0] + 1000 * seconds) {
            times.push(await new Promise(request));
            const deltaY = times.length % 60 < 30 ? -6 : 6;
            const [clientX, clientY] = [box.width / 3, box.height / 2];
            if (isZooming) map.dispatchEvent(new WheelEvent('wheel', { deltaY, clientX, clientY }));
        }
        return times.slice(1).map((time, i) => time - times[i]);
    };
}"""


def traffic(count):
    rng = np.random.default_rng(0)
    flights = [
        straight(
            f"SIM{number}",
            (rng.uniform(45, 54), rng.uniform(-4, 14)),
            rng.uniform(0, 360),
            rng.uniform(380, 480),
            duration=1500,
            altitude=1000 * rng.integers(20, 42),
        )
        for number in range(count)
    ]
    return read_tracks(pl.concat(flights))


def browser_cpu_s():
    processes = [child for child in psutil.Process().children(recursive=True) if "chrom" in child.name()]
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def measure(page, name, is_zooming=False):
    page.wait_for_timeout(2000)
    page.evaluate("draws.length = 0")
    intervals = np.array(page.evaluate(f"intervals({SECONDS}, {str(is_zooming).lower()})"))
    draws = page.evaluate("draws")
    # Taken apart from the intervals, since asking for every frame is itself work.
    used, began = browser_cpu_s(), time.monotonic()
    if is_zooming:
        frames = len(page.evaluate(f"intervals({SECONDS / 2}, true)"))
    else:
        page.wait_for_timeout(1000 * SECONDS / 2)
    used, lasted = browser_cpu_s() - used, time.monotonic() - began
    load = f"{1000 * used / frames:.0f} ms a frame" if is_zooming else f"{used / lasted:.0%} of a core"
    drawing = f"{np.median(draws):.1f}" if draws else "-"
    print(
        f"{name:<28}{1000 / intervals.mean():>9.0f}{np.percentile(intervals, 95):>9.0f}{intervals.max():>9.0f}"
        f"{len(draws) / SECONDS:>9.1f}{drawing:>9}  {load}"
    )


def main(count=1000):
    reading = traffic(count)
    replay = Replay(reading, paused=True)
    replay.seek((START_S + 180) * 1000)
    with watched(replay, reading.tracks) as service, listening(service) as url, chromium() as browser:
        page = browser.new_page(viewport=LAPTOP)
        page.add_init_script(PROBE)
        page.goto(url)
        page.get_by_text(f"{count:,} aircraft").wait_for(timeout=120_000)
        print(
            f"{count:,} simulated aircraft, {LAPTOP['width']}x{LAPTOP['height']}, Chromium {browser.version}"
        )
        columns = ("frames/s", "p95 ms", "worst ms", "draws/s", "ms/draw", " browser CPU")
        print(" " * 28 + "".join(f"{column:>9}" for column in columns[:-1]), columns[-1])
        measure(page, "paused")
        replay.play()
        measure(page, "real time")
        measure(page, "real time, zooming", is_zooming=True)
        page.goto(f"{url}/#/radar?flight=SIM0")
        page.get_by_role("tab", name="Flights").click()
        replay.set_speed(30)
        measure(page, "30x, a flight and its list")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
