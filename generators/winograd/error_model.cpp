#include "generators/winograd/error_model.h"

#include <algorithm>
#include <cmath>

#include "generators/common/summation.h"
#include "generators/winograd/matrices.h"

namespace convc {

double get_accumulation_length(const BlockGeometry &geometry, int partial_sum_count) {
    const double term_count = 1.0 * geometry.layer.group_channels() / partial_sum_count *
                              geometry.rows.get_segment_count() * geometry.columns.get_segment_count();
    return std::min(term_count, max_accumulator_terms + term_count / max_accumulator_terms);
}

double get_accumulated_error(const BlockGeometry &geometry, int partial_sum_count) {
    return unit_error * std::sqrt(1 + get_accumulation_length(geometry, partial_sum_count) / terms_per_unit_variance);
}

/// The root of the sum of squares grows with the root of the term count, and sum |x| |w| with the count itself.
double get_expected_error(const BlockGeometry &geometry) {
    const auto &[layer, rows, columns, images, tile_rows, tile_columns, slice] = geometry;
    constexpr double rms_over_mean = 1.2;  // of a product of uniform variables, net of the maximum over outputs
    const double term_count =
        1.0 * layer.group_channels() * layer.rows.kernel * layer.columns.kernel / geometry.get_phase_count();
    return rms_over_mean * get_accumulated_error(geometry, 1) *
           get_winograd_matrices(rows.tile, rows.taps, false).error_growth *
           get_winograd_matrices(columns.tile, columns.taps, false).error_growth / std::sqrt(std::max(term_count, 1.0));
}

}  // namespace convc
