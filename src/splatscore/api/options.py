"""The options that several commands share. Those that describe a scene are in `scene.options`."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypeAlias

from splatscore.formats.files import PathLike
from splatscore.model.option import Option
from splatscore.protocol.axes import Protocol

ModelArgument: TypeAlias = Annotated[Any, Option("A checkpoint or a run folder. In Python also `Splats`.")]
CamerasArgument: TypeAlias = Annotated[
    Any, Option("The dataset that supplies the cameras. Default: the run's dataset, or else an orbit.")
]
ProtocolOption: TypeAlias = Annotated[
    PathLike | Protocol,
    Option("A preset (see `splatscore protocols`), a signature or a TOML file.", "P", flags=("--protocol", "-p")),
]
MetricsOption: TypeAlias = Annotated[
    str | Iterable[Any] | None,
    Option(
        "The metrics, such as psnr, ssim, lpips, mse, mae, ms_ssim and flip. In Python, a `Metric` of your own may "
        "be among them. Default: psnr,ssim,lpips, or those that the protocol's benchmark reports. For audit it is "
        "psnr,ssim.",
        "LIST",
    ),
]
WeightsOption: TypeAlias = Annotated[
    PathLike | None, Option("The weights of the LPIPS network, for a machine that cannot download them.", "FILE")
]
OutputOption: TypeAlias = Annotated[
    PathLike | None,
    Option("Save the answer as .json, .csv, .md, .tex or .html.", "FILE", flags=("--output", "-o"), group="output"),
]
FormatOption: TypeAlias = Annotated[
    Literal["terminal", "json", "csv", "markdown", "latex"] | None,
    Option(
        "The format of the output file, where its name does not say. With no file, the command line prints it.",
        parse=str.lower,
        group="output",
    ),
]
ReportOption: TypeAlias = Annotated[
    PathLike | None, Option("Also write the answer as one self-contained HTML page.", "FILE.html", group="output")
]
