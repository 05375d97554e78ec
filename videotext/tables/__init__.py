"""Tables of comments: read as people save them, written so that a spreadsheet can open them."""

from videotext.tables.ids import video_id_of
from videotext.tables.reading import read_table, spool_table
from videotext.tables.spool import SpooledTable
from videotext.tables.table import Table
from videotext.tables.writing import check_output, check_rows, write_table

__all__ = [
    "SpooledTable",
    "Table",
    "check_output",
    "check_rows",
    "read_table",
    "spool_table",
    "video_id_of",
    "write_table",
]
