"""A sweep as a page: the paper's pairwise maps, with the noise between seeds beside them."""

from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from foretrack.experiments.records import Records, sign
from foretrack.output.report import Section, figure, write_report

MOST_LEVELS = 8
BINS = 4
MOST_ROWS = 100


def write_sweep_report(records: Records, path: Path, measure: str | None = None) -> None:
    measure = measure or records.objective
    ranking = records.ranking(measure)
    names = [name for name in records.searched if ranking[name].n_unique() > 1]
    levelled = ranking.with_columns(_levels(ranking[name]) for name in names)
    sections = []
    if len(names) > 1:
        text = f"Each cell is the best {measure} over all other choices, as a mean over seeds. Brighter is better."
        sections.append(Section("Pairs of choices", text, [_pair_maps(levelled, names, measure)]))
    if names:
        text = "The best combination with each value, and the median of all combinations with it."
        sections.append(Section("Each choice", text, table=short(by_value(levelled, names, measure))))
    if measure != "loss" and "loss" in records.measures and ranking.height > 2:
        sections.append(_against_loss(records, ranking, measure))
    sections.append(Section("Held-out loss while training", figures=[_curves(records)]))
    text = f"The deviation is between seeds. At most {MOST_ROWS} are shown, and trials.csv has every trial."
    sections.append(Section("Combinations, best first", text, table=short(ranking.head(MOST_ROWS))))
    write_report(path, f"Sweep: {records.folder.resolve().stem}", summary(records, measure), sections)


def summary(records: Records, measure: str) -> str:
    pruned, noise = (
        sum(trial.pruned for trial in records.trials.values()),
        records.ranking(measure)["deviation"],
    )
    better = "lower" if sign(measure) > 0 else "higher"
    account = (
        f"Trials: {len(records.trials):,}, with {pruned:,} pruned. Ranked by {measure}; {better} is better. "
    )
    if noise.null_count() == len(noise):
        return account + "With one seed, the noise is unknown: list more under 'seeds'."
    return account + f"The median standard deviation between seeds is {noise.median():.2g}."  # type: ignore[str-bytes-safe]


def pair_best(ranking: pl.DataFrame, across: str, down: str) -> pl.DataFrame:
    """The paper's L(A, B): the best over all other choices. ``ranking`` has the best first."""
    return ranking.unique([across, down], keep="first", maintain_order=True)


def by_value(ranking: pl.DataFrame, names: list[str], measure: str) -> pl.DataFrame:
    return pl.concat(
        ranking.group_by(value=name)
        .agg(best=pl.first(measure), its_deviation=pl.first("deviation"), median=pl.median(measure))
        .sort("value")
        .select(pl.lit(name).alias("choice"), pl.col("value").cast(pl.String), pl.exclude("value"))
        for name in names
    )


def _levels(values: pl.Series) -> pl.Series:
    """Labels in the values' order. Many numbers, as a range gives, fall into a few bins of equal counts."""
    each = values.unique().sort().to_list()
    many = values.dtype.is_numeric() and len(each) > MOST_LEVELS
    groups = [part.tolist() for part in np.array_split(each, BINS if many else len(each))]
    labels = [
        f"{group[0]:.3g} to {group[-1]:.3g}" if many else f"{group[0]:{'g' * values.dtype.is_numeric()}}"
        for group in groups
    ]
    label_of = {value: label for group, label in zip(groups, labels, strict=True) for value in group}
    return values.replace_strict(label_of, return_dtype=pl.String).cast(pl.Enum([*dict.fromkeys(labels)]))


def _pair_maps(ranking: pl.DataFrame, names: list[str], measure: str) -> Figure:
    pairs = list(combinations(names, 2))
    rows = -(-len(pairs) // 3)
    drawing = figure(11, 3.1 * rows)
    for place, pair in enumerate(pairs, 1):
        _pair_map(drawing.add_subplot(rows, 3, place), pair_best(ranking, *pair), *pair, measure)
    return drawing


def _pair_map(axes: Axes, best: pl.DataFrame, across: str, down: str, measure: str) -> None:
    labels = [best[name].unique().sort().to_list() for name in (across, down)]
    cells = np.full((len(labels[1]), len(labels[0])), np.nan)
    for x, y, value in best.select(across, down, measure).iter_rows():
        column, row = labels[0].index(x), labels[1].index(y)
        cells[row, column] = value
        axes.text(
            column, row, f"{value:.3g}", ha="center", va="center", bbox={"fc": "w", "ec": "none", "pad": 1}
        )
    axes.imshow(-sign(measure) * cells, origin="lower", aspect="auto")
    axes.set_xticks(range(len(labels[0])), labels[0], rotation=20 * (max(map(len, labels[0])) > 8))
    axes.set_yticks(range(len(labels[1])), labels[1])
    axes.set(xlabel=across, ylabel=down)
    axes.grid(False)


def _against_loss(records: Records, ranking: pl.DataFrame, measure: str) -> Section:
    both = ranking.join(records.ranking("loss").select("point", "loss"), on="point", maintain_order="left")
    both = both.with_row_index("place", 1)
    agreement = both.select(pl.corr("loss", sign(measure) * pl.col(measure), method="spearman")).item()
    drawing = figure(6, 3.6)
    axes = drawing.add_subplot(xlabel="held-out loss", ylabel=measure)
    axes.errorbar(both["loss"], both[measure], both["deviation"].fill_null(0), fmt="o")
    text = (
        f"The combination with the lowest loss comes in place {both.sort('loss')['place'][0]} of {both.height}. "
        f"The rank correlation is {agreement:.2f}, where 1 would mean that a lower loss is always better."
    )
    return Section(f"Does the loss pick the best {measure}?", text, [drawing])


def _curves(records: Records) -> Figure:
    drawing, best = figure(8, 3.6), records.best
    axes = drawing.add_subplot(xlabel="check", ylabel="held-out loss", title="Best in red, pruned in grey")
    for trial in sorted(records.trials.values(), key=lambda trial: trial is best):
        losses = np.array([check["held_out_loss"] for check in trial.curve], float)
        colour = "C3" if trial is best else "0.6" if trial.pruned else "C0"
        axes.plot(np.arange(len(losses)) + 1, losses, color=colour, lw=2 if trial is best else 0.6)
    axes.set_yscale("log" if axes.dataLim.y0 > 0 else "linear")
    return drawing


def short(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(pl.col(pl.Float64).round_sig_figs(4))
