# Installs the baseline libraries if they are missing, and sets $python to the interpreter of their environment.
# The sourcing script must set $script_directory first.
# shellcheck shell=bash disable=SC2154,SC2034
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/convc-peers
python=$prefix/bin/python

if [[ ! -f $prefix/lib/libdnnl.so || ! -x $prefix/bin/pip ]]; then
    if ! command -v micromamba >/dev/null; then
        echo "The baseline libraries are installed with micromamba, which is not on PATH. See docs/benchmarking.md." >&2
        exit 2
    fi
    micromamba create -y -q -p "$prefix" -c conda-forge python=3.11 pip 'onednn>=3.13[build=omp*]' >&2
fi
if ! cmp -s "$script_directory/requirements.txt" "$prefix/requirements.txt"; then
    "$prefix/bin/pip" install -q --root-user-action=ignore -r "$script_directory/requirements.txt" >&2
    cp "$script_directory/requirements.txt" "$prefix/requirements.txt"
fi

# The file name contains a checksum of the source, because several checkouts may share $prefix.
CONVC_ONEDNN_SHIM=$prefix/libpeer_onednn.$(cksum <"$script_directory/onednn.cpp" | cut -d' ' -f1).so
if [[ ! -f $CONVC_ONEDNN_SHIM ]]; then
    c++ -O2 -std=c++23 -shared -fPIC "$script_directory/onednn.cpp" -I"$prefix/include" -L"$prefix/lib" -ldnnl \
        -Wl,-rpath,"$prefix/lib" -o "$CONVC_ONEDNN_SHIM"
fi
export CONVC_ONEDNN_SHIM OMP_NUM_THREADS=1 HL_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
# Prevents malloc from returning memory to the OS, so that timed loops incur no page faults.
export MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=$((1 << 32))
