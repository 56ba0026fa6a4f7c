"""The batches in Hugging Face's models and in torchrec, neither of which downloads anything."""

import warnings

import pytest
import torch
from helpers import outputs, same

from tabcollate import CausalLM, Drop, KeyedJagged, TableDataset, Vocabulary
from tabcollate import LiteralEvalFloat32Collate as Collate

pytestmark = pytest.mark.slow
ROWS = [[5, 0, 7, 8, 9, 3], [11], [4, 4, 12], [6, 2]]


@pytest.fixture
def transformers():
    return pytest.importorskip("transformers")


@pytest.fixture
def llama(transformers):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2}
    config = transformers.LlamaConfig(
        vocab_size=16, num_attention_heads=2, initializer_range=0.2, **sizes
    )
    return transformers.LlamaForCausalLM(config).eval()


@pytest.mark.parametrize("with_mask", [False, True])
def test_packed_batches_equal_hugging_face_s(transformers, with_mask):
    masks = [[token % 2 if with_mask else 1 for token in row] for row in ROWS]
    samples = [
        {"input_ids": row, "labels": [t if m else -100 for t, m in zip(row, mask, strict=True)]}
        for row, mask in zip(ROWS, masks, strict=True)
    ]
    theirs = transformers.DataCollatorWithFlattening(return_flash_attn_kwargs=True)(samples)
    recipe = CausalLM(packed=True, loss_mask="m" if with_mask else None)
    ours = Collate(columns={"x": recipe}, rest=Drop())({"x": [[], *ROWS], "m": [[], *masks]})
    same(ours, {key: torch.as_tensor(value) for key, value in theirs.items()})


@pytest.mark.parametrize(
    "options", [{"multiple": 8}, {"side": "left", "pad_id": 4}, {"packed": True}], ids=str
)
@torch.no_grad()
def test_each_row_has_the_logits_that_it_has_alone(llama, options):
    batch = outputs(ROWS, CausalLM(**options))
    result = llama(**batch, use_cache=False)
    inside = batch.get("attention_mask", torch.ones_like(batch["labels"])).bool()
    alone = [llama(input_ids=torch.tensor([row])).logits[0] for row in ROWS]
    torch.testing.assert_close(result.logits[inside], torch.cat(alone), atol=1e-4, rtol=0)


@pytest.mark.parametrize("options", [{}, {"packed": True}], ids=str)
@torch.no_grad()
def test_the_loss_is_that_of_the_rows_alone(llama, options):
    loss = llama(**outputs(ROWS, CausalLM(**options)), use_cache=False).loss
    logits = torch.cat([llama(input_ids=torch.tensor([row])).logits[0, :-1] for row in ROWS])
    targets = torch.tensor([token for row in ROWS for token in row[1:]])
    torch.testing.assert_close(loss, torch.nn.functional.cross_entropy(logits, targets))


@torch.no_grad()
def test_packed_rows_see_each_other_with_the_cache_on_as_the_docs_warn(llama):
    batch = outputs(ROWS, CausalLM(packed=True))
    assert (llama(**batch).logits - llama(**batch, use_cache=False).logits).abs().max() > 0.1


@pytest.mark.filterwarnings("ignore:.*pin_memory")
@pytest.mark.parametrize("packed", [False, True])
def test_trainer_trains_with_it(transformers, llama, packed, tmp_path):
    dataset = TableDataset({"text": [str(row) for row in ROWS] * 2})
    collate = Collate(columns={"text": CausalLM(packed)})
    arguments = transformers.TrainingArguments(
        tmp_path,
        remove_unused_columns=False,
        learning_rate=0.02,
        max_steps=25,
        save_strategy="no",
        report_to=[],
        use_cpu=True,
    )
    trainer = transformers.Trainer(llama, arguments, collate, dataset)
    before = trainer.evaluate(dataset)["eval_loss"]
    trainer.train()
    alone = llama(**outputs(ROWS, CausalLM())).loss.item()
    assert alone < before / 4
    assert trainer.evaluate(dataset)["eval_loss"] == pytest.approx(alone, abs=1e-4)


@pytest.mark.parametrize("dtype", [torch.int64, torch.int32])
def test_keyed_jagged_in_an_embedding_bag_collection(dtype):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about its own deprecated parts
        torchrec = pytest.importorskip("torchrec")
    data = {"tags": [["a", "b"], None, ["b"]], "shop": ["y", "x", None]}
    codes = {"tags": [[4, 3], [], [3]], "shop": [[4], [3], []]}
    names = ["shop", "tags"]
    recipe = KeyedJagged(names, vocabulary={name: Vocabulary() for name in names}, dtype=dtype)
    collate = Collate(columns={"ids": recipe}).fit(data)
    sizes, batch = collate.output_spec()["ids"].categories, collate(data)
    tables = [
        torchrec.EmbeddingBagConfig(sizes[name], 4, name, feature_names=[name]) for name in names
    ]
    bags = torchrec.EmbeddingBagCollection(tables)
    pooled = bags(torchrec.KeyedJaggedTensor(names, batch["ids"], lengths=batch["ids_lengths"]))
    for name in names:
        weights = bags.embedding_bags[name].weight
        wanted = torch.stack([weights[row].sum(0) for row in codes[name]])
        torch.testing.assert_close(pooled[name], wanted)
