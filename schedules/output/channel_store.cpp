// The output stores whose sums are vectors of output channels. They go to an NHWC tensor directly, and to an NCHW
// tensor through a staging buffer, from which square tiles are transposed in registers.
#include "schedules/output/output_store.h"
#include "schedules/output/store_stages.h"

namespace convc {
namespace {

using namespace vars;
using Halide::Expr;
using Halide::Func;

/// The instructions for each lane of a masked store, where the ISA has none.
const CostConstant emulated_store_instructions("emulated_store_instructions");

class ChannelStore : public OutputStore {
public:
    ChannelStore(const KernelConfig &config, const Microkernel &microkernel) : OutputStore(config, microkernel) {}

protected:
    Expr store_element(const StoreOperands &operands, const StoreElement &element) const override {
        // Storing an element twice is harmless, unless the first store overwrote its residual.
        const auto locate = [&](Tensor tensor) {
            MemoryAccess access = operands.tensors.locate_output(tensor, element.coordinates);
            if (config.layer.has_residual()) access.uniform_predicate = access.uniform_predicate && element.is_owned;
            return access;
        };
        return store_with_epilogue(config.arithmetic, element.get_total(k, x, ox), locate);
    }

    void add_store_instructions(const Workload &workload, double output_count,
                                InstructionMix &instructions) const override {
        instructions.additions += output_count * workload[shuffle_factor] * count_shuffles(get_shuffled_vector_count());
        if (config.layer.filters % config.vector_width != 0)
            instructions.stores += output_count * (workload.get_unaligned_factor() - 1);
        add_emulated_masks(workload, output_count, instructions);
    }

    void add_emulated_masks(const Workload &workload, double output_count, InstructionMix &instructions) const {
        const int filter_count = config.layer.filters, width = config.vector_width;
        if (!config.isa.masked_stores && filter_count % microkernel.get_epilogue_filter_count() != 0)
            instructions.stores +=
                output_count * width * workload[emulated_store_instructions] / ceil_div(filter_count, width);
    }
};

class TransposedStore : public ChannelStore {
public:
    using ChannelStore::ChannelStore;

    int64_t get_staging_floats() const override {
        return saturating_multiply(int64_t{config.geometry.slice.filters} * config.geometry.images,
                                   int64_t{get_row_count()} * get_padded_column_count());
    }

    /// Here x and y count the block's outputs.
    StoredOutput define(const StoreOperands &operands) const override {
        const StoredOutput staged = ChannelStore::define(operands);
        const int width = config.vector_width;
        const auto locate = [&](Tensor tensor) {
            MemoryAccess access = operands.tensors.locate_output_in_row(
                tensor, {operands.tensors.get_first_output_channel() + k, x, y, n}, 1);
            // A whole vector may reach past the block, into outputs that another call stores.
            access.lane_predicate = access.lane_predicate && x < get_column_count();
            return access;
        };
        Func tile("transpose_tile"), transposed("transposed_output");
        const bool is_integer = config.layer.is_quantized() && config.layer.output_type == ElementType::i32;
        tile(k, x, y, n) = load(is_integer ? Halide::Int(32) : Halide::Float(32), locate_staged({k, x, y, n}));
        transposed(k, x, y, n) = store_with_epilogue(config.arithmetic, tile(k, x, y, n), locate, staged.root);

        const Halide::Var filter("filter");
        transposed.compute_root()
            .bound(k, 0, config.geometry.slice.filters)
            .bound(x, 0, get_padded_column_count())
            .bound(y, 0, get_row_count())
            .bound(n, 0, config.geometry.images)
            .tile(x, k, x, k, lane, filter, width, width, Halide::TailStrategy::RoundUp)
            .reorder(lane, filter, x, y, k, n)
            .vectorize(lane)
            .unroll(filter);
        tile.compute_at(transposed, x).store_in(Halide::MemoryType::Register).vectorize(k).unroll(x);
        return {call_at_origin(transposed), staged.sums_level};
    }

protected:
    Expr store_element(const StoreOperands & /*operands*/, const StoreElement &element) const override {
        MemoryAccess access =
            locate_staged({k, element.coordinates.column, element.coordinates.row, element.coordinates.image});
        access.uniform_predicate = element.is_owned;
        return store(access, element.get_total(k, x, ox));
    }

    void add_store_instructions(const Workload &workload, double output_count,
                                InstructionMix &instructions) const override {
        instructions.additions += output_count * workload[transpose_factor] * count_shuffles(config.vector_width);
        instructions.stores +=
            output_count * (workload.get_unaligned_factor() + 1) * get_padded_column_count() / get_column_count();
        add_emulated_masks(workload, output_count, instructions);
    }

private:
    int get_row_count() const { return config.geometry.rows.get_output_extent(config.geometry.tile_rows); }
    int get_column_count() const { return config.geometry.columns.get_output_extent(config.geometry.tile_columns); }
    int get_padded_column_count() const { return round_up(get_column_count(), config.vector_width); }

    /// The staging buffer starts the workspace, and has one plane for each vector of filters.
    MemoryAccess locate_staged(const Coordinates &element) const {
        const int width = config.vector_width;
        const Expr row =
            (element.channel / width * config.geometry.images + element.image) * get_row_count() + element.row;
        return {"workspace", (row * get_padded_column_count() + element.column) * width + element.channel % width};
    }
};

}  // namespace

std::unique_ptr<OutputStore> make_channel_store(const KernelConfig &config, const Microkernel &microkernel) {
    return std::make_unique<ChannelStore>(config, microkernel);
}

std::unique_ptr<OutputStore> make_transposed_store(const KernelConfig &config, const Microkernel &microkernel) {
    return std::make_unique<TransposedStore>(config, microkernel);
}

}  // namespace convc
