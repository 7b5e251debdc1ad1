"""Tunes an adapter. Each process takes its share of every batch on one core, which beats sharing the cores."""

import os
import random
import tempfile
import time
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, distributed
from torch.nn import functional

from afterwit.judge.outcomes import EVASION, Outcome
from afterwit.models import files
from benchmarks.judge.examples import Example
from benchmarks.judge.network import Network

RATE, FOCUSED_RATE = 7e-4, 3e-4
_BATCH, _WARMUP = 12, 25
_CALIBRATION = 60  # examples that the ranges are read from
_AVERAGING = 0.98  # the weights that are kept are a running mean


def tune(source: str, examples: list[Example], rate: float, start: Path | None, target: Path) -> None:
    """The examples are shown once, in their order. It goes on from the adapter at `start`, if there is one."""
    batches = [examples[at : at + _BATCH] for at in range(0, len(examples) - _BATCH, _BATCH)]
    with tempfile.TemporaryDirectory() as folder:
        count = min(4, os.cpu_count() or 1)
        torch.multiprocessing.spawn(_work, (count, folder, source, batches, rate, start, target), count)


def _work(
    rank: int,
    count: int,
    folder: str,
    source: str,
    batches: list[list[Example]],
    rate: float,
    start: Path | None,
    target: Path,
) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    distributed.init_process_group("gloo", f"file://{folder}/group", rank=rank, world_size=count)
    weights = files.fetch(source, "model.safetensors")
    network = Network(weights, files.fetch(source, "config.json"))
    if start:
        network.resume(load_file(start))
    sample = random.Random(0).sample([each for batch in batches for each in batch], _CALIBRATION)
    _calibrate(network, sample)
    for dense in network.matrices():
        dense.round()
    own = list(network.parameters())
    optimiser = torch.optim.AdamW(own, rate, (0.9, 0.98), weight_decay=0.01, fused=True)
    mean, started, losses = [each.detach().clone() for each in own], time.monotonic(), []
    for step, batch in enumerate(batches):
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) / _WARMUP, 1.05 - step / len(batches))
        optimiser.zero_grad()
        for example in _share(batch, rank, count):
            (loss := _loss(network(example.row), example)).backward()
            losses.append(loss.item())
        _add_up(own)
        torch.nn.utils.clip_grad_norm_(own, len(batch))
        optimiser.step()
        torch._foreach_lerp_(mean, [each.detach() for each in own], 1 - _AVERAGING)
        if not rank and step % 25 == 24:
            minutes = (time.monotonic() - started) / 60
            print(f"{step + 1} of {len(batches)}: loss {sum(losses) / len(losses):.3f}, {minutes:.1f} min", flush=True)
            losses.clear()
    if not rank:
        for parameter, averaged in zip(own, mean, strict=True):
            parameter.data = averaged
        _calibrate(network, sample)
        save_file(network.adapter(), target, {"base": files.fingerprint(weights)})


def _share(batch: list[Example], rank: int, count: int) -> list[Example]:
    shares: list[list[Example]] = [[] for _ in range(count)]
    for example in sorted(batch, key=lambda each: -len(each.row.ids)):
        min(shares, key=lambda share: sum(len(each.row.ids) + 25 for each in share)).append(example)
    return shares[rank]


def _add_up(parameters: list[Tensor]) -> None:
    gradients = [each.grad for each in parameters]
    total = torch.cat([each.flatten() for each in gradients])
    distributed.all_reduce(total)
    for gradient, part in zip(gradients, total.split([each.numel() for each in gradients]), strict=True):
        gradient.copy_(part.view_as(gradient))


def _calibrate(network: Network, sample: list[Example]) -> None:
    for dense in network.matrices():
        dense.exact, dense.range = True, torch.zeros_like(dense.range)
    with torch.no_grad():
        for example in sample:
            network(example.row)


def _loss(logits: Tensor, example: Example) -> Tensor:
    """Whether there is a fault counts most, and which kind of fault, or of sound sentence, counts less."""
    chances = logits[:, :EVASION].log_softmax(-1)
    weights = [1.0] + [max(1, len(chances) - 1) ** -0.5] * (len(chances) - 1)
    loss = logits.sum() * 0
    for own, label, weight in zip(chances, example.labels, weights, strict=True):
        if label:
            side = example.faults if label <= example.faults else frozenset(Outcome) - example.faults
            loss = loss - weight * (0.5 * own[sorted(side)].logsumexp(0) + 0.5 * own[sorted(label)].logsumexp(0))
    if example.evades is not None:
        evades = torch.tensor(float(example.evades))
        loss = loss + functional.binary_cross_entropy_with_logits(
            logits[0, EVASION], evades, pos_weight=torch.tensor(3.0)
        )
    return loss
