from argparse import Namespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tabcollate import CollateError
from tabcollate import byteformer as bf


def run(step, opts, *samples):
    return [row["samples"] for row in step([{"samples": each} for each in samples], opts)]


def seeded_permutation(length):
    torch.manual_seed(2**31 - 1)
    return torch.randperm(length).tolist()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [6, 5, 4, 3, 2, 1, 0]),
        ({"mode": "cyclic_half_length"}, [4, 5, 6, 0, 1, 2, 3]),
        ({"mode": "stride", "stride": 3}, [0, 3, 6, 1, 4, 2, 5]),
        ({"mode": "stride", "stride": 2**31 - 1}, [0, 1, 2, 3, 4, 5, 6]),
        ({"mode": "window_shuffle", "window_size": 2**31 - 1}, [0, 1, 2, 3, 4, 5, 6]),
    ],
)
def test_shuffles_match_worked_examples(enable, options, expected):
    sample = torch.arange(7, dtype=torch.int32)
    full, empty = run(bf.apply_shuffle_bytes, enable(shuffle_bytes=options), sample, sample[:0])
    assert (full.tolist(), full.dtype, empty.tolist()) == (expected, torch.int32, [])


@given(length=st.integers(0, 60), stride=st.integers(1, 70))
def test_stride_takes_every_offset_in_turn(enable, length, stride):
    opts = enable(shuffle_bytes={"mode": "stride", "stride": stride})
    (result,) = run(bf.apply_shuffle_bytes, opts, torch.arange(length))
    assert result.tolist() == [i for start in range(stride) for i in range(start, length, stride)]


def test_random_shuffle_draws_an_order_for_each_row(enable):
    torch.randperm(1024)  # the window's order is drawn first
    expected = [torch.randperm(50).tolist() for _ in range(2)]
    torch.manual_seed(0)
    opts = enable(shuffle_bytes={"mode": "random_shuffle"})
    rows = run(bf.apply_shuffle_bytes, opts, torch.arange(50), torch.arange(50))
    assert [row.tolist() for row in rows] == expected


def test_window_shuffle_draws_one_order_for_each_batch_and_leaves_the_tail(enable):
    orders = [torch.randperm(8).tolist() for _ in range(2)]
    torch.manual_seed(0)
    opts = enable(shuffle_bytes={"mode": "window_shuffle", "window_size": 8})
    for order in orders:
        long, short = run(bf.apply_shuffle_bytes, opts, torch.arange(19), torch.arange(8))
        assert long.tolist() == [*order, *(8 + i for i in order), 16, 17, 18]
        assert short.tolist() == order


@pytest.mark.parametrize("mode", ["reverse", "cyclic_half_length", "stride", "window_shuffle"])
def test_every_mode_draws_the_order_of_one_window(enable, mode):
    torch.randperm(8)
    expected = torch.get_rng_state()
    torch.manual_seed(0)
    opts = enable(shuffle_bytes={"mode": mode, "window_size": 8})
    run(bf.apply_shuffle_bytes, opts, torch.arange(3), torch.arange(5))
    assert torch.equal(torch.get_rng_state(), expected)


@pytest.mark.parametrize("size", [0, "none", 2**31 - 1])
def test_other_modes_take_any_window_size(enable, size):
    opts = enable(shuffle_bytes={"window_size": size})
    assert run(bf.apply_shuffle_bytes, opts, torch.arange(2))[0].tolist() == [1, 0]


def test_stride_and_window_default_to_1024(enable):
    sample = torch.arange(1030)
    (strided,) = run(bf.apply_shuffle_bytes, enable(shuffle_bytes={"mode": "stride"}), sample)
    assert strided[:3].tolist() == [0, 1024, 1]
    torch.manual_seed(0)
    opts = enable(shuffle_bytes={"mode": "window_shuffle"})
    (windowed,) = run(bf.apply_shuffle_bytes, opts, sample)
    torch.manual_seed(0)
    assert windowed.tolist() == [*torch.randperm(1024).tolist(), *range(1024, 1030)]


def test_only_flat_samples_are_shuffled(enable):
    with pytest.raises(CollateError, match=r"row 0: .*pil_save"):
        run(bf.apply_shuffle_bytes, enable(shuffle_bytes={}), torch.zeros(3, 2, 2))


@given(lengths=st.lists(st.integers(0, 99), max_size=4), fraction=st.none() | st.floats(0, 1))
def test_masking_keeps_the_seeded_positions_of_each_length(enable, lengths, fraction):
    opts = enable(mask_positions={"keep_frac": fraction})
    rows = run(bf.apply_mask_positions, opts, *map(torch.arange, lengths))
    keep = 0.5 if fraction is None else fraction
    expected = [sorted(seeded_permutation(n)[: int(keep * n)]) for n in lengths]
    assert [row.tolist() for row in rows] == expected


def test_masking_keeps_positions_of_the_first_axis(enable):
    sample = torch.rand(4, 5, 6)
    (masked,) = run(bf.apply_mask_positions, enable(mask_positions={}), sample)
    assert torch.equal(masked, sample[sorted(seeded_permutation(4)[:2])])


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32, torch.int64, torch.float32])
def test_noise_covers_the_closed_range_and_wraps(enable, dtype):
    zeros = torch.zeros(2000, dtype=dtype)
    low, high = run(bf.apply_random_uniform_noise, enable(random_uniform={}), zeros, zeros + 255)
    assert low.dtype == dtype
    assert set(low.tolist()) == {*range(251, 256), *range(6)}
    assert set(high.tolist()) == {*range(250, 256), *range(5)}


def test_noise_widens_a_dtype_that_holds_no_byte(enable):
    opts = enable(random_uniform={"width_range": [100, 100]})
    (noisy,) = run(bf.apply_random_uniform_noise, opts, torch.tensor([100], dtype=torch.int8))
    assert noisy.tolist() == [200]


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32, torch.float32])
def test_bytes_are_looked_up_in_the_seeded_permutation(enable, dtype):
    sample = torch.arange(256).to(dtype).reshape(16, 16)
    (result,) = run(bf.apply_byte_permutation, enable(byte_permutation={}), sample)
    assert (result.dtype, result.shape) == (torch.int64, (16, 16))
    assert result.flatten().tolist() == seeded_permutation(256)


def test_seeded_steps_leave_the_global_random_state_alone(enable):
    before = torch.get_rng_state()
    opts = enable(mask_positions={}, byte_permutation={})
    bf.byteformer_image_collate_fn([{"samples": torch.arange(211)}], opts)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("step", [bf.apply_byte_permutation, bf.apply_random_uniform_noise])
@pytest.mark.parametrize("value", [-1, 256, 0.5, torch.nan, torch.inf])
def test_values_that_are_no_bytes_are_refused(enable, step, value):
    opts = enable(byte_permutation={}, random_uniform={})
    with pytest.raises(CollateError, match=f"column 'samples', row 1: .*found {value}"):
        run(step, opts, torch.arange(0), torch.tensor([3, value]))


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64, torch.float32, torch.bfloat16])
def test_padding_is_on_the_right_and_keeps_the_dtype(dtype):
    rows = run(bf.apply_padding, Namespace(), *(torch.ones(n, dtype=dtype) for n in (1, 3, 0)))
    assert [row.tolist() for row in rows] == [[1, -1, -1], [1, 1, 1], [-1, -1, -1]]
    assert {row.dtype for row in rows} == {dtype}


@pytest.mark.parametrize(
    ("index", "dtype"), [(0, torch.uint8), (-1, torch.int32), (256, torch.int32)]
)
def test_raw_bytes_make_room_for_the_padding_index(index, dtype):
    opts = Namespace(**{"model.classification.byteformer.padding_index": index})
    rows = run(bf.apply_padding, opts, *(np.frombuffer(f, np.uint8) for f in (b"\xff", b"ab")))
    assert (rows[0].tolist(), rows[0].dtype) == ([255, index], dtype)


def test_padding_passes_other_samples_through():
    image = torch.zeros(3, 2, 2)
    rows = run(bf.apply_padding, Namespace(), image, torch.ones(1), "text", torch.ones(2))
    assert rows[0] is image
    assert (rows[1].tolist(), rows[2]) == ([1, -1], "text")


def test_padding_by_key_leaves_the_other_keys():
    batch = [{"samples": {"a": torch.ones(n), "b": torch.ones(n)}} for n in (1, 2)]
    first = bf.apply_padding(batch, Namespace(), key="a")[0]["samples"]
    assert (first["a"].tolist(), first["b"].tolist()) == ([1, -1], [1])


@pytest.mark.parametrize("dtype", ["uint16", "uint32", "uint64"])
def test_wide_unsigned_samples_are_read_as_int64(enable, dtype):
    sample = np.array([1, 2], dtype)
    (flipped,) = run(bf.apply_shuffle_bytes, enable(shuffle_bytes={}), sample)
    padded, _ = run(bf.apply_padding, Namespace(), sample[:1], sample)
    assert (flipped.tolist(), padded.tolist(), padded.dtype) == ([2, 1], [1, -1], torch.int64)


def test_unsigned_integers_never_wrap():
    with pytest.raises(CollateError, match="too large for int64"):
        run(bf.apply_padding, Namespace(), np.array([2**63], "uint64"))
