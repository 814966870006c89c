"""Solids whose intersections with rays, normals and surfaces are known in closed form. Points are (3, N)."""

from dataclasses import dataclass

import numpy as np

from splatscore.model.arrays import Doubles

_NEAREST_HIT = 1e-3
"""A shadow ray starts on a surface, which it must not hit."""


def _first_root(a: Doubles | float, half_b: Doubles, c: Doubles) -> Doubles:
    discriminant = half_b * half_b - a * c
    return np.where(discriminant > 0, (-half_b - np.sqrt(np.maximum(discriminant, 0))) / np.maximum(a, 1e-12), np.inf)


def _sunflower(count: int) -> tuple[Doubles, Doubles]:
    """Evenly spread (share of the area, angle) pairs."""
    index = np.arange(max(count, 1)) + 0.5
    return index / len(index), index * np.pi * (3 - np.sqrt(5))


@dataclass(frozen=True)
class Ball:
    centre: tuple[float, float, float]
    radius: float

    def hit(self, origins: Doubles, rays: Doubles) -> Doubles:
        """The distance along each unit ray, or infinity."""
        offsets = origins - np.c_[[*self.centre]]
        distance = _first_root(1.0, (offsets * rays).sum(axis=0), (offsets * offsets).sum(axis=0) - self.radius**2)
        return np.where(distance > _NEAREST_HIT, distance, np.inf)

    def normals(self, points: Doubles) -> Doubles:
        return np.asarray((points - np.c_[[*self.centre]]) / self.radius)

    def surface(self, spacing: float) -> Doubles:
        share, angle = _sunflower(round(4 * np.pi * (self.radius / spacing) ** 2))
        ring = 2 * np.sqrt(share * (1 - share))
        return np.asarray(
            np.c_[[*self.centre]] + self.radius * np.array([ring * np.cos(angle), ring * np.sin(angle), 2 * share - 1])
        )


@dataclass(frozen=True)
class Post:
    """An upright cylinder with a lid. Nothing looks at it from below."""

    x: float
    y: float
    radius: float
    bottom: float
    top: float

    def hit(self, origins: Doubles, rays: Doubles) -> Doubles:
        x, y = origins[0] - self.x, origins[1] - self.y
        side = _first_root(rays[0] ** 2 + rays[1] ** 2, x * rays[0] + y * rays[1], x * x + y * y - self.radius**2)
        height = origins[2] + np.minimum(side, 1e9) * rays[2]
        side = np.where((side > _NEAREST_HIT) & (height > self.bottom) & (height < self.top), side, np.inf)
        lid = (self.top - origins[2]) / np.minimum(rays[2], -1e-12)
        on_lid = (lid > _NEAREST_HIT) & ((x + lid * rays[0]) ** 2 + (y + lid * rays[1]) ** 2 < self.radius**2)
        return np.where(on_lid, np.minimum(lid, side), side)

    def normals(self, points: Doubles) -> Doubles:
        outward = np.array([points[0] - self.x, points[1] - self.y, 0 * points[2]]) / self.radius
        return np.where(points[2] > self.top - 1e-6, np.array([[0.0], [0.0], [1.0]]), outward)

    def surface(self, spacing: float) -> Doubles:
        along, angle = _sunflower(round(2 * np.pi * self.radius * (self.top - self.bottom) / spacing**2))
        side = [
            self.radius * np.cos(angle),
            self.radius * np.sin(angle),
            self.bottom + along * (self.top - self.bottom),
        ]
        share, angle = _sunflower(round(np.pi * (self.radius / spacing) ** 2))
        reach = self.radius * np.sqrt(share)
        lid = [reach * np.cos(angle), reach * np.sin(angle), np.full(len(share), self.top)]
        return np.asarray(np.hstack([side, lid]) + np.c_[[self.x, self.y, 0.0]])
