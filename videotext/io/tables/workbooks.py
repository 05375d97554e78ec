"""Reads the cells of an xlsx file as a spreadsheet shows them. It is slow to import."""

import datetime
import decimal
import fractions
import operator
import re
import warnings
from collections.abc import Iterator
from typing import IO, Any

import openpyxl
from xlsx2html import format as formats

from videotext.errors import InputError

_ESCAPED = re.compile("_x(00[01][0-9A-F]|FFF[EF])_")  # how xlsx holds a control character
# These dates vary with the reader's country.
_AS_STORED = ("General", "@", "mm-dd-yy", "m/d/yy h:mm")
# xlsx2html garbles conditions, the system's dates, telephone numbers, thousands as K, and powers.
_UNREAD = re.compile(r"(?i)general|\[[<=>]|\[\$-x-|[#0][-)\\ ]+[#0]|[#0],(?![#0])|0e[+-]")


def read_sheets(file: IO[bytes], path: str, verbatim: bool) -> dict[str, dict[int, list[str]]]:
    """The filled rows of the visible sheets, by title and number, all of one width."""
    sheets: dict[str, dict[int, dict[int, str]]] = {}
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles that openpyxl lacks
            # A comment that starts with "=" is stored as a formula, with no result or an error.
            for has_results in (False, True):
                for title, row, column, cell in _cells(file, has_results):
                    if not has_results or cell.value != "#NAME?":
                        text = _shown(cell, verbatim)
                        sheets.setdefault(title, {}).setdefault(row, {})[column] = text
    except Exception as error:  # openpyxl lets the errors of zipfile and of XML through
        raise InputError(
            f"{path} is not a whole xlsx workbook ({error}). Save it again as xlsx or CSV."
        ) from None
    grids = {}
    for title, rows in sheets.items():
        across = range(1 + max(map(max, rows.values())))
        grids[title] = {n: [cells.get(at, "") for at in across] for n, cells in rows.items()}
    return grids


def _cells(file: IO[bytes], has_results: bool) -> Iterator[tuple[str, int, int, Any]]:
    for sheet in openpyxl.load_workbook(file, read_only=True, data_only=has_results).worksheets:
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # One coloured cell can make them a million rows.
            for row, cells in filter(operator.itemgetter(1), enumerate(sheet.iter_rows(), 1)):
                filled = ((at, cell) for at, cell in enumerate(cells) if cell.value is not None)
                yield from ((sheet.title, row, at, cell) for at, cell in filled)


def _shown(cell: Any, verbatim: bool) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value) if verbatim else str(value).upper()
    if isinstance(value, str) or cell.data_type == "f":
        return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), str(value))
    code = cell.number_format
    if verbatim or code in _AS_STORED or _UNREAD.search(code):
        is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
        return str(int(value) if is_whole else value).removesuffix(" 00:00:00")
    if not isinstance(value, int | float):
        country, code = formats.extract_locale_from_format(code.split(";")[0])
        if isinstance(value, datetime.timedelta):
            return formats.format_timedelta(value, code)
        write = formats.format_time if isinstance(value, datetime.time) else formats.format_datetime
        return write(value, code, locale=country or "en_US")
    if below := re.search(r"\?/([?\d]+)", code):
        whole = int(abs(value)) if " " in code else 0
        rest = fractions.Fraction(abs(value) - whole).limit_denominator(10 ** len(below[1]) - 1)
        shown = " ".join(str(part) for part in (whole, rest) if part) or "0"
        return f"-{shown}" if value < 0 else shown
    with decimal.localcontext(rounding=decimal.ROUND_HALF_UP, prec=400):
        return re.sub(r'</?span.*?>|"', "", formats.format_decimal(value, code, "en_US")).strip()
