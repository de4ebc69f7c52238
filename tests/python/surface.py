"""Describes the public surface. Run it to print tests/released/surface.txt."""

import ast
import dataclasses
import importlib
import inspect
import json
import re
import tempfile

import metalloid
from helpers import EXAMPLES, ROOT, run_python

# metalloid.torch needs PyTorch, so test_torch_shader.py stands for it.
MODULES = ["", ".core", ".core.fast", ".core.metal", ".core.random", ".mlx", ".nn", ".nn.losses"]
MODULES += [".optimizers", ".utils"]
COMMANDS = ["bench", "cache", "check", "compile", "devices", "probe", "profile", "run", "top"]
RESULTS = ["ArrayAt", "Kernel", "Library", "Stream"]  # classes that only Metalloid makes
HEADERS = ROOT / "include" / "metalloid" / "c"


def python_names():
    for module in (importlib.import_module(f"metalloid{suffix}") for suffix in MODULES):
        for name in module.__all__:
            yield f"{module.__name__}.{name}"
            if isinstance(value := getattr(module, name), type):
                yield from (f"{module.__name__}.{name}.{member}" for member in _members(value))


def _members(cls):
    names = {name for name in vars(cls) if not name.startswith("_")}
    if dataclasses.is_dataclass(cls):  # these are results too
        return sorted(names | {f.name for f in dataclasses.fields(cls) if f.name[0] != "_"})
    special = {"__call__"} if cls.__name__ in RESULTS else {"__call__", "__init__"}
    return sorted(names | special & set(vars(cls)))


def resolve(name):
    """Raises AttributeError if it is gone. A field has no value."""
    value = metalloid
    for part in name.split(".")[1:]:
        if part in getattr(value, "__dataclass_fields__", ()):
            return None
        if inspect.ismodule(value) and hasattr(value, "__path__") and not hasattr(value, part):
            try:
                importlib.import_module(f"{value.__name__}.{part}")
            except ModuleNotFoundError as error:
                raise AttributeError(name) from error
        value = getattr(value, part)
    return value


def signatures(value):
    """One for each overload, without types. A default that is no literal is `...`."""
    if hasattr(value, "__nb_signature__"):
        found = [_from_nanobind(text, defaults) for text, _, defaults in value.__nb_signature__]
    else:
        found = [inspect.signature(value)] if inspect.isfunction(value) else []
    return [inspect.Signature(list(map(_plain, each.parameters.values()))) for each in found]


def _from_nanobind(text, defaults):
    text = re.sub(r"\\=?(\d+)", r"defaults[\1]", text)
    arguments = ast.parse(f"{text}: pass").body[0].args
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    return parse_signature(ast.unparse(arguments), defaults=defaults)


def parse_signature(parameters, **names):
    return inspect.signature(eval(f"lambda {parameters}: None", names))


def _plain(parameter):
    default = parameter.default
    if default is not parameter.empty:
        try:
            default = ast.literal_eval(repr(default))
        except (ValueError, SyntaxError):
            default = ...
    return parameter.replace(annotation=parameter.empty, default=default)


def _header_text():
    return "".join(path.read_text("utf-8") for path in sorted(HEADERS.glob("*.h")))


def c_functions():
    return re.findall(r"^MLD_API [^(]*?(mld_\w+)\(", _header_text(), re.MULTILINE)


def c_constants():
    return [f"{name}={value}" for name, value in re.findall(r"(MLD_\w+) = (\d+)", _header_text())]


def c_structs():
    """Each one's fields, in order."""
    text = re.sub(r"/\*.*?\*/", "", _header_text(), flags=re.DOTALL)
    structs = re.findall(r"typedef struct (\w+) \{(.*?)\}", text, re.DOTALL)
    return {name: re.findall(r"(\w+(?:\[\w+\])?);", body) for name, body in structs}


def abi_version():
    return int(re.search(r"#define MLD_ABI_VERSION (\d+)", _header_text())[1])


def flags(command):
    module = ["metalloid.mlx"] if command == "mlx" else ["metalloid", command]
    text = run_python("-m", *module, "--help").stdout
    return sorted(set(re.findall(r"(?<=[\s,\[])--?[A-Za-z][\w-]*", text)))


def json_keys(command):
    launch = [EXAMPLES / "reduce.metal", "reduce_sum", "x=1,2", "total=zeros:1", "--grid=32"]
    words = {
        "check": [*launch, "count=3", "--accesses"],  # it reads past the end
        "compile": launch[:1],
        "profile": ["--", metalloid.__path__[0] + "/bin/metalloid", "run", *launch, "count=2"],
        "run": [*launch, "count=2"],
    }.get(command, [])
    with tempfile.TemporaryDirectory() as folder:
        report = run_python("-m", "metalloid", command, "--json", *words, cwd=folder).stdout
    return sorted(set(_paths(json.loads(report))))


def _paths(value, prefix=""):
    if isinstance(value, list):
        return [path for item in value for path in _paths(item, prefix)]
    if isinstance(value, dict):
        return [path for key in value for path in _paths(value[key], f"{prefix}.{key}")]
    return [prefix[1:]]


def kernel_names(file):
    return metalloid.load(metalloid.kernels_path() / file).kernel_names


def describe():
    """Lines of a kind, a subject, and what that has."""
    for name in python_names():
        forms = [str(each).replace("=Ellipsis", "=...") for each in signatures(resolve(name))]
        yield from (f"python {name} {form}".rstrip() for form in forms or [""])
    yield f"abi {abi_version()}"
    yield from (f"function {name}" for name in c_functions())
    yield from (f"constant {name}" for name in c_constants())
    yield from (" ".join(["struct", name, *fields]) for name, fields in c_structs().items())
    yield from (" ".join(["flags", name, *flags(name)]) for name in [*COMMANDS, "mlx"])
    for name in ("cache", "check", "compile", "devices", "profile", "run"):
        yield " ".join(["json", name, *json_keys(name)])
    for path in sorted(metalloid.kernels_path().glob("*.metal")):
        yield " ".join(["kernels", path.name, *kernel_names(path.name)])


if __name__ == "__main__":
    print(*describe(), sep="\n")
