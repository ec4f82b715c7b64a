"""Data-parallel training with nothing but Python: a small network learns which points lie in a circle.

Each rank has its own share of the data. In every step the ranks average their gradients through rank 0,
which they find by the variables that the hub sets. It works with any number of ranks.
"""

import json
import math
import os
import random
import socket
import time
from pathlib import Path
from typing import TextIO

RANK, WORLD_SIZE = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
HIDDEN, EPOCHS, SAMPLES, BATCH, LEARNING_RATE = 12, 15, 6000, 50, 0.3

Sample = tuple[float, float, int]


def make_samples(count: int, seed: int) -> list[Sample]:
    rng = random.Random(seed)
    points = [(rng.uniform(-1, 1), rng.uniform(-1, 1)) for _ in range(count)]
    return [(x, y, int(x * x + y * y < 0.6)) for x, y in points]


def forward(weights: list[float], x: float, y: float) -> tuple[list[float], float]:
    """Four weights for each hidden unit (x, y, bias, output), and last the output's bias."""
    hidden = [
        math.tanh(weights[i] * x + weights[i + 1] * y + weights[i + 2]) for i in range(0, 4 * HIDDEN, 4)
    ]
    logit = weights[-1] + sum(value * weights[4 * unit + 3] for unit, value in enumerate(hidden))
    return hidden, 1 / (1 + math.exp(-logit))


def loss_and_gradient(weights: list[float], batch: list[Sample]) -> list[float]:
    loss, gradient = 0.0, [0.0] * len(weights)
    for x, y, label in batch:
        hidden, guess = forward(weights, x, y)
        loss -= math.log(max(guess if label else 1 - guess, 1e-12))
        gradient[-1] += guess - label
        for unit, value in enumerate(hidden):
            inner = (guess - label) * weights[4 * unit + 3] * (1 - value * value)
            for i, part in enumerate((inner * x, inner * y, inner, (guess - label) * value)):
                gradient[4 * unit + i] += part
    return [value / len(batch) for value in (loss, *gradient)]


def meet() -> list[TextIO]:
    """For rank 0 a line to each other rank; for the others a line to rank 0."""
    address = os.environ.get("MASTER_ADDR", "127.0.0.1"), int(os.environ.get("MASTER_PORT", 0))
    if RANK == 0:
        with socket.create_server(address) as server:
            return [server.accept()[0].makefile("rw") for _ in range(WORLD_SIZE - 1)]
    for _ in range(1200):
        try:
            return [socket.create_connection(address).makefile("rw")]
        except ConnectionRefusedError:
            time.sleep(0.05)
    raise SystemExit(f"rank 0 is not listening on {address}")


def average(values: list[float], peers: list[TextIO]) -> list[float]:
    if RANK == 0:
        everyones = [values, *(json.loads(peer.readline()) for peer in peers)]
        values = [sum(column) / WORLD_SIZE for column in zip(*everyones, strict=True)]
    for peer in peers:
        print(json.dumps(values), file=peer, flush=True)
    return values if RANK == 0 else json.loads(peers[0].readline())


def main() -> None:
    peers, samples, held_out = meet(), make_samples(SAMPLES, seed=RANK), make_samples(1000, seed=-1000)
    same_on_every_rank = random.Random(0)
    weights = [same_on_every_rank.gauss(0, 0.5) for _ in range(4 * HIDDEN + 1)]
    print(f"rank {RANK} of {WORLD_SIZE} trains on {SAMPLES} samples of its own")
    for epoch in range(1, EPOCHS + 1):
        losses = []
        for start in range(0, SAMPLES, BATCH):
            loss, *gradient = average(loss_and_gradient(weights, samples[start : start + BATCH]), peers)
            weights = [weight - LEARNING_RATE * part for weight, part in zip(weights, gradient, strict=True)]
            losses.append(loss)
        right = sum((forward(weights, x, y)[1] > 0.5) == label for x, y, label in held_out)
        mean, accuracy = sum(losses) / len(losses), right / len(held_out)
        print(f"epoch {epoch:2}/{EPOCHS}  loss={mean:.4f}  accuracy={accuracy:.3f}")
    if RANK == 0 and "HUB_MODEL_DIR" in os.environ:
        model = Path(os.environ["HUB_MODEL_DIR"], "model.json")
        model.write_text(json.dumps(weights))
        print(f"saved {model}")


if __name__ == "__main__":
    main()
