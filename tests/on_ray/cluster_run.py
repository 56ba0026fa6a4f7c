"""Runs epochs on a head and two nodes, and saves what arrived for test_cluster.py to judge.

It is a program because a process can join only one Ray at a time.
"""

import sys
import uuid
from pathlib import Path

import ray
import ray.train.torch
import torch
from ray.cluster_utils import Cluster

from examples.local_ray import offline_settings
from tabcollate import LiteralEvalFloat32Collate, Pad, Scalar
from tabcollate.ray_data import Unpack, collate_dataset

COLLATE = LiteralEvalFloat32Collate(
    columns={"row": Scalar(dtype=torch.int64), "ids": Pad(dtype=torch.int64, value=-1, length=48)}
)


BY_LENGTH = LiteralEvalFloat32Collate(
    columns={"row": Scalar(dtype=torch.int64), "ids": Pad(dtype=torch.int64, value=-1, ndim=1)}
)


def this_node():
    return ray.get_runtime_context().get_node_id()


def read(folder):
    files = sorted(map(str, folder.glob("*.csv")))
    return ray.data.read_csv(files, override_num_blocks=len(files))


def shuffled(folder, log):
    """Each call of parse leaves a file in `log` that is named after its node."""
    log.mkdir()

    def parse(batch):
        (log / f"{this_node()}.{uuid.uuid4()}").touch()
        return COLLATE.parse(batch)

    parsed = read(folder).map_batches(parse, batch_format="pyarrow", batch_size=None)
    return parsed.random_shuffle(seed=0).materialize()


def packed(folder, log):
    """Each batch that is collated leaves a file in `log`."""
    log.mkdir()

    def collate(batch):
        (log / str(uuid.uuid4())).touch()
        return BY_LENGTH(batch)

    return collate_dataset(read(folder), collate, max_tokens=1000, length_column="ids")


def holder_of_last_block(dataset):
    *_, bundle = dataset.iter_internal_ref_bundles()
    (place,) = ray.experimental.get_object_locations(bundle.block_refs[-1:]).values()
    (node_id,) = place["node_ids"]
    return node_id


def train_loop(config):
    shard = ray.train.get_dataset_shard("train")
    seen = list(shard.iter_torch_batches(batch_size=100, collate_fn=COLLATE))
    rank = ray.train.get_context().get_world_rank()
    shard, steps = ray.train.get_dataset_shard("packed"), []
    for batch in shard.iter_torch_batches(batch_size=1, collate_fn=Unpack()):
        torch.distributed.all_reduce(torch.ones(1))  # This fails if a worker has fewer steps.
        steps.append(batch)
    results = {"node": this_node(), "batches": seen, "packed": steps}
    torch.save(results, config["folder"] / f"worker{rank}.pt")


def run(cluster, folder):
    cluster.connect()  # Now, or the driver may attach to the node that is killed.
    # Each has a slot for a Ray Train worker, and one for the tasks that feed the workers.
    nodes = {node.node_id: node for node in (cluster.add_node(num_cpus=2) for _ in range(2))}

    epoch, doomed = shuffled(folder, folder / "whole"), shuffled(folder, folder / "killed")
    whole = list(epoch.iter_torch_batches(batch_size=100, collate_fn=COLLATE))
    torch.save(whole, folder / "whole.pt")

    ray.train.torch.TorchTrainer(
        train_loop,
        train_loop_config={"folder": folder},
        datasets={"train": epoch, "packed": packed(folder, folder / "trained").limit(201)},
        scaling_config=ray.train.ScalingConfig(num_workers=2, placement_strategy="STRICT_SPREAD"),
        run_config=ray.train.RunConfig(storage_path=str(folder)),
    ).fit()

    # One death hits both epochs, each of which has blocks on either node.
    batched = packed(folder, folder / "packed").materialize()
    victim = nodes[holder_of_last_block(doomed)]
    epochs = {
        "killed": doomed.iter_torch_batches(batch_size=100, collate_fn=COLLATE, prefetch_batches=0),
        "packed": batched.iter_torch_batches(batch_size=1, collate_fn=Unpack(), prefetch_batches=0),
    }
    epochs = {name: iter(batches) for name, batches in epochs.items()}
    firsts = {name: next(batches) for name, batches in epochs.items()}
    cluster.remove_node(victim, allow_graceful=False)
    for name, batches in epochs.items():
        torch.save([firsts[name], *batches], folder / f"{name}.pt")


if __name__ == "__main__":
    with offline_settings():
        settings = {
            "health_check_period_ms": 500,  # Notice a death quickly.
            "health_check_initial_delay_ms": 0,
            "max_direct_call_object_size": 4096,  # Else the driver keeps copies of small blocks.
        }
        # The head runs no task, so all the data lives on the nodes.
        head = {"num_cpus": 0, "include_dashboard": False, "_system_config": settings}
        cluster = Cluster(initialize_head=True, head_node_args=head)
        try:
            run(cluster, Path(sys.argv[1]))
        finally:
            ray.shutdown()
            cluster.shutdown()
