import pytest

from splatscore import InputError
from splatscore.formats.training_logs import join_sessions, meaning_of, read_events


def write_events(path, points):
    """`points` are (step, wall time, PSNR). TensorBoard's own writer frames them, with a picture between."""
    records = pytest.importorskip("tensorboard.summary.writer.record_writer")
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.util.tensor_util import make_tensor_proto

    with path.open("wb") as file:
        writer = records.RecordWriter(file)
        for step, wall, psnr in points:
            event, picture = Event(step=step, wall_time=wall), Event(step=step, wall_time=wall)
            stored = {"simple_value": psnr} if step % 20 else {"tensor": make_tensor_proto(float(psnr))}
            event.summary.value.add(tag="test/loss_viewpoint - psnr", **stored)
            picture.summary.value.add(tag="test_view_0/render").image.encoded_image_string = bytes(100)
            writer.write(event.SerializeToString())
            writer.write(picture.SerializeToString())
    return path


@pytest.mark.parametrize(
    ("tag", "meaning"),
    [
        ("test/loss_viewpoint - psnr", ("test", "psnr")),
        ("train/loss_viewpoint - psnr", ("train", "psnr")),
        ("train_loss_patches/total_loss", ("train", "loss")),
        ("val/cc_psnr", ("val", "cc/psnr")),
        ("lpips/test", ("test", "lpips")),
        ("Eval Images Metrics Dict (all images)/ssim", ("test", "ssim")),
        ("Eval Images Metrics Dict (all images)/psnr_std", None),
        ("Eval Images Metrics/psnr", None),
        ("train/ssimloss", None),
    ],
)
def test_trainers_tags(tag, meaning):
    assert meaning_of(tag) == meaning


def test_a_resumed_run_has_one_history_and_one_clock(tmp_path):
    first = write_events(tmp_path / "b.tfevents", [(0, 1000, 10), (10, 1005, 20), (20, 1010, 21), (30, 1015, 22)])
    resumed = write_events(tmp_path / "a.tfevents", [(20, 9000, 23), (30, 9005, 24), (40, 9010, 25)])
    resumed.write_bytes(resumed.read_bytes()[:-7])
    entries, dropped = join_sessions(read_events([resumed, first]))
    assert [(e.step, e.seconds, e.value) for e in entries] == [
        (0, 0, 10),
        (10, 5, 20),
        (20, 10, 23),
        (30, 15, 24),
        (40, 20, 25),
    ]
    assert dropped == 2


def test_a_foreign_file_is_named(tmp_path):
    pytest.importorskip("tensorboard")
    (tmp_path / "events.out.tfevents").write_text("this is no event file at all")
    with pytest.raises(InputError, match="cannot be read as a TensorBoard file"):
        read_events([tmp_path / "events.out.tfevents"])
