"""What an audit costs, in plain evaluations."""

import tempfile

import splatscore
from benchmarks.harness import Row, race
from benchmarks.inputs import LEGO

START = "standard|background=white|antialiasing=off|truth_quantiser=none|quantiser=none"
END = (
    f"{START}|truth_alpha=floor64|background=black|clamp=off|quantiser=round"
    "|psnr_pooling=per-channel|ssim_border=zero|aggregation=pooled"
)


def eight_axes(work, prediction):
    assert len(splatscore.audit(prediction, LEGO, from_=START, to=END).axes) == 7, "the two backgrounds are one change"
    ours, plain = race(
        lambda: splatscore.audit(prediction, LEGO, from_=START, to=END),
        lambda: splatscore.evaluate(prediction, LEGO, protocol=START, metrics="psnr,ssim"),
        rounds=3,
    )
    return Row(
        f"Audit of 8 axes on {work}: {ours / plain:.1f} evaluations", ours, "256 evaluations", 256 * plain, "25.6x"
    )


def rows():
    model = LEGO / "lego.ply"
    yield eight_axes("lego's checkpoint", model)
    with tempfile.TemporaryDirectory() as folder:
        splatscore.render(model, LEGO, output=folder, rgba=True)
        yield eight_axes("its RGBA renders", folder)
