// The microkernel that is vectorized over input channels, for layers with few filters. Each lane holds a partial sum,
// and the output store adds the lanes up.
#include "generators/common/variables.h"
#include "schedules/common/pipeline.h"
#include "schedules/microkernel/microkernel.h"

namespace convc {
namespace {

using namespace vars;

class ChannelMicrokernel : public Microkernel {
public:
    explicit ChannelMicrokernel(const KernelConfig &config)
        : Microkernel(config, {1, config.plan.register_filters, config.vector_width * config.plan.dot},
                      config.plan.register_columns) {}

    Rejection check_legality() const override {
        if (config.layer.layout == Layout::nchw) return reject("lanes=channels needs layout=nhwc");
        if (config.layer.groups > 1) return reject("lanes=channels needs groups=1, but groups={}", config.layer.groups);
        return Microkernel::check_legality();
    }

    int get_epilogue_filter_count() const override {
        return config.layer.filters > 1 ? config.layer.filters : panel.filters;
    }
    std::pair<int, int> get_slice_range() const override { return {config.layer.filters, config.layer.filters}; }

    Loops vectorize_stage(Halide::Stage stage) const override {
        stage.vectorize(p);
        return {p};
    }

    void order_storage(Halide::Func &func) const override { func.reorder_storage(x, k, g); }
};

}  // namespace

std::unique_ptr<Microkernel> make_channel_microkernel(const KernelConfig &config) {
    return std::make_unique<ChannelMicrokernel>(config);
}

}  // namespace convc
