"""Distributed PyTorch on CPUs. Under the hub, a bare `torchrun train.py` finds the other ranks.

A later run of the same session goes on from the checkpoint in the session's volume.
"""

import os
from pathlib import Path

import torch
from torch import distributed, nn

EPOCHS, STEPS, BATCH = 5, 40, 128


def make_batch(generator: torch.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    points = torch.rand(BATCH, 2, generator=generator) * 2 - 1
    return points, (points.square().sum(dim=1) < 0.6).long()


def main() -> None:
    distributed.init_process_group("gloo")
    rank, world_size = distributed.get_rank(), distributed.get_world_size()
    checkpoint = Path(os.environ.get("HUB_MODEL_DIR", "."), "model.pt")
    network = nn.Sequential(nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, 2))
    if checkpoint.exists():
        network.load_state_dict(torch.load(checkpoint))
    model = nn.parallel.DistributedDataParallel(network)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    own_data = torch.Generator().manual_seed(rank)
    print(f"process {rank} of {world_size}")

    for epoch in range(1, EPOCHS + 1):
        total = torch.zeros(())
        for _ in range(STEPS):
            points, labels = make_batch(own_data)
            loss = nn.functional.cross_entropy(model(points), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.detach()
        distributed.all_reduce(total)
        if rank == 0:
            print(f"epoch {epoch}/{EPOCHS}  loss={total / STEPS / world_size:.4f}")

    if rank == 0:
        torch.save(network.state_dict(), checkpoint)
        print(f"saved {checkpoint}")
    distributed.barrier()
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
