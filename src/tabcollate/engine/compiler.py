"""Makes the program of a routing for one schema."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from tabcollate.core.policy import Options
from tabcollate.engine.fields import lacking_fields
from tabcollate.engine.names import has_new_fields, no_such_column
from tabcollate.engine.ops import Op, ops_of
from tabcollate.engine.plan import PlannedKey, is_known, make_plan, recipe_of_field
from tabcollate.engine.program import Alignment, Key, Program, Source
from tabcollate.engine.routes import Routes, is_dropped
from tabcollate.engine.schema import Columns, Field, Request, fields_of_struct, names_of
from tabcollate.errors import CollateError, in_column
from tabcollate.kernels.contract import ColumnKind
from tabcollate.recipes.base import Recipe
from tabcollate.recipes.default import DEFAULT
from tabcollate.recipes.fitted import Seen
from tabcollate.recipes.reading import Reading
from tabcollate.sources.fields import parents_of

Scope = dict[Hashable, Field]


def refuse_references(wrapper: Recipe) -> None:
    if wrapper.leader() is not None or wrapper.aligned():
        raise CollateError(
            "this recipe refers to another column, which a wrapper can't. Route it instead."
        )


class Compiler:
    """If it ends with `requests`, the batch must answer them and be compiled again."""

    def __init__(
        self, columns: Columns, routes: Routes, options: Options, is_hooked: bool, finds_all: bool
    ) -> None:
        """`finds_all` has codecs go on after the first bad cell."""
        self._columns, self._routes, self._options = columns, routes, options
        self._is_hooked, self._finds_all = is_hooked, finds_all
        self._scope = {field.name: field for field in columns.fields_in(0)}
        self._plan = make_plan(
            columns.batch.names, routes, columns.batch.stored_index, set(self._present_fields())
        )
        self.program = Program(
            self._plan, used=[index for index in self._plan.used if index < len(self._scope)]
        )
        self.requests: dict[tuple[str, Hashable], Request] = {}
        self._children: dict[Field, tuple[list[Field], Scope]] = {}
        self._readings: dict[tuple[Reading, Seen | None], tuple[Reading, tuple[Op, ...]]] = {}
        self._keys: dict[Hashable, Key] = {}

    def compile(self) -> Program:
        plan = self._plan
        if plan.added:
            request = Request("add", None, tuple(plan.added), self.program.used)
            if (added := self._answer(request)) is None:
                return self.program
            self._scope |= {field.name: field for field in self._columns.fields_in(added)}
        for planned in plan.keys:
            with in_column(planned.name):
                if planned.inputs:
                    self._join(planned)
                else:
                    self._column(self._scope[planned.name], planned.recipe, self._scope, None)
        if not self.requests:
            self._check_fields()
            self.program.keys = self._routes.in_order(
                self.program.keys, lambda key: (key.opaque or [key.name])[0]
            )
            for key in self.program.keys:
                self._align(key)
        return self.program

    def _present_fields(self) -> Iterator[Hashable]:
        for (what, _), (group, _) in self._columns.answers.items():
            if what in ("split", "nested"):
                yield from self._columns.groups[group].present_names()
        pending = [field for field in self._scope.values() if field.struct is not None]
        for field in pending:
            if field.struct is not None:
                pending += (children := fields_of_struct(field, field.struct))
                yield from names_of(children)

    def _answer(self, request: Request) -> int | None:
        """The group that answers it, if the batch has been asked."""
        asked = request.what, request.field and request.field.name
        if (answer := self._columns.answers.get(asked)) is None:
            self.requests[asked] = request
            return None
        return answer[0]

    def _is_nested(self, field: Field) -> bool:
        """Whether a read has found that it has fields, or is sure to."""
        is_known = field.kind is ColumnKind.RECORDS or field.struct is not None
        return is_known or ("nested", field.name) in self._columns.answers

    def _fields_of(self, field: Field) -> tuple[list[Field], Scope] | None:
        """In order, and by name. None until the batch has told."""
        if field in self._children:
            return self._children[field]
        wanted, answers = self._plan.wanted, self._columns.answers
        children = None if field.struct is None else fields_of_struct(field, field.struct)
        if children is None or lacking_fields(field.name, names_of(children), wanted):
            known = answers.get(("nested", field.name))
            group = known[0] if known else self._answer(Request("split", field, wanted))
            if group is None:
                return None
            children = self._columns.fields_in(group)
        self._children[field] = children, {child.name: child for child in children}
        self.program.fields[field.name] = children, set()
        return self._children[field]

    def _find(self, name: Hashable, scope: Scope) -> Field | None:
        """None until the batch has told."""
        if name in scope:
            return scope[name]
        for parent in parents_of(name):
            if parent in scope:
                if (fields := self._fields_of(scope[parent])) is None:
                    return None
                if fields[0]:
                    return self._find(name, fields[1])
        raise no_such_column(name, scope)

    def _column(
        self, field: Field, routed: Recipe | None, scope: Scope, opaque: tuple[Hashable] | None
    ) -> None:
        """The keys of a column that goes by its own name: its own, or those of its fields."""
        name, routes, wrapper = field.name, self._routes, None
        if field.kind is ColumnKind.WRAPPED:
            if (unwrapped := self._unwrapped(field, scope)) is None:
                return
            field, wrapper = unwrapped
            routed, opaque = wrapper, opaque or (name,)
        recipe = routes.default(name) if routed is None else routes.with_sizes(routed)
        is_hooked = self._is_hooked and routed is None
        has_values = not is_hooked and recipe.reads in ("values", "shapes")
        is_joined = wrapper is not None and bool(wrapper.sources())  # it finds its own fields
        if is_hooked:  # a hook sees a column with fields first, and may pass it on to the default
            is_nested = ("nested", name) in self._columns.answers
        else:
            is_nested = has_values and not is_joined and self._is_nested(field)
        if is_nested and routes.had_values(name, name):
            self.program.unexpected.append(field)
            self.program.had_values.add(field)
            return
        if is_nested or name in (self._plan.parents if has_values else self._plan.routed_parents):
            if (fields := self._fields_of(field)) is None:
                return
            if is_nested or fields[0]:
                # Only the fields of a name that is a string can be routed, or fixed by `fit`.
                opaque = opaque or (None if isinstance(name, str) else (name,))
                self._fields(name, *fields, routed, opaque)
                return
        if is_hooked:
            self._add(Key(name, recipe, (), "hook", field, opaque or (name,)))
        elif is_joined:
            self._add(Key(name, recipe, (), "wrapper", field, opaque))
        elif recipe.reads == "cells":
            self._add(Key(name, recipe, (), "cells", field, opaque))
        elif recipe is DEFAULT and field.kind is ColumnKind.SINGLE:
            self._add(Key(name, recipe, (), "single value", field, opaque or (name,)))
        elif has_values:
            source = self._source(name, field, recipe.reading(self._options))
            self._add(Key(name, recipe, (source,), opaque=opaque))

    def _unwrapped(self, field: Field, scope: Scope) -> tuple[Field, Recipe] | None:
        """The column inside a wrapper, and its recipe. None until the batch has told."""
        if not field.group:
            self.program.used.append(field.index)
        if (group := self._answer(Request("unwrap", field))) is None:
            return None
        _, given = self._columns.answers["unwrap", field.name]
        assert given is not None
        recipe = self._routes.with_companions(field.name, given, scope)
        refuse_references(recipe)
        return self._columns.fields_in(group)[0], recipe

    def _fields(
        self,
        parent: Hashable,
        fields: list[Field],
        scope: Scope,
        inherited: Recipe | None,
        opaque: tuple[Hashable] | None,
    ) -> None:
        plan, routes = self._plan, self._routes
        for place, field in enumerate(fields):
            recipe = recipe_of_field(field.name, inherited, plan, routes)
            is_expected = is_dropped(recipe) or is_known(field.name, routes, plan.parents)
            if isinstance(parent, str) and not is_expected:
                self.program.unexpected.append(field)
                continue
            if not is_dropped(recipe):
                self.program.fields[parent][1].add(place)
            with in_column(field.name):
                self._column(field, recipe, scope, opaque)

    def _join(self, planned: PlannedKey) -> None:
        """The key of a recipe that names its sources."""
        assert planned.recipe is not None
        recipe = self._routes.with_sizes(planned.recipe)
        found = [self._find(name, self._scope) for name in planned.inputs]
        fields = [field for field in found if field is not None]
        if len(fields) < len(found):
            return
        if recipe.reads == "cells":
            self._add(Key(planned.name, recipe, (), "cells", fields[0]))
        else:
            sources = [
                each for field in fields for each in self._sources(planned.name, field, recipe)
            ]
            self._add(Key(planned.name, recipe, tuple(sources)))

    def _sources(self, key: Hashable, field: Field, recipe: Recipe) -> Iterator[Source]:
        """A column with fields gives one for each."""
        reading = recipe.reading(self._options, field.name)
        if not self._is_nested(field):
            yield self._source(key, field, reading)
        elif self._routes.had_values(key, field.name):
            raise has_new_fields(field.name)
        elif (fields := self._fields_of(field)) is not None:
            if not (fields[0] or self._options.fitting) or not reading.side_by_side:
                problem = "it has no fields to stack" if reading.side_by_side else "it has fields"
                raise CollateError(
                    f"{problem}. Name them, as in 'parent.child'.", column=field.name
                )
            self.program.fields[field.name][1].update(range(len(fields[0])))
            # By name, since the order of a dict's keys may change from batch to batch.
            for child in sorted(fields[0], key=lambda child: str(child.name)):
                yield from self._sources(key, child, recipe)

    def _source(self, key: Hashable, field: Field, given: Reading) -> Source:
        if (own := (given, seen := self._routes.seen(key, field.name))) not in self._readings:
            reading = given if seen is None else seen.holding(given)
            if self._finds_all:
                reading = replace(reading, codec=replace(reading.codec, most_faults=sys.maxsize))
            self._readings[own] = reading, ops_of(reading)
        sources = self.program.sources
        sources.append(Source(len(sources), field, *self._readings[own]))
        return sources[-1]

    def _add(self, key: Key) -> None:
        self.program.keys.append(key)
        self._keys[key.name] = key

    def _check_fields(self) -> None:
        seen = [field.name for fields, _ in self.program.fields.values() for field in fields]
        if not self._routes.is_lenient and (absent := self._plan.fields.difference(seen)):
            raise no_such_column(min(absent, key=str), [*self._scope, *seen])

    def _align(self, key: Key) -> None:
        recipe, program = key.recipe, self.program
        if key.sources and recipe.leader() is not None:
            name, its = self._routes.leader_of(recipe)
            leader = None if name in self._plan.skipped else self._leader(name, its)
            program.followers.append((key.name, name))
            if leader is not None:
                self._follow(key.sources, leader, name)
        if key.sources and recipe.zips():
            first, *others = sorted(key.sources, key=self._is_absent)
            self._follow(others, first, first.field.name)
        companions = recipe.companions_of(key.name)
        for source in key.sources:
            if (name := source.field.name) in recipe.aligned():
                each = Alignment(source, key.sources[0], key.name, name in companions)
                program.alignments.append(each)

    def _is_absent(self, source: Source) -> bool:
        return source.field.name in self._plan.added

    def _follow(self, sources: Iterable[Source], leader: Source, name: Hashable) -> None:
        for source in sources:
            own = self.program.stand_ins if self._is_absent(source) else self.program.alignments
            own.append(Alignment(source, leader, name))

    def _leader(self, name: Hashable, recipe: Recipe) -> Source | None:
        """None if it has fields. It may be dropped or go to a hook, and is read all the same."""
        if (key := self._keys.get(name)) is not None and key.sources:
            return min(key.sources, key=self._is_absent)
        column = recipe.columns_of(name)[0]
        if (field := self._find(column, self._scope)) is None or self._is_nested(field):
            return None
        reading = recipe.reading(self._options, column)
        return self._source(name, field, replace(reading, axes=max(reading.axes, 1)))
