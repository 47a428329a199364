"""What a cubin's ELF sections say about a kernel."""

import hashlib
import math
import re
import struct

NO_BITS = 8  # a section that has a size and no content
MAX_THREADS = 0x05  # EIATTR_MAX_THREADS
SIZED = 0x04  # EIFMT_SVAL: the attribute's payload follows its length
OBJECT = 1  # STT_OBJECT, in the low bits of a symbol's kind
# Constants and initial values that the code reads. Debug sections and parameter banks are left out.
CONSTANT_SECTION = ".nv.constant3"
DATA_SECTIONS = (CONSTANT_SECTION, ".nv.global.init")
PTX_SECTION = ".nv_debug_ptx_txt"
ENTRY = re.compile(rb"\.entry\s+([\w$]+)")


class Cubin:
    def __init__(self, image: bytes) -> None:
        (table,) = struct.unpack_from("<Q", image, 0x28)
        size, count, names_index = struct.unpack_from("<HHH", image, 0x3A)
        headers = [struct.unpack_from("<IIQQQQ", image, table + index * size) for index in range(count)]
        names = image[headers[names_index][4] :]
        self._section_names = [_text(names, header[0]) for header in headers]
        self.sections = {
            _text(names, name): b"" if kind == NO_BITS else image[start : start + length]
            for name, kind, _, _, start, length in headers
        }

    def digest(self, symbol: str) -> str:
        """The same after an edit that moves lines and leaves the machine code."""
        names = (f".text.{symbol}", f".nv.constant2.{symbol}", *DATA_SECTIONS)
        parts = (hashlib.sha256(self.sections.get(name, b"")).digest() for name in names)
        return hashlib.sha256(b"".join(parts)).hexdigest()[:16]

    def max_threads(self, symbol: str) -> int | None:
        """The block size that `__launch_bounds__` allows."""
        attributes, position = self.sections.get(f".nv.info.{symbol}", b""), 0
        while position + 4 <= len(attributes):
            form, attribute, length = struct.unpack_from("<BBH", attributes, position)
            if attribute == MAX_THREADS and form == SIZED:
                return int(math.prod(struct.unpack_from("<III", attributes, position + 4)))
            position += 4 + (length if form == SIZED else 0)
        return None

    def kernels_with(self, instruction: str) -> set[str]:
        """By the PTX that line info keeps, which still has what ptxas dropped."""
        ptx = b"".join(data for name, data in self.sections.items() if name.startswith(PTX_SECTION))
        _, *parts = ENTRY.split(ptx)
        bodies = zip(parts[::2], parts[1::2], strict=True)
        return {symbol.decode() for symbol, body in bodies if instruction.encode() in body}

    def constants(self) -> dict[str, bytes]:
        """The initial value of each `__constant__` variable, by symbol."""
        places = [place for place, name in enumerate(self._section_names) if name == CONSTANT_SECTION]
        return {
            _text(self.sections[".strtab"], name): self.sections[CONSTANT_SECTION][start : start + size]
            for name, kind, _, section, start, size in struct.iter_unpack("<IBBHQQ", self.sections[".symtab"])
            if section in places and kind & 0xF == OBJECT
        }


def _text(table: bytes, start: int) -> str:
    return table[start : table.index(0, start)].decode()
