"""The review's algorithms, written for clarity. Each returns its jets by falling energy."""

from itertools import combinations

import numpy as np
from numpy.linalg import norm


def mass2(p):
    return p[3] ** 2 - p[:3] @ p[:3]


def opening(p, q):
    return 2 * (1 - p[:3] @ q[:3] / (norm(p[:3]) * norm(q[:3])))


MEASURES = {
    "durham": lambda p, q: min(p[3], q[3]) ** 2 * opening(p, q),
    "jade": lambda p, q: p[3] * q[3] * opening(p, q),
    "mass": lambda p, q: mass2(p + q),
    "geneva": lambda p, q: 4 / 9 * p[3] * q[3] * opening(p, q) / (p[3] + q[3]) ** 2,
    "luclus": lambda p, q: opening(p, q) / (1 / norm(p[:3]) + 1 / norm(q[:3])) ** 2,
}
SCHEMES = {
    "E": lambda p: p,
    "E0": lambda p: np.append(p[:3] * p[3] / norm(p[:3]), p[3]),
    "p": lambda p: np.append(p[:3], norm(p[:3])),
}


def by_energy(jets):
    return np.array(sorted(jets, key=lambda jet: -jet[3]))


def without(objects, *places):
    return [p for i, p in enumerate(objects) if i not in places]


def pairs(objects, measure):
    return sorted((measure(objects[i], objects[j]), i, j) for i, j in combinations(range(len(objects)), 2))


def binary(event, measure, scheme="E", njets=1, dcut=np.inf):
    objects = list(event)
    while len(objects) > njets:
        d, i, j = pairs(objects, MEASURES[measure])[0]
        if d >= dcut:
            break
        objects = [*without(objects, i, j), SCHEMES[scheme](objects[i] + objects[j])]
    return by_energy(objects)


def angular_ordered(event, measure, dcut):
    objects = list(event)
    while True:
        for _, i, j in pairs(objects, opening):
            if MEASURES[measure](objects[i], objects[j]) < dcut:
                objects = [*without(objects, i, j), objects[i] + objects[j]]
                break
        else:
            return by_energy(objects)


def cambridge(event, measure, dcut):
    objects, frozen = list(event), []
    while len(objects) > 1:
        _, i, j = pairs(objects, opening)[0]
        if MEASURES[measure](objects[i], objects[j]) < dcut:
            objects = [*without(objects, i, j), objects[i] + objects[j]]
        else:
            frozen.append(objects.pop(i if objects[i][3] < objects[j][3] else j))
    return by_energy(objects + frozen)


def preclusters(event, radius):
    slow = [i for i, p in enumerate(event) if norm(p[:3]) <= 2 * radius]
    free = sorted(set(range(len(event))) - set(slow), key=lambda i: -norm(event[i, :3]))
    groups = [slow] if norm(event[slow, :3].sum(0)) > 2 * radius else []
    while free:
        groups.append([i for i in free if MEASURES["luclus"](event[i], event[free[0]]) <= radius**2])
        free = [i for i in free if i not in groups[-1]]
    return groups


def luclus(event, dcut, d_init, reassign, converge=True):
    groups = preclusters(event, d_init) if d_init else [[i] for i in range(len(event))]
    previous = 0
    while True:
        jets = [event[group].sum(0) for group in groups]
        loose = [i for i in range(len(event)) if reassign or not any(i in group for group in groups)]
        groups = [[i for i in group if i not in loose] for group in groups]
        for i in loose:
            groups[np.argmin([MEASURES["luclus"](event[i], jet) for jet in jets])].append(i)
        groups = [group for group in groups if group]
        jets = [event[group].sum(0) for group in groups]
        d, i, j = min(pairs(jets, MEASURES["luclus"]), default=(np.inf, 0, 0))
        share = sum(norm(jet[:3]) for jet in jets) / norm(event[:, :3], axis=1).sum()
        if d < dcut:
            groups, previous = [*without(groups, i, j), groups[i] + groups[j]], 0
        elif reassign and converge and share - previous > 1e-4:
            previous = share
        else:
            return by_energy(jets)


def boost(p, velocity):
    gamma = 1 / np.sqrt(1 - velocity @ velocity)
    along = velocity @ p[:3]
    return np.append(p[:3] + gamma * (gamma / (gamma + 1) * along + p[3]) * velocity, gamma * (p[3] + along))


def dipole_factor(p, q, mode):
    masses = np.sqrt(max(mass2(p), 0)) + np.sqrt(max(mass2(q), 0))
    return mass2(p + q) - (0 if mode == 2 else masses**2)


def dipole_pt2(p, j, k, mode):
    return dipole_factor(p, j, mode) * dipole_factor(p, k, mode) / mass2(p + j + k)


def softest_triple(objects, mode):
    """The least dipole_pt2 and its triple, from all triples at once."""
    dots = objects * (-1, -1, -1, 1) @ objects.T
    own = np.diag(dots)
    pair, masses = own[:, None] + own + 2 * dots, np.sqrt(np.maximum(own, 0))
    factor = pair - (0 if mode == 2 else (masses[:, None] + masses) ** 2)
    i, j, k = np.ogrid[: len(own), : len(own), : len(own)]
    distinct = (i != j) & (i != k) & (j < k)
    d = factor[i, j] * factor[i, k] / np.where(distinct, pair[i, j] + own[k] + 2 * (dots[i, k] + dots[j, k]), np.nan)
    return np.nanmin(d), np.unravel_index(np.nanargmin(d), d.shape)


def three_to_two(p, j, k, mode):
    total = p + j + k
    velocity = total[:3] / total[3]
    j, k = by_energy([boost(j, -velocity), boost(k, -velocity)])
    axis, opposite = j[:3] / norm(j[:3]), -k[:3] / norm(k[:3])
    if mode == 0:
        between = np.arccos(axis @ opposite)
        turn = between * k[3] ** 2 / (j[3] ** 2 + k[3] ** 2)
        axis = (np.sin(between - turn) * axis + np.sin(turn) * opposite) / np.sin(between)
    return [boost(np.append(sign * axis, 1) * np.sqrt(mass2(total)) / 2, velocity) for sign in (1, -1)]


def diclus(event, mode, njets=2, dcut=np.inf, recluster=False):
    objects = list(event)
    while len(objects) > njets:
        triples = [
            (i, j, k) for j, k in combinations(range(len(objects)), 2) for i in range(len(objects)) if j != i != k
        ]
        d, triple = min((dipole_pt2(*(objects[i] for i in triple), mode), triple) for triple in triples)
        if d >= dcut:
            break
        objects = without(objects, *triple) + three_to_two(*(objects[i] for i in triple), mode)
    if not recluster:
        return by_energy(objects)
    jets = np.zeros((len(objects), 4))
    for p in event:
        pair = min(combinations(range(len(jets)), 2), key=lambda two: dipole_pt2(p, *(objects[i] for i in two), mode))
        jets[min(pair, key=lambda i: dipole_factor(p, objects[i], mode))] += p
    return by_energy(jets)


def omega(event, labels, radius, kinematics="spherical"):
    """For massless particles; the label of a soft one is -1."""
    pt = np.hypot(event[:, 0], event[:, 1])
    weight = event[:, 3] if kinematics == "spherical" else pt
    total = weight[labels < 0].sum()
    for jet in set(labels) - {-1}:
        q, own = event[labels == jet].sum(0), labels == jet
        if kinematics == "spherical":
            total += 2 * (q[3] - norm(q[:3])) / radius**2
        else:
            eta = np.average(np.arcsinh(event[own, 2] / pt[own]), weights=pt[own])
            total += 2 * (q[3] * np.cosh(eta) - q[2] * np.sinh(eta) - norm(q[:2])) / radius**2
    return total / weight.sum()
