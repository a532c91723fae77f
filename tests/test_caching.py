"""The kernel cache, on a copy of the package that has one more small kernel."""

import ast
import os
import shutil
import subprocess
import sys
from importlib.util import resolve_name

import pytest

from stream_miner.jit.cache import visible_sources
from tests.support import ROOT

MODULES = {
    "sums/total.py": "from stream_miner.helpers import doubling\nfrom stream_miner.jit.decorators import leaf\n"
    "@leaf\ndef total(number):\n    return doubling.doubled(number)\n",
    "helpers/__init__.py": "",
    "helpers/doubling.py": "from stream_miner.jit.decorators import inline\n"
    "from stream_miner.sizes.factors import (\n    FACTOR,\n)\n"
    "@inline\ndef doubled(number):\n    return FACTOR * number\n",
    "sizes/factors.py": "FACTOR = 2\n",
    "sums/unrelated.py": "",
}
CALL = "from stream_miner.sums.total import total; print(total(21), len(total.stats.cache_misses))"


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    package = tmp_path_factory.mktemp("compiled") / "stream_miner"
    for name, text in MODULES.items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_text(text)
    (package / "jit").mkdir()
    for name in ("__init__.py", "errors.py", "jit/cache.py", "jit/decorators.py"):
        shutil.copy(ROOT / "stream_miner" / name, package / name)
    assert call(package) == (42, "compiled")
    return package


@pytest.fixture
def package(compiled, tmp_path):
    return shutil.copytree(compiled, tmp_path / "stream_miner")


def output_of(package, code):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    command = [sys.executable, "-B", "-c", code]
    return subprocess.check_output(command, cwd=package.parent, env=environment, text=True).strip()


def call(package, before="pass"):
    result, misses = map(int, output_of(package, f"{before}; {CALL}").split())
    return result, "compiled" if misses else "loaded"


def test_a_kernel_is_kept_in_one_file_with_no_index(package):
    assert [file.suffix for file in (package / "sums" / "__pycache__").iterdir()] == [".nbc"]


def test_a_kept_kernel_that_allocates_is_loaded_without_what_numba_needs_to_compile(package):
    (package / "sums" / "zeros.py").write_text(
        "import numpy as np\nfrom stream_miner.jit.decorators import kernel\n"
        "@kernel\ndef zeros(count):\n    return np.zeros(count)\n"
    )
    code = "import sys; from stream_miner.sums.zeros import zeros; print(zeros(2), 'numba.np.linalg' in sys.modules)"
    assert [output_of(package, code), output_of(package, code)] == ["[0. 0.] True", "[0. 0.] False"]


def test_a_change_to_a_module_that_the_kernel_cannot_see_compiles_nothing(package):
    (package / "sums" / "unrelated.py").write_text("from stream_miner.jit.decorators import leaf\n")
    assert call(package) == (42, "loaded")


def test_a_constant_two_imports_away_is_compiled_in_again(package):
    (package / "sizes" / "factors.py").write_text("FACTOR = 3\n")
    assert call(package) == (63, "compiled")
    assert len(list(package.rglob("*.nbc"))) == 1


@pytest.mark.parametrize("library", ["numba", "llvmlite", "numpy"])
def test_another_version_of_a_library_compiles_again(package, library):
    assert call(package, f"import numba, {library}; {library}.__version__ += '.1'") == (42, "compiled")


DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "machine code": lambda content: content.replace(b"\x7fELF", bytes(4)).replace(b"total", b"tot4l"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_compiled_again_and_mended(package, damage):
    (file,) = package.rglob("*.nbc")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [call(package), call(package)] == [(42, "compiled"), (42, "loaded")]


def test_a_kernel_runs_though_there_is_no_room_to_keep_it(package):
    (file,) = package.rglob("*.nbc")
    file.unlink()
    assert call(package, "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (100, 100))") == (42, "compiled")
    assert list(file.parent.iterdir()) == []


def test_the_stamp_finds_every_import_that_python_does():
    for path in (ROOT / "stream_miner").rglob("*.py"):
        modules = []
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                modules += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name(
                    "." * node.level + (node.module or ""), ".".join(path.relative_to(ROOT).parts[:-1])
                )
                modules += [module, *(f"{module}.{alias.name}" for alias in node.names)]
        files = {ROOT / (module.replace(".", "/") + end) for module in modules for end in (".py", "/__init__.py")}
        assert {file for file in files if file.is_file()} <= visible_sources(path), path
