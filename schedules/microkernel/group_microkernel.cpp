// The microkernel that is vectorized over groups, for depthwise layers and groups of few channels. Operands and weights
// are both vectors, and neighbouring outputs can share their loads.
#include "generators/common/variables.h"
#include "schedules/common/pipeline.h"
#include "schedules/microkernel/microkernel.h"

namespace convc {
namespace {

using namespace vars;

/// With one filter in each group, the register tile's filters count vectors of groups.
ChannelBlock make_panel(const KernelConfig &config) {
    const int filter_count = config.plan.register_filters;
    if (config.layer.group_filters() == 1) return {config.vector_width * filter_count, 1, 1};
    return {config.vector_width, filter_count, 1};
}

class GroupMicrokernel : public Microkernel {
public:
    explicit GroupMicrokernel(const KernelConfig &config)
        : Microkernel(config, make_panel(config), config.plan.register_columns) {}

    Rejection check_legality() const override {
        if (config.plan.dot > 1) return reject("dot={} needs lanes=filters or lanes=channels", config.plan.dot);
        if (config.layer.layout == Layout::nchw) return reject("lanes=groups needs layout=nhwc");
        if (config.layer.group_filters() > max_interleaved_vectors)
            return reject("lanes=groups would interleave {} filters, above the limit of {}",
                          config.layer.group_filters(), max_interleaved_vectors);
        return Microkernel::check_legality();
    }

    int get_plane_count() const override { return config.layer.group_channels(); }
    int get_epilogue_filter_count() const override { return panel.groups * config.geometry.slice.filters; }

    int get_max_register_filters() const override {
        if (config.layer.group_filters() > 1) return Microkernel::get_max_register_filters();
        return std::min(ceil_div(config.layer.groups, config.vector_width), 8);
    }

    std::pair<int, int> get_slice_range() const override {
        return {panel.groups * config.layer.group_filters(), config.layer.filters};
    }

    Loops vectorize_stage(Halide::Stage stage) const override {
        stage.split(g, g, lane, config.vector_width, Halide::TailStrategy::RoundUp).vectorize(lane);
        return {p, lane};
    }

    void order_storage(Halide::Func &func) const override { func.reorder_storage(g, k); }
};

}  // namespace

std::unique_ptr<Microkernel> make_group_microkernel(const KernelConfig &config) {
    return std::make_unique<GroupMicrokernel>(config);
}

}  // namespace convc
