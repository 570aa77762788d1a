// The numbering of tiles that share no packed inputs.
#pragma once

#include <Halide.h>

#include "generators/common/block_geometry.h"

namespace convc {

struct TilePosition {
    Halide::Expr column, row, image;
};

/// Flat tiles are numbered over the block's images, rows and columns, so that a register tile may span rows.
TilePosition get_flat_tile_position(const BlockGeometry &geometry, const Halide::Expr &tile_index);

}  // namespace convc
