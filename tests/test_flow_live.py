"""Watched files, posted updates and what-ifs, on the flights of ``test_flow``, whose counts are known by hand."""

from concurrent.futures import ThreadPoolExecutor, wait

import polars as pl
import pytest
from simulated import SPHERE
from test_flow import NOON, SECTORS, THREE, at, plan, sector

from foretrack.airspace.volumes import Airspace
from foretrack.errors import InputError
from foretrack.flow import priority
from foretrack.flow.capacity import NO_CAPACITIES
from foretrack.flow.counts import Periods
from foretrack.flow.demand import best
from foretrack.flow.outlook import effect_of, outlook
from foretrack.flow.plans import Change
from foretrack.flow.rollout import Rollout
from foretrack.live.flow import Flow, FlowSources
from foretrack.routes.predictor import RoutePredictor

HOUR = Periods(int(NOON.timestamp()), 600, 6)


def box(name, west, south, east, north):
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    return sector(name, 0, 0) | {"geometry": {"type": "Polygon", "coordinates": [ring]}}


# The shorter way round TRA is by the north, where the sectors end at 1 degree. The longer way is by the south.
AREAS = {"features": [box("TRA", 1, -2, 2, 1.05), box("FAR", 10, 10, 11, 11)]}


def booking(area="TRA", start=0, end=60, **levels):
    return pl.DataFrame({"area": [area], "start": at(start), "end": at(end), **levels})


def entries(demand, name="W"):
    return outlook(demand, HOUR, NO_CAPACITIES).counts.filter(sector=name)["entries"].to_list()


class Desk:
    def __init__(self, folder):
        self.plans, self.reservations = folder / "plans.csv", folder / "reservations.csv"
        THREE.write_csv(self.plans)
        booking("far").write_csv(self.reservations)
        sources = FlowSources(Airspace(SECTORS), [str(self.plans)], None, str(self.reservations), AREAS)
        self.flow = Flow(sources, RoutePredictor())
        self.settle()

    def settle(self):
        self.flow.refresh()
        self.flow.refresh()
        return entries(self.flow.snapshot.predicted)

    @property
    def errors(self):
        return [file.error for file in self.flow.files if file.error]

    @property
    def reserved(self):
        return sorted(self.flow.snapshot.plans.reservations.select("area", "end").rows())


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def test_a_changed_file_is_taken_up_once_it_rests_and_only_its_changes_are_predicted(desk):
    assert desk.settle() == [0, 2, 1, 0, 0, 0]
    pl.concat([plan("A", 0), plan("B", 4), plan("D", 31)]).write_csv(desk.plans)
    desk.flow.refresh()
    assert entries(desk.flow.snapshot.predicted) == [0, 2, 1, 0, 0, 0]
    before = desk.flow.snapshot
    assert desk.settle() == [0, 2, 0, 0, 1, 0]
    assert entries(before.planned) == [0, 2, 1, 0, 0, 0]
    pl.concat([plan("A", 0), plan("B", 14), plan("D", 31)]).write_csv(desk.plans)
    assert desk.settle() == [0, 1, 1, 0, 1, 0]
    assert desk.flow.snapshot.plans.flown.recomputed == ["B"]


def test_a_file_cut_anywhere_in_a_line_keeps_the_last_good_state(desk):
    whole = pl.concat([plan("A", 0), plan("D", 31)]).select(pl.exclude("longitude"), "longitude").write_csv()
    for length in (0, 5, len(whole) - 40, len(whole) - 2):
        desk.plans.write_text(whole[:length])
        assert desk.settle() == [0, 2, 1, 0, 0, 0]
        assert "plans.csv" in desk.errors[0]
    desk.plans.write_text(whole)
    assert (desk.settle(), desk.errors) == ([0, 1, 0, 0, 1, 0], [])


def test_a_cut_shows_in_a_file_that_never_ended_with_a_line_break(tmp_path):
    (path := tmp_path / "plans.csv").write_text(THREE.write_csv().strip())
    flow = Flow(FlowSources(Airspace(SECTORS), path), RoutePredictor())
    flow.refresh()
    path.write_text(THREE.write_csv()[:-45])
    flow.refresh()
    flow.refresh()
    assert "half-written" in flow.files[0].error
    assert flow.snapshot.plans.details.height == 3


def test_bad_and_missing_files_show_their_cause(desk):
    booking("NOWHERE").write_csv(desk.reservations)
    desk.plans.unlink()
    assert desk.settle() == [0, 2, 1, 0, 0, 0]
    assert "no area is called NOWHERE" in desk.errors[0]
    assert "no such file" in desk.errors[1]
    assert desk.reserved == [("FAR", at(60))]
    with pytest.raises(InputError, match="no such file"):
        Flow(FlowSources(Airspace(SECTORS), desk.plans), RoutePredictor())


def test_a_panic_in_polars_does_not_end_the_watch(desk, monkeypatch):
    def panic(*_):
        raise pl.exceptions.PanicException

    monkeypatch.setattr("foretrack.live.flow.read_traffic", panic)
    THREE.head(2).write_csv(desk.plans)
    assert sum(desk.settle()) == 3
    assert "cannot be used" in desk.errors[0]


def test_a_file_does_not_undo_what_was_posted_until_that_is_released(desk):
    desk.flow.update(Change(plan(" A ", 40), cancel=["B"], reservations=booking("Far", end=90)))
    assert desk.settle() == [0, 0, 1, 0, 0, 1]
    pl.concat([plan("A", 20), plan("B", 4), plan("C", 31)]).write_csv(desk.plans)
    pl.concat([booking("FAR", end=70), booking("TRA")]).write_csv(desk.reservations)
    assert desk.settle() == [0, 0, 0, 0, 1, 1]
    assert desk.reserved == [("FAR", at(90)), ("TRA", at(60))]
    assert desk.flow.snapshot.held_back == {"A", "FAR"}
    desk.flow.release(["A"])
    assert desk.settle() == [0, 0, 0, 1, 1, 0]
    desk.flow.release()
    assert desk.settle() == [0, 1, 0, 1, 1, 0]
    assert desk.reserved == [("FAR", at(70)), ("TRA", at(60))]
    assert not desk.flow.snapshot.held_back


def test_a_refused_update_changes_nothing(desk):
    before = desk.flow.snapshot
    with pytest.raises(InputError, match="no such flight: Z"):
        desk.flow.update(Change(plan("A", 40), cancel=["Z"], reservations=booking()))
    assert desk.flow.snapshot is before
    assert entries(before.planned) == [0, 2, 1, 0, 0, 0]


def test_plans_can_come_by_posts_alone():
    flow = Flow(FlowSources(Airspace(SECTORS)), RoutePredictor())
    flow.update(Change(THREE))
    flow.update(Change(flights=pl.DataFrame({"flight_id": ["C"], "departure_at": at(41)})))
    assert entries(flow.snapshot.predicted) == [0, 2, 0, 0, 0, 1]
    flow.release()
    assert flow.snapshot.plans.flown is None


def test_a_detour_goes_the_shorter_way_at_the_same_speed_and_only_while_reserved(desk):
    now = desk.flow.snapshot
    # A and B are in TRA before minute 21, and C is not.
    change = Change(reservations=booking(end=20))
    plain = effect_of(change, now.plans, now.predicted)
    assert (plain.crossing, plain.still_crossing, plain.moved) == (["A", "B"], ["A", "B"], [])
    effect = effect_of(change, now.plans, now.predicted, detour=True)
    assert (effect.still_crossing, effect.moved) == ([], ["A", "B"])
    route = best(effect.after.routes(["A"]), ["A"]).table()
    assert route["latitude"].min() >= 0
    assert route["latitude"].max() == pytest.approx(1.05 + 3 / 60, abs=0.01)
    degrees = SPHERE.line_length(route["longitude"], route["latitude"]) / SPHERE.inv(0, 0, 1, 0)[2]
    assert (route["timestamp"][-1] - NOON).total_seconds() == pytest.approx(600 * degrees, abs=2)
    assert set(route["altitude"]) == {35000}
    assert desk.flow.snapshot is now
    assert entries(now.predicted) == [0, 2, 1, 0, 0, 0]
    below = Change(reservations=booking(upper="FL300"))
    assert effect_of(below, now.plans, now.predicted, detour=True).crossing == []


def test_a_flight_that_begins_in_the_area_cannot_go_round(desk):
    now = desk.flow.snapshot
    change = Change(plan("D", 0, (1.5, 4)), reservations=booking())
    assert effect_of(change, now.plans, now.predicted, detour=True).still_crossing == ["D"]


def test_a_what_if_stands_still_while_a_cycle_runs(desk, monkeypatch):
    monkeypatch.setattr(priority, "LONGEST_WAIT_S", 60)
    now = desk.flow.snapshot
    with ThreadPoolExecutor(1) as pool:
        with priority.right_of_way():
            what_if = pool.submit(effect_of, Change(plan("A", 40)), now.plans, now.predicted)
            assert not wait([what_if], 0.5).done
        assert what_if.result(30).moved == ["A"]


def test_the_roll_out_selects_by_each_list_and_a_larger_share_only_adds():
    flights = pl.DataFrame(
        {
            "flight_id": ["1", "2", "3", "4"],
            "callsign": ["UAL1", "dal2", "UAL3", None],
            "origin": ["KSFO", "SFO", "LAX", "SFO"],
        }
    )
    assert Rollout.parse(["callsign=ual, DAL origin=SFO"]).selects(flights).tolist() == [1, 1, 0, 0]
    many = pl.DataFrame({"flight_id": [f"F{number}" for number in range(4000)]})
    none, quarter, half = (Rollout.parse([f"share={each}%"]).selects(many) for each in (0, 25, 50))
    assert (none.mean(), quarter.mean(), half.mean()) == pytest.approx((0, 0.25, 0.5), abs=0.025)
    assert half[quarter].all()
    for term in ("share=0.25", "airline=UAL", "callsign=", "origin=ZZZZZ"):
        with pytest.raises(InputError):
            Rollout.parse([term])
