"""What can be known of TensorRT with no GPU."""

import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from cupdisc import DeviceError, Screener
from cupdisc.bundle import open_bundle
from cupdisc.cuda.cache import cached
from cupdisc.cuda.driver import find_gpu
from cupdisc.cuda.engines import TensorRT

BINDINGS = os.environ.get("CUPDISC_TENSORRT_BINDINGS")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CUPDISC_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def no_gpu():
    try:
        find_gpu()
    except DeviceError:
        return
    pytest.skip("there is a GPU")


@pytest.mark.slow
def test_every_network_builds_in_fp16_and_int8_and_only_once(cupdisc, cache, tmp_path):
    pytest.importorskip("tensorrt_rtx")
    first = cupdisc("build", "--precision", "fp16", "int8", "--out", tmp_path / "engines")
    sizes = {
        tuple(path.name.split(".")[-3:-1]): path.stat().st_size
        for path in tmp_path.glob("engines/*.engine")
    }
    assert set(sizes) == {
        (name, precision) for name in open_bundle().networks for precision in ("fp16", "int8")
    }
    assert min(sizes.values()) > 200_000
    quantised = sum(each.quantised for each in open_bundle().description.networks.values())
    assert first.stderr.count("building") == len(open_bundle().networks) + quantised
    assert "building" not in cupdisc("build", "--precision", "fp16", "int8").stderr


@pytest.mark.slow
def test_the_papers_networks_build_too(cupdisc, cache, paper_bundle, tmp_path):
    pytest.importorskip("tensorrt_rtx")
    cupdisc(
        "build", "--model", paper_bundle, "--precision", "fp16", "int8", "--out", tmp_path / "e"
    )
    assert (
        len(list(tmp_path.glob("e/*san.*.engine")) + list(tmp_path.glob("e/*csar.*.engine"))) == 4
    )


def calls_checked(*arguments, **environment):
    script = Path(__file__).parents[1] / "support" / "signatures.py"
    command = [sys.executable, script, *arguments]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.split())


def test_rtx_is_given_turing_and_its_compiled_kernels_by_its_own_signatures(cache):
    pytest.importorskip("tensorrt_rtx")
    wanted = {"set_compute_capability", "serialize", "deserialize", "set_runtime_cache"}
    assert wanted <= calls_checked("tensorrt_rtx")


def test_a_tensorrt_that_cannot_start_cuda_says_so(cache):
    def null_pointer(_):
        raise TypeError("pybind11::init(): factory function returned nullptr")

    logger = type("Logger", (), {"ERROR": 1, "__init__": lambda *_: None})
    library = SimpleNamespace(
        __name__="tensorrt", __version__="11", Logger=logger, Runtime=null_pointer
    )
    with pytest.raises(DeviceError, match=r"cannot start CUDA.*tensorrt-cu12"):
        TensorRT(library, None).engine(open_bundle(), "san", "fp16")


@pytest.mark.skipif(not BINDINGS, reason="CUPDISC_TENSORRT_BINDINGS is not set")
@pytest.mark.parametrize(
    ("version", "sets_flags"), [("8.6", True), ("10.3", True), ("newest", False)]
)
def test_every_name_and_signature_is_in_the_real_bindings(version, sets_flags, cache, tmp_path):
    folder = Path(BINDINGS, version)
    (binary,) = folder.glob("tensorrt_bindings/tensorrt*.so")
    # Placeholders for TensorRT's libraries: they define what the bindings link to, and do nothing.
    wanted = re.findall(rb" U ((?!_?Py)\w+)\n", subprocess.check_output(["nm", "-Du", binary]))
    placeholder = b"".join(b"int %b(void) { return 0; }\n" % symbol for symbol in wanted)
    for library in set(re.findall(rb"libnv\w+\.so\.\d+", binary.read_bytes())):
        subprocess.run(
            ["g++", "-shared", "-xc", "-", "-o", tmp_path / library.decode()],
            input=placeholder,
            check=True,
        )
    called = calls_checked("tensorrt_bindings", folder, LD_LIBRARY_PATH=str(tmp_path))
    assert {
        "build_serialized_network",
        "deserialize_cuda_engine",
        "execute_async_v3",
        "desc",
    } <= called
    assert ("set_flag" in called) == sets_flags


def test_cuda_without_a_gpu_is_a_clear_error(no_gpu, cupdisc, tmp_path):
    with pytest.raises(DeviceError, match="no CUDA GPU"):
        Screener(device="cuda")
    assert "no CUDA GPU" in cupdisc("demo", "--device", "cuda", status=2, cwd=tmp_path).stderr


def test_auto_without_a_gpu_says_that_it_uses_the_cpu(no_gpu, cupdisc, tmp_path):
    assert "on cpu" in cupdisc("demo", cwd=tmp_path).stderr


def test_the_cache_remakes_what_is_corrupt_stale_or_keyed_otherwise(cache):
    assert cached("x", [1], lambda: b"first") == b"first"
    assert cached("x", [1], lambda: b"unused") == b"first"
    (entry,) = (path for path in cache.iterdir() if path.suffix == ".bin")
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cached("x", [1], lambda: b"second") == b"second"
    assert cached("x", [1], lambda: b"third", stale=b"second") == b"third"
    assert cached("x", [2], lambda: b"other") == b"other"


def test_a_cache_that_lacks_an_entry_and_cannot_be_written_names_the_way_out(monkeypatch):
    monkeypatch.setenv("CUPDISC_CACHE", os.devnull)
    with pytest.raises(DeviceError, match=r"has no intact san.fp16 .*cupdisc build --out"):
        cached("san.fp16", [], lambda: b"plan")


@pytest.mark.parametrize("damage", [b"", b"\xff\xfe", b"00  gone.bin\n", b"one two three"])
def test_the_cache_remakes_an_entry_whose_checksum_file_is_damaged(cache, damage):
    cached("x", [], lambda: b"first")
    (entry,) = cache.glob("*.sha256")
    entry.write_bytes(damage)
    assert cached("x", [], lambda: b"second") == b"second"


@pytest.mark.slow
def test_two_processes_build_an_entry_once(cache):
    code = "import os, time; from cupdisc.cuda.cache import cached;"
    code += "print(cached('x', [], lambda: time.sleep(2) or b'%d' % os.getpid()))"
    both = [
        subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in range(2)
    ]
    first, second = (process.communicate()[0] for process in both)
    assert first == second != b""
