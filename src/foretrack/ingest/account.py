"""The closing account of a run. Each row read is either kept or dropped for a named reason."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from foretrack.output.text import cell


@dataclass
class Account:
    files: int = 0
    read: int = 0
    kept: int = 0
    flights: int = 0
    # Rows of earlier inputs that were held back until this one completed their flights.
    released: int = 0
    skipped_files: int = 0
    span: tuple[datetime, datetime] | None = None
    dropped: Counter[str] = field(default_factory=Counter)
    partial: dict[str, str] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)

    def include(self, other: "Account") -> None:
        self.files += other.files
        self.read += other.read
        self.kept += other.kept
        self.flights += other.flights
        self.released += other.released
        self.skipped_files += other.skipped_files
        if ends := [*(self.span or ()), *(other.span or ())]:
            self.span = min(ends), max(ends)
        self.dropped.update(other.dropped)
        self.partial |= other.partial
        self.missing |= other.missing

    def __str__(self) -> str:
        lines = [f"Read {counted(self.read, 'row')} from {counted(self.files, 'file')}."]
        if self.skipped_files:
            lines.append(f"Skipped {counted(self.skipped_files, 'input')} that an earlier run had finished.")
        lines.append(f"Kept {counted(self.kept, 'row')}, with {counted(max(self.flights, 0), 'new flight')}.")
        if self.released:
            lines.append(f"Added {counted(self.released, 'row')} held back until their flights were whole.")
        if self.span:
            lines.append(f"Span: {cell(self.span[0])} to {cell(self.span[1])} UTC.")
        lines += [f"Dropped {why}: {count:,}." for why, count in self.dropped.most_common() if count]
        lines += [f"Partial: {name}: {why}." for name, why in self.partial.items()]
        lines += [f"Missing: {name}: {why}." for name, why in self.missing.items()]
        return "\n".join(lines)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
