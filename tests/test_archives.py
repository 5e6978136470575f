import gzip
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated_traces import MIDNIGHT, fleet, tar_of, traces_of

from foretrack.errors import InputError
from foretrack.readers.archives import archive_parts, is_archive, read_archive
from foretrack.readers.traces import read_traces

FILES = traces_of(fleet(MIDNIGHT, 6), MIDNIGHT)
TAR = tar_of({"./README.txt": b"hello", "./heatmap/00.bin.ttf": bytes(700), **FILES})
TRACKS = read_traces(FILES.items())


def split(folder, content, size):
    for letter, start in zip("abcdefgh", range(0, len(content), size), strict=False):
        (folder / f"day.tar.a{letter}").write_bytes(content[start : start + size])


def read(folder, content, name="day.tar"):
    (folder / name).write_bytes(content)
    return read_archive([folder / name])


def test_whole_and_gzipped_archives_hold_their_traces(tmp_path, caplog):
    assert TRACKS.height == 66
    assert read(tmp_path, TAR).equals(TRACKS)
    assert read(tmp_path, gzip.compress(TAR), "day.tar.gz").equals(TRACKS)
    assert not caplog.text


def test_naming_one_part_reads_them_all(tmp_path):
    split(tmp_path, TAR, 3001)
    assert is_archive(tmp_path / "day.tar.ab", b"anything")
    assert read_archive(archive_parts(tmp_path / "day.tar.ab")).equals(TRACKS)


def test_a_missing_first_part_is_named(tmp_path):
    split(tmp_path, TAR, 3001)
    (tmp_path / "day.tar.aa").unlink()
    with pytest.raises(InputError, match=r"day\.tar\.aa is missing"):
        archive_parts(tmp_path / "day.tar.ab")


@pytest.mark.parametrize("size", [4608, 4700, 5200], ids=["between members", "in a header", "in a trace"])
def test_a_missing_later_part_makes_the_day_partial(tmp_path, run, size):
    split(tmp_path, TAR, size)
    (tmp_path / "day.tar.ab").unlink()
    outcome = run("ingest", tmp_path / "day.tar.aa", "--out", tmp_path / "store")
    assert "Kept 22 rows" in outcome.err
    assert "day.tar: a part is missing" in outcome.err


@pytest.mark.parametrize(
    ("name", "files", "said"),
    [
        ("v2024.03.02-planes-readsb-prod-0.tar", FILES, "6 of a day's 256 folders"),
        ("day.tar", FILES | {"traces/ff/trace_full_4780ff.json": b"\x1f\x8b\x08cut"}, "1 of its traces"),
    ],
)
def test_faults_are_named_and_the_rest_is_kept(tmp_path, run, name, files, said):
    (tmp_path / name).write_bytes(tar_of(files))
    outcome = run("ingest", tmp_path / name, "--out", tmp_path / "store")
    assert "Kept 66 rows" in outcome.err
    assert said in outcome.err


def test_an_empty_day_is_an_error(tmp_path, run):
    (tmp_path / "day.tar").write_bytes(tar_of({"README.txt": b"x"}))
    outcome = run("ingest", tmp_path / "day.tar", "--out", tmp_path / "tracks.parquet")
    assert outcome.code == 1
    assert "holds no readsb traces" in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["day.tar"]


def test_escaping_paths_and_links_touch_nothing(tmp_path, monkeypatch):
    inner, content = tmp_path / "inner", next(iter(FILES.values()))
    inner.mkdir()
    monkeypatch.chdir(inner)
    (tmp_path / "private.json").write_bytes(content)
    link = tarfile.TarInfo("traces/02/trace_full_000002.json")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "private.json")
    escaping = {"../trace_full_000000.json": content, f"{tmp_path}/trace_full_000001.json": content}
    assert read(inner, link.tobuf() + tar_of(escaping)).height == 22
    assert {path.name for path in tmp_path.rglob("*")} == {"inner", "day.tar", "private.json"}


@pytest.mark.parametrize("kind", [tarfile.XHDTYPE, tarfile.GNUTYPE_LONGNAME, tarfile.REGTYPE])
@pytest.mark.parametrize("size", [2**40, 2**80, -1024])
def test_absurd_sizes_are_harmless(tmp_path, kind, size):
    header = tarfile.TarInfo("trace_full_000000.json")
    header.type, header.size = kind, size
    assert read(tmp_path, header.tobuf(tarfile.GNU_FORMAT) + bytes(2048)).is_empty()


@given(st.booleans(), st.integers(0, 9000), st.integers(0, 9000), st.binary(max_size=8))
def test_damage_loses_traces_but_invents_none(tmp_path_factory, packed, start, length, noise):
    content = gzip.compress(TAR, 0) if packed else TAR
    tracks = read(tmp_path_factory.getbasetemp(), content[:start] + noise + content[start + length :])
    assert set(tracks.rows()) <= set(TRACKS.rows())
