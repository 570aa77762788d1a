// The Funcs of a RowCopy.
#pragma once

#include <Halide.h>

namespace convc {

/// Both are (c, u, a, sy, y, n). They are the same Func unless the copy is transposed.
struct CopiedRows {
    Halide::Func copy, result;
};

}  // namespace convc
