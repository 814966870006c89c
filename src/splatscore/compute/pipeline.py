"""Run a chain of steps on several threads, so that the threads never all wait for one step."""

import threading
import typing
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from splatscore.compute.threads import spread

Task = Callable[[], object]
Turn = Iterator[Sequence[Task]]
"""One piece of a step's work. It yields tasks that may run side by side, and goes on once all are done."""


class Step(typing.Protocol):
    def can_start(self) -> bool:
        """Whether the input of the next turn is ready, and there is room for its output."""

    def turn(self, workers: int) -> Turn:
        """Start the next turn, which this many threads can share."""


def run_pipeline(steps: Sequence[Step], threads: int) -> None:
    """Run until no step can start. Later steps go first, and a thread that would wait starts an earlier one."""
    pipeline = _Pipeline(steps)
    spread(lambda _: pipeline.work(), range(threads), lasting=True)


class _Pipeline:
    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps
        self.changed = threading.Condition()
        self.turns: dict[Step, Turn] = {}
        self.unfinished: dict[Step, int] = {}
        self.waiting: deque[tuple[Step, Task]] = deque()
        self.workers = 0
        self.stopped = False

    def work(self) -> None:
        with self.changed:
            self.workers += 1
        try:
            while claimed := self._claim():
                step, task = claimed
                if task is None or self._run(step, task):
                    self._resume(step)
        finally:
            with self.changed:
                self.stopped = True
                self.changed.notify_all()

    def _claim(self) -> tuple[Step, Task | None] | None:
        """Take a waiting task, or start a step's next turn."""
        with self.changed:
            while not self.stopped:
                if self.waiting:
                    return self.waiting.popleft()
                for step in reversed(self.steps):
                    if step not in self.turns and step.can_start():
                        self.turns[step] = step.turn(self.workers)
                        return step, None
                if not self.turns:
                    break
                self.changed.wait()
        return None

    def _run(self, step: Step, task: Task) -> bool:
        """Run a task, and say whether it was the last of its batch."""
        task()
        with self.changed:
            self.unfinished[step] -= 1
            return not self.unfinished[step]

    def _resume(self, step: Step) -> None:
        """Go on with a turn, until it ends or yields tasks that other threads can share."""
        for tasks in self.turns[step]:
            if len(tasks) > 1 and self.workers > 1:
                with self.changed:
                    self.unfinished[step] = len(tasks)
                    self.waiting.extend((step, task) for task in tasks)
                    self.changed.notify_all()
                return
            # Queueing holds the interpreter lock, which every thread of every other view needs too.
            for task in tasks:
                task()
        with self.changed:
            del self.turns[step]
            if self.workers > 1:
                self.changed.notify_all()
