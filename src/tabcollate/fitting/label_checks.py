"""What `fit` refuses in a column of labels, since it would give wrong codes without a word."""

from __future__ import annotations

import re
from collections.abc import Hashable

import pyarrow as pa
import pyarrow.compute as pc

from tabcollate.codecs.vocabulary import Vocabulary, table_for
from tabcollate.core.ragged import Ragged
from tabcollate.errors import CollateError, quote
from tabcollate.sources.column import Column
from tabcollate.sources.select import text_cells

# What the readers of CSV files take for missing unless they are told otherwise.
_WORDS = "NA N/A n/a #N/A #NA <NA> NULL null None NaN nan -NaN -nan"
_TOKEN = re.compile(r"\[\w+\]|<[\w/|]+>|__\w+__|_*(?:PAD|UNK|MASK|CLS|SEP|BOS|EOS|OOV)_*", re.I)
_MOST_TOKENS = 1000


def refuse_missing_words(column: Column) -> None:
    """For a column of a delimited file."""
    if (cells := text_cells(column)) is None:
        return
    if len(found := cells.filter(pc.is_in(cells, pa.array(_WORDS.split(), pa.large_binary())))):
        words = sorted(word.decode() for word in found.unique().to_pylist())
        raise CollateError(
            f"it holds {quote(words[0])}, which may be a label, though pandas and other readers "
            f"take it for missing. Give its recipe missing={words} if it is missing, or "
            "missing=[] if it is a label."
        )


def lacks_labels(vocabulary: object, rows: Ragged) -> bool:
    """Whether it was given only tokens such as "[MASK]", and these codes are of other labels."""
    if not isinstance(vocabulary, Vocabulary) or vocabulary.closed or vocabulary.special:
        return False
    tokens = vocabulary.labels if len(table_for(vocabulary).texts) <= _MOST_TOKENS else None
    if not tokens or not all(map(_TOKEN.fullmatch, tokens)):
        return False
    return bool((rows.values[~rows.missing()] < table_for(vocabulary).first).any())


def only_tokens(name: Hashable, vocabulary: Vocabulary) -> CollateError:
    return CollateError(
        "its labels would be unknown, since fit() adds none to those that were given. To learn "
        f"them after the tokens, write Vocabulary(special={quote(list(vocabulary.labels or ()))}).",
        column=name,
    )
