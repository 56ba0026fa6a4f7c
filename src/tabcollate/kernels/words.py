"""The numbers and the words of the grammar, in any case. cpp/words.h has the same table."""

from __future__ import annotations

import re
from enum import Enum, auto

NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")


class Word(Enum):
    UNKNOWN = auto()
    MISSING = auto()
    TRUE = auto()
    FALSE = auto()
    BRACE_TRUE = auto()
    BRACE_FALSE = auto()
    INFINITY = auto()
    MINUS_INFINITY = auto()
    WRAPPER = auto()  # name(item, keyword=...) stands for the item
    LIST = auto()  # name(item, item, ...)
    KEYWORD = auto()  # says nothing about the values


_SPELLINGS = {
    Word.MISSING: r"nan none null na n/a #n/a <na> \n nat -- masked -nan +nan np.nan",
    Word.TRUE: "true np.true_",
    Word.FALSE: "false np.false_",
    Word.BRACE_TRUE: "t",
    Word.BRACE_FALSE: "f",
    Word.INFINITY: "inf +inf infinity +infinity np.inf",
    Word.MINUS_INFINITY: "-inf -infinity -np.inf",
    Word.WRAPPER: """array np.array numpy.array matrix masked_array list tensor torch.tensor
        torch.size densevector deque decimal np.float16 np.float32 np.float64 np.longdouble np.str_
        np.int8 np.int16 np.int32 np.int64 np.longlong
        np.uint8 np.uint16 np.uint32 np.uint64 np.ulonglong np.bytes_ rec.array""",
    Word.LIST: "wrappedarray arrayseq arraybuffer vector",
    Word.KEYWORD: "dtype device requires_grad grad_fn maxlen mask fill_value",
}
WORDS = {text: word for word, spellings in _SPELLINGS.items() for text in spellings.split()}


def classify(text: str) -> Word:
    # Scala's List(1, 2) and Array(1, 2) differ from Python's list([1, 2]) only by case.
    return Word.LIST if text in ("List", "Array") else WORDS.get(text.lower(), Word.UNKNOWN)
