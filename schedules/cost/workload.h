// What a tiled kernel does over a whole layer, in counts and bytes, and the cost of instructions on the problem's CPU.
#pragma once

#include <initializer_list>

#include "schedules/common/kernel_config.h"
#include "schedules/cost/calibration.h"

namespace convc {

class TiledKernel;

inline constexpr double float_bytes = 4;

/// Factors on the shuffles that interleave vectors, and on those that transpose a square tile.
inline const CostConstant shuffle_factor("shuffle_factor"), transpose_factor("transpose_factor");
/// The scalar instructions of the predicate on a load or a store.
inline const CostConstant predicate_instructions("predicate_instructions");

/// Instruction counts, by the execution ports that can take them.
struct InstructionMix {
    double multiplies = 0, additions = 0, loads = 0, stores = 0, scalar = 0;
};

struct Workload {
    Workload(const TiledKernel &kernel, const Calibration &calibration, int dynamic_extent);

    const TiledKernel &kernel;
    const KernelConfig &config;
    const Cpu &cpu;
    const Calibration &calibration;

    TileCounts output;
    double block_count, call_count;  // without and with the slices
    double valid_tile_fraction;      // of the blocks' tiles, those that are computed
    double epilogue_count, register_tile_count;
    double step_count;  // of one register tile
    double input_bytes, output_bytes;
    double panel_bytes, slice_bytes;  // the weights of one register tile, and of one call
    double operand_bytes, sum_bytes;  // of one call, and of one pass of the epilogue

    double operator[](const CostConstant &constant) const { return calibration[constant]; }

    /// `overlap` is the p-norm exponent that combines the times of the ports.
    double count_cycles(InstructionMix instructions, double overlap) const;
    double count_cycles(const InstructionMix &instructions) const;
    /// The relative cost of a vector access that may span two cache lines.
    double get_unaligned_factor() const;
    /// The instructions that convert a vector of the input to operands.
    double count_conversion_instructions() const;
};

/// The time of concurrent activities: their sum if `exponent` is 1, and their maximum if it is large.
double combine_with_p_norm(std::initializer_list<double> times, double exponent);

/// The shuffles for each of `vector_count` vectors that are interleaved or deinterleaved.
double count_shuffles(int vector_count);

}  // namespace convc
