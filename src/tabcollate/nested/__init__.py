"""Operations on collated batches: tensors in mappings, lists, tuples and dataclasses.

`*_along_batch` works on axis 0 and `*_along_seq` on axis 1. The structure is kept, and the
input is never changed.

- When rows are picked, split, joined or padded, NumPy arrays and jagged tensors follow them. So
  does a list or tuple that is as long as the batch and holds no tensor; it is padded with None.
- Along the sequence, a 1-D tensor is an error, a 1-D array passes through, and a jagged tensor can
  only be sliced. Jagged tensors can't be stacked.
- Arithmetic applies to tensors only. A 0-D tensor passes through what needs an axis.
- Any other leaf passes through, and must be equal in all the batches that are joined.
- Joining never rounds an integer: that is an error. A leaf without elements has no say in the
  dtype.
- A dataclass is rebuilt without calling `__init__`. A mapping that can't be copied, or built from a
  dict, comes back as a dict.
- A pad value that the dtype can't hold is an error. A bool tensor is padded with False, so that
  masks stay right, unless the value is True or is given for that very key.
- Under a `mask`, a row without data gives 0 for `sum`, 1 for `prod`, NaN for `mean`, and the
  dtype's lowest and highest value for `amax` and `amin`. None in a mapping of masks means no
  padding.

Chained values are recognised by a key such as `<key>_offsets` that fits them, by another row count
than the other tensors have, or by their attribute `is_chained`. That attribute survives these
functions, `collate_dataset` and a `DataLoader`'s workers, but not torch's own operations. It is
`"whole batch"` on outputs that can't be joined either: those of `CausalLM(packed=True)` and
`KeyedJagged`, and offsets or batch indices under keys of your own. Once it is lost, a lone
`KeyedJagged` is taken for `Chain(lengths=True)`, and such offsets are joined without renumbering.
"""

from tabcollate.nested._conversion import (
    as_tensor,
    clone,
    contiguous,
    detach,
    from_numpy,
    pin_memory,
    to,
    to_numpy,
)
from tabcollate.nested._indexing import (
    index_select_along_batch,
    index_select_along_seq,
    permute_along_batch,
    permute_along_seq,
    select_along_batch,
    select_along_seq,
    shuffle_along_batch,
    shuffle_along_seq,
    slice_along_batch,
    slice_along_seq,
)
from tabcollate.nested._joining import (
    cat_along_batch,
    cat_along_seq,
    stack_along_batch,
    stack_along_seq,
)
from tabcollate.nested._ordering import (
    argsort_along_batch,
    argsort_along_seq,
    cumprod_along_batch,
    cumprod_along_seq,
    cumsum_along_batch,
    cumsum_along_seq,
    sort_along_batch,
    sort_along_seq,
)
from tabcollate.nested._padding import pad_along_batch, pad_along_seq, repeat_along_seq
from tabcollate.nested._pointwise import (
    abs,
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atanh,
    clamp,
    cos,
    cosh,
    exp,
    exp2,
    expm1,
    log,
    log1p,
    log2,
    log10,
    sin,
    sinh,
    tan,
    tanh,
)
from tabcollate.nested._reduction import (
    amax_along_batch,
    amax_along_seq,
    amin_along_batch,
    amin_along_seq,
    argmax_along_batch,
    argmax_along_seq,
    argmin_along_batch,
    argmin_along_seq,
    max_along_batch,
    max_along_seq,
    mean_along_batch,
    mean_along_seq,
    median_along_batch,
    median_along_seq,
    min_along_batch,
    min_along_seq,
    prod_along_batch,
    prod_along_seq,
    sum_along_batch,
    sum_along_seq,
)
from tabcollate.nested._splitting import (
    chunk_along_batch,
    chunk_along_seq,
    split_along_batch,
    split_along_seq,
)

__all__ = [
    "abs",
    "acos",
    "acosh",
    "amax_along_batch",
    "amax_along_seq",
    "amin_along_batch",
    "amin_along_seq",
    "argmax_along_batch",
    "argmax_along_seq",
    "argmin_along_batch",
    "argmin_along_seq",
    "argsort_along_batch",
    "argsort_along_seq",
    "as_tensor",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "cat_along_batch",
    "cat_along_seq",
    "chunk_along_batch",
    "chunk_along_seq",
    "clamp",
    "clone",
    "contiguous",
    "cos",
    "cosh",
    "cumprod_along_batch",
    "cumprod_along_seq",
    "cumsum_along_batch",
    "cumsum_along_seq",
    "detach",
    "exp",
    "exp2",
    "expm1",
    "from_numpy",
    "index_select_along_batch",
    "index_select_along_seq",
    "log",
    "log1p",
    "log2",
    "log10",
    "max_along_batch",
    "max_along_seq",
    "mean_along_batch",
    "mean_along_seq",
    "median_along_batch",
    "median_along_seq",
    "min_along_batch",
    "min_along_seq",
    "pad_along_batch",
    "pad_along_seq",
    "permute_along_batch",
    "permute_along_seq",
    "pin_memory",
    "prod_along_batch",
    "prod_along_seq",
    "repeat_along_seq",
    "select_along_batch",
    "select_along_seq",
    "shuffle_along_batch",
    "shuffle_along_seq",
    "sin",
    "sinh",
    "slice_along_batch",
    "slice_along_seq",
    "sort_along_batch",
    "sort_along_seq",
    "split_along_batch",
    "split_along_seq",
    "stack_along_batch",
    "stack_along_seq",
    "sum_along_batch",
    "sum_along_seq",
    "tan",
    "tanh",
    "to",
    "to_numpy",
]
