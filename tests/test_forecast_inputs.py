from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from simulated import OSLO, arrivals, on_plane

from foretrack import Forecaster, clean, read
from foretrack.forecast.inputs import NetworkInputs
from foretrack.forecast.scene import Scene
from foretrack.forecast.spec import Site
from foretrack.tracks.fixes import Fixes


def scene_of(tracks, without=()):
    spec = replace(Forecaster("sfo-terminal").method.spec, site=Site(*OSLO, 140), without=list(without))
    return Scene(Fixes(clean(read(tracks)).tracks), spec)


def test_another_aircraft_is_seen_from_ones_own_frame():
    seconds = np.arange(0, 61, 5)
    eastbound = on_plane("A", seconds, 0.1 * (seconds - 60), 0 * seconds, 5000 + 0 * seconds)
    northbound = on_plane("B", seconds, 3 + 0 * seconds, 0.12 * (seconds - 60) - 4, 6400 + 10 * seconds)
    scene = scene_of(pl.concat([eastbound, northbound]))
    own, other = scene.fixes.last[:1], scene.fixes.last[1:]
    seen = scene.frames(own)[0].relative(scene.state[other], scene.state[own])[:, 0]
    assert seen == pytest.approx([3, 4, 2, 0, -0.12, 0.01], rel=0.01, abs=1e-3)


@pytest.mark.parametrize(
    ("group", "changed"),
    [
        ("wind", {"own"}),
        ("traffic", {"own", "leaders", "movements"}),
        ("details", {"own", "leaders", "categories"}),
    ],
)
def test_leaving_a_group_out_blanks_its_inputs_and_no_others(group, changed):
    def inputs(*without):
        scene = scene_of(arrivals(count=8).with_columns(typecode=pl.lit("A320")), without)
        rows = np.flatnonzero(scene.seasoned)
        return NetworkInputs(scene)(rows, *scene.frames(rows))

    whole, less = inputs(), inputs(group)
    differs = {name: whole[name] != less[name] for name in whole}
    assert {name for name in whole if differs[name].any()} == changed
    assert not any(less[name][differs[name]].any() for name in whole)
