"""LengthBatchSampler in real loops: each row once per epoch, in a new order, across restarts."""

import itertools
import json
import subprocess
import sys

import pytest
from loading import loops
from loading.loops import EPOCHS, ROWS, loader

from tabcollate import CollateError

pytestmark = [
    pytest.mark.slow,
    # The frameworks give much advice on a toy run.
    pytest.mark.filterwarnings("ignore", "error::tabcollate.CollateWarning"),
]
STEPS = len(loops.sampler())
WORKERS = [0, pytest.param(2, marks=pytest.mark.loops)]


def check(*ranks):
    """Each argument has the rows of every step of one process."""
    steps, left = divmod(len(ranks[0]), EPOCHS)
    assert (left, set(map(len, ranks))) == (0, {steps * EPOCHS})
    epochs = []
    for epoch in range(EPOCHS):
        batches = [rows for rank in ranks for rows in rank[epoch * steps :][:steps]]
        assert sorted(itertools.chain(*batches)) == list(range(ROWS))
        epochs.append(frozenset(map(frozenset, batches)))
    assert len(set(epochs)) == EPOCHS


def rows(batches, stop=None):
    return [batch["row"].tolist() for batch in itertools.islice(batches, stop)]


def train(batches, epochs, sets_epoch):
    steps = []
    for epoch in epochs:
        if sets_epoch:
            batches.batch_sampler.set_epoch(epoch)
        steps += rows(batches)
    return steps


@pytest.fixture(scope="module")
def whole():
    return train(loader(), range(EPOCHS), sets_epoch=True)


@pytest.fixture
def stateful():
    return pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader


@pytest.mark.parametrize(
    "options", [{}, {"workers": 2}, {"workers": 2, "persistent": True}], ids=str
)
def test_a_plain_loop(whole, options):
    check(whole)
    assert train(loader(**options), range(EPOCHS), sets_epoch=False) == whole


@pytest.mark.parametrize("stop", [3, STEPS - 1])
def test_a_loader_with_workers_resumes_only_with_the_loop_s_count(whole, stop):
    stopped, resumed = loader(workers=2), loader(workers=2)
    done = rows(stopped) + rows(stopped, stop)
    state = json.loads(json.dumps(stopped.batch_sampler.state_dict()))
    resumed.batch_sampler.load_state_dict(state)
    with pytest.raises(CollateError, match='"step": steps_trained'):
        rows(resumed)
    resumed.batch_sampler.load_state_dict({**state, "step": stop})
    assert done + train(resumed, range(1, EPOCHS), sets_epoch=False) == whole


def test_a_loader_with_workers_goes_on_with_the_epoch_that_is_set(whole):
    stopped, resumed = loader(workers=2), loader()
    done = rows(stopped)
    resumed.batch_sampler.load_state_dict(stopped.batch_sampler.state_dict())
    assert done + train(resumed, range(1, EPOCHS), sets_epoch=True) == whole


@pytest.mark.parametrize("sets_epoch", [False, True])
@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    "stop", [0, 3, STEPS - 1, STEPS, None], ids=["start", "middle", "late", "last step", "end"]
)
def test_a_stateful_loader(stateful, whole, stop, workers, sets_epoch):
    stopped, resumed = loader(stateful, workers), loader(stateful, workers)
    done = train(stopped, [0], sets_epoch)
    if sets_epoch:
        stopped.batch_sampler.set_epoch(1)
    done += rows(stopped, stop)
    resumed.load_state_dict(stopped.state_dict())
    assert done + train(resumed, range(2 if stop is None else 1, EPOCHS), sets_epoch) == whole


@pytest.mark.parametrize("workers", WORKERS)
@pytest.mark.parametrize(
    ("save_every", "stop"), [(None, STEPS), (1, STEPS + 2), (1, 2 * STEPS - 1), (1, 2 * STEPS)]
)
def test_lightning_resumes_a_stateful_loader(stateful, whole, tmp_path, save_every, stop, workers):
    pytest.importorskip("lightning")
    assert loops.with_lightning(tmp_path, loader(stateful, workers), None, save_every) == whole
    checkpoint = tmp_path / f"step={stop}.ckpt"
    rest = loops.with_lightning(tmp_path / "again", loader(stateful, workers), checkpoint)
    if workers and not save_every:
        # Lightning loads no state between epochs, and starts workers before it sets the epoch.
        assert rest == whole[:STEPS] + whole[2 * STEPS :]
    else:
        assert rest == whole[stop:]


def test_lightning_resumes_a_plain_loader_between_epochs(whole, tmp_path):
    pytest.importorskip("lightning")
    assert loops.with_lightning(tmp_path, loader()) == whole
    checkpoint = tmp_path / f"step={STEPS}.ckpt"
    assert loops.with_lightning(tmp_path / "again", loader(), checkpoint) == whole[STEPS:]


def test_trainer(whole, tmp_path):
    pytest.importorskip("transformers")
    assert loops.with_trainer(tmp_path) == whole
    for stop in (STEPS, STEPS + 2):
        rest = loops.with_trainer(tmp_path / "again", tmp_path / f"checkpoint-{stop}")
        assert rest == whole[stop:]


@pytest.mark.parametrize("workers", WORKERS)
@pytest.mark.parametrize("stop", [3, None])
def test_accelerate_resumes_its_stateful_loader(stateful, whole, stop, workers):
    prepare = pytest.importorskip("accelerate.data_loader").prepare_data_loader
    stopped, resumed = (
        prepare(loader(workers=workers), use_stateful_dataloader=True) for _ in range(2)
    )
    done = rows(stopped) + rows(stopped, stop)
    resumed.load_state_dict(stopped.state_dict())
    assert done + train(resumed, range(2 if stop is None else 1, EPOCHS), False) == whole


def on_two_processes(folder, job):
    """Checks each of the job's runs, which must all train the same batches."""
    ranks = [subprocess.Popen([sys.executable, loops.__file__, folder, rank, job]) for rank in "01"]
    try:
        assert [each.wait(300) for each in ranks] == [0, 0]
    finally:
        for each in ranks:
            each.kill()
            each.wait()
    results = [json.loads((folder / f"{rank}.json").read_text()) for rank in "01"]
    for rank, result in enumerate(results):
        expected = train(loader(rank=rank, world_size=2), range(EPOCHS), sets_epoch=True)
        assert result["runs"] == dict.fromkeys(result["runs"], expected)
    check(*(next(iter(result["runs"].values())) for result in results))
    return results[0]


def test_torch_on_two_processes(tmp_path):
    on_two_processes(tmp_path, "torch")


def test_accelerate_on_two_processes(tmp_path):
    pytest.importorskip("accelerate")
    refusals = on_two_processes(tmp_path, "accelerate")["refusals"]
    assert all(text.startswith("CollateError") for text in refusals.values())
    for case in ("no rank", "no rank, made before the accelerator"):
        assert 'rank="all"' in refusals[case]
        assert "rank=accelerator.process_index" in refusals[case]
    assert 'rank="all"' in refusals["one rank"]
    assert '"step": steps_trained' in refusals["no step"]


@pytest.mark.loops
@pytest.mark.parametrize(
    ("job", "package"), [("lightning", "lightning"), ("trainer", "transformers")]
)
def test_trainers_on_two_processes(tmp_path, job, package):
    pytest.importorskip(package)
    on_two_processes(tmp_path, job)
