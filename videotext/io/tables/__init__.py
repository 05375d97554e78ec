"""Tables of comments: read as people save them, written so that a spreadsheet can open them."""

from videotext.io.tables.cells import video_id_of
from videotext.io.tables.columns import parse_headers
from videotext.io.tables.reading import read_table, read_unchecked, spool_rows, spool_table
from videotext.io.tables.table import SpooledTable, Table
from videotext.io.tables.writing import check_output, check_rows, write_table

__all__ = [
    "SpooledTable",
    "Table",
    "check_output",
    "check_rows",
    "parse_headers",
    "read_table",
    "read_unchecked",
    "spool_rows",
    "spool_table",
    "video_id_of",
    "write_table",
]
