"""Mark a model or a folder of renders while a command writes it.

The mark lies beside what it marks. So every suite and every table sees it, whatever its own output folder is.
"""

import contextlib
import itertools
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from splatscore.formats.files import writing
from splatscore.model.errors import InputError


def is_unfinished(product: Path, stage: str) -> bool:
    """An empty mark is only a lock: the command has not started."""
    with contextlib.suppress(OSError):
        return _mark_of(product, stage).stat().st_size > 0
    return False


def require_finished(path: Path, stages: Sequence[str] = ("train", "render")) -> None:
    """Refuse a path that an unfinished command wrote, or that lies inside such a folder."""
    # A link may lead into such a folder.
    products = {folder: None for each in (path, path.resolve()) for folder in (each, *each.parents[:-1])}
    for product, stage in itertools.product(products, stages):
        if is_unfinished(product, stage):
            raise InputError(
                f"the {stage} command that writes {product} has not finished, so what it left is not scored. "
                f"Run that stage of its suite, or delete {_mark_of(product, stage)} to accept it."
            )


@contextlib.contextmanager
def locked_mark(product: Path, stage: str) -> Iterator[BinaryIO]:
    """Open and lock the product's mark. Write to it when the command starts, and empty it when that succeeds.

    The command inherits the open file, and with it the lock. So a trainer that outlives a killed suite is waited for.
    """
    path = _mark_of(product, stage)
    while True:
        with writing(product):
            path.parent.mkdir(parents=True, exist_ok=True)
            mark = path.open("ab", buffering=0)
        _wait_for_lock(mark, product)
        # The last holder removes the mark when it succeeds, and a lock on the removed file excludes nobody.
        if os.fstat(mark.fileno()).st_nlink:
            break
        mark.close()
    with mark:
        try:
            yield mark
        finally:
            if not is_unfinished(product, stage):
                # Windows cannot remove an open file. An empty mark does no harm.
                with contextlib.suppress(OSError):
                    path.unlink()


def _mark_of(product: Path, stage: str) -> Path:
    return product.parent / f".{product.name}.{stage}.unfinished"


def _wait_for_lock(mark: BinaryIO, product: Path) -> None:
    if sys.platform != "win32":
        import fcntl

        # Some cluster file systems have no locks.
        with contextlib.suppress(OSError):
            try:
                fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                logging.getLogger("splatscore").warning("Waiting for the command that is still writing %s", product)
                fcntl.flock(mark, fcntl.LOCK_EX)
