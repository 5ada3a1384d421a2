"""Validates the CCITT Group 4 data of a TIFF frame (ITU-T T.6).

At a coding error libtiff stops or guesses, and Pillow reports success. The rest of the strip is then black,
noise or uninitialized memory, because Group 4 has no code at which a decoder can resynchronize.
"""

from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
from PIL.ExifTags import Base as Tag

from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.utils.array_types import IntArray, UInt8Array

MAX_PADDING_ROWS = 16  # scanners pad a strip by a few rows; more rows are noise that decodes by chance

# Tables 2 and 3 of ITU-T T.4: the codes of run lengths 0 to 63, then of the multiples of 64 up to 1,728.
_WHITE_CODES = """
    00110101 000111 0111 1000 1011 1100 1110 1111 10011 10100 00111 01000 001000 000011 110100 110101
    101010 101011 0100111 0001100 0001000 0010111 0000011 0000100 0101000 0101011 0010011 0100100 0011000
    00000010 00000011 00011010 00011011 00010010 00010011 00010100 00010101 00010110 00010111 00101000
    00101001 00101010 00101011 00101100 00101101 00000100 00000101 00001010 00001011 01010010 01010011
    01010100 01010101 00100100 00100101 01011000 01011001 01011010 01011011 01001010 01001011 00110010
    00110011 00110100
    11011 10010 010111 0110111 00110110 00110111 01100100 01100101 01101000 01100111 011001100 011001101
    011010010 011010011 011010100 011010101 011010110 011010111 011011000 011011001 011011010 011011011
    010011000 010011001 010011010 011000 010011011
"""
_BLACK_CODES = """
    0000110111 010 11 10 011 0011 0010 00011 000101 000100 0000100 0000101 0000111 00000100 00000111
    000011000 0000010111 0000011000 0000001000 00001100111 00001101000 00001101100 00000110111 00000101000
    00000010111 00000011000 000011001010 000011001011 000011001100 000011001101 000001101000 000001101001
    000001101010 000001101011 000011010010 000011010011 000011010100 000011010101 000011010110 000011010111
    000001101100 000001101101 000011011010 000011011011 000001010100 000001010101 000001010110 000001010111
    000001100100 000001100101 000001010010 000001010011 000000100100 000000110111 000000111000 000000100111
    000000101000 000001011000 000001011001 000000101011 000000101100 000001011010 000001100110 000001100111
    0000001111 000011001000 000011001001 000001011011 000000110011 000000110100 000000110101 0000001101100
    0000001101101 0000001001010 0000001001011 0000001001100 0000001001101 0000001110010 0000001110011
    0000001110100 0000001110101 0000001110110 0000001110111 0000001010010 0000001010011 0000001010100
    0000001010101 0000001011010 0000001011011 0000001100100 0000001100101
"""
_COMMON_CODES = """
    00000001000 00000001100 00000001101 000000010010 000000010011 000000010100 000000010101 000000010110
    000000010111 000000011100 000000011101 000000011110 000000011111
"""  # 1,792 to 2,560, for both colors
_RUN_LENGTHS = [*range(64), *range(64, 2561, 64)]
_MODE_CODES = "0000010 000010 010 1 011 000011 0000011 0001 001"
_PASS_MODE = 7  # modes 0 to 6 are the vertical offsets -3 to 3
_HORIZONTAL_MODE = 8
_MODE_TABLE = 2  # tables 0 and 1 hold the white and the black run lengths
_MAX_CODE_BITS = 13
_BIT_REVERSAL = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


def _build_lookup_tables() -> IntArray:
    """Return, by table and by the next _MAX_CODE_BITS bits, the code's length (0 if invalid) and value."""
    tables = np.zeros((3, 1 << _MAX_CODE_BITS, 2), np.int16)
    for table, codes in zip(
        tables, (_WHITE_CODES + _COMMON_CODES, _BLACK_CODES + _COMMON_CODES, _MODE_CODES), strict=True
    ):
        for code, value in zip(codes.split(), _RUN_LENGTHS, strict=False):
            free_bits = _MAX_CODE_BITS - len(code)
            table[int(code, 2) << free_bits : (int(code, 2) + 1) << free_bits] = len(code), value
    return tables


_LOOKUP_TABLES = _build_lookup_tables()


def compute_damaged_fraction(file: BinaryIO, tags: Mapping[int, Any]) -> float:
    """Return the fraction of a frame's rows that follow a coding error in their strip or tile."""
    width, height = tags[Tag.ImageWidth], tags[Tag.ImageLength]
    is_tiled = Tag.TileOffsets in tags
    block_width = tags[Tag.TileWidth] if is_tiled else width
    nominal_height = tags[Tag.TileLength] if is_tiled else tags.get(Tag.RowsPerStrip, height) or height
    column_count = -(-width // block_width)
    offsets = tags[Tag.TileOffsets if is_tiled else Tag.StripOffsets]
    byte_counts = tags.get(Tag.TileByteCounts if is_tiled else Tag.StripByteCounts, ())
    file_size = file.seek(0, 2)
    valid_row_count = 0
    for index, offset in enumerate(offsets[: column_count * -(-height // nominal_height)]):
        file.seek(offset)
        has_byte_count = index < len(byte_counts) and (byte_counts[index] > 0 or len(offsets) > 1)
        data = np.frombuffer(
            file.read(min(byte_counts[index], file_size) if has_byte_count else -1), np.uint8
        )
        if tags.get(Tag.FillOrder) == 2:
            data = _BIT_REVERSAL[data]
        max_row_count = nominal_height + MAX_PADDING_ROWS
        padded_data = np.append(data, np.zeros(8, np.uint8))
        row_count = _count_valid_rows(padded_data, block_width, max_row_count + 1, _LOOKUP_TABLES)
        # A single strip may be longer than the page, as when a scanner detects the paper's end afterwards.
        if row_count <= max_row_count or len(offsets) == 1:
            valid_row_count += min(row_count, nominal_height, height - index // column_count * nominal_height)
    return 1 - valid_row_count / (height * column_count)


@compile_inline_kernel
def _read_code(data: UInt8Array, position: int, table: IntArray) -> tuple[int, int]:
    """Return the value of the code at bit `position`, or -1 if it is invalid, and the position after it."""
    index = position >> 3
    bits = np.int64(data[index]) << 16 | np.int64(data[index + 1]) << 8 | np.int64(data[index + 2])
    key = bits >> (24 - _MAX_CODE_BITS - (position & 7)) & ((1 << _MAX_CODE_BITS) - 1)
    return (int(table[key, 1]) if table[key, 0] else -1), position + table[key, 0]


@compile_kernel
def _count_valid_rows(data: UInt8Array, width: int, max_row_count: int, tables: IntArray) -> int:
    """Count the rows before the first error, or the end, of `data`. Its 8 last bytes are 0, an invalid code.

    A row is the list of the columns at which its color changes, starting from white.
    """
    capacity = 2 * width + 8  # zero-length runs repeat a column
    reference, current = np.full(capacity + 4, width, np.int64), np.empty(capacity + 4, np.int64)
    position = 0
    for row in range(max_row_count):
        column = -1
        change_count = reference_index = 0
        while column < width:
            # Find the first change in the reference row, right of `column`, to the opposite color.
            reference_index = max(reference_index - 2, 0)
            reference_index += (reference_index ^ change_count) & 1
            while reference[reference_index] <= column:
                reference_index += 2
            mode, position = _read_code(data, position, tables[_MODE_TABLE])
            if mode < 0 or change_count + 2 > capacity:
                return row
            if mode == _PASS_MODE:
                column = reference[reference_index + 1]
                continue
            column = max(column, 0)
            if mode == _HORIZONTAL_MODE:
                for _ in range(2):
                    run_length = 64
                    while run_length >= 64:  # make-up codes precede one terminating code
                        run_length, position = _read_code(data, position, tables[change_count & 1])
                        if run_length < 0:
                            return row
                        column += run_length
                    current[change_count] = column
                    change_count += 1
            else:
                if reference[reference_index] + mode - 3 < column:
                    return row
                column = current[change_count] = reference[reference_index] + mode - 3
                change_count += 1
            if column > width:
                return row
        current[change_count : change_count + 4] = width
        reference, current = current, reference
    return max_row_count
