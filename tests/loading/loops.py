"""Training loops as their own docs set them up. Each gives the rows of every step that it trained.

As a program, `loops.py FOLDER RANK JOB` is one of two processes that train together.
"""

import datetime
import json
import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader

from tabcollate import LengthBatchSampler, LiteralEvalFloat32Collate, Pad, Scalar, TableDataset

ROWS, EPOCHS = 101, 3
DATASET = TableDataset({"row": range(ROWS), "x": [[1] * (1 + n * n % 11) for n in range(ROWS)]})
COLLATE = LiteralEvalFloat32Collate(columns={"row": Scalar(dtype=torch.int64), "x": Pad(value=0)})


def sampler(**options):
    return LengthBatchSampler(DATASET, "x", max_tokens=50, **options)


def loader(kind=DataLoader, workers=0, persistent=False, **options):
    return kind(
        DATASET,
        batch_sampler=sampler(**options),
        collate_fn=COLLATE,
        num_workers=workers,
        persistent_workers=persistent,
        multiprocessing_context="fork" if workers else None,
    )


class Model(torch.nn.Linear):
    def __init__(self):
        super().__init__(1, 1)
        self.steps = []

    def forward(self, row, x):
        self.steps.append(row.tolist())
        return {"loss": super().forward(x.unsqueeze(2)).mean()}


def with_accelerate(accelerator, batches, epochs, stop=None):
    model = Model()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    prepared, optimizer = accelerator.prepare(model, optimizer)
    for _ in range(epochs):
        for batch in batches:
            optimizer.zero_grad()
            accelerator.backward(prepared(**batch)["loss"])
            optimizer.step()
            if len(model.steps) == stop:
                return model.steps
    return model.steps


def with_lightning(folder, batches, checkpoint=None, save_every=None, **options):
    """It saves `step=N.ckpt` after every `save_every` steps, or else after each epoch."""
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = Model()

        def training_step(self, batch):
            return self.model(**batch)["loss"]

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.01)

    saving = lightning.pytorch.callbacks.ModelCheckpoint(
        folder, "{step}", save_top_k=-1, every_n_train_steps=save_every
    )
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = lightning.Trainer(
        accelerator="cpu", max_epochs=EPOCHS, callbacks=[saving], **quiet, **options
    )
    module = Module()
    trainer.fit(module, batches, ckpt_path=checkpoint)
    return module.model.steps


def with_trainer(folder, checkpoint=None):
    """It saves `checkpoint-N` after every step."""
    import transformers

    class ByLength(transformers.Trainer):
        def get_train_dataloader(self):
            return self.accelerator.prepare(loader(rank="all"))

    arguments = transformers.TrainingArguments(
        folder, num_train_epochs=EPOCHS, save_steps=1, report_to=[], use_cpu=True, disable_tqdm=True
    )
    model = Model()
    ByLength(model, arguments, train_dataset=DATASET).train(checkpoint and str(checkpoint))
    return model.steps


def refusal(action):
    try:
        action()
    except ValueError as error:
        return f"{type(error).__name__}: {error}"
    return None


def torch_job(folder, join):
    """Unequal steps would leave one process waiting for the other's gradients."""
    join()
    model, batches = Model(), loader()
    shared = torch.nn.parallel.DistributedDataParallel(model)
    for _ in range(EPOCHS):
        for batch in batches:
            shared(**batch)["loss"].backward()
    return {"runs": {"whole": model.steps}}


def accelerate_job(folder, join):
    from accelerate import Accelerator

    early, early_unranked = loader(rank="all"), loader()
    join()
    accelerator = Accelerator(cpu=True)

    def train(batches, epochs=EPOCHS, stop=None):
        return with_accelerate(accelerator, accelerator.prepare(batches), epochs, stop)

    runs = {
        "prepared": train(loader(rank="all")),
        "made before the accelerator": train(early),
        "not prepared": with_accelerate(
            accelerator, loader(rank=accelerator.process_index), EPOCHS
        ),
    }
    steps = len(runs["prepared"]) // EPOCHS

    stopped, resumed = loader(rank="all"), loader(rank="all")
    done = train(stopped, stop=steps + 2)
    resumed.batch_sampler.load_state_dict({**stopped.batch_sampler.state_dict(), "step": 2})
    runs["resumed from a state"] = done + train(resumed, EPOCHS - 1)

    whole = accelerator.prepare(loader(rank="all"))
    whole.set_epoch(1)
    rest = with_accelerate(accelerator, accelerator.skip_first_batches(whole, 2), 1)
    whole.set_epoch(2)
    runs["resumed by skipping"] = done + rest + with_accelerate(accelerator, whole, 1)

    unsure = loader(rank="all")
    unsure.batch_sampler.load_state_dict(stopped.batch_sampler.state_dict())
    refusals = {
        "no rank": refusal(loader),
        "no rank, made before the accelerator": refusal(lambda: train(early_unranked)),
        "one rank": refusal(lambda: train(loader(rank=accelerator.process_index))),
        "no step": refusal(lambda: train(unsure)),
    }
    return {"runs": runs, "refusals": refusals}


def lightning_job(folder, join):
    batches = loader()  # as in a script, before the processes have met
    join()
    options = {"devices": 2, "strategy": "ddp", "use_distributed_sampler": False}
    return {"runs": {"whole": with_lightning(folder, batches, **options)}}


def trainer_job(folder, join):
    join()
    runs = {"whole": with_trainer(folder / "whole")}
    steps = len(runs["whole"]) // EPOCHS
    for stop in (steps, steps + 2):
        dist.barrier()
        rest = with_trainer(folder / str(stop), folder / "whole" / f"checkpoint-{stop}")
        runs[f"resumed after {stop} steps"] = runs["whole"][:stop] + rest
    return {"runs": runs}


def main(folder, rank, job):
    os.environ.update(RANK=rank, LOCAL_RANK=rank, WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
    os.environ.update(MASTER_ADDR="127.0.0.1", OMP_NUM_THREADS="1")
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"

    def join():  # through a file, so that no port is needed
        store, timeout = (folder / "store").as_uri(), datetime.timedelta(seconds=120)
        dist.init_process_group("gloo", store, timeout, world_size=2, rank=int(rank))

    jobs = {
        "torch": torch_job,
        "accelerate": accelerate_job,
        "lightning": lightning_job,
        "trainer": trainer_job,
    }
    (folder / f"{rank}.json").write_text(json.dumps(jobs[job](folder, join)))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
