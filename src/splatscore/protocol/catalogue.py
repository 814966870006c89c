"""Describe protocols, with the sources to cite for their metrics."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from splatscore.protocol import papers
from splatscore.protocol.axes import AXES, COMPUTED_FROM, Protocol
from splatscore.protocol.preset import Preset
from splatscore.protocol.values import format_value
from splatscore.results.catalogue import Catalogue, CatalogueView, Described


def catalogue_of(chosen: Iterable[tuple[str, Preset, Mapping[str, Any]]], shows: CatalogueView) -> Catalogue:
    """Describe each (label, preset, axes that are set on top of it)."""
    described = []
    for label, preset, settings in chosen:
        protocol = replace(preset.protocol, **settings)
        described.append(
            Described(
                name=label,
                summary=preset.summary,
                source=preset.source,
                draws_models=preset.draws_models,
                reports=preset.reports,
                axes={axis: format_value(value) for axis, value in vars(protocol).items()},
                on_photos={axis: format_value(v) for axis, v in preset.on_photos.items() if axis not in settings},
                cite=[*references_for(preset.reports, protocol), *preset.cite],
            )
        )
    differing = [axis for axis in AXES if len({item.axes[axis] for item in described}) > 1]
    return Catalogue(described, differing, shows)


def references_for(metrics: Iterable[str], protocol: Protocol) -> list[str]:
    """List the papers that define the metrics, and the network that LPIPS uses."""
    found: list[str] = []
    for metric in metrics:
        found += [*references_for(COMPUTED_FROM.get(metric, ()), protocol), *papers.FOR_METRICS.get(metric, ())]
        if metric == "lpips":
            found.append(papers.FOR_NETWORKS[protocol.lpips_net])
    return list(dict.fromkeys(found))
