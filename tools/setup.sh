# Shell functions that install dependencies and build the project. The sourcing script must set $root first.
# shellcheck shell=bash disable=SC2154

# GCC 16 and CMake 4.4 are not listed, because Debian 12 packages older versions.
debian_packages=(
    binutils ninja-build python3-venv python3-dev make ca-certificates qemu-user llvm
    libcli11-dev libfmt-dev nlohmann-json3-dev libpng-dev libjpeg-dev libgtest-dev libgmock-dev libbenchmark-dev
    libstb-dev libxxhash-dev
)
# The cross compiler for the non-host architecture.
if [ "$HOSTTYPE" = aarch64 ]; then debian_packages+=(g++-x86-64-linux-gnu); else debian_packages+=(g++-aarch64-linux-gnu); fi

# Does nothing on systems without apt-get, where CMake reports the missing dependencies.
install_debian_packages() {
    command -v apt-get >/dev/null || return 0
    local package missing=() sudo_prefix=()
    for package; do
        [ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "convc: installing with apt-get: ${missing[*]}"
    [ "$EUID" = 0 ] || sudo_prefix=(sudo)
    "${sudo_prefix[@]}" apt-get update -q || echo "convc: apt-get update failed; using the cached package lists"
    "${sudo_prefix[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qy --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
}

# Installs the requirements file tools/$1 into .deps/, unless it is unchanged. The remaining arguments go to pip.
install_python_packages() {
    local requirements=$root/tools/$1 installed=$root/.deps/$1
    cmp -s "$requirements" "$installed" && return 0
    echo "convc: installing from PyPI into .deps/: $(grep -v "^#" "$requirements" | xargs)"
    [ -x "$root/.deps/bin/pip" ] || python3 -m venv "$root/.deps"
    "$root/.deps/bin/python" -m pip install --quiet --disable-pip-version-check --no-warn-conflicts \
        --requirement "$requirements" "${@:2}"
    cp "$requirements" "$installed"
}

# Runs a command under the checkout's build lock. The command reads /dev/null and writes to stderr only.
run_with_build_lock() {
    mkdir -p "$root/.deps"
    (
        flock 9
        "$@" 9>&-
    ) 9>"$root/.deps/lock" </dev/null >&2
}

cmake_arguments=(
    -S "$root" -B "$root/build" -G Ninja -DCMAKE_BUILD_TYPE=Release -DCONVC_BENCH=ON -DCONVC_PYTHON_MODULE=ON
    -DPython_EXECUTABLE="$root/.deps/bin/python"
)

is_configured() {
    [ -f "$root/build/.configured" ] && [ "$(<"$root/build/.configured")" = "${cmake_arguments[*]}" ]
}

# Builds the given CMake targets in build/.
build_targets() {
    install_debian_packages "${debian_packages[@]}"
    install_python_packages requirements.txt --no-deps
    [ "$1" != all ] || install_python_packages test-requirements.txt
    if ! is_configured; then
        echo "convc: building in build/; the first build takes a few minutes"
        cmake --fresh "${cmake_arguments[@]}"
        echo "${cmake_arguments[*]}" >"$root/build/.configured"
    fi
    # The timestamp precedes the build, so that a file modified during the build triggers a rebuild.
    touch "$root/build/.building"
    cmake --build "$root/build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$@"
    mv "$root/build/.building" "$root/build/.built"
}

is_tool_up_to_date() {
    is_configured && [ -f "$root/build/.built" ] && [ -x "$root/build/bin/convc" ] && [ -d "$root/.deps/lib" ] &&
        [ -z "$(find "$root"/{CMakeLists.txt,tools,cmake,python,runtime,support,spec,target,generators,schedules} \
            "$root"/{planner,codegen,emit,io,execution,tuning,cli} \
            -newer "$root/build/.built" -print -quit)" ]
}
