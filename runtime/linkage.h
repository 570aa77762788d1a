// Linkage macros. CONVC_EXPORTED marks a function of a library's C interface. CONVC_WEAK_EXPORT marks one that several
// generated libraries may define; the linker keeps one definition.
#pragma once

#if defined(_WIN32)
#define CONVC_EXPORTED extern "C"
#define CONVC_WEAK_EXPORT CONVC_EXPORTED inline __attribute__((used))
#else
#define CONVC_EXPORTED extern "C" __attribute__((visibility("default")))
#define CONVC_WEAK_EXPORT CONVC_EXPORTED __attribute__((weak))
#endif
