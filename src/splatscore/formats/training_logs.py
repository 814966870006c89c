"""What trainers log as they go: TensorBoard's event files and gsplat's stats."""

import math
import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from splatscore.formats.files import read_json, reading
from splatscore.formats.runs.layout import numbered, numbers_in
from splatscore.model.errors import import_extra

EVENT_FILES = "*tfevents*"
_LARGEST_SCALAR_RECORD = 1 << 16
_FLOAT_TYPES = {1: "<f4", 2: "<f8"}
_METRIC = re.compile(r"(?<![a-z])(ms_?ssim|psnr|ssim|lpips)(?![a-z]|_(?:loss|std))")
_LOSS = re.compile(r"(?:train(?:ing)?(?:_loss_patches)?[/_ ])?(?:total_)?loss(?:[/_]train)?")
_SPLIT = re.compile(r"(?<![a-z])(train|val|test|eval)(?:ing|idation|id)?(?![a-z])")
# nerfstudio logs the score of one image or one batch under the first two, and not that of the whole split.
_OTHER_QUANTITY = re.compile("^eval_images_metrics/|^eval_metrics_dict/|fine_|coarse_|ssim_sk")


class Entry(NamedTuple):
    step: int
    seconds: float
    """NaN where unknown."""
    split: str
    metric: str
    value: float


def meaning_of(tag: str) -> tuple[str, str] | None:
    """The split and the metric behind a trainer's tag. The split is "" if the tag does not say."""
    tag = tag.lower()
    if _LOSS.fullmatch(tag):
        return "train", "loss"
    if not (metric := _METRIC.search(tag)) or _OTHER_QUANTITY.search(tag.replace(" ", "_")):
        return None
    split = _SPLIT.search(tag)
    name = ("cc/" if re.search(r"(?<![a-z])cc(?![a-z])", tag) else "") + metric[1].replace("msssim", "ms_ssim")
    return split[1].replace("eval", "test") if split else "", name


def read_events(files: Sequence[Path]) -> list[list[Entry]]:
    """Read the entries of each process that wrote to a log, oldest first, with seconds from that process's start."""
    sessions = []
    for file in files:
        with reading(file, "a TensorBoard file"):
            scalars = list(_scalars(file))
        if scalars:
            start = scalars[0][1]
            meanings = meanings_of({scalar[2] for scalar in scalars})
            entries = [
                Entry(step, wall - start, *meaning, value)
                for step, wall, tag, value in scalars
                if (meaning := meanings.get(tag))
            ]
            sessions.append((start, entries))
    return [entries for _, entries in sorted(sessions, key=lambda session: session[0]) if entries]


def meanings_of(tags: Iterable[str]) -> dict[str, tuple[str, str]]:
    """The split and the metric of each tag. Of `val/psnr` and `val/psnr_masked`, only the shorter one counts."""
    longest_first = sorted(tags, key=lambda tag: (len(tag), tag), reverse=True)
    shortest = {meaning: tag for tag in longest_first if (meaning := meaning_of(tag))}
    return {tag: meaning for meaning, tag in reversed(shortest.items())}


def _scalars(file: Path) -> Iterator[tuple[int, float, str, float]]:
    """Yield (step, wall time, tag, value). TensorBoard's own loader checksums every logged image, which is slow."""
    protocol = import_extra(
        "tensorboard.compat.proto.event_pb2", extra="tensorboard", purpose="Reading TensorBoard files"
    )
    size = file.stat().st_size
    with file.open("rb") as stream:
        # A record is its length, a checksum, an event and another checksum. A live log may end within one.
        while len(header := stream.read(12)) == 12:
            (length,) = struct.unpack_from("<Q", header)
            end = stream.tell() + length + 4
            if end > size:
                if stream.tell() == 12:
                    raise ValueError("its first record is not whole")
                return
            if length <= _LARGEST_SCALAR_RECORD:
                event = protocol.Event.FromString(stream.read(length))
                for value in event.summary.value:
                    if (number := _number(value)) is not None:
                        yield event.step, event.wall_time, value.tag, number
            stream.seek(end)


def _number(value: Any) -> float | None:
    if value.HasField("simple_value"):
        return float(value.simple_value)
    tensor = value.tensor
    if tensor.dtype not in _FLOAT_TYPES:
        return None
    numbers = [*tensor.float_val, *tensor.double_val, *np.frombuffer(tensor.tensor_content, _FLOAT_TYPES[tensor.dtype])]
    return float(numbers[0]) if len(numbers) == 1 else None


def read_gsplat_stats(folder: Path) -> list[Entry]:
    """`folder` is a run's `stats`. Only the training files hold the time since the start."""
    clock = numbered(folder.glob("train_step*"), r"train_step(\d+)(?:_rank0)?\.json")
    entries = []
    for step, file in numbered(folder.glob("val_step*"), r"val_step(\d+)\.json").items():
        with reading(file, "gsplat's stats"):
            seconds = float(read_json(clock[step]).get("ellipse_time", math.nan)) if step in clock else math.nan
            scores = numbers_in(read_json(file))
        entries += [Entry(step, seconds, "val", name, value) for name, value in scores.items() if meaning_of(name)]
    return entries


def join_sessions(sessions: Sequence[Sequence[Entry]]) -> tuple[list[Entry], int]:
    """Join a log's restarts into one history, and count the entries that they overwrote.

    A restart replaces whatever was logged from its first step on, and its clock goes on from that step's time.
    """
    history: list[Entry] = []
    for session in sessions:
        start = min(entry.step for entry in session)
        series = {(entry.split, entry.metric) for entry in session}
        timed = np.array(sorted((entry.step, entry.seconds) for entry in history if not math.isnan(entry.seconds)))
        is_resumed = len(timed) and start > timed[0, 0]
        elapsed = float(np.interp(start, timed[:, 0], timed[:, 1])) if is_resumed else 0.0
        history = [entry for entry in history if entry.step < start or (entry.split, entry.metric) not in series]
        history += [entry._replace(seconds=entry.seconds + elapsed) for entry in session]
    kept = _without_repeats(history)
    return kept, sum(map(len, sessions)) - len(kept)


def _without_repeats(entries: Sequence[Entry]) -> list[Entry]:
    """Sort the entries by step. Rows may come in any order, so only a step that comes again shows a restart."""
    series: dict[tuple[str, str], dict[int, Entry]] = {}
    for entry in entries:
        held = series.setdefault((entry.split, entry.metric), {})
        if entry.step in held:
            while next(reversed(held), -math.inf) >= entry.step:
                held.popitem()
        held[entry.step] = entry
    return sorted((entry for held in series.values() for entry in held.values()), key=lambda entry: entry.step)
