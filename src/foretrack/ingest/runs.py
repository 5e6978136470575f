"""One run: sources are staged by workers, a batch at a time, and handed to a store or a file."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import polars as pl

from foretrack.errors import InputError
from foretrack.ingest.account import Account, counted
from foretrack.ingest.export import Export
from foretrack.ingest.filters import Filters
from foretrack.ingest.staging import File, Staged, stage_batch, stage_files, stage_frame
from foretrack.ingest.store import Store
from foretrack.ingest.workers import Workers
from foretrack.output.tables import check_output
from foretrack.progress import task
from foretrack.readers import ReadOptions, Source, expand
from foretrack.readers.archives import Archive, archive_parts, is_archive
from foretrack.readers.content import MOST_NAMED, head, report_passed_over
from foretrack.readers.details import read_details
from foretrack.readers.formats import flight_names
from foretrack.readers.options import DEFAULTS
from foretrack.readers.sources import is_path, listed
from foretrack.readers.traces import TRACE_NAME

log = logging.getLogger(__name__)

Out = str | os.PathLike[str]

JOB_BYTES = 8 * 2**20
# What a killed run can lose of loose files. Each batch rewrites the days that it touches.
JOBS_IN_A_BATCH = 128
_SMALLEST_FILE = 4096


def ingest(
    sources: Source,
    out: Out,
    filters: Filters | None = None,
    *,
    flights: Source = None,
    options: ReadOptions = DEFAULTS,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Account:
    """Gather files, folders, globs and frames. ``out`` is a file if it has an extension, or else a store."""
    files, archives = _find([source for source in listed(sources) if is_path(source)], Path(out))
    frames = [source for source in listed(sources) if not is_path(source)]
    details = read_details(flights) if flights is not None and listed(flights) else None
    if not (files or archives or frames):
        raise InputError("there is nothing to read, other than the destination itself")
    with running(out, filters, workers, scheduler) as run:
        for parts in archives:
            if not run.skips(key := run.key(*map(_fingerprint, parts))):
                run.add_archive(parts, key)
        run.add_files(files, details, options)
        for frame in frames:
            with run.destination.scratch() as scratch:
                run.accept(stage_frame(frame, run.filters, details, options, scratch / "piece"), scratch)
        if run.account.read == run.account.dropped.total() == 0 and not run.account.skipped_files:
            raise InputError("these sources hold no tracks")
    return run.account


@contextmanager
def reporting() -> Iterator[Account]:
    """An account that is logged at the end, even of a run that fails after some work."""
    account = Account()
    try:
        yield account
    finally:
        if account != Account():
            log.log(logging.WARNING if account.partial or account.missing else logging.INFO, "%s", account)


@contextmanager
def running(out: Out, filters: Filters | None, workers: int | None, scheduler: str | None) -> Iterator["Run"]:
    path = Path(out)
    is_store = path.is_dir() or not path.suffix or os.fspath(out).endswith(("/", os.sep))
    if not is_store:
        check_output(path)
    with ExitStack() as stack:
        destination: Store | Export
        if not is_store:
            destination = Export(path, filters or Filters())
            stack.callback(destination.discard_work)
        pool = stack.enter_context(Workers(workers, scheduler))
        if is_store:
            destination = Store(path, filters)
        run = Run(destination, pool, stack.enter_context(reporting()))
        yield run
        with task("Joining flights"):
            run.account.include(destination.close(pool))


@dataclass
class Run:
    destination: Store | Export
    workers: Workers
    account: Account = field(default_factory=Account)

    @property
    def filters(self) -> Filters:
        return self.destination.filters

    def key(self, *input_: object) -> str:
        """Names an input as this run filters it."""
        return hashlib.sha256(ascii((input_, self.filters)).encode()).hexdigest()[:32]

    def skips(self, key: str, files: int = 1) -> bool:
        finished = self.destination.has_finished(key)
        self.account.skipped_files += files * finished
        return finished

    def accept(self, staged: Staged, scratch: Path, key: str | None = None) -> None:
        with task("Joining flights"):
            joined = self.destination.accept(staged.pieces, scratch, self.workers, key)
        self.account.include(staged.account)
        self.account.include(joined)

    def add_archive(self, parts: Sequence[Path], key: str, name: str | None = None) -> None:
        archive = Archive(parts)
        name = name or str(parts[0].with_name(archive.name))
        with self.destination.scratch() as scratch:
            jobs = (
                partial(stage_batch, batch, self.filters, scratch / f"{number}.piece")
                for number, batch in enumerate(archive.batches())
            )
            staged = self._stage(jobs, archive.name, lambda _: archive.bytes_read / max(archive.size, 1))
            staged.account.files = len(parts)
            if faults := archive.faults(staged.damaged):
                staged.account.partial[name] = faults
            # A partial archive is read again next time, when it may have been mended.
            self.accept(staged, scratch, None if faults else key)

    def add_files(self, files: Sequence[File], details: pl.DataFrame | None, options: ReadOptions) -> None:
        groups, unrelated = _in_jobs(files), []
        settings = options, None if details is None else details.hash_rows().sum()
        for start in range(0, len(groups), JOBS_IN_A_BATCH):
            batch = groups[start : start + JOBS_IN_A_BATCH]
            prints = [(file.name, _fingerprint(file.path)) for group in batch for file in group]
            if self.skips(key := self.key(prints, settings), len(prints)):
                continue
            with self.destination.scratch() as scratch:
                jobs = [
                    partial(stage_files, group, self.filters, details, options, scratch / f"{number}.piece")
                    for number, group in enumerate(batch)
                ]
                staged = self._stage(jobs, "Reading", partial(_share, start, len(groups)))
                for path in staged.damaged[:MOST_NAMED]:
                    staged.account.partial[path] = "not a whole readsb trace, so it was left out"
                if more := staged.damaged[MOST_NAMED:]:
                    staged.account.partial[more[0]] = (
                        f"damaged too, like {counted(len(more) - 1, 'more trace')}"
                    )
                unrelated += staged.unrelated
                self.accept(staged, scratch, key if staged.account.read and not staged.damaged else None)
        report_passed_over(unrelated)

    def _stage(
        self, jobs: Iterable[Callable[[], Staged]], name: str, share: Callable[[int], float]
    ) -> Staged:
        staged = Staged()
        with task(name) as progress:
            for done, result in enumerate(self.workers.run(jobs), 1):
                staged.include(result)
                progress(share(done))
        return staged


def _share(before: int, total: int, done: int) -> float:
    return (before + done) / total


def _find(sources: list[Out], out: Path) -> tuple[list[File], list[tuple[Path, ...]]]:
    """The loose files, and the parts of each archive. A store is never its own source."""
    named, target = set(map(Path, sources)), out.resolve()
    paths = expand(sources)
    if target.is_file() and any(map(target.samefile, paths)):
        raise InputError(f"{out}: is one of the sources, and would be overwritten; write to another place")
    if target.is_dir():
        inside = {
            folder for folder in {path.parent for path in paths} if folder.resolve().is_relative_to(target)
        }
        paths = [path for path in paths if path.parent not in inside]
    files: list[File] = []
    archives: dict[tuple[Path, ...], None] = {}
    for path, name in flight_names(paths).items():
        is_packed_tar = path.name.lower().endswith((".tar.gz", ".tgz"))
        if not TRACE_NAME.fullmatch(path.name) and (is_packed_tar or is_archive(path, head(path))):
            archives[archive_parts(path)] = None
        else:
            files.append(File(path.absolute(), name, path in named))
    return files, list(archives)


def _fingerprint(path: Path) -> tuple[object, ...]:
    status = path.stat()
    return path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _in_jobs(files: Sequence[File]) -> list[list[File]]:
    groups: list[list[File]] = []
    size = JOB_BYTES
    for file in files:
        if size >= JOB_BYTES:
            groups.append([])
            size = 0
        groups[-1].append(file)
        size += max(file.path.stat().st_size, _SMALLEST_FILE)
    return groups
