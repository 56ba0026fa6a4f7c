"""Has the native machine run a program. What it can't do, it leaves to Python's definitions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, cast

from tabcollate import kernels
from tabcollate.core import policy
from tabcollate.core.policy import Options
from tabcollate.core.ragged import Ragged
from tabcollate.engine.ops import Given, Op, labelled, ops_of, read
from tabcollate.engine.program import Key, Program, Source
from tabcollate.engine.schema import Columns, Field
from tabcollate.errors import in_column
from tabcollate.kernels.contract import Export, Instruction, Outcome, Report
from tabcollate.recipes.base import NativeLayout, output_key
from tabcollate.recipes.reading import Reading
from tabcollate.sources.batch import Batch, KernelInputs
from tabcollate.sources.column import Column, for_kernels

_WHOLE = None, False


class Compiled(NamedTuple):
    """A reading as the machine has it."""

    decoder: Instruction | None  # None if only Python has its codec
    ops: tuple[Op, ...]
    instructions: tuple[Instruction, ...]  # of the first of them

    @staticmethod
    def of(reading: Reading, given: tuple[Op, ...], options: Options) -> Compiled:
        if reading.needs_fit or (decoder := reading.codec.instruction()) is None:
            return Compiled(None, given, ())
        instructions = []
        for op in given:
            if (instruction := op.instruction(options)) is None:
                break
            instructions.append(instruction)
        return Compiled(decoder, given, tuple(instructions))

    def is_whole(self) -> bool:
        return len(self.instructions) == len(self.ops)

    def finish(self, export: Export | None, reading: Reading, given: Given) -> Ragged | None:
        """The rows after all ops, from what the machine gave. None if the column has fields."""
        if export is None:
            rows, done = read(reading, given), 0
        else:
            rows, done = labelled(_rows_of(export), given.name, reading), len(self.instructions)
        for op in self.ops[done:]:
            rows = rows if rows is None else op(rows, given)
        return rows


def _rows_of(export: Export) -> Ragged:
    (values, missing, *offsets), widths = export
    return Ragged(
        kernels.as_array(values),
        tuple(map(kernels.as_array, offsets)),
        None if missing is None else kernels.as_array(missing),
        fresh=True,
        widths=widths if any(widths) else (),
    )


def _window(reading: Reading) -> tuple[int | None, bool]:
    """The items of each row that must be read. One stays, since it may be all that shows a rank."""
    limits, last = reading.early_cut
    return _WHOLE if not limits or limits[0] is None else (max(limits[0], 1), last)


def _for_kernels(group: Batch, inputs: KernelInputs) -> object:
    return group.for_kernels(inputs)


class Machine:
    """A program as instructions, and what is needed to hand batches over and outputs back."""

    def __init__(self, program: Program, columns: Columns, options: Options) -> None:
        by_reading = {source.reading: source.ops for source in program.sources}
        compiled = {each: Compiled.of(each, own, options) for each, own in by_reading.items()}
        self.compiled = [compiled[source.reading] for source in program.sources]
        self.layouts = [self._layout(key, options) for key in program.keys]
        flags = [layout.flags if layout else () for layout in self.layouts]
        pairs = zip(program.keys, flags, strict=True)
        self.all_names = [output_key(key.name, flag) for key, own in pairs for flag in own]
        self.starts = [0, *accumulate(map(len, flags))]  # of each key's outputs among those
        # The machine may give float32 for the dtypes that NumPy lacks.
        self.narrowed = [
            (number, layout.dtype.torch)
            for number, layout in enumerate(self.layouts)
            if layout is not None and layout.dtype.narrow
        ]

        fields = [each.field for each in program.sources if self.compiled[each.number].decoder]
        self._inputs = [
            group.kernel_inputs(sorted({each.index for each in fields if each.group == number}))
            for number, group in enumerate(columns.groups)
        ]
        alignments = tuple(
            (each.follower.number, each.leader.number) for each in program.alignments
        )
        keys = tuple(
            (tuple(source.number for source in key.sources), layout and layout.instruction)
            for key, layout in zip(program.keys, self.layouts, strict=True)
        )
        aligned = {number for pair in alignments for number in pair}
        self._code = kernels.compile_program(
            *self._reads(program.sources, aligned), alignments, keys
        )

    def run(self, columns: Columns) -> Outcome:
        return kernels.run_program(
            self._code, tuple(map(_for_kernels, columns.groups, self._inputs))
        )

    def starts_without(self, left: Sequence[int]) -> list[int]:
        """Where each key's outputs start in an outcome, which has none for those that are left."""
        if not any(self.layouts[number] for number in left):
            return self.starts
        counts = [stop - start for start, stop in pairwise(self.starts)]
        for number in left:
            counts[number] = 0
        return [0, *accumulate(counts)]

    def _layout(self, key: Key, options: Options) -> NativeLayout | None:
        """A subclass of a recipe may lay rows out in another way, so it inherits none."""
        is_whole = all(self.compiled[source.number].is_whole() for source in key.sources)
        if not key.sources or not is_whole or "native_layout" not in vars(type(key.recipe)):
            return None
        names = [source.field.name for source in key.sources]
        return key.recipe.native_layout(names, key.sources[0].reading.dtype, options)

    def _reads(
        self, sources: Sequence[Source], aligned: set[int]
    ) -> tuple[tuple[Instruction | None, ...], tuple[Instruction, ...]]:
        """Sources that decode one column alike share a read, which then can't be cut."""

        def identity(source: Source) -> tuple[Field, Instruction | None]:
            return source.field, self.compiled[source.number].decoder

        uses, numbers, encoded = Counter(map(identity, sources)), {}, []
        reads: list[Instruction | None] = []
        for source in sources:
            field, decoder = own = identity(source)
            if own not in numbers:
                is_cut = uses[own] == 1 and source.number not in aligned
                window = _window(source.reading) if is_cut else _WHOLE
                place = decoder and self._inputs[field.group].place_of(field.index)
                numbers[own] = len(reads)
                reads.append(decoder and (field.group, place, field.path, *window, decoder))
            instructions = self.compiled[source.number].instructions
            encoded.append((numbers[own], source.number in aligned, instructions))
        return tuple(reads), tuple(encoded)


def heed(report: Report, name: Hashable, reading: Reading, options: Options) -> None:
    _, losses, rank, unit = report
    if unit is not None:
        with in_column(name):
            policy.check_unit(name, unit, options)
    if losses:
        policy.warn(name, losses, reading.dtype, rank, options)


def prepare(name: Hashable, column: Column, reading: Reading, options: Options) -> Ragged | None:
    """One column outside any batch, ready for its layout. None if it has fields."""
    if options.lossy not in reading.programs:
        compiled = Compiled.of(reading, ops_of(reading), options)
        place = compiled.decoder and (0, 0, (), *_window(reading), compiled.decoder)
        source, key = (0, False, compiled.instructions), ((0,), None)
        code = kernels.compile_program((place,), (source,), (), (key,))
        reading.programs[options.lossy] = compiled, code
    compiled, code = cast("tuple[Compiled, object]", reading.programs[options.lossy])
    outcome = kernels.run_program(code, ([for_kernels(column)],))
    for report in outcome.reports:
        heed(report, name, reading, options)
    return compiled.finish(outcome.exports.get(0), reading, Given(name, column, options))
