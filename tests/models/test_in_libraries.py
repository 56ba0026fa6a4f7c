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


TINY = {
    "vocab_size": 16,
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "initializer_range": 0.2,
    **dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"], 1),
}
OWN_SIZES = {
    "gemma2": {"head_dim": 8},
    "opt": {"ffn_dim": 32, "word_embed_proj_dim": 16, "init_std": 0.2},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1, "use_mamba_kernels": False},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "mamba2": {"num_heads": 4, "head_dim": 8, "n_groups": 1, "state_size": 4, "chunk_size": 4},
}
LAYOUTS = [{}, {"side": "left"}, {"packed": True}]


def tiny(transformers, kind):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **TINY, **OWN_SIZES.get(kind, {}))
    return transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)


def loss_alone(model, masks=None):
    """The mean over the tokens to learn, with each row run by itself."""
    logits = [model(input_ids=torch.tensor([row]), use_cache=False).logits[0, :-1] for row in ROWS]
    targets = torch.tensor([token for row in ROWS for token in row[1:]])
    losses = torch.nn.functional.cross_entropy(torch.cat(logits), targets, reduction="none")
    counted = [bool(each) for mask in masks or [[1] * len(r) for r in ROWS] for each in mask[1:]]
    return losses[torch.tensor(counted)].mean()


def loss_of(model, options, data=None):
    collate = Collate(columns={"input_ids": CausalLM(**options)}, rest=Drop())
    return model(**collate(data or {"input_ids": ROWS})).loss


@pytest.fixture
def llama(transformers):
    return tiny(transformers, "llama").requires_grad_()


@pytest.mark.parametrize("with_mask", [False, True])
def test_packed_batches_equal_hugging_face_s(transformers, with_mask):
    masks = [[token % 2 if with_mask else 1 for token in row] for row in ROWS]
    samples = [
        {"input_ids": row, "labels": [t if m else -100 for t, m in zip(row, mask, strict=True)]}
        for row, mask in zip(ROWS, masks, strict=True)
    ]
    flatten = transformers.DataCollatorWithFlattening(
        return_flash_attn_kwargs=True, return_seq_idx=True
    )
    theirs = {**flatten(samples), "use_cache": False}
    recipe = CausalLM(packed=True, loss_mask="m" if with_mask else None)
    ours = Collate(columns={"x": recipe}, rest=Drop())({"x": [[], *ROWS], "m": [[], *masks]})
    same(ours, {key: torch.as_tensor(value) for key, value in theirs.items()})


@pytest.mark.parametrize(
    "options", [{"multiple": 8}, {"side": "left", "pad_id": 4}, {"packed": True}], ids=str
)
@torch.no_grad()
def test_each_row_has_the_logits_that_it_has_alone(llama, options):
    batch = outputs(ROWS, CausalLM(**options))
    result = llama(**batch)
    inside = batch.get("attention_mask", torch.ones_like(batch["labels"])).bool()
    alone = [llama(input_ids=torch.tensor([row])).logits[0] for row in ROWS]
    torch.testing.assert_close(result.logits[inside], torch.cat(alone), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "kind", ["llama", "mistral", "qwen2", "gemma2", "phi3", "gpt2", "gpt_neox", "opt", "falcon"]
)
def test_every_layout_gives_the_loss_of_the_rows_alone(transformers, kind):
    model = tiny(transformers, kind)
    for options in LAYOUTS:
        torch.testing.assert_close(loss_of(model, options), loss_alone(model))


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
@pytest.mark.parametrize("side", ["right", "left"])
def test_so_it_does_for_rows_that_a_tokenizer_padded_and_masked(transformers, kind, side):
    def padded(rows):
        return [r + [0] * (7 - len(r)) if side == "right" else [0] * (7 - len(r)) + r for r in rows]

    model, masks = tiny(transformers, kind), [[1, 0, 0, 1, 1, 1], [1], [1, 0, 1], [1, 1]]
    data = {
        "input_ids": padded(ROWS),
        "labels": padded(ROWS),
        "attention_mask": padded([[1] * len(row) for row in ROWS]),
        "completion_mask": padded(masks),
    }
    for options in LAYOUTS:
        torch.testing.assert_close(loss_of(model, options, data), loss_alone(model, masks))


@pytest.mark.parametrize("kind", ["bloom", "mpt", "mamba", "jamba", "rwkv", "mamba2", "lfm2"])
def test_the_models_that_the_manual_says_not_to_pack(transformers, kind):
    model = tiny(transformers, kind)
    wanted = loss_alone(model)
    torch.testing.assert_close(loss_of(model, {}), wanted)
    assert torch.isclose(loss_of(model, {"side": "left"}), wanted) == (kind != "rwkv")
    if kind in ("mamba2", "lfm2"):
        with pytest.raises(ValueError, match="packed sequences"):
            loss_of(model, {"packed": True})
    else:
        assert (loss_of(model, {"packed": True}) - wanted).abs() > 1e-3


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_a_batch_padded_on_the_left_generates_as_its_rows_do_alone(transformers, kind):
    model, options = tiny(transformers, kind), {"max_new_tokens": 3, "min_new_tokens": 3}
    batch = outputs(ROWS, CausalLM(side="left"))
    del batch["labels"]
    alone = [model.generate(torch.tensor([row]), **options)[0, -3:] for row in ROWS]
    same(model.generate(**batch, **options)[:, -3:], torch.stack(alone))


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
