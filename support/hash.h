// A non-cryptographic 64-bit hash (XXH3) for symbol names and cache keys. Its values are the same on every platform.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace convc {

uint64_t compute_hash(std::string_view bytes);

/// The hash as 16 hexadecimal digits.
std::string compute_digest(std::string_view bytes);

}  // namespace convc
