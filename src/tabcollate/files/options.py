"""What a user may say about how text files are written."""

from __future__ import annotations

import re
from typing import NamedTuple

from tabcollate.errors import CollateError, check_count, quote

_DELIMITER = re.compile(r'(?![\r\n"])[\x01-\x7f]')


class TextOptions(NamedTuple):
    encoding: str | None = None
    delimiter: str | None = None
    header_line: int | None = None
    no_header: bool = False

    def check(self, is_path: bool) -> None:
        if self.header_line is not None:
            check_count("header_line", self.header_line)
        mark = self.delimiter
        if mark is not None and not (isinstance(mark, str) and _DELIMITER.fullmatch(mark)):
            raise CollateError(
                f"the delimiter must be one ASCII character, such as ';', not {quote(mark)}."
            )
        given = [name for name, value in self._asdict().items() if value not in (None, False)]
        if given and not is_path:
            raise CollateError(f"{given[0]} is for a text file. Leave it out, or pass a path.")

    def refuse_layout(self, kind: str) -> None:
        if self != TextOptions(self.encoding):
            raise CollateError(f"{kind} has no delimiter or header line. Leave those options out.")
