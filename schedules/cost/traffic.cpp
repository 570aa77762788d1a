#include "schedules/cost/traffic.h"

#include <cmath>

#include "schedules/common/tiled_kernel.h"

namespace convc {
namespace {

// The fraction of each cache at which half of a working set misses, and the exponent of that curve.
const CostConstant l1_capacity("l1_capacity"), l2_capacity("l2_capacity"), l3_capacity("l3_capacity");
const CostConstant l1_miss_exponent("l1_miss_exponent"), l2_miss_exponent("l2_miss_exponent"),
    l3_miss_exponent("l3_miss_exponent");

// Factors on counted bytes.
const CostConstant workspace_write_factor("workspace_write_factor"), workspace_read_factor("workspace_read_factor"),
    workspace_memory_factor("workspace_memory_factor"), operand_read_factor("operand_read_factor"),
    operand_memory_factor("operand_memory_factor"), window_read_factor("window_read_factor"),
    input_read_factor("input_read_factor"), input_memory_factor("input_memory_factor"),
    input_stream_factor("input_stream_factor"), halo_factor("halo_factor"), output_write_factor("output_write_factor"),
    staged_output_factor("staged_output_factor"), output_memory_factor("output_memory_factor"),
    weight_read_factor("weight_read_factor"), weight_memory_factor("weight_memory_factor"),
    prefetched_weight_factor("prefetched_weight_factor"), prefetch_distance_factor("prefetch_distance_factor"),
    dram_factor("dram_factor");

/// The contiguous bytes that the hardware prefetcher needs to detect a stream.
const CostConstant input_stream_bytes("input_stream_bytes"), output_stream_bytes("output_stream_bytes");
const CostConstant prefetch_cycles("prefetch_cycles");
/// The fraction of prefetches that are useless when a block exceeds L2.
const CostConstant evicted_prefetch_fraction("evicted_prefetch_fraction");

/// A policy, not a measurement: code, page tables and a core's other thread take part of every cache, whatever a
/// microbenchmark shows.
constexpr double max_cache_fraction = 0.9;
/// A policy too: no layer runs alone for ever, so warm weights count as slightly cold. That decides near ties.
constexpr double min_cold_fraction = 0.04;

double get_miss_ratio(double bytes, double capacity_kib, double exponent) {
    return 1 / (1 + std::pow(capacity_kib * 1024 / (bytes + 1), exponent));
}

class TrafficModel : Workload {
public:
    explicit TrafficModel(const Workload &workload) : Workload(workload) {
        const double thread_count = config.problem.threads, weight_bytes = slice_bytes * geometry_.get_slice_count();
        const double tensor_bytes = input_bytes + output_bytes;
        l2_miss_ratio_ =
            get_l2_misses(tensor_bytes / thread_count + weight_bytes / (plan_.slices_outermost ? thread_count : 1) +
                          packed_bytes_ + sum_bytes);
        const double l3_miss_ratio = get_miss_ratio(tensor_bytes + weight_bytes, cpu.l3_kib * calibration[l3_capacity],
                                                    calibration[l3_miss_exponent]);
        // Threads share part of the path to DRAM.
        dram_cycles_per_byte_ = calibration[dram_factor] * std::sqrt(thread_count) / cpu.memory_bytes_per_cycle;
        memory_cycles_per_byte_ = (1 - l3_miss_ratio) / cpu.l3_bytes_per_cycle + l3_miss_ratio * dram_cycles_per_byte_;
    }

    TrafficCycles get_cycles() const {
        return {get_input_l2_bytes() / cpu.l2_bytes_per_cycle,
                get_product_l2_bytes() / cpu.l2_bytes_per_cycle,
                get_operand_l2_bytes() / cpu.l2_bytes_per_cycle,
                get_output_l2_bytes() / cpu.l2_bytes_per_cycle,
                get_input_memory_cycles(),
                calibration[workspace_memory_factor] * call_count * operand_bytes * get_l2_misses(call_bytes_) /
                    cpu.l3_bytes_per_cycle,
                get_weight_memory_cycles(),
                get_output_memory_cycles(),
                calibration[prefetch_cycles] * get_prefetched_bytes() / cache_line_bytes,
                1 - std::min(1.0, calibration[evicted_prefetch_fraction]) * get_l2_misses(call_bytes_),
                reads_whole_rows()};
    }

private:
    double get_l1_misses(double bytes) const {
        return get_miss_ratio(bytes, cpu.l1_kib * std::min(max_cache_fraction, calibration[l1_capacity]),
                              calibration[l1_miss_exponent]);
    }
    double get_l2_misses(double bytes) const {
        return get_miss_ratio(bytes, cpu.l2_kib * std::min(max_cache_fraction, calibration[l2_capacity]),
                              calibration[l2_miss_exponent]);
    }

    /// The hardware prefetcher follows a few whole rows that are read and written at a constant rate.
    bool reads_whole_rows() const {
        return plan_.skips_input_packing && plan_.vector_dim == VectorDim::pixels &&
               config.layer.group_channels() == 1 && plan_.block_columns >= output.columns;
    }
    /// It follows each pixel of a register tile as a separate stream, if the reduction runs through unpacked channels.
    int count_input_streams() const {
        const bool reduces_channels = plan_.vector_dim == VectorDim::filters || plan_.vector_dim == VectorDim::channels;
        return plan_.skips_input_packing && reduces_channels ? plan_.register_rows * plan_.register_columns : 0;
    }

    /// How often an input row is read, since blocks overlap.
    double get_row_read_count() const {
        const AxisTiling &rows = geometry_.rows;
        return std::max(1.0, 1.0 * rows.get_input_extent(geometry_.tile_rows) * rows.phases /
                                 (1.0 * rows.get_output_extent(geometry_.tile_rows) * rows.stride));
    }

    double get_prefetched_bytes() const {
        if (plan_.prefetched_tensors == PrefetchedTensors::none) return 0;
        const double column_ratio =
            1.0 * geometry_.columns.stride / std::min(geometry_.columns.stride, geometry_.columns.kernel);
        return input_bytes * get_row_read_count() * column_ratio +
               (plan_.prefetched_tensors == PrefetchedTensors::all ? output_bytes : 0);
    }

    /// The bytes that are touched between two uses of the same weights, and of the same operands.
    double get_weight_reuse_distance() const {
        return pass_operand_bytes_ + sum_bytes + (has_filters_inner_ ? slice_bytes : pass_weight_bytes_);
    }
    double get_operand_reuse_distance() const {
        return pass_weight_bytes_ + sum_bytes + (has_filters_inner_ ? pass_operand_bytes_ : operand_bytes);
    }

    double get_input_l2_bytes() const {
        const double copied_bytes = float_bytes * kernel.get_input_packing().get_copied_floats() * valid_tile_fraction;
        return call_count * (calibration[input_read_factor] * copied_bytes +
                             calibration[workspace_write_factor] * operand_bytes * get_l1_misses(call_bytes_));
    }

    double get_product_l2_bytes() const {
        const double operand_width =
            plan_.vector_dim == VectorDim::filters ? plan_.reduction_split : config.vector_width;
        const double tile_operand_bytes =
            step_count * plan_.register_rows * plan_.register_columns * float_bytes * operand_width;
        const double reuse_misses = get_l1_misses(get_weight_reuse_distance());
        const double weight_bytes =
            std::max(register_tile_count * panel_bytes * get_l1_misses(panel_bytes + tile_operand_bytes),
                     epilogue_count * pass_weight_bytes_ * reuse_misses);
        return calibration[weight_read_factor] * weight_bytes +
               calibration[workspace_write_factor] * epilogue_count * sum_bytes * reuse_misses;
    }

    /// Operands are read again for each set of filters and, where windows overlap, for each row of register tiles.
    double get_operand_l2_bytes() const {
        const AxisTiling &rows = geometry_.rows;
        const double first_read =
            call_count * operand_bytes * (plan_.skips_input_packing ? 1 : get_l1_misses(call_bytes_));
        const double filter_reads = epilogue_count * pass_operand_bytes_ * get_l1_misses(get_operand_reuse_distance());
        const bool has_overlapping_rows =
            !config.has_flat_tiles() && (!rows.is_transformed() || config.shares_row_segments());
        const double row_reads =
            has_overlapping_rows ? 1 + (rows.get_segment_count() - 1.0) / (plan_.register_rows * rows.stride) : 1;
        const double passes_per_row = 1.0 * config.get_block_extents().columns / plan_.epilogue_width /
                                      (has_filters_inner_ ? pass_channel_fraction_ : 1);
        const double row_bytes = passes_per_row * (pass_operand_bytes_ * row_reads + output_bytes / epilogue_count);
        const double window_reads =
            call_count * operand_bytes * (row_reads - 1) * get_l1_misses(row_bytes + pass_weight_bytes_);
        return calibration[operand_read_factor] * std::max(first_read, filter_reads) +
               calibration[window_read_factor] * window_reads;
    }

    double get_output_l2_bytes() const {
        const bool is_staged = kernel.get_output_store().get_staging_floats() > 0;
        return calibration[workspace_read_factor] * epilogue_count * sum_bytes *
                   get_l1_misses(get_weight_reuse_distance()) +
               calibration[output_write_factor] * output_bytes * (is_staged ? calibration[staged_output_factor] : 1);
    }

    double get_weight_memory_cycles() const {
        const double slice_count = geometry_.get_slice_count(), weight_bytes = slice_bytes * slice_count;
        const double call_distance = call_bytes_ * (plan_.slices_outermost ? 1 : slice_count);
        // Where a block reads its weights several times, the prefetches run a whole set of filters ahead.
        const double prefetch_distance = plan_.prefetches_weights && kernel.get_epilogue_count() > 1
                                             ? calibration[prefetch_distance_factor] * pass_weight_bytes_
                                             : 0;
        const double missed_bytes = std::max(
            {weight_bytes * l2_miss_ratio_, slice_bytes * call_count * get_l2_misses(call_distance),
             epilogue_count * pass_weight_bytes_ * get_l2_misses(get_weight_reuse_distance() + prefetch_distance)});
        const double cold_bytes = (config.problem.cold_weights ? 1 : min_cold_fraction) * weight_bytes *
                                  (plan_.slices_outermost ? 1 : std::min<double>(block_count, config.problem.threads));
        const double weight_cycles =
            missed_bytes * memory_cycles_per_byte_ +
            cold_bytes * std::max(0.0, dram_cycles_per_byte_ - l2_miss_ratio_ * memory_cycles_per_byte_);
        const double operand_rereads =
            epilogue_count * pass_operand_bytes_ * get_l2_misses(get_operand_reuse_distance());
        return calibration[plan_.prefetches_weights ? prefetched_weight_factor : weight_memory_factor] * weight_cycles +
               calibration[operand_memory_factor] * operand_rereads * memory_cycles_per_byte_;
    }

    /// The length of a contiguous access to `channel_count` of a tensor's channels.
    double get_contiguous_bytes(double channel_count, double total_channel_count, double column_count) const {
        if (config.layer.layout == Layout::nchw) return column_count * float_bytes;
        return float_bytes * (channel_count < total_channel_count ? channel_count : total_channel_count * column_count);
    }

    /// With filters in the inner loop, NCHW planes alternate, so only one pass of the epilogue is contiguous.
    int get_contiguous_tile_count(bool visits_planes) const {
        const bool alternates_planes = visits_planes && config.layer.layout == Layout::nchw &&
                                       plan_.vector_dim == VectorDim::pixels && has_filters_inner_ &&
                                       plan_.slice > pass_filter_count_;
        return alternates_planes ? plan_.epilogue_width : geometry_.tile_columns;
    }

    double get_input_memory_cycles() const {
        const bool is_unpacked = plan_.skips_input_packing;
        const double row_bytes = call_bytes_ * ceil_div(output.columns, geometry_.tile_columns) *
                                 (plan_.slices_outermost ? 1 : geometry_.get_slice_count());
        const double pass_count =
            1 + (geometry_.get_slices_per_group() - 1) * (plan_.slices_outermost ? 1 : get_l2_misses(call_bytes_));
        const double channel_count = (is_unpacked && !has_filters_inner_ ? pass_channel_fraction_ : 1) *
                                     kernel.get_input_packing().get_consecutive_channel_count();
        const int tile_count = get_contiguous_tile_count(is_unpacked && geometry_.slice.groups > 1);
        const double contiguous_bytes =
            get_contiguous_bytes(channel_count, config.layer.channels, geometry_.columns.get_input_extent(tile_count));
        return calibration[input_memory_factor] * (1 + calibration[input_stream_factor] * count_input_streams()) *
               input_bytes * pass_count *
               (1 + calibration[halo_factor] * (get_row_read_count() - 1) * get_l2_misses(row_bytes)) *
               (1 + calibration[input_stream_bytes] / contiguous_bytes) * l2_miss_ratio_ * memory_cycles_per_byte_;
    }

    double get_output_memory_cycles() const {
        const double contiguous_bytes =
            get_contiguous_bytes(has_filters_inner_ ? plan_.slice : pass_filter_count_, config.layer.filters,
                                 geometry_.columns.get_output_extent(get_contiguous_tile_count(true)));
        return calibration[output_memory_factor] * output_bytes *
               (1 + calibration[output_stream_bytes] / contiguous_bytes) * l2_miss_ratio_ * memory_cycles_per_byte_;
    }

    const BlockGeometry &geometry_ = config.geometry;
    const Plan &plan_ = config.plan;
    /// A microkernel whose x counts interleaved channels covers the whole slice as it goes along a row.
    bool has_filters_inner_ =
        plan_.inner_loop == InnerLoop::filters || kernel.get_microkernel().get_elements_per_pixel() > 1;
    // What one pass of the epilogue covers.
    double pass_filter_count_ = kernel.get_microkernel().get_epilogue_filter_count();
    double pass_channel_fraction_ = geometry_.slice.groups > 1 ? pass_filter_count_ / plan_.slice : 1;
    double pass_operand_bytes_ =
        operand_bytes * call_count / epilogue_count * plan_.slice / pass_filter_count_ * pass_channel_fraction_;
    double pass_weight_bytes_ = slice_bytes * pass_filter_count_ / plan_.slice;
    // What one call writes to the workspace, and all that it touches.
    double packed_bytes_ = (plan_.skips_input_packing ? 0 : operand_bytes) +
                           float_bytes * static_cast<double>(kernel.get_output_store().get_staging_floats());
    double call_bytes_ = (input_bytes * geometry_.get_slices_per_group() + output_bytes) / call_count + packed_bytes_ +
                         sum_bytes + slice_bytes + get_prefetched_bytes() / block_count;
    /// The fraction of the tensors that leaves L2 between two runs of the layer.
    double l2_miss_ratio_;
    double dram_cycles_per_byte_, memory_cycles_per_byte_;
};

}  // namespace

TrafficCycles estimate_traffic_cycles(const Workload &workload) { return TrafficModel(workload).get_cycles(); }

}  // namespace convc
