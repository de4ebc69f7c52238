"""Includes and imports point only downward, as docs/architecture.md describes."""

import ast
import functools
import graphlib
import os
import re

import pytest

from helpers import ROOT

SEAM = {"include"}
BACK_END = {"src/backend", "src/cache", "src/common", "src/meter", "llvm", "fmt"}

# They need only the C++ library, so any layer may use them.
NEUTRAL = {"src/values/text.hpp", "src/formats/files.hpp"}

# The folders, files and libraries that each layer may include, beside itself.
MAY_USE = {
    "src/common": {"fmt"},
    "src/meter": {"llvm/Support", "fmt"},
    "src/cache": {"src/common", "src/meter", "llvm", "fmt"},
    "src/passes": {"src/common", "llvm", "fmt"},
    "src/frontend": {"src/common", "src/passes", "clang", "llvm", "fmt"},
    "src/precompile": {"src/frontend"},
    "src/backend": {"src/common", "src/meter", "fmt"},
    "src/cpu": BACK_END | {"src/passes"},
    "src/cuda": BACK_END | {"src/passes"},
    # The oracle shares no analysis with the back ends that it judges.
    "src/check": BACK_END | {"src/passes/pipeline.hpp"},
    "src/runtime": SEAM
    | {"src/backend", "src/cache", "src/check", "src/common", "src/meter"}
    | {"src/frontend/encoding.hpp", "src/frontend/frontend.hpp", "src/frontend/source.hpp"}
    | {"src/cpu/cpu.hpp", "src/cpu/thread_pool.hpp", "src/cuda/cuda.hpp"}
    | {"llvm/ADT", "llvm/Support", "llvm-c", "fmt"},
    # From here on, nothing knows of LLVM or CUDA.
    "include": set(),
    "src/values": SEAM,
    "src/formats": SEAM | {"src/values"},
    "src/array": SEAM | {"src/formats", "src/values"},
    "src/cli": SEAM | {"src/formats", "src/values", "CLI", "nlohmann", "fmt"},
    "python/src": SEAM | {"src/values", "nanobind"},
}

# The C and C++ libraries, and the system's headers. The CUDA toolkit's are not among them.
SYSTEM = re.compile(
    r"(?!cu(da|bl|pti|rand)|nv|Python)\w+(\.h)?|(sys|linux|mach|mach-o|dispatch)/.*"
)

# The modules of ours that each part of the Python package may import, beside itself.
MAY_IMPORT = {
    "core": {"metalloid._array"},
    "utils": set(),
    "nn": {"metalloid.core", "metalloid.utils"},
    "optimizers": {"metalloid.core", "metalloid.nn", "metalloid.utils"},
}


def within(name, places):
    return any(f"{name}/".startswith(f"{place}/") for place in places)


def sources(folder):
    paths = (ROOT / folder).rglob("*")
    found = [p for p in paths if p.suffix in (".c", ".cpp", ".h", ".hpp", ".inc", ".metal")]
    assert found
    return [path.relative_to(ROOT).as_posix() for path in found]


@functools.cache
def includes(file):
    """Ours by their paths from the root, and libraries' as they are written."""
    names = re.findall(r'^\s*#\s*include\s*["<]([^">]+)', (ROOT / file).read_text("utf-8"), re.M)
    folders = (os.path.dirname(file), "src", "python/src", "include")
    found = []
    for name in names:
        places = (os.path.normpath(f"{folder}/{name}") for folder in folders)
        found.append(next((place for place in places if (ROOT / place).is_file()), name))
    return [name for name in found if not SYSTEM.fullmatch(name)]


def libraries_behind(file):
    """The libraries' headers that a file reaches, through any number of ours."""
    seen, waiting = set(), [file]
    while waiting:
        new = set(includes(waiting.pop())) - seen
        seen |= new
        waiting += [name for name in new if (ROOT / name).is_file()]
    return {name for name in seen if not (ROOT / name).is_file()}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_folder_has_its_place():
    folders = {f"src/{path.name}" for path in (ROOT / "src").iterdir() if path.is_dir()}
    assert folders <= set(MAY_USE)
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    assert [folder for folder in folders if f"`{folder}/`" not in page] == []


def test_the_layers_have_an_order():
    below = {
        layer: {other for other in MAY_USE for place in places if within(place, [other])}
        for layer, places in MAY_USE.items()
    }
    assert set(graphlib.TopologicalSorter(below).static_order()) == set(MAY_USE)
    assert [file for file in NEUTRAL if includes(file)] == []


@pytest.mark.parametrize("layer", MAY_USE)
def test_includes_point_downward(layer):
    allowed = MAY_USE[layer] | NEUTRAL | {layer}
    pairs = [(file, name) for file in sources(layer) for name in includes(file)]
    assert [(file, name) for file, name in pairs if not within(name, allowed)] == []


@pytest.mark.parametrize("layer", MAY_USE)
def test_no_header_lets_a_library_through(layer):
    """The runtime may use the front end, for one, but must not see Clang by way of it."""
    pairs = [(file, name) for file in sources(layer) for name in libraries_behind(file)]
    assert [(file, name) for file, name in pairs if not within(name, MAY_USE[layer])] == []


def test_gcc_and_clang_pass_public_enums_alike():
    """A program from GCC must be able to call a library from Clang. See Dtype."""
    narrow = re.compile(r"enum (class|struct) \w+ *:[^{;]*(int8_t|int16_t|char|short|bool)")
    headers = sources("include")
    assert headers
    assert [file for file in headers if narrow.search((ROOT / file).read_text("utf-8"))] == []


def test_the_kernel_library_is_standard_metal():
    allowed = ["kernels", "MetalPerformancePrimitives"]
    for file in sources("kernels"):
        assert all(within(name, allowed) for name in includes(file)), file
        assert not re.search("__mld|__metal", (ROOT / file).read_text("utf-8")), file


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_imports_point_downward(part):
    package = ROOT / "python" / "metalloid"
    paths = [*package.glob(f"{part}.py"), *package.glob(f"{part}/**/*.py")]
    assert paths
    allowed = [f"{name}." for name in MAY_IMPORT[part]]
    for path in paths:
        for name in imports(path):
            if name.split(".")[0] != "metalloid" or f"{name}.".startswith(f"metalloid.{part}."):
                continue
            is_allowed = f"{name}.".startswith(tuple(allowed))
            is_private = any(word.startswith("_") for word in name.split(".")[2:])
            assert is_allowed and not is_private, f"{path} imports {name}"
