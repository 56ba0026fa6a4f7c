"""The `tabcollate` command."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Sequence

from tabcollate.errors import CollateError
from tabcollate.report import describe


def main(argv: Sequence[str] | None = None) -> int:
    """Gives the exit status: 0 with a report, 1 with a message that says why not."""
    options = _parser().parse_args(argv)
    try:
        report = describe(
            options.file,
            features=options.features,
            target=options.target and [name for name in options.target if name],
            categorical=options.categorical,
            rows=options.rows,
            encoding=options.encoding,
            delimiter=options.delimiter,
            header_line=options.header_line,
            no_header=options.no_header,
            progress=True,
        )
    except CollateError as error:
        print(f"tabcollate: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print("tabcollate: the file doesn't fit in memory. Use --rows.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    # Standard output is then the same, however the file was saved.
    for note in report.notes:
        print(f"tabcollate: {note}", file=sys.stderr)
    report.notes = ()
    text = json.dumps(report.to_dict(), indent=2, allow_nan=False) if options.json else str(report)
    # In the code's strings, an escape means the same as the character that the terminal lacks.
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:  # as after `| head`; Python would complain again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tabcollate", description="Tools for turning tables into PyTorch tensors."
    )
    command = parser.add_subparsers(dest="command", required=True).add_parser(
        "describe",
        help="report what a file's columns hold, and how to collate them",
        description="Report what a file's columns hold, and print code that collates them.",
    )
    command.add_argument(
        "file", metavar="FILE", help="Parquet, CSV, TSV or JSON Lines, or a folder of such files"
    )
    command.add_argument(
        "--features",
        action="store_true",
        help="suggest a routing that a model can take, with scaled numbers and coded labels",
    )
    command.add_argument(
        "--target",
        action="append",
        metavar="NAME",
        help="with --features, a column to predict; repeat it for several, or give '' for none",
    )
    command.add_argument(
        "--categorical",
        action="extend",
        nargs="+",
        metavar="NAME",
        help="with --features, columns that hold labels, whatever they look like",
    )
    command.add_argument("--json", action="store_true", help="print the report as JSON")
    command.add_argument(
        "--rows", type=_count, metavar="N", help="read only the first N rows (default: all)"
    )
    command.add_argument(
        "--encoding", metavar="NAME", help="of a text file, such as cp1252 (default: guessed)"
    )
    command.add_argument(
        "--delimiter",
        type=lambda text: "\t" if text in ("\\t", "tab") else text,
        metavar="CHAR",
        help="between cells, such as ';' or tab (default: a comma, semicolon, tab or pipe)",
    )
    command.add_argument(
        "--header-line",
        type=_count,
        metavar="N",
        help="the line with the column names (default: the first that most rows below it fit)",
    )
    command.add_argument(
        "--no-header", action="store_true", help="the file has no column names; use f0, f1, ..."
    )
    return parser


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)
