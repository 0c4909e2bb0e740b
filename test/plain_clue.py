"""CLUE straight from its definition: all pairs, in double precision, with no tiles."""

from types import SimpleNamespace

import numpy as np


def distances(geometry, x, y, z, time=None, angle_scale=2000.0):
    x, y, z = (np.asarray(v, np.float32).astype(float) for v in (x, y, z))

    def apart(v):
        return v[:, None] - v[None, :]

    r = np.hypot(x, y)
    dphi = (apart(np.arctan2(y, x)) + np.pi) % (2 * np.pi) - np.pi
    if geometry == "barrel":
        return np.hypot(dphi * (r[:, None] + r[None, :]) / 2, apart(z))
    if geometry == "endcap":
        return np.hypot(apart(x), apart(y))
    if geometry == "polar":
        return np.hypot(angle_scale * np.hypot(dphi, apart(np.arctan2(r, z))), apart(z))
    squared = apart(x) ** 2 + apart(y) ** 2 + apart(z) ** 2
    if geometry == "4d":
        squared += apart(299.792458 * np.asarray(time, np.float32).astype(float)) ** 2
    return np.sqrt(squared)


def plain_clue(
    x,
    y,
    z,
    energy,
    layer,
    *,
    geometry,
    dc,
    rhoc,
    outlier_factor,
    kernel=0.5,
    seed_distance=None,
    time=None,
    ties_to_later=False,
):
    n = len(x)
    energy = np.asarray(energy, np.float32).astype(float)
    seed_distance = dc if seed_distance is None else seed_distance
    side = np.asarray(z) < 0 if geometry == "endcap" else np.zeros(n, bool)
    layer = np.asarray(layer) if geometry in ("barrel", "endcap") else np.zeros(n, int)
    d = distances(geometry, x, y, z, time)
    d[(layer[:, None] != layer) | (side[:, None] != side) | np.eye(n, dtype=bool)] = np.inf
    rho = (energy + kernel * ((d <= dc) @ energy)).astype(np.float32)

    t = np.zeros(n) if time is None else time
    order = sorted(range(n), key=lambda i: (side[i], layer[i], -rho[i], -energy[i], -x[i], -y[i], -z[i], -t[i]))
    if ties_to_later:
        order = sorted(range(n), key=lambda i: (-rho[i], -i))
    delta, status, cluster = np.full(n, np.inf), np.zeros(n, int), np.full(n, -1)
    nearest = np.full(n, -1)
    for place, i in enumerate(order):
        to_higher = d[i, order[:place]]
        if place and to_higher.min() <= max(seed_distance, outlier_factor * dc):
            nearest[i], delta[i] = order[to_higher.argmin()], to_higher.min()
        if rho[i] >= np.float32(rhoc) and delta[i] > seed_distance:
            status[i], cluster[i] = 2, cluster.max() + 1
        elif rho[i] >= np.float32(rhoc) or delta[i] <= outlier_factor * dc:
            cluster[i] = cluster[nearest[i]]
            status[i] = cluster[i] >= 0
    return SimpleNamespace(
        rho=rho, delta=delta, status=status, cluster=cluster, nearest=nearest, rank=np.argsort(order)
    )
