#include "schedules/winograd/accuracy_check_schedule.h"

#include <bit>

#include "generators/common/outliers.h"
#include "generators/common/user_weights.h"
#include "generators/common/variables.h"
#include "generators/winograd/weight_norms.h"

namespace convc {
namespace {

using namespace vars;
using Halide::Expr;
using Halide::Func;
using Halide::MemoryType;
using Halide::TailStrategy;

/// Cycles for each call, for each vector of the input that is scanned, for each scalar that is then reduced along a
/// row, and for each vector of norms.
const CostConstant check_call_cycles("check_call_cycles"), check_scan_cycles("check_scan_cycles"),
    check_column_cycles("check_column_cycles"), check_norm_cycles("check_norm_cycles");

int get_slice_channel_count(const KernelConfig &config) {
    return config.geometry.slice.groups * config.geometry.slice.channels;
}

bool has_few_interleaved_channels(const KernelConfig &config) {
    return has_contiguous_rows(config.layer, Tensor::input) &&
           get_slice_channel_count(config) == config.layer.channels && config.layer.channels <= config.vector_width / 2;
}

int select_filter_width(const KernelConfig &config) {
    const int vector_count = ceil_div(config.plan.slice, config.vector_width);
    return config.vector_width * ceil_div(vector_count, ceil_div(vector_count, 4));
}

Func &store_in_workspace(Func &func) { return func.compute_root().store_in(MemoryType::Heap).never_partition_all(); }

/// Computes a reduction in registers, with a wrapper that takes its place in the workspace.
Func accumulate_in_registers(Func &func, const Halide::Var &vector_var, int width) {
    Func wrapper = func.in();
    store_in_workspace(wrapper).split(vector_var, vector_var, lane, width, TailStrategy::RoundUp).vectorize(lane);
    func.compute_at(wrapper, vector_var).store_in(MemoryType::Register).vectorize(vector_var);
    func.update().vectorize(vector_var).never_partition_all();
    return wrapper;
}

}  // namespace

AccuracyCheckSchedule::AccuracyCheckSchedule(const KernelConfig &config, const Microkernel &microkernel,
                                             int64_t packed_offset)
    : config_(config), partial_sum_count_(microkernel.get_partial_sum_count()), packed_offset_(packed_offset),
      rows_(config.geometry.rows, config.geometry.tile_rows),
      columns_(config.geometry.columns, config.geometry.tile_columns),
      scans_rows_(config.layer.layout == Layout::nchw || has_few_interleaved_channels(config)),
      fused_channel_count_(has_few_interleaved_channels(config) ? config.layer.channels : 1),
      channel_width_(
          scans_rows_ ? 1
                      : std::min<int>(config.vector_width, std::bit_ceil<unsigned>(get_slice_channel_count(config)))),
      row_width_(scans_rows_ ? std::min<int>(config.vector_width, std::bit_ceil<unsigned>(columns_.cell_count)) : 1),
      filter_width_(select_filter_width(config)) {}

int AccuracyCheckSchedule::get_norm_row_count() const {
    return 1 + config_.layer.group_channels() * rows_.class_count * columns_.class_count;
}

int64_t AccuracyCheckSchedule::get_norm_floats() const {
    const int64_t count = int64_t{config_.geometry.get_slice_count()} * round_up(config_.plan.slice, filter_width_) *
                          get_norm_row_count();
    return (count + 15) / 16 * 16;
}

Expr AccuracyCheckSchedule::get_norm_row(const Expr &channel, const Expr &column_class, const Expr &row_class) const {
    return 1 + (row_class * columns_.class_count + column_class) * config_.layer.group_channels() + channel;
}

Expr AccuracyCheckSchedule::locate_norm(const Expr &slice, const Expr &filter, const Expr &row) const {
    const Expr panel = slice * ceil_div(config_.plan.slice, filter_width_) + filter / filter_width_;
    return (panel * get_norm_row_count() + row) * filter_width_ + filter % filter_width_ +
           static_cast<int>(packed_offset_);
}

/// Here g counts slices, and k the filters of a slice over all its groups.
Expr AccuracyCheckSchedule::define_pack() const {
    const BlockGeometry &geometry = config_.geometry;
    const Layer &layer = config_.layer;
    const ChannelBlock &slice = geometry.slice;
    const Expr first_group = g / geometry.get_slices_per_group() * slice.groups;
    const Expr group = slice.groups == 1 ? first_group : first_group + k / slice.filters;
    const Expr filter = slice.groups == 1 ? g % geometry.get_slices_per_group() * slice.filters + k : k % slice.filters;
    // The filters that pad a slice have no weights.
    const Expr valid_filter = select(k < config_.plan.slice, filter, layer.group_filters());
    Func weights("slice_weights"), bias("slice_bias");
    weights(c, k, g, tx, ty) = define_user_weights(layer)(c, valid_filter, group, tx, ty);
    bias(k, g) = Halide::reinterpret<float>(define_user_vector(layer, "bias", layer.bias)(valid_filter, group));
    WeightNorms norms = define_weight_norms(geometry, partial_sum_count_, weights, bias);

    Func packed_allowances("packed_allowances"), packed_norms("packed_norms");
    packed_allowances(k, g) = store({"packed", locate_norm(g, k, 0)}, norms.allowances(k, g));
    packed_norms(k, c, sx, sy, g) = store({"packed", locate_norm(g, k, get_norm_row(c, sx, sy))},
                                          Halide::reinterpret<float>(norms.norms(k, g, c, sx, sy)));
    packed_norms.bound(c, 0, layer.group_channels()).bound(sx, 0, columns_.class_count).bound(sy, 0, rows_.class_count);

    // Packing has no workspace, so each stage computes the statistics of four filters at a time on the stack.
    for (Func packed : {packed_allowances, packed_norms}) {
        packed.compute_root()
            .bound(k, 0, round_up(config_.plan.slice, filter_width_))
            .bound(g, 0, geometry.get_slice_count())
            .split(k, k, lane, 4, TailStrategy::RoundUp)
            .never_partition_all();
    }
    packed_norms.reorder(lane, c, sx, sy, k).vectorize(lane);
    norms.filter_statistics.clone_in(norms.allowances).compute_at(packed_allowances, lane);
    norms.filter_statistics.compute_at(packed_norms, k);
    return call_at_origin(packed_allowances) + call_at_origin(packed_norms);
}

/// The elements of a row that the probe reads. A buffer in the workspace needs a constant size.
int AccuracyCheckSchedule::get_probed_extent(CheckPrecision precision) const {
    const AxisTiling &columns = columns_.tiling;
    const int window_extent = ((columns.kernel - 1) * columns.dilation + 1) * fused_channel_count_;
    return (get_probe_extents(rows_, columns_, precision).second - 1) * columns.stride * fused_channel_count_ +
           round_up(window_extent, scans_rows_ ? config_.vector_width : 1);
}

/// The channel loop is innermost, so that the scan reads the tensor in the order of memory.
void AccuracyCheckSchedule::schedule_channel_scan(AccuracyCheck &check, CheckPrecision precision) const {
    store_in_workspace(check.cell_energies).vectorize(c, channel_width_, TailStrategy::RoundUp);
    // Several vectors at a time hide the latency of each reduction.
    const int width = channel_width_ * std::gcd(ceil_div(get_slice_channel_count(config_), channel_width_), 4);
    for (Func func : {check.max_energies, check.tap_magnitudes, check.row_minimums, check.min_magnitudes})
        accumulate_in_registers(func, c, width);
    accumulate_in_registers(check.column_magnitudes, c, width).bound(u, 0, get_probed_extent(precision));
    store_in_workspace(check.block_energy).update().atomic().vectorize(check.block_energy.rvars()[0], channel_width_);
}

/// The rows of a cell are summed with plain vector loads. Strided loads then sum its columns.
void AccuracyCheckSchedule::schedule_row_scan(AccuracyCheck &check, CheckPrecision precision) const {
    const int width = config_.vector_width;
    store_in_workspace(check.column_energies)
        .reorder_storage(u, c)
        .reorder(u, c)
        .vectorize(u, width, TailStrategy::RoundUp);
    for (Func func : {check.column_magnitudes, check.tap_magnitudes, check.row_minimums})
        accumulate_in_registers(func.reorder_storage(u, c), u, width).reorder_storage(u, c).reorder(lane, u, c);
    check.column_magnitudes.in().bound(u, 0, round_up(get_probed_extent(precision), width));
    store_in_workspace(check.cell_energies)
        .reorder_storage(x, c, sx, sy)
        .reorder(x, c, sx, sy)
        .vectorize(x, row_width_, TailStrategy::RoundUp);
    Halide::Stage max_update = store_in_workspace(check.max_energies).update().never_partition_all();
    if (row_width_ > 1) max_update.atomic().vectorize(check.max_energies.rvars()[0], row_width_);
    store_in_workspace(check.min_magnitudes);
    store_in_workspace(check.block_energy);
}

void AccuracyCheckSchedule::schedule_filters(AccuracyCheck &check) const {
    store_in_workspace(check.filter_failures).split(k, k, lane, filter_width_, TailStrategy::RoundUp).vectorize(lane);
    for (Func func : {check.filter_sums, check.max_variances}) {
        if (!func.defined()) continue;
        func.compute_at(check.filter_failures, k).store_in(MemoryType::Register).vectorize(k).update().vectorize(k);
    }
    if (check.cell_variances.defined())
        check.cell_variances.compute_at(check.max_variances, check.max_variances.rvars()[0])
            .store_in(MemoryType::Register)
            .vectorize(k)
            .update()
            .vectorize(k);
    store_in_workspace(check.failures).update().atomic().vectorize(check.failures.rvars()[0], config_.vector_width);
}

BlockPipeline AccuracyCheckSchedule::define_check(const BlockOrigin &origin, CheckPrecision precision) const {
    const BlockTensors tensors(config_.geometry, config_.arithmetic, origin);
    const Func input =
        scans_rows_ ? tensors.define_input_rows({.fuses_channels = fused_channel_count_ > 1, .applies_border = true})
                    : tensors.define_input();
    Func norms("norms"), allowances("allowances");
    norms(k, c, sx, sy) = load(Halide::UInt(32), {"packed", locate_norm(tensors.slice, k, get_norm_row(c, sx, sy))});
    allowances(k) = load(Halide::Float(32), {"packed", locate_norm(tensors.slice, k, 0)});

    const AccuracyCheckShape shape{config_.geometry,
                                   precision,
                                   scans_rows_,
                                   fused_channel_count_,
                                   row_width_,
                                   round_up(get_slice_channel_count(config_), channel_width_),
                                   round_up(config_.plan.slice, filter_width_)};
    AccuracyCheck check = define_accuracy_check(shape, tensors, input, norms, allowances);
    if (scans_rows_)
        schedule_row_scan(check, precision);
    else
        schedule_channel_scan(check, precision);
    schedule_filters(check);

    const Func has_outlier =
        define_outlier_test(config_.layer, tensors, {0, tensors.columns.input_size}, check.peak, config_.vector_width);
    BlockPipeline pipeline{Halide::cast<float>(store_fallback_flag(
        is_true_for_any_image(config_.geometry, tensors, check.failures(n) != 0 || has_outlier(n))))};
    // The coarse scan of every block has one multiply-add per load, so predicates would double its time.
    if (precision == CheckPrecision::coarse && !scans_rows_) pipeline.versioning = {StageTag(check.failures)};
    return pipeline;
}

double AccuracyCheckSchedule::estimate_cycles(const Workload &workload) const {
    const AxisTiling &rows = rows_.tiling, &columns = columns_.tiling;
    const auto [probe_rows, probe_columns] = get_probe_extents(rows_, columns_, CheckPrecision::coarse);
    const double column_count =
        1.0 * columns_.class_count * round_up(columns_.cell_count, row_width_) * columns_.cell_length;
    const double cell_row_count = 1.0 * rows_.class_count * rows_.cell_count;
    const double probe_count = 1.0 * rows.kernel * probe_rows *
                               ((probe_columns - 1) * columns.stride + (columns.kernel - 1) * columns.dilation + 1);
    const double tap_count = 1.0 * rows.kernel * columns.kernel;
    const int channel_count = get_slice_channel_count(config_);

    const double scanned_count =
        cell_row_count * rows_.cell_length * column_count + probe_count + tap_count * probe_columns;
    const double vector_count = scanned_count * (scans_rows_ ? 1.0 * channel_count / config_.vector_width
                                                             : ceil_div(channel_count, channel_width_));
    const double scalar_count = scans_rows_ ? channel_count * (cell_row_count * column_count + tap_count) : 0;
    const double norm_count =
        1.0 * round_up(config_.plan.slice, filter_width_) / config_.vector_width * get_norm_row_count();
    return workload.call_count * config_.geometry.images *
           (workload[check_call_cycles] + workload[check_scan_cycles] * vector_count +
            workload[check_column_cycles] * scalar_count + workload[check_norm_cycles] * norm_count);
}

}  // namespace convc
