#include "support/hash.h"

#include <fmt/core.h>

#define XXH_INLINE_ALL  // header-only, so that convc does not depend on libxxhash at run time
#include <xxhash.h>

namespace convc {

uint64_t compute_hash(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::string compute_digest(std::string_view bytes) { return fmt::format("{:016x}", compute_hash(bytes)); }

}  // namespace convc
