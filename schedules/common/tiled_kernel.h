// The structure that direct, Winograd and paired convolution share. One call computes one block:
//
//     input -> InputPacking -> the algorithm's sum, scheduled by a Microkernel -> OutputStore -> output
//
// The plan selects one alternative for each of the three parts. An algorithm derives from TiledKernel and supplies the
// mathematics between them.
#pragma once

#include <functional>

#include "schedules/common/algorithm.h"
#include "schedules/common/weight_layout.h"
#include "schedules/input/input_packing.h"
#include "schedules/output/output_store.h"

namespace convc {

struct ConvolutionOperands;
struct ConvolutionStages;
struct WeightStages;

class TiledKernel : public Implementation {
public:
    Rejection check_legality() const override;
    bool is_recommended() const override;
    std::vector<Plan> enumerate_seeds() const override;
    std::vector<Plan> enumerate_neighbors() const override;
    Estimate estimate_cost(const Calibration &calibration) const override;
    double count_multiplies() const override;
    std::vector<std::string> describe_plan() const override;
    Grid get_grid() const override;
    int64_t get_packed_bytes() const override { return 4 * get_weight_layout().get_size(); }
    ComputePipelines define_compute(const BlockOrigin &origin) const override;
    BlockPipeline define_pack() const override;

    const KernelConfig &get_config() const { return config; }
    const Microkernel &get_microkernel() const { return *microkernel_; }
    const InputPacking &get_input_packing() const { return *input_packing_; }
    const OutputStore &get_output_store() const { return *output_store_; }
    WeightLayout get_weight_layout() const { return {config, *microkernel_, get_extra_value_count()}; }

    /// The same algorithm with another plan of the same variant.
    std::unique_ptr<TiledKernel> instantiate_plan(const Plan &plan) const;

    /// How often a whole block runs the epilogue for one set of filters.
    int get_epilogue_count() const;
    /// The register tiles of a whole block.
    int64_t get_register_tile_count() const;
    /// Whether the block reads its weights once, in the order of packing.
    bool can_prefetch_weights() const;

    /// The search offers no block with fewer tiles than this, unless the output has fewer.
    virtual TileCounts get_min_block_extents() const { return {1, 1, 1}; }
    /// The instructions of a transform along one axis, for one vector of each input or output of a tile.
    virtual InstructionMix count_input_transform(const AxisTiling & /*axis*/) const {
        return {.loads = 1, .stores = 1};
    }
    virtual InstructionMix count_output_transform(const AxisTiling & /*axis*/) const { return {}; }
    /// The vector operations for each output, before the epilogue.
    virtual double count_output_operations() const { return 1; }
    virtual double estimate_check_cycles(const Workload & /*workload*/) const { return 0; }

protected:
    TiledKernel(const Algorithm &algorithm, const Problem &problem, const Plan &plan, const TileShape &tile = {})
        : config(problem, plan, tile), algorithm_(algorithm) {}

    /// Completes construction. A part that is null is selected from the plan.
    void assemble_parts(std::unique_ptr<Microkernel> microkernel = nullptr,
                        std::unique_ptr<InputPacking> input_packing = nullptr);

    /// The values for each filter that the algorithm packs after the bias.
    virtual int get_extra_value_count() const { return 0; }
    /// Defines the algorithm's Funcs. The three parts schedule those that ConvolutionStages names.
    virtual ConvolutionStages define_convolution(const ConvolutionOperands &operands) const = 0;
    /// From weights(c, k, g, tx, ty) to what is packed. By default those are the segments, untransformed.
    virtual WeightStages define_packed_weights(const Halide::Func &weights) const;

    KernelConfig config;

private:
    Rejection check_arithmetic() const;
    Rejection check_block() const;
    int64_t get_workspace_floats() const;

    const Algorithm &algorithm_;
    std::unique_ptr<Microkernel> microkernel_;
    std::unique_ptr<InputPacking> input_packing_;
    std::unique_ptr<OutputStore> output_store_;
};

/// Each vector dimension, reduction split and dot product that may suit the problem, as plans of `algorithm`.
std::vector<Plan> enumerate_microkernel_variants(const Algorithm &algorithm, const Problem &problem);

}  // namespace convc
