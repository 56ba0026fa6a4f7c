"""Every Arrow type that holds numbers."""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import torch
from helpers import naive_pad, nan, objects, one, outputs, refusal, same
from ray.data import extensions as ray_types
from torch.utils.data import DataLoader

import tabcollate as tc
from tabcollate import Chain, CollateWarning, Hash, Keep, LiteralEvalFloat32Collate, Pad, Scalar

int64 = torch.int64


def raw_list(offsets, values, valid=None, kind=None):
    """Nothing checks what is written to the offsets after the array is made."""
    memory = np.zeros(len(offsets), np.int32)
    validity = valid and pa.array(valid).buffers()[1]
    buffers = [validity, pa.py_buffer(memory)]
    if kind is None:
        array = pa.Array.from_buffers(
            pa.list_(values.type), len(offsets) - 1, buffers, children=[values]
        )
    else:
        array = pa.Array.from_buffers(kind, len(offsets) - 1, [*buffers, pa.py_buffer(values)])
    memory[:] = offsets
    return array


@pytest.mark.parametrize("dtype", "?bBhHiIlLefd")
def test_numbers_with_nulls_at_any_bit_offset(dtype):
    values, null = (np.arange(21) % 3).astype(dtype), np.arange(21) % 4 == 0
    expected = np.where(null, nan, values.astype("f4"))
    for start in range(10):
        same(one(pa.array(values, mask=null)[start:], Scalar()), expected[start:].tolist())
        same(one(pa.array(values, mask=null)[start:])[:, 0], expected[start:].tolist())


def test_a_slice_is_honoured():
    table = pa.table({"x": [[1], [2, 3], [4]]}).slice(1)
    same(LiteralEvalFloat32Collate()(table)["x"], [[2, 3], [4, nan]])


def test_a_null_row_may_span_values_that_are_never_read():
    column = raw_list([0, 1, 3, 4], pa.array(["1", "x", "y", "4"]), [True, False, True])
    same(one(column), [[1], [nan], [4]])
    same(one(raw_list([0, 1, 2], b"1x", [True, False], pa.string())), [[1], [nan]])


def test_fixed_size_lists():
    column = pa.array([[0, 0], [1, 2], None, [3, None]], pa.list_(pa.int8(), 2))[1:]
    same(one(column), [[1, 2], [nan, nan], [3, nan]])
    same(one(column[:1], Chain()), [1, 2])
    assert one(column[:0]).shape == (0, 2)
    assert one(column[1:2]).shape == (1, 2)
    nested = pa.array([[[1, 2]], [[3, 4], [5, 6]]], pa.list_(pa.list_(pa.int8(), 2)))
    same(one(nested, Chain()), [[1, 2], [3, 4], [5, 6]])


@pytest.mark.parametrize("cls", [pa.ListViewArray, pa.LargeListViewArray])
def test_list_views_may_overlap_and_be_out_of_order(cls):
    column = cls.from_arrays([0, 2, 0, 1], [1, 2, 3, 0], pa.array([1, 2, 3, 4]))[1:]
    same(one(column), [[3, 4, nan], [1, 2, 3], [nan, nan, nan]])


def test_dictionaries_give_values_and_each_chunk_has_its_own():
    first = pa.DictionaryArray.from_arrays([1, None, 0], ["[7]", "[8, 9]", "unused"])
    second = pa.DictionaryArray.from_arrays([0], ["[5]"])
    same(one(pa.chunked_array([first, second])), [[8, 9], [nan, nan], [7, nan], [5, nan]])
    assert refusal(pa.DictionaryArray.from_arrays([0, 0, 2, 1], ["1", "a", "b"])).row == 2


def test_run_end_encoding():
    column = pc.run_end_encode(pa.array(["x", "1", "1", None, "2", "2", "y"]))
    same(one(column[2:6], Scalar()), [1, nan, 2, 2])
    assert refusal(column[1:]).row == 5
    assert one(column[:0]).shape == (0, 1)


@pytest.mark.parametrize("kind", [pa.decimal128(30, 2), pa.decimal256(50, 10)])
def test_decimals_are_exact(kind):
    values = [Decimal("0.07"), None, Decimal("-1234567.89"), Decimal(0)]
    for column in (pa.array(values, kind), values):
        same(one(column, Scalar(dtype=torch.float64)), [0.07, nan, -1234567.89, 0], torch.float64)
    large = [Decimal(2**53 + 1), Decimal(2**63 + 1)]
    assert one(pa.array(large[:1], kind), Scalar(dtype=int64)).tolist() == [2**53 + 1]
    assert one(pa.array(large, kind), Scalar(dtype=torch.uint64)).tolist() == large
    with pytest.warns(CollateWarning, match="fraction"):
        cut = one(pa.array([large[0] + Decimal("0.5")], kind), Scalar(dtype=int64), lossy="warn")
    assert cut.tolist() == [2**53 + 1]


def test_a_null_column_and_a_list_of_nulls():
    same(one(pa.nulls(2)), [[nan], [nan]])
    same(one(pa.array([[None], []])), [[nan], [nan]])
    assert one(pa.nulls(2), Pad(ndim=2)).shape == (2, 0, 0)
    assert one(pa.chunked_array([], pa.list_(pa.int8()))).shape == (0, 0)


def test_fixed_size_binary_is_text():
    same(one(pa.array([b"[1]", b"2.5"], pa.binary(3))), [[1], [2.5]])


def test_a_type_without_numbers_is_named():
    interval = pa.array([(1, 2, 3)], pa.month_day_nano_interval())
    assert "month_day_nano_interval" in str(refusal(interval))


def test_other_extension_types_give_their_storage():
    same(
        one(pa.ExtensionArray.from_storage(pa.opaque(pa.string(), "a", "b"), pa.array(["[1]"]))),
        [[1]],
    )
    same(one(pa.ExtensionArray.from_storage(pa.bool8(), pa.array([0, 5], pa.int8()))), [[0], [1]])


CUBE = np.arange(24.0).reshape(2, 2, 2, 3)


@pytest.mark.parametrize(
    "kind",
    [
        ray_types.ArrowTensorType((2, 2, 3), pa.float64()),
        ray_types.ArrowTensorTypeV2((2, 2, 3), pa.float64()),
        pa.fixed_shape_tensor(pa.float64(), (2, 2, 3)),
    ],
    ids=lambda kind: kind.extension_name,
)
def test_fixed_shape_tensors(kind):
    rows = [None, *CUBE.reshape(2, -1).tolist(), None]
    column = pa.ExtensionArray.from_storage(kind, pa.array(rows, kind.storage_type))
    same(one(column[1:3]), CUBE.tolist())
    same(one(column[1:]), naive_pad([*CUBE.tolist(), None]))
    assert one(column[2:], Keep()) == [CUBE[1].tolist(), None]
    assert one(column[:0]).shape == (0, 2, 2, 3)


def test_a_permutation_gives_the_logical_order():
    kind = pa.fixed_shape_tensor(pa.float64(), (2, 2, 3), permutation=[2, 0, 1])
    storage = pa.array(CUBE.reshape(2, -1).tolist(), kind.storage_type)
    same(one(pa.ExtensionArray.from_storage(kind, storage)), CUBE.transpose(0, 3, 1, 2).tolist())


def test_variable_shaped_tensors():
    cells = [np.ones((1, 1, 1)), np.full((1, 2, 1), 2.0), np.full((1, 1, 2), 3.0)]
    column = ray_types.ArrowVariableShapedTensorArray.from_numpy(cells).take([0, 1, None, 2])[1:]
    same(one(column), naive_pad([cells[1].tolist(), None, cells[2].tolist()]))


@pytest.mark.filterwarnings("ignore:`use_.*deprecated")  # Ray reads its own old settings
def test_rays_tensors_of_strings():
    column = ray_types.ArrowTensorArray.from_numpy(np.array([["1", "2.5"], ["3", "4"]]))
    same(one(column[1:]), [[3, 4]])
    same(one(column, Pad(vocabulary=["4", "1"], unknown=9)), [[1, 9], [9, 0]])


def unregistered(array, name, metadata):
    """As pyarrow reads a file of Ray's when Ray is not loaded."""
    metadata = {"ARROW:extension:name": name, "ARROW:extension:metadata": metadata}
    return pa.table([array], schema=pa.schema([pa.field("x", array.type, metadata=metadata)]))


def test_tensors_keep_their_shape_where_ray_was_not_loaded():
    flat = pa.array([[1, 2, 3, 4]])
    collate = LiteralEvalFloat32Collate()
    same(collate(unregistered(flat, "ray.data.arrow_tensor_v2", "[2, 2]"))["x"], [[[1, 2], [3, 4]]])
    same(collate(pa.table({"x": flat}))["x"], [[1, 2, 3, 4]])


def test_pickled_objects_are_read_only_through_the_registered_type():
    column = ray_types.ArrowPythonObjectArray.from_objects(objects([[1, 2], nan]))
    same(one(column), [[1, 2], [nan, nan]])
    impostor = unregistered(pa.array([pickle.dumps([1])]), "ray.data.arrow_pickled_object", "")
    with pytest.raises(ValueError, match=r"Import ray\.data"):
        LiteralEvalFloat32Collate()(impostor)


SPARK = [
    {"type": 0, "size": 3, "indices": [1], "values": [2.0]},
    {"type": 1, "size": None, "indices": None, "values": [4.0, 5.0, 6.0]},
    None,
    {"type": 0, "size": 3, "indices": [], "values": []},
]


@pytest.mark.parametrize("holder", [list, pa.array])
def test_spark_vectors(holder):
    same(one(holder(SPARK)), [[0, 2, 0], [4, 5, 6], [nan] * 3, [0, 0, 0]])
    same(one(holder([SPARK[:2]])), [[[0, 2, 0], [4, 5, 6]]])
    for indices in ([3, 0], [-1, 0], [1, 1], [1], [None, 1]):
        wrong = {"type": 0, "size": 3, "indices": indices, "values": [1.0, 2.0]}
        assert refusal(holder([SPARK[0], wrong])).row == 1


@pytest.mark.parametrize(
    "offsets", [[0, 2, 1, 3], [0, 1, 99, 3], [0, 1, -5, 3], [0, 1, 2**31 - 1, 3]]
)
@pytest.mark.parametrize(
    "recipe", [None, Chain(), Keep(), Pad(vocabulary=[1], unknown=0)], ids=repr
)
def test_corrupt_offsets_are_refused(offsets, recipe):
    for column in (
        raw_list(offsets, pa.array([1, 2, 3])),
        raw_list(offsets, b"123", None, pa.binary()),
    ):
        error = refusal(column, recipe)
        assert "corrupt" in str(error)
        assert error.row in (1, None)


@pytest.mark.parametrize("rows", [3, 99])
@pytest.mark.parametrize("wrong", [-5, 2**31 - 1])
@pytest.mark.parametrize(
    "options",
    [{}, {"separator": "|"}, {"time_unit": "s"}, {"vocabulary": Hash(5)}, {"vocabulary": ["1"]}],
    ids=repr,
)
def test_corrupt_text_is_refused_in_the_rows_that_are_sampled(rows, wrong, options):
    offsets = [0, wrong, *range(2, rows + 1)]
    column = raw_list(offsets, b"1" * rows, None, pa.binary())
    for each in (column, pa.chunked_array([column, column])):
        assert "corrupt" in str(refusal(each, Pad(**options)))


def test_a_corrupt_dictionary_index_is_refused():
    assert refusal(pa.DictionaryArray.from_arrays([0, 7], [1.5], safe=False)).row == 1


@pytest.mark.parametrize(
    ("kind", "value", "count"),
    [
        (pa.timestamp("s"), datetime.datetime(1970, 1, 2), 86400),
        (
            pa.timestamp("ms", "Asia/Tokyo"),
            datetime.datetime(1970, 1, 2, tzinfo=datetime.timezone.utc),
            86400_000,
        ),
        (pa.date32(), datetime.date(1970, 1, 2), 1),
        (pa.date64(), datetime.date(1970, 1, 2), 86400_000),
        (pa.duration("us"), datetime.timedelta(days=1), 86400_000_000),
        (pa.time32("s"), datetime.time(1), 3600),
        (pa.time64("ns"), datetime.time(1), 3600 * 10**9),
    ],
    ids=str,
)
def test_times_count_from_the_epoch(kind, value, count):
    column = pa.array([value, None], kind)
    assert one(column, Scalar(dtype=int64, fill=-1)).tolist() == [count, -1]
    seconds = 3600 if isinstance(value, datetime.time) else 86400
    for cells in (column, [value, None]):
        assert one(cells, Scalar(dtype=int64, fill=-1, time_unit="s")).tolist() == [seconds, -1]


def test_decimals_of_unusual_scale():
    with pytest.warns(CollateWarning, match="exactly"):
        one(pa.array([Decimal(167772170), None], pa.decimal128(9, -1)), lossy="warn")
    same(
        one(pa.array([Decimal("-1E-12")], pa.decimal128(3, 12)), dtype=torch.float64),
        [[-1e-12]],
        torch.float64,
    )


def test_rare_types_inside_others():
    null = pa.array([False, True])
    runs = pa.StructArray.from_arrays([pc.run_end_encode([1.5, 1.5])], ["f"], mask=null)
    same(outputs(runs)["x.f"], [[1.5], [nan]])
    flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([1, 0], pa.int8()))
    inner = pa.ListArray.from_arrays([0, 2], flags)
    assert one(pa.ListArray.from_arrays([0, 1], inner, mask=null[1:])).shape == (1, 0, 0)
    maps = pa.array([[("1", 2)]], pa.map_(pa.string_view(), pa.int8()))
    same(outputs(pa.DictionaryArray.from_arrays([0], maps))["x.key"], [[1]])


def test_a_null_row_is_not_blamed_for_its_columns_type():
    assert refusal(pa.array([None, None, [1]]), Scalar()).row == 2


@pytest.mark.parametrize("in_lists", [False, True])
@pytest.mark.parametrize("mapped", [False, True])
def test_chunks_with_their_own_dictionaries_of_float16_keep_their_values(in_lists, mapped):
    parts = [pa.DictionaryArray.from_arrays([0, 1], np.float16([n, 9])) for n in range(3)]
    column = pa.chunked_array(
        [pa.ListArray.from_arrays([0, 1, 2], each) for each in parts] if in_lists else parts
    )
    table, collate = pa.table({"x": column}), tc.LiteralEvalFloat32Collate()
    if mapped:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        table = pa.ipc.open_stream(sink.getvalue().to_pybytes()).read_all()
    (loaded,) = DataLoader(tc.TableDataset(table), 6, collate_fn=collate)
    chained = tc.uncollate({"x": table["x"]}, offsets={"x": [0, 6]})
    for batch in (collate(table), loaded, collate(chained)):
        assert batch["x"].flatten().tolist() == [0, 9, 1, 9, 2, 9]


@pytest.mark.parametrize(
    "nest",
    [
        lambda views: views,
        lambda views: pa.StructArray.from_arrays([views], ["v"]),
        lambda views: pa.ListArray.from_arrays([0, 1, 2], views),
        lambda views: pa.DictionaryArray.from_arrays([0, 1], views),
    ],
)
def test_short_text_that_was_cast_to_views(nest):
    """Before version 25, Arrow leaves such an array's data buffer out."""
    table = pa.table({"x": nest(pa.array(["1", "2"]).cast(pa.string_view()))})
    for batch in (table, {"x": table["x"]}, table.to_batches()[0]):
        assert [each.tolist() for each in LiteralEvalFloat32Collate()(batch).values()] == [
            [[1], [2]]
        ]
    assert len(LiteralEvalFloat32Collate().fit(table.to_reader())(table)) == 1
