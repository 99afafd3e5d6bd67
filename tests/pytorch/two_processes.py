"""One of the two processes of a test in test_loops.py."""

import sys
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

import deepnet
from small import DEVICE, loss_of, tokens_of

rank = int(sys.argv[1])
torch.set_num_threads(1)
dist.init_process_group("gloo", Path("store").absolute().as_uri(), rank=rank, world_size=2)


def run(folder, watches=True, averaged=True):
    model = torch.load("model.pt", weights_only=False)
    model = torch.nn.parallel.DistributedDataParallel(model) if averaged else model
    optimizer = torch.optim.SGD(model.parameters(), 1e-2)
    watcher = deepnet.torch.watch(model, save_dir=folder, log_interval=1) if watches else None
    dist.barrier()
    for step in 1, 2, 3:
        loss = loss_of(model, tokens_of(step).chunk(2)[rank])
        loss.backward()
        if watcher:
            watcher.step(loss)
        optimizer.step()
        optimizer.zero_grad()
    if watcher:
        watcher.finish()


run("all")
if rank == 0:
    with pytest.raises(deepnet.Error, match="different gradients"):
        run("apart", averaged=False)
else:
    run("apart", averaged=False)
run("first", watches=rank == 0)

sharded = fully_shard(torch.load("model.pt", weights_only=False), mesh=init_device_mesh(DEVICE, (2,)))
with pytest.raises(deepnet.Error, match="is sharded"):
    deepnet.torch.watch(sharded, save_dir="sharded")
dist.barrier()
dist.destroy_process_group()
