"""convc in a user's build: the CMake package, and the object cache."""

import platform
import re
import shutil
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from models import make_model

LAYER = "input=1x4x4x1 filters=1 kernel={}"

# With all inputs and weights 1, it prints the kernel's area.
SUM_C = """#include <stdio.h>
#include <stdlib.h>
#include "net.h"
#ifndef WEIGHTS
#define WEIGHTS ones
#endif
int main(void) {
    float ones[16], output[16];
    void *packed = malloc(NET_PACKED_BYTES), *workspace = malloc(NET_WORKSPACE_BYTES);
    for (int i = 0; i < 16; ++i) ones[i] = 1;
    if (net_pack(WEIGHTS, BIAS, packed) || net_run(ones, packed, output, workspace, NULL)) return 1;
    printf("%.0f", output[0]);
    return 0;
}
"""
PROGRAM = "add_executable(app sum.c)\ntarget_link_libraries(app PRIVATE net)"


@pytest.fixture
def configure(run):
    """Configures a C-only project, in a directory whose name needs quoting."""
    Path("my project").mkdir()

    def configure(commands, *flags, status=0, bias="NULL"):
        Path("my project/sum.c").write_text(SUM_C.replace("BIAS", bias))
        start = "cmake_minimum_required(VERSION 4.4)\nproject(user C)\nfind_package(convc 0.1 REQUIRED)"
        Path("my project/CMakeLists.txt").write_text(f"{start}\n{commands}\n")
        package = f"-DCMAKE_PREFIX_PATH={run('convc', '--cmake-dir').strip()}"
        return run("cmake", "-S", "my project", "-B", "my build", package, *flags, status=status)

    return configure


@pytest.fixture
def build(run):
    def build():
        output = run("cmake", "--build", "my build", "--parallel", "2")
        time.sleep(0.05)  # so that an edit after this has a later modification time
        return output

    return build


@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
def test_a_layer_file_and_records_regenerate_when_they_change(run, configure, build, generator):
    layers, records = Path("my project/layers.txt"), Path("my project/db.jsonl")
    layers.write_text("net " + LAYER.format(3))
    records.touch()
    second = "add_executable(second sum.c)\ntarget_link_libraries(second PRIVATE net)"
    configure(f"convc_add_library(net LAYERS layers.txt DB db.jsonl)\n{PROGRAM}\n{second}", "-G", generator)
    assert build().count("Generating the convc library") == 1
    assert run("my build/app") == "9"
    assert "Generating the convc library" not in build()
    layers.write_text("net " + LAYER.format(2))
    build()
    assert run("my build/app") == run("my build/second") == "4"
    records.touch()
    assert "Generating the convc library" in build()


@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
def test_a_model_regenerates_when_its_external_weights_change(run, configure, build, generator):
    model = make_model('["t"] y = Conv(x, w)', "float[1,1,4,4] x", w=np.ones((1, 1, 3, 3), np.float32))
    del model.graph.initializer[1:]
    onnx.save(model, "my project/m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    commands = (
        "convc_add_library(net MODEL m.onnx PREFIX ne TARGETS host)\nadd_compile_definitions(WEIGHTS=net_weights)"
    )
    configure(f"{commands}\n{PROGRAM}", "-G", generator, bias="net_bias")
    build()
    assert run("my build/app") == "9"
    assert "Generating the convc library" not in build()
    np.full(9, 2, np.float32).tofile("my project/m.data")
    build()
    assert run("my build/app") == "18"


def test_a_layer_links_into_a_shared_library_from_another_directory(run, configure, build):
    Path("my project/kernels").mkdir()
    Path("my project/kernels/CMakeLists.txt").write_text(f"convc_add_library(net LAYER {LAYER.format(3)} THREADS 2)")
    Path("my project/app.c").write_text("int sum(void);\nint main(void) { return sum(); }\n")
    configure("""add_subdirectory(kernels)
        add_library(sum SHARED sum.c)
        target_compile_definitions(sum PRIVATE main=sum)
        target_link_libraries(sum PRIVATE net)
        add_executable(app app.c)
        target_link_libraries(app PRIVATE sum)""")
    build()
    assert run("my build/app") == "9"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="arm64 is not a cross target here")
def test_a_toolchain_file_chooses_the_target_and_the_compiler(run, configure, build):
    compiler = Path("logging-gcc").absolute()
    compiler.write_text('#!/bin/sh\necho "$@" >>"$0.log"\nexec aarch64-linux-gnu-gcc "$@"\n')
    compiler.chmod(0o755)
    Path("arm.cmake").write_text(
        f"set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_SYSTEM_PROCESSOR aarch64)\nset(CMAKE_C_COMPILER {compiler})\n"
    )
    flags = [f"-DCMAKE_TOOLCHAIN_FILE={Path('arm.cmake').absolute()}", "-DCMAKE_EXE_LINKER_FLAGS=-static"]
    configure(f'convc_add_library(net LAYER "{LAYER.format(3)}")\n{PROGRAM}', *flags)
    build()
    assert run("qemu-aarch64", "my build/app") == "9"
    assert "-c runtime.cpp" in Path("logging-gcc.log").read_text()
    assert "TARGETS host" in configure(f"convc_add_library(net LAYER {LAYER.format(3)} TARGETS host)", status=1)


@pytest.mark.skipif(not shutil.which("clang"), reason="no clang")
def test_toolchain_locations_reach_the_compiler_but_code_generation_flags_do_not(configure):
    settings = {
        "SYSTEM_NAME": "Linux",
        "SYSTEM_PROCESSOR": "aarch64",
        "TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
        "C_COMPILER": "clang",
        "C_COMPILER_TARGET": "aarch64-linux-gnu",
        "C_COMPILER_EXTERNAL_TOOLCHAIN": "/toolchain",
        "SYSROOT": "/general_sysroot",
        "SYSROOT_COMPILE": "/compile_sysroot",
        "C_STANDARD_INCLUDE_DIRECTORIES": "/standard",
        "C_FLAGS_INIT": "-O3 -isystem /extra -march=armv8.2-a -B/tools",
    }
    Path("arm.cmake").write_text("".join(f'set(CMAKE_{name} "{value}")\n' for name, value in settings.items()))
    configure(f"convc_add_library(net LAYER {LAYER.format(3)})", "-G", "Ninja", "--toolchain", Path.cwd() / "arm.cmake")
    assert re.findall(r"--compiler=(\S+)", Path("my build/build.ninja").read_text())[1:] == [
        "--target=aarch64-linux-gnu",
        "--gcc-toolchain=/toolchain",
        "--sysroot=/compile_sysroot",
        "-isystem",
        "/extra",
        "-B/tools",
        "-isystem/standard",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("", "exactly one"), ("LAYERS a MODEL b", "exactly one"), ("LAYERS a TARGET b", "TARGET")],
)
def test_wrong_keywords_stop_the_configuration(configure, arguments, message):
    assert message in configure(f"convc_add_library(net {arguments})", status=1)


def test_the_cache_compiles_only_what_changed_and_gives_the_same_bytes(run):
    def generate(*flags):
        """Returns the library, and how many objects had to be compiled."""
        before = {(entry.name, entry.stat().st_ino) for entry in Path().glob("cache/*")}
        run("convc", "generate", "--layers", "net.txt", "-o", "out", *flags)
        after = {(entry.name, entry.stat().st_ino) for entry in Path().glob("cache/*")}
        return Path("out/libnet.a").read_bytes(), len(after - before)

    source_count = 3  # two for the runtime, and one for the wrappers
    Path("net.txt").write_text(f"a {LAYER.format(1)}\nb {LAYER.format(2)}\nsame_as_b {LAYER.format(2)}\n")
    uncached, compiled_count = generate("--no-cache")
    assert compiled_count == 0
    assert generate() == (uncached, source_count + 2)
    assert generate() == (uncached, 0)
    assert generate("--compiler=c++", "--compiler=-g")[1] == source_count
    assert generate("--threads", "2")[1] == source_count + 2
    Path("net.txt").write_text(f"a {LAYER.format(3)}\nb {LAYER.format(2)}\n")
    assert generate()[1] == source_count + 1
