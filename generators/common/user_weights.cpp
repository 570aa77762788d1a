#include "generators/common/user_weights.h"

#include "generators/common/conversions.h"
#include "generators/common/variables.h"

namespace convc {

using namespace vars;
using Halide::Expr;
using Halide::Func;

Func define_user_weights(const Layer &layer) {
    const WeightStrides strides = layer.weight_strides();
    const Expr o = layer.transposed ? g * layer.group_channels() + c : g * layer.group_filters() + k;
    const Expr i = layer.transposed ? k : c;
    const auto scale = [](const Expr &index, int64_t stride) { return index * static_cast<int>(stride); };
    const MemoryAccess access{
        "weights", scale(o, strides.o) + scale(i, strides.i) + scale(ty, strides.row) + scale(tx, strides.column),
        tx >= 0 && tx < layer.columns.kernel && ty < layer.rows.kernel,
        g < layer.groups && k < layer.group_filters() && c < layer.group_channels()};
    Func weights("user_weights");
    weights(c, k, g, tx, ty) = load_as_float(layer.weight_type, access, false);
    return weights;
}

Func define_user_vector(const Layer &layer, const std::string &buffer_name, bool is_present) {
    Func values("user_" + buffer_name);
    values(k, g) =
        load(Halide::UInt(32), {buffer_name, g * layer.group_filters() + k, Halide::cast<bool>(is_present ? 1 : 0),
                                g < layer.groups && k < layer.group_filters()});
    return values;
}

Func define_segments(const Func &weights, const AxisTiling &rows, const AxisTiling &columns) {
    const Expr column = columns.get_first_tap<Expr>(sx) + tx * columns.tap_step;
    const Expr row = rows.get_first_tap<Expr>(sy) + ty * rows.tap_step;
    const Expr has_tap = columns.has_tap<Expr>(column, px) && rows.has_tap<Expr>(row, py);
    Func segments("segments");
    segments(k, g, c, tx, ty, sx, sy, px, py) = Halide::cast<double>(weights(
        c, k, g, select(has_tap, columns.get_user_tap<Expr>(column, px), -1), rows.get_user_tap<Expr>(row, py)));
    return segments;
}

}  // namespace convc
