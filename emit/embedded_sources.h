// The source text of the runtime and the on-device tuner, embedded in convc so that it can compile them for a target.
#pragma once

#include <string_view>

namespace convc {

/// `path` is relative to the source root, such as "runtime/run.h".
std::string_view get_embedded_source(std::string_view path);

}  // namespace convc
