// The libFuzzer entry point. Each fuzz target includes this header once and defines `fuzz_input`.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "support/error.h"

namespace convc {

/// Processes one fuzzer input. An InputError is a valid rejection; any other exception is a bug.
void fuzz_input(std::string_view input);

/// Aborts unless `predicate` returns true. It checks input that was already accepted, so an exception also aborts.
template <typename Predicate>
void check_invariant(std::string_view description, Predicate predicate) noexcept {  // NOLINT(bugprone-exception-escape)
    if (predicate()) return;
    fmt::print(stderr, "invariant violated: {}\n", description);
    std::abort();
}

}  // namespace convc

// NOLINTNEXTLINE(misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    try {
        convc::fuzz_input({reinterpret_cast<const char *>(bytes), size});
    } catch (const convc::InputError &error) {
        convc::check_invariant("an InputError has a message", [&] { return *error.what() != '\0'; });
    }
    return 0;
}
