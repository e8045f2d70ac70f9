"""Our declarations of XLA's interface, against the header that jaxlib ships."""

import re
import subprocess
from pathlib import Path

import pytest

jax = pytest.importorskip("jax")

OURS = Path(__file__).parents[3] / "src/lanewise/runtime/native/xla/xla_ffi.h"
STRUCTS = {
    "XlaVersion": "Api_Version",
    "XlaMetadata": "Metadata",
    "XlaMetadataExtension": "Metadata_Extension",
    "XlaBuffer": "Buffer",
    "XlaBuffers": "Args Rets",
    "XlaString": "ByteSpan",
    "XlaAttributes": "Attrs",
    "XlaErrorRequest": "Error_Create_Args",
    "XlaStreamRequest": "Stream_Get_Args",
    "XlaDeviceRequest": "DeviceOrdinal_Get_Args",
    "XlaApi": "Api",
    "XlaFrame": "CallFrame",
    "XlaExtension": "Extension_Base",
}
FIELDS = {
    "create_error": "XLA_FFI_Error_Create",
    "get_stream": "XLA_FFI_Stream_Get",
    "get_device": "XLA_FFI_DeviceOrdinal_Get",
}
CONSTANTS = {
    "XLA_MAJOR_VERSION": "API_MAJOR",
    "XLA_METADATA_EXTENSION": "Extension_Metadata",
    "XLA_EXECUTE_STAGE": "ExecutionStage_EXECUTE",
    "XLA_STRING_ATTRIBUTE": "AttrType_STRING",
    "XLA_FAILED_PRECONDITION": "Error_Code_FAILED_PRECONDITION",
}


def claims():
    yield from (f"(int){ours} == (int)XLA_FFI_{theirs}" for ours, theirs in CONSTANTS.items())
    for body, ours in re.findall(r"typedef struct \{(.*?)\} (\w+);", OURS.read_text(), re.DOTALL):
        for field in re.findall(r"(\w+)(?:[,;]|\)\()", body):
            for name in STRUCTS[ours].split():
                theirs = name.lower() if field == "buffers" else FIELDS.get(field, field)
                yield f"SAME({ours}, {field}, XLA_FFI_{name}, {theirs})"


def test_fields_and_constants_match():
    lines = [
        f'#include "{OURS}"',
        '#include "xla/ffi/api/c_api.h"',
        # This struct's name differs from release to release.
        "#define XLA_FFI_Extension_Base __typeof__(*((XLA_FFI_CallFrame *)0)->extension_start)",
        "#define SIZE(type, field) sizeof(((type *)0)->field)",
        "#define SAME(a, x, b, y) offsetof(a, x) == offsetof(b, y) && SIZE(a, x) == SIZE(b, y)",
        *(f'_Static_assert({claim}, "{claim}");' for claim in claims()),
    ]
    assert len(lines) > 60
    command = ["cc", "-fsyntax-only", "-I", jax.ffi.include_dir(), "-x", "c", "-"]
    compiled = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert compiled.returncode == 0, compiled.stderr
