"""Find the connected components of a mesh, and keep the large ones."""

import numpy as np

from splatscore.model.arrays import Array
from splatscore.model.surface import Surface


def label_components(faces: Array) -> Array:
    """Return each face's component. Faces are connected if they share an edge, as in Open3D."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    starts, ends = faces.ravel(), faces[:, [1, 2, 0]].ravel()
    edges = np.minimum(starts, ends).astype(np.int64) << 32
    edges |= np.maximum(starts, ends)
    order = np.argsort(edges)
    edges = edges[order]
    is_shared = edges[1:] == edges[:-1]
    owners = (order // 3).astype(np.int32)
    del edges, order, ends
    links = owners[:-1][is_shared], owners[1:][is_shared]
    graph = coo_array((np.ones(len(links[0]), np.bool_), links), (len(faces), len(faces)))
    return np.asarray(connected_components(graph, directed=False)[1])


def keep_components(mesh: Surface, count: int, min_faces: int) -> tuple[Surface, Array, int]:
    """Keep the `count` largest components, or all if it is 0, but none with fewer than `min_faces` faces.

    A component as large as the smallest kept one stays too. Also returns the number of faces of every component, from
    the largest down, and how many were kept.
    """
    assert mesh.faces is not None
    labels = label_components(mesh.faces)
    sizes = np.bincount(labels)
    descending = np.sort(sizes)[::-1]
    is_kept = sizes >= max(min_faces, descending[:count][-1] if count else 0)
    return mesh.with_faces(is_kept[labels]), descending, int(is_kept.sum())
