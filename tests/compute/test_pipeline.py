import pytest

from splatscore.compute.pipeline import run_pipeline


class Doubling:
    """Doubles what the step before it has made, two numbers a turn, and keeps at most four ahead of the next."""

    def __init__(self, before, source):
        self.source, self.made, self.after = source, [], None
        if before:
            before.after = self

    def can_start(self):
        return len(self.made) < len(self.source) and not (self.after and len(self.made) - len(self.after.made) >= 4)

    def turn(self, workers):
        pair, first = [None, None], len(self.made)
        yield []
        yield [lambda k=k: pair.__setitem__(k, 2 * self.source[first + k]) for k in (0, 1)]
        self.made += pair


def chain(numbers):
    steps = [Doubling(None, numbers)]
    for _ in range(4):
        steps.append(Doubling(steps[-1], steps[-1].made))
    return steps


@pytest.mark.parametrize("threads", [1, 4])
def test_everything_passes_through_in_order(monkeypatch, threads):
    monkeypatch.setenv("SPLATSCORE_THREADS", str(threads))
    steps = chain(list(range(400)))
    run_pipeline(steps, threads)
    assert steps[-1].made == list(range(0, 32 * 400, 32))


def test_an_error_stops_every_thread(monkeypatch):
    monkeypatch.setenv("SPLATSCORE_THREADS", "4")
    with pytest.raises(TypeError):
        run_pipeline(chain([*range(101), None, *range(100)]), 4)
