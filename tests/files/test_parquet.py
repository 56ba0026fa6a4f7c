"""Parquet files, which may name types that unpickle."""

import datetime
import decimal
import os
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

from tabcollate import CollateError, Drop, LiteralEvalFloat32Collate, describe

OBJECT = "ray.data.arrow_pickled_object"


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.makedirs, (str(self.path), 0o777, True)


@pytest.fixture
def trace(tmp_path):
    """A folder that exists once `payload` has been unpickled."""
    return tmp_path / "unpickled"


@pytest.fixture
def payload(trace):
    return pickle.dumps(MakesFolder(trace))


@pytest.fixture
def ray_objects():
    """Importing this module registers Ray's types."""
    return pytest.importorskip("ray.data.extensions").ArrowPythonObjectType()


def named(extension, storage=None, metadata=b""):
    keys = {"ARROW:extension:name": extension, "ARROW:extension:metadata": metadata}
    return pa.field("x", storage or pa.large_binary(), metadata=keys)


def write(path, field, cells):
    path.parent.mkdir(exist_ok=True)
    schema = pa.schema([field, ("n", pa.float32())])
    pq.write_table(pa.table([cells, [1.5]], schema=schema), path)
    return path


def assert_dropped(report, trace):
    assert isinstance(report["x"].recipe, Drop)
    assert "pickles, which can run code" in report["x"].notes[0]
    assert report.data.to_pylist() == [{"x": None, "n": 1.5}]
    assert list(LiteralEvalFloat32Collate(columns=report.columns)(report.data)) == ["n"]
    assert not trace.exists()


NESTINGS = {
    "alone": lambda cells: cells,
    "list": lambda cells: pa.ListArray.from_arrays([0, 1], cells),
    "large list": lambda cells: pa.LargeListArray.from_arrays([0, 1], cells),
    "fixed list": lambda cells: pa.FixedSizeListArray.from_arrays(cells, 1),
    "struct": lambda cells: pa.StructArray.from_arrays([cells], ["a"]),
    "map": lambda cells: pa.MapArray.from_arrays([0, 1], ["k"], cells),
    "map key": lambda cells: pa.MapArray.from_arrays([0, 1], cells, [1]),
    "deep": lambda cells: NESTINGS["list"](NESTINGS["struct"](NESTINGS["map"](cells))),
}


@pytest.mark.parametrize("rows", [None, 1])
@pytest.mark.parametrize("folder", [False, True])
@pytest.mark.parametrize("nesting", NESTINGS)
def test_pickled_cells_are_not_loaded(tmp_path, ray_objects, payload, trace, nesting, folder, rows):
    cells = NESTINGS[nesting](ray_objects.wrap_array(pa.array([payload], pa.large_binary())))
    path = write(tmp_path / "data/a.parquet", pa.field("x", cells.type), cells)
    report = describe(path.parent if folder else path, rows=rows)
    assert_dropped(report, trace)
    assert report["x"].type == OBJECT
    cells.to_pylist()
    assert trace.exists()  # so the cells were a real danger


def test_pickled_cells_in_a_dictionary(tmp_path, ray_objects, payload, trace):
    cells = pa.array([payload], pa.large_binary()).dictionary_encode()
    assert_dropped(describe(write(tmp_path / "a.pq", named(OBJECT, cells.type), cells)), trace)


@pytest.mark.parametrize(
    "extension",
    [
        "arrow.py_extension_type",
        "ray.data.arrow_tensor",
        "ray.data.arrow_tensor_v2",
        "ray.data.arrow_variable_shaped_tensor",
    ],
)
def test_a_pickled_type_is_not_loaded(tmp_path, ray_objects, payload, trace, extension):
    field = named(extension, pa.large_list(pa.int64()), payload)
    assert_dropped(describe(write(tmp_path / "a.pq", field, [[1]])), trace)


class Unpickling(pa.ExtensionType):
    """Another library's type."""

    def __init__(self):
        super().__init__(pa.int64(), "other.unpickling")

    def __arrow_ext_serialize__(self):
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage, metadata):
        pickle.loads(metadata)
        return cls()


def test_an_unknown_type_is_read_as_its_storage(tmp_path, payload, trace):
    path = write(tmp_path / "a.pq", named("other.unpickling", pa.int64(), payload), [7])
    pa.register_extension_type(Unpickling())
    try:
        assert describe(path).data["x"].to_pylist() == [7]
        assert not trace.exists()
        pq.read_schema(path)
        assert trace.exists()
    finally:
        pa.unregister_extension_type("other.unpickling")


def test_a_later_file_of_a_folder_is_not_unpickled(tmp_path, ray_objects, payload, trace):
    write(tmp_path / "data/a.parquet", pa.field("x", pa.large_binary()), [b"a"])
    write(tmp_path / "data/b.parquet", named(OBJECT), [payload])
    report = describe(tmp_path / "data")
    assert (report.data["x"].to_pylist(), report["x"].type) == ([b"a", None], OBJECT)
    assert not trace.exists()


@pytest.mark.parametrize("nesting", NESTINGS)
def test_pickled_cells_of_a_dataset_are_not_loaded(tmp_path, ray_objects, payload, trace, nesting):
    cells = NESTINGS[nesting](ray_objects.wrap_array(pa.array([payload], pa.large_binary())))
    path = write(tmp_path / "a.parquet", pa.field("x", cells.type), cells)
    dataset = pyarrow.dataset.dataset(path, pa.schema([("x", cells.type), ("n", pa.float32())]))
    assert_dropped(describe(dataset), trace)


@pytest.mark.parametrize("is_filtered", [False, True])
@pytest.mark.parametrize("kind", ["parquet", "feather"])
def test_a_pickled_type_in_a_dataset_is_refused(tmp_path, payload, trace, kind, is_filtered):
    def save(name, field):
        table = pa.table([[[1]]], schema=pa.schema([field]))
        if kind == "parquet":
            return pq.write_table(table, tmp_path / name)
        with pa.ipc.new_file(tmp_path / name, table.schema) as writer:
            writer.write(table)

    def dataset():
        whole = pyarrow.dataset.dataset(tmp_path, format=kind)
        return whole.filter(pyarrow.dataset.field("x").is_valid()) if is_filtered else whole

    save("a", pa.field("x", pa.large_list(pa.int64())))
    assert describe(dataset()).rows == 1
    save("b", named("ray.data.arrow_tensor", pa.large_list(pa.int64()), payload))
    with pytest.raises(CollateError, match="b: the type of the column 'x' is a pickle"):
        describe(dataset())
    assert not trace.exists()


def test_objects_in_a_batch_are_still_read(ray_objects):
    cells = ray_objects.wrap_array(pa.array([pickle.dumps([1, 2])], pa.large_binary()))
    assert describe(pa.table({"x": cells}))["x"].rank == 1


def test_rays_tensors_keep_their_shape(tmp_path, ray_objects):
    field = named("ray.data.arrow_tensor_v2", pa.large_list(pa.int64()), b"[2, 2]")
    report = describe(write(tmp_path / "a.pq", field, [[1, 2, 3, 4]]))
    out = LiteralEvalFloat32Collate(columns=report.columns)(report.data)
    assert out["x"].tolist() == [[[1, 2], [3, 4]]]


def test_a_folder_reads_as_arrow_reads_it(tmp_path):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(8).reshape(2, 2, 2))
    table = pa.table(
        {
            "tensor": tensors,
            "tensors": pa.ListArray.from_arrays([0, 1, 2], tensors),
            "label": pa.array(["a", None]).dictionary_encode(),
            "when": pa.array([0, 1], pa.timestamp("ms", "Europe/Oslo")),
            "wait": [datetime.timedelta(1), None],
            "price": [decimal.Decimal("1.50"), None],
            "ARROW:schema": ["ARROW:schema", "ARROW:extension:name"],
            "n": [1, 2],
        }
    )
    other = table.drop_columns(["n", "wait"]).append_column("n", pa.array([3, 4], pa.int8()))
    for folder, part in [
        ("day=1/city=S%C3%A3o%20Paulo", table),
        ("day=__HIVE_DEFAULT_PARTITION__/city=Oslo", other.append_column("new", [[1, 2]])),
    ]:
        (tmp_path / folder).mkdir(parents=True)
        pq.write_table(part, tmp_path / folder / "part.parquet")
    (tmp_path / "_SUCCESS").touch()
    ours = describe(tmp_path).data
    theirs = pyarrow.dataset.dataset(tmp_path, partitioning="hive").to_table()
    assert ours.drop_columns(["new"]) == theirs
    assert ours["new"].to_pylist() == [None, None, 1, 2]


def test_a_repeated_name_in_a_later_file(tmp_path):
    pq.write_table(pa.table({"x": [1]}), tmp_path / "a.pq")
    pq.write_table(pa.table([[1], [2]], names=["x", "x"]), tmp_path / "b.pq")
    with pytest.raises(CollateError, match="one name"):
        describe(tmp_path)


def test_a_damaged_tensor_type(tmp_path, ray_objects):
    field = named("ray.data.arrow_tensor_v2", pa.large_list(pa.int64()), b"[1,")
    with pytest.raises(CollateError, match="damaged"):
        describe(write(tmp_path / "a.pq", field, [[1]]))


def test_a_file_that_is_cut_short(tmp_path):
    path = write(tmp_path / "a.pq", pa.field("x", pa.int64()), [1])
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(CollateError, match="damaged"):
        describe(path)
