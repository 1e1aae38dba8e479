"""PMMH's warm-up: start the chains, and shape the proposal, which afterwards never changes."""

import itertools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._checkpoint import Checkpoint
from .._progress import progress, progress_bar
from .._streams import new_seed
from .._types import Floats, Mask
from .likelihood import Visit
from .pmmh_chain import Chain, Target, start_chain
from .quitting import LazyRule
from .walk_or_leap import WalkOrLeap

_ACCEPTANCE = 0.2  # what a window steers for
_PATIENCE = 8  # rejections in a row, before warm-up suspects a lucky estimate
_HOPELESS = 12.0  # in log posterior density
_WINDOW_ENDS = (0.1, 0.25, 0.45, 0.7, 1.0)  # as shares of the warm-up


class Window(NamedTuple):
    """One chain's stretch of warm-up."""

    chain: Chain
    points: Floats
    totals: Floats  # at a few of the points, for the lazy rule
    leapt: Mask
    accepted: Floats
    stride: float


def start_chains(
    saved: Checkpoint,
    streams: list[np.random.Generator],
    target: Target,
    starts: list[Floats | None],
    n: int,
    n_jobs: int,
) -> tuple[list[Chain], Floats, list[Visit]]:
    """n chains, the posterior's rough widths, and the good ends of one search for each stream."""
    seeds = [new_seed(stream) for stream in streams[:n]]  # first: a worker uses a copy of a stream
    calls = [(stream, target, start) for stream, start in zip(streams, itertools.cycle(starts))]
    # A failure is not stored, so that a mended model gets a new search.
    searches = saved.map("search", start_chain, calls, n_jobs, lambda end: not isinstance(end, str))
    found = list(progress(searches, "Searching", len(calls)))
    successes = [each for each in found if not isinstance(each, str)]
    if not successes:
        raise ValueError(found[0])
    leaders = _leaders([chain.current.log_target for chain, _ in successes], len(successes[0][1]))
    ends = [successes[leader][0].current for leader in leaders]
    widths = np.median([successes[leader][1] for leader in leaders], axis=0)
    # If there are fewer chains than searches, start them far apart, in case of several modes.
    if n < len(ends):
        first = ends[0].free
        ends[1:] = sorted(ends[1:], key=lambda end: -np.square((end.free - first) / widths).sum())
    chains = [Chain(np.random.default_rng(s), end) for s, end in zip(seeds, itertools.cycle(ends))]
    chains[0].n_simulations = sum(chain.n_simulations for chain, _ in successes)
    return chains, widths, ends


def _leaders(heights: list[float], d: int) -> list[int]:
    """Those not hopelessly far below the best. Modes that matter are kept, for R-hat to find."""
    return [i for i, height in enumerate(heights) if height >= max(heights) - _HOPELESS - 2 * d]


def _rescue_laggards(stages: list[list[Window]]) -> None:
    """Move a chain that is stranded on low ground to join another, and forget where it was."""
    latest = stages[-1]
    leaders = _leaders(
        [window.chain.current.log_target for window in latest], latest[0].points.shape[1]
    )
    for i, leader in zip(range(len(latest)), itertools.cycle(leaders)):
        if i not in leaders:
            latest[i].chain.current = latest[leader].chain.current
            for stage in stages:
                stage[i] = stage[leader]._replace(chain=stage[i].chain)


def warm_up(
    saved: Checkpoint,
    target: Target,
    chains: list[Chain],
    cov: Floats,
    warmup: int,
    lazy: bool,
    n_jobs: int,
) -> tuple[list[Chain], Target, WalkOrLeap, Floats]:
    """The chains, the target and the proposal to sample with, and the points visited."""
    stages: list[list[Window]] = []
    proposal = WalkOrLeap(chains[0].current.free, cov)
    visited = [np.empty((len(chains), 0, len(cov)))]
    lengths = np.diff([round(share * warmup) for share in (0, *_WINDOW_ENDS)])
    with progress_bar("Warming up", warmup * len(chains)) as advance:
        for length in lengths[lengths > 0].tolist():
            calls = [(chain, target, proposal, length) for chain in chains]
            stages.append([])
            for window in saved.map(f"window {len(stages)}, chain", run_window, calls, n_jobs):
                stages[-1].append(window)
                advance(length)
            visited.append(np.array([window.points for window in stages[-1]]))
            _rescue_laggards(stages)
            chains, proposal = [window.chain for window in stages[-1]], refit(proposal, stages)
            if lazy and not target.likelihood.is_exact:
                totals = [window.totals for stage in stages[-2:] for window in stage]
                target = replace(target, lazy=LazyRule.fit(np.concatenate(totals)))
                for chain in chains:
                    chain.current = target.weigh(chain.current)
    return chains, target, proposal, np.concatenate(visited, axis=1)


def run_window(chain: Chain, target: Target, proposal: WalkOrLeap, length: int) -> Window:
    """Run for a while, shortening or lengthening the walk's stride to keep the chain moving."""
    points, totals = np.empty((length, len(proposal.mean))), []
    leapt, accepted = chain.rng.random(length) < proposal.leap_share, np.zeros(length)
    log_stride, n_rejected = 0.0, 0
    log_strides: list[float] = []
    for i in range(length):
        move = replace(proposal, stride=math.exp(log_stride), leap_share=float(leapt[i]))
        accepted[i] = chain.step(target, move)
        if not leapt[i]:
            log_stride += (accepted[i] - _ACCEPTANCE) * 1.5 / math.sqrt(1 + len(log_strides) / 4)
            log_strides.append(log_stride)
        # No stride gets past a lucky estimate, so it would shrink for ever.
        n_rejected = 0 if accepted[i] else n_rejected + 1
        if n_rejected == _PATIENCE and not target.likelihood.is_exact:
            chain.forget_estimate(target)
            n_rejected = 0
        points[i] = chain.current.free
        if i % math.ceil(length / 40) == 0:
            totals.append(chain.current.run.totals)
    stride = math.exp(np.mean(log_strides[len(log_strides) // 2 :] or 0))
    return Window(chain, points, np.array(totals), leapt, accepted, stride)


def refit(proposal: WalkOrLeap, stages: list[list[Window]]) -> WalkOrLeap:
    """The proposal for what comes next, from each stage's windows, one for each chain."""
    recent = stages[len(stages) // 2 :]  # the earlier ones were still finding the posterior
    paths = np.concatenate([[window.points for window in stage] for stage in recent], axis=1)
    accepted, leapt = (
        np.concatenate([getattr(window, name) for stage in recent for window in stage])
        for name in ("accepted", "leapt")
    )
    # Spread within chains: if they sit in different modes, the gap is no guide to the stride.
    deviations = (paths - paths.mean(axis=1, keepdims=True)).reshape(-1, paths.shape[2])
    stride = float(np.median([window.stride for window in stages[-1]]))
    # A few moves say little about a covariance, so lean on the one that made them.
    trust = accepted.sum() / (accepted.sum() + 3 * len(proposal.mean))
    cov = trust * deviations.T @ deviations / len(deviations)
    cov += (1 - trust) * min(stride, 2) ** 2 * proposal.cov
    leap_share = 0.0 if len(stages) < 2 else 0.5
    if leapt.sum() >= 20 and not leapt.all():
        leap_share = 0.75 if accepted[leapt].mean() > 0.4 * accepted[~leapt].mean() else 0.2
    return WalkOrLeap(paths.mean(axis=(0, 1)), cov, float(np.clip(stride, 0.4, 1)), leap_share)
