// The time of a tiled kernel: the instructions of each part, overlapped with its memory traffic.
#include <array>
#include <cmath>

#include "schedules/common/tiled_kernel.h"
#include "schedules/cost/traffic.h"

namespace convc {
namespace {

/// The p-norm exponents that combine instructions with traffic, in the microkernel and in the other parts.
const CostConstant microkernel_overlap("microkernel_overlap"), stage_overlap("stage_overlap");
const CostConstant call_cycles("call_cycles");
/// The fraction of memory traffic that overlaps the products, with prefetches and with stores alone. The latter fades
/// as one pass of products grows beyond `store_overlap_cycles`.
const CostConstant prefetch_overlap_fraction("prefetch_overlap_fraction"),
    store_overlap_fraction("store_overlap_fraction"), store_overlap_cycles("store_overlap_cycles");
/// The fraction of each kind of traffic on which the microkernel stalls.
const CostConstant tensor_stall_fraction("tensor_stall_fraction"), weight_stall_fraction("weight_stall_fraction"),
    prefetched_weight_stall_fraction("prefetched_weight_stall_fraction"),
    operand_stall_fraction("operand_stall_fraction");
/// With several threads: the latency of starting the pool, and the calls by which the slowest thread lags.
const CostConstant pool_start_microseconds("pool_start_microseconds"), thread_lag_calls("thread_lag_calls");

Estimate estimate_workload(const Workload &workload) {
    const TiledKernel &kernel = workload.kernel;
    const Plan &plan = workload.config.plan;
    const TrafficCycles traffic = estimate_traffic_cycles(workload);
    const double product_instructions = kernel.get_microkernel().estimate_cycles(workload);

    // Unpacked loads, prefetches and short bursts of stores all execute between the multiplies.
    const bool prefetches_input = plan.prefetched_tensors != PrefetchedTensors::none,
               prefetches_output = plan.prefetched_tensors == PrefetchedTensors::all;
    const double prefetch_overlap =
        std::min(1.0, workload[prefetch_overlap_fraction]) * traffic.retained_prefetch_fraction;
    const double store_overlap = std::min(1.0, workload[store_overlap_fraction]) /
                                 (1 + product_instructions / workload.epilogue_count / workload[store_overlap_cycles]);
    const double input_overlap = plan.skips_input_packing ? 1 : prefetches_input ? prefetch_overlap : 0;
    const double output_overlap = kernel.get_output_store().keeps_sums_in_registers()
                                      ? 1
                                      : std::max(prefetches_output ? prefetch_overlap : 0, store_overlap);
    const double overlapped_traffic =
        traffic.weights_memory + input_overlap * traffic.input_memory + output_overlap * traffic.output_memory;

    // A demand miss stalls the instructions after it, and a prefetch does not.
    const double demand_traffic = (plan.skips_input_packing && !prefetches_input ? traffic.input_memory : 0) +
                                  (prefetches_output ? 0 : output_overlap * traffic.output_memory);
    const double stall_cycles =
        workload[plan.prefetches_weights ? prefetched_weight_stall_fraction : weight_stall_fraction] *
            traffic.weights_memory +
        workload[operand_stall_fraction] * traffic.operands_l2 +
        (traffic.is_hardware_prefetched ? 0 : workload[tensor_stall_fraction] * demand_traffic);

    const double input =
        plan.skips_input_packing
            ? 0
            : combine_with_p_norm({kernel.get_input_packing().estimate_cycles(workload), traffic.input_l2,
                                   (1 - input_overlap) * traffic.input_memory + traffic.workspace_memory},
                                  workload[stage_overlap]);
    const double products =
        combine_with_p_norm({product_instructions, traffic.products_l2 + traffic.operands_l2, overlapped_traffic},
                            workload[microkernel_overlap]) +
        stall_cycles;
    const double output = combine_with_p_norm({kernel.get_output_store().estimate_cycles(workload), traffic.output_l2,
                                               (1 - output_overlap) * traffic.output_memory},
                                              workload[stage_overlap]);
    const double overhead = workload.call_count * workload[call_cycles] + traffic.prefetch_instructions +
                            kernel.estimate_check_cycles(workload);

    const double thread_count = std::min<double>(workload.config.problem.threads, workload.call_count);
    const double critical_calls = thread_count == 1
                                      ? workload.call_count
                                      : std::ceil(workload.call_count / thread_count) + workload[thread_lag_calls];
    const double microseconds =
        (input + products + output + overhead) * critical_calls / workload.call_count / workload.cpu.gigahertz / 1e3 +
        (thread_count > 1 ? workload[pool_start_microseconds] : 0);
    const double multiply_count = workload.register_tile_count * workload.step_count *
                                  kernel.get_microkernel().get_accumulator_count() * workload.config.vector_width *
                                  plan.dot;
    return {input, products, output, overhead, microseconds, multiply_count};
}

}  // namespace

Estimate TiledKernel::estimate_cost(const Calibration &calibration) const {
    Estimate estimate = estimate_workload({*this, calibration, default_dynamic_extent});
    if (config.layer.rows.input != dynamic_size && config.layer.columns.input != dynamic_size) return estimate;
    // One plan serves small and large images, whether or not its blocks divide them, so take a geometric mean.
    constexpr std::array extents{64, 75, 110, 700};
    estimate.microseconds = 1;
    for (const int extent : extents) {
        const double scaled = estimate_workload({*this, calibration, extent}).microseconds *
                              std::pow(1.0 * default_dynamic_extent / extent, 2);
        estimate.microseconds *= std::pow(scaled, 1.0 / extents.size());
    }
    return estimate;
}

}  // namespace convc
