// The output store whose vectors run along a row. NHWC filters and the column phases of a transposed layer are
// interleaved in registers. x counts the elements of the row, and there is no ox.
#include "schedules/output/output_store.h"
#include "schedules/output/store_stages.h"

namespace convc {
namespace {

using namespace vars;
using Halide::Expr;

class RowStore : public OutputStore {
public:
    RowStore(const KernelConfig &config, const Microkernel &microkernel) : OutputStore(config, microkernel) {}

    Rejection check_legality() const override {
        const Plan &plan = config.plan;
        const int64_t vector_count = int64_t{get_channels_per_pixel()} * config.geometry.columns.phases;
        if (vector_count > max_interleaved_vectors)
            return reject("these lanes would interleave {} filters and phases, above the limit of {}", vector_count,
                          max_interleaved_vectors);
        if (plan.epilogue_width % config.vector_width != 0)
            return reject("with these lanes, finish={} must be a multiple of the vector width {}", plan.epilogue_width,
                          config.vector_width);
        if (config.layer.layout == Layout::nhwc && plan.slice != config.layer.filters)
            return reject("with these lanes, slice={} must be all {} filters", plan.slice, config.layer.filters);
        return {};
    }

protected:
    bool is_along_row() const override { return true; }
    int get_interleaved_filter_count() const override {
        return get_channels_per_pixel() / microkernel.get_elements_per_pixel();
    }
    int get_elements_per_tile() const override {
        return get_interleaved_filter_count() * config.geometry.columns.phases;
    }
    int get_shuffled_vector_count() const override { return get_elements_per_tile(); }

    Expr store_element(const StoreOperands &operands, const StoreElement &element) const override {
        const auto &[channel, column, row, image] = element.coordinates;
        const auto locate = [&](Tensor tensor) {
            return operands.tensors.locate_output_in_row(tensor, {channel, x, row, image}, get_channels_per_pixel());
        };
        const int filter_count = get_interleaved_filter_count();
        const Expr total = element.get_total(k + x % filter_count, x / get_elements_per_tile(),
                                             x / filter_count % config.geometry.columns.phases);
        return store_with_epilogue(config.arithmetic, total, locate);
    }

    void add_store_instructions(const Workload &workload, double output_count,
                                InstructionMix &instructions) const override {
        instructions.additions += output_count * workload[shuffle_factor] * count_shuffles(get_shuffled_vector_count());
        instructions.stores += output_count * (workload.get_unaligned_factor() - 1);
    }

private:
    int get_channels_per_pixel() const { return config.layer.layout == Layout::nhwc ? config.layer.filters : 1; }
};

}  // namespace

std::unique_ptr<OutputStore> make_row_store(const KernelConfig &config, const Microkernel &microkernel) {
    return std::make_unique<RowStore>(config, microkernel);
}

}  // namespace convc
