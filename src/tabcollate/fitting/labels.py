"""Learns vocabularies and separators, and refuses what would give wrong codes without a word."""

from __future__ import annotations

import re
from collections.abc import Hashable

import pyarrow as pa
import pyarrow.compute as pc

from tabcollate.codecs.label_codec import LabelCodec
from tabcollate.codecs.numbers import Codec
from tabcollate.codecs.separators import is_uncertain, pick_separator
from tabcollate.codecs.vocabulary import Vocabulary, needs_labels, table_for, with_counted
from tabcollate.core.ragged import Ragged
from tabcollate.errors import CollateError, in_column, quote
from tabcollate.fitting.counts import Tally
from tabcollate.fitting.distributions import count_labels
from tabcollate.fitting.findings import Facts, Findings, Splitting
from tabcollate.sources.column import Column
from tabcollate.sources.select import text_cells

# What the readers of CSV files take for missing unless they are told otherwise.
_WORDS = "NA N/A n/a #N/A #NA <NA> NULL null None NaN nan -NaN -nan"
_TOKEN = re.compile(r"\[\w+\]|<[\w/|]+>|__\w+__|_*(?:PAD|UNK|MASK|CLS|SEP|BOS|EOS|OOV)_*", re.I)
_MOST_TOKENS = 1000


def learnt_vocabularies(
    counted: list[tuple[Vocabulary, Splitting, Facts]], found: Findings
) -> dict[int, Vocabulary]:
    """By the id of each that was declared. The facts get the counts of their source's codes."""
    tallies = {each: _tally(each, found) for each in dict.fromkeys(s for _, s, _ in counted)}
    learnt = {}
    uses: dict[int, set[Splitting]] = {}  # so that a column under two keys counts once
    for vocabulary, splitting, _ in counted:
        uses.setdefault(id(vocabulary), set()).add(splitting)
    for vocabulary, splitting, facts in counted:
        own = uses[id(vocabulary)]
        if id(vocabulary) not in learnt:
            learnt[id(vocabulary)] = _with_labels(vocabulary, [tallies[each] for each in own])
        is_only = len(own) == 1 and needs_labels(vocabulary)
        facts.values = count_labels(tallies[splitting], learnt[id(vocabulary)], is_only)
    return learnt


def _tally(splitting: Splitting, found: Findings) -> Tally:
    with in_column(splitting.name):
        return found.counts[splitting].totals(pick_separator(found.votes[splitting.name]))


def _with_labels(vocabulary: Vocabulary, tallies: list[Tally]) -> Vocabulary:
    tally = Tally()
    for each in tallies:
        tally.merge(each)
    return with_counted(vocabulary, *tally.totals(), tally.has_numbers)


def learnt_separator(name: Hashable, codec: Codec, found: Findings) -> str | None:
    if name not in found.votes or not isinstance(codec, LabelCodec) or not codec.needs_separator:
        return None
    votes = found.votes[name]
    if (separator := pick_separator(votes)) is not None and is_uncertain(separator, votes):
        raise CollateError(
            f"its cells may be lists of labels between {separator!r}, but that is not certain. "
            f"For such lists, give separator={separator!r}, and for others their own. "
            "For one label a cell, give a separator= that no cell has.",
            column=name,
        )
    return separator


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
