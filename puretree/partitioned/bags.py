"""A bag on partitions. Its members share random samples of the rows that each fit one worker."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from puretree import checks, seeds
from puretree.partitioned.dataset import PartitionedDataset, gathered
from puretree.partitioned.holdouts import positions_by_range
from puretree.partitioned.tasks import computed, lazy, mapped, on_client, regrouped
from puretree.records.ensemble import Ensemble
from puretree.records.tree import Fingerprint
from puretree.values import changed

SAMPLE_CELLS = 2**23  # that a member learns from, unless a partition has more


def bag_on_partitions(
    bag: Callable[..., Ensemble],
    data: PartitionedDataset,
    members: range,
    seed: int,
    workers: Any,
    progress: checks.Progress,
) -> Ensemble:
    """Each member is what ``bag`` grows on one sample. Members take the samples in turn."""
    rows = data.partitions.weighted()
    sample_rows = max(SAMPLE_CELLS // len(data.features), *rows.sizes)
    count = math.ceil(sum(rows.sizes) / sample_rows)
    cut = partial(_random_pieces, seeds.derive(seed), count)
    pieces = regrouped(cut, count, rows.frames, rows.starts())
    samples = mapped(partial(gathered, rows.schema), pieces)
    grow = partial(_bag_and_hashes, bag, size=1, seed=seed)
    tasks = [lazy(partial(grow, first=i), samples[i % count]) for i in members]
    with on_client(workers):
        sent: list[tuple[Ensemble, tuple[int, ...]]] = computed(tasks, progress)
    grown = [changed(model, fingerprint=Fingerprint(hashes)) for model, hashes in sent]
    return sum(grown[1:], grown[0])


def _bag_and_hashes(
    bag: Callable[..., Ensemble], sample: Any, **options: int
) -> tuple[Ensemble, tuple[int, ...]]:
    """The fingerprint travels beside the model, whose pickle leaves it out."""
    model = bag(sample, **options)
    return model, model.fingerprint.hashes


def _random_pieces(seed: int, count: int, frame: Any, start: int) -> list[Any]:
    draws = seeds.raw_draws(seed, len(frame), start)
    return [frame.iloc[positions] for positions in positions_by_range(draws, count)]
