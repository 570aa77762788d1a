// What all parts of a tiled kernel share: the problem, the plan, and the extents that follow from them alone.
#pragma once

#include "generators/common/arithmetic.h"
#include "generators/common/block_geometry.h"
#include "schedules/common/plan.h"
#include "schedules/common/problem.h"

namespace convc {

/// The extent that stands for a dynamic height or width, unless another is given.
inline constexpr int default_dynamic_extent = 256;

/// Code with at most this many predicates gets no second version for the interior of the tensor.
inline constexpr int max_unversioned_predicates = 3;

/// F(m, r) along rows and columns.
struct TileShape {
    int tile_rows = 1, tile_columns = 1, tap_rows = 1, tap_columns = 1;
};

struct TileCounts {
    int images, rows, columns;
};

struct KernelConfig {
    KernelConfig(const Problem &problem, const Plan &plan, const TileShape &tile = {});
    KernelConfig(const KernelConfig &) = delete;
    KernelConfig &operator=(const KernelConfig &) = delete;

    const Problem &problem;
    const Plan plan;
    const BlockGeometry geometry;
    const Layer &layer = geometry.layer;
    const Isa &isa = problem.isa;
    const int vector_width = isa.vector_width;
    const Arithmetic arithmetic;

    /// Whether the sum omits the rows of taps that lie in zero padding.
    bool skips_padding_rows = false;
    /// Where this kernel's weights start in the packed buffer, in floats.
    int64_t packed_offset = 0;

    /// Whether the tiles share no packed inputs. Those of a block are then numbered along x alone.
    bool has_flat_tiles() const { return geometry.columns.is_transformed() || plan.uses_im2col; }
    /// Whether a row segment is packed once for all the tiles that read it.
    bool shares_row_segments() const { return !has_flat_tiles() && geometry.rows.segments_alias_later_tiles(); }

    /// The extents of the variables n, y and x.
    TileCounts get_block_extents() const;
    /// The tiles of the whole output.
    TileCounts count_output_tiles(int dynamic_extent = default_dynamic_extent) const;
    /// The interpolation points of a tile, over all phases.
    int get_point_count() const;
};

}  // namespace convc
