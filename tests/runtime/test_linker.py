"""AArch64 images, checked by decoding their instructions: most hosts cannot run them."""

import struct

import pytest

from lanewise.runtime import llvm
from lanewise.runtime.linker import link

TEXT = """
@filler = dso_local constant [9001 x i8] zeroinitializer
@datum = dso_local constant {type} zeroinitializer, align 16
define {type} @read() nounwind {{
  %x = load volatile {type}, ptr @datum
  ret {type} %x
}}
define ptr @locate() nounwind {{
  ret ptr @datum
}}
define ptr @forward() nounwind section ".text.elsewhere" {{
  %x = tail call ptr @locate()
  ret ptr %x
}}
"""


def linked(type_name):
    image, offsets = link(
        llvm.compile_object(TEXT.format(type=type_name), llvm.MACHINES["aarch64"])
    )
    return offsets, lambda name: struct.unpack_from("<2I", image, offsets[name])


def page_of(adrp):
    assert adrp & 0x9F000000 == 0x90000000
    return ((adrp >> 5 & 0x7FFFF) << 2 | adrp >> 29 & 3) << 12


@pytest.mark.parametrize(
    ("type_name", "size"), [("i8", 1), ("i16", 2), ("float", 4), ("double", 8), ("<4 x float>", 16)]
)
def test_a_load_reaches_data_on_another_page(type_name, size):
    offsets, words = linked(type_name)
    adrp, load = words("read")
    assert page_of(adrp) + (load >> 10 & 0xFFF) * size == offsets["datum"] > 9000


def test_addresses_and_branches():
    offsets, words = linked("i8")
    adrp, add = words("locate")
    assert page_of(adrp) + (add >> 10 & 0xFFF) == offsets["datum"]
    distance = (offsets["locate"] - offsets["forward"]) // 4
    assert words("forward")[0] == 0x14000000 | distance % (1 << 26)
