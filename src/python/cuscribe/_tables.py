"""Turns the CSV of `cuscribe export` into the tables of pandas and Arrow."""

from __future__ import annotations

import importlib
import io
from typing import Any

INDICES = [f"{part}_{axis}" for part in ("block", "thread") for axis in "xyz"]
COLUMNS = ["time", "rank", "pid", "kernel", "launch", *INDICES, "site", "newline", "text"]
INTEGERS = ["rank", "pid", "launch", *INDICES]
TEXTS = ["kernel", "site", "text"]
NO_ROWS = ",".join(COLUMNS).encode() + b"\n"

# `export` puts an apostrophe before text that looks like a formula. Searching the CSV for GUARD
# saves the pass that removes those apostrophes, which most logs do not need.
GUARD = b",\"'"


def optional(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(f"this needs {error.name}: pip install {error.name}") from error


def to_pandas(csv: bytes) -> Any:
    frame = optional("pandas").read_csv(
        io.BytesIO(csv),
        dtype={"time": float, **dict.fromkeys(TEXTS, str)},
        keep_default_na=False,  # A line that says `nan` is text, not a missing value.
        na_values={name: [""] for name in COLUMNS if name != "text"},
    )
    for name in TEXTS if GUARD in csv else ():
        frame[name] = frame[name].str.replace("^'", "", regex=True)
    # Converted afterwards, because read_csv() is several times slower with these types.
    return frame.astype({**dict.fromkeys(INTEGERS, "Int64"), "newline": bool})


def to_arrow(csv: bytes) -> Any:
    arrow, reader = optional("pyarrow"), optional("pyarrow.csv")
    types = {"time": "float64", "newline": "bool"}
    types.update({**dict.fromkeys(INTEGERS, "int64"), **dict.fromkeys(TEXTS, "string")})
    options = reader.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
    table = reader.read_csv(arrow.BufferReader(csv), convert_options=options)
    columns = {name: table[name] for name in COLUMNS}
    columns["text"] = columns["text"].fill_null("")
    for name in TEXTS if GUARD in csv else ():
        columns[name] = optional("pyarrow.compute").replace_substring_regex(
            columns[name], "^'", "", max_replacements=1
        )
    return arrow.table(columns)
