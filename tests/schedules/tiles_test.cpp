// Every code path, at sizes one below, at and one above its tile, its register tile and a vector.
// The paths are found through find_candidates(), so a new algorithm or variant needs no edit here.
#include <algorithm>
#include <set>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "generators/winograd/matrices.h"
#include "planner/algorithms.h"
#include "planner/search.h"
#include "schedules/common/tiled_kernel.h"
#include "spec/layer_text.h"
#include "target/targets.h"
#include "tests/common/kernel_test_case.h"

namespace convc {
namespace {

std::vector<Layer> get_seed_layers() {
    std::vector<Layer> layers;
    for (const char *keys :
         {"input=1x24x48x32 filters=32 kernel=3", "input=1x24x48x32 filters=32 kernel=3 groups=32",
          "input=1x24x48x64 filters=64 kernel=3 groups=16", "input=1x24x48x32 filters=3 kernel=3",
          "input=1x24x48x1 filters=1 kernel=5", "input=1x24x48x32 filters=32 kernel=5 stride=2",
          "input=1x24x48x32 filters=32 kernel=3 dilation=2", "input=1x24x48x48 filters=32 kernel=1",
          "input=1x24x48x32 filters=32 kernel=4 stride=2 transposed=true",
          "input=1x24x48x3 filters=3 kernel=5 groups=3", "input=1x3x24x48 filters=32 kernel=5 layout=nchw",
          "input=1x14x14x32 filters=32 kernel=3 stride=2",
          "input=1x12x48x32 filters=32 kernel=1x3 input_type=u8 weight_type=i8 output_type=i32"})
        layers.push_back(parse_layer(fmt::format("{} padding=same bias=true", keys)));
    for (const char *kernel : {"2x1", "1x2", "3x1", "1x3", "7x1", "1x7"})
        layers.push_back(parse_layer(fmt::format("input=1x48x48x32 filters=32 kernel={} padding=same", kernel)));
    return layers;
}

std::unique_ptr<TiledKernel> make_tiled_kernel(const Problem &problem, const Plan &plan) {
    return std::unique_ptr<TiledKernel>(&dynamic_cast<TiledKernel &>(*instantiate_legal_plan(problem, plan).release()));
}

/// The features of a plan that take a path of their own through a generator or a schedule.
std::vector<std::string> get_code_paths(const TiledKernel &kernel) {
    const KernelConfig &config = kernel.get_config();
    const Plan &plan = config.plan;
    if (plan.dot > 1) return {fmt::format("{} with dot={}", plan.algorithm, plan.dot)};
    if (config.layer.is_quantized()) return {"integers in floats"};
    std::vector<std::string> paths{format_variant(
        {.algorithm = plan.algorithm, .vector_dim = plan.vector_dim, .reduction_split = plan.reduction_split})};
    const Microkernel &microkernel = kernel.get_microkernel();
    if (microkernel.get_elements_per_pixel() > 1) paths.push_back(plan.algorithm + " with interleaved channels");
    if (plan.skips_input_packing && plan.vector_dim == VectorDim::pixels) paths.emplace_back("unpacked rows");
    if (plan.uses_im2col) paths.push_back(plan.algorithm + " with im2col");
    if (microkernel.reads_fused_rows() && config.layer.layout == Layout::nchw)
        paths.push_back(plan.algorithm + " with interleaved planes");
    for (const auto &[name, axis] :
         {std::pair{"rows", config.geometry.rows}, std::pair{"columns", config.geometry.columns}}) {
        if (axis.phases > 1) paths.push_back(fmt::format("{} with phases along {}", plan.algorithm, name));
        if (!axis.is_transformed()) continue;
        if (axis.get_segment_count() > 1) paths.push_back(fmt::format("segments along {}", name));
        if (axis.output_step > 1) paths.push_back(fmt::format("interleaved tiles along {}", name));
    }
    return paths;
}

/// These differ from each other only in their constants, and in where their tiles end.
std::vector<std::string> get_transforms(const KernelConfig &config) {
    return {fmt::format("{} points along rows", config.geometry.rows.get_point_count()),
            fmt::format("{} points along columns", config.geometry.columns.get_point_count())};
}

std::vector<std::string> get_required_paths(const Isa &isa) {
    std::vector<std::string> paths{"unpacked rows", "integers in floats", "direct with dot=2", "winograd with dot=2"};
    if (isa.byte_dot != ByteDot::none) paths.emplace_back("direct with dot=4");
    for (const Algorithm *algorithm : get_all_algorithms())
        paths.push_back(format_variant({.algorithm = std::string(algorithm->name)}));
    for (const std::string name : {"direct", "winograd"}) {
        for (const VectorDim dim : {VectorDim::groups, VectorDim::pixels, VectorDim::channels})
            paths.push_back(format_variant({.algorithm = name, .vector_dim = dim}));
        paths.push_back(format_variant({.algorithm = name, .reduction_split = 2}));
        for (const char *path : {"phases along columns", "interleaved channels", "interleaved planes", "im2col"})
            paths.push_back(name + " with " + path);
    }
    for (const char *axis : {"rows", "columns"}) {
        for (int point_count = 3; point_count <= max_winograd_points; ++point_count)
            paths.push_back(fmt::format("{} points along {}", point_count, axis));
        paths.push_back(fmt::format("segments along {}", axis));
        paths.push_back(fmt::format("interleaved tiles along {}", axis));
    }
    return paths;
}

/// The input size that gives `output_count` outputs of one phase with padding=same.
int get_input_size(const Layer &layer, const Axis &axis, int output_count) {
    return std::max(1, output_count) * (layer.transposed ? 1 : axis.stride);
}

/// The outputs of the register tile along rows and columns.
std::pair<int, int> get_register_tile_outputs(const TiledKernel &kernel) {
    const KernelConfig &config = kernel.get_config();
    return {config.plan.register_rows * config.geometry.rows.tile,
            kernel.get_microkernel().tile_width * config.geometry.columns.tile};
}

/// The plan itself where it is legal, and otherwise a legal plan of the same variant.
Plan adapt_plan(const Problem &problem, const Plan &plan) {
    if (is_legal(problem, plan)) return plan;
    const std::vector<Plan> seeds =
        get_algorithm_by_name(plan.algorithm).instantiate(problem, parse_plan(format_variant(plan)))->enumerate_seeds();
    const auto legal = std::ranges::find_if(seeds, [&](const Plan &seed) { return is_legal(problem, seed); });
    if (legal == seeds.end())
        throw std::runtime_error(format_variant(plan) + " is not applicable to " + to_string(problem.layer));
    return *legal;
}

/// One kernel with dynamic sizes covers every boundary, where each fixed size would need a compilation.
KernelTestCase make_dynamic_size_case(const PlannedKernel &seed) {
    Problem problem = seed.problem;
    Layer &layer = problem.layer;
    layer.rows.input = layer.columns.input = dynamic_size;
    const Plan plan = adapt_plan(problem, seed.plan);
    const std::unique_ptr<TiledKernel> kernel = make_tiled_kernel(problem, plan);
    const int tile_rows = kernel->get_config().geometry.rows.tile,
              tile_columns = kernel->get_config().geometry.columns.tile;
    const std::pair<int, int> boundaries[] = {{tile_rows, tile_columns},
                                              get_register_tile_outputs(*kernel),
                                              {tile_rows, problem.isa.vector_width},
                                              {plan.block_rows * tile_rows, plan.block_columns * tile_columns}};
    KernelTestCase test_case{{problem, plan}, {}, "at every tile boundary"};
    for (const auto &[height, width] : boundaries)
        for (const int offset : {-1, 0, 1}) {
            const Layer fixed =
                bind_dynamic_dims(layer, 1, get_input_size(layer, layer.rows, std::min(height - offset, 25)),
                                  get_input_size(layer, layer.columns, width + offset));
            test_case.runs.push_back(make_tightest_tolerance_run(fixed, plan));
        }
    return test_case;
}

/// Each extent is `offset` from a whole number of register tiles or of vectors.
KernelTestCase make_fixed_size_case(const PlannedKernel &seed, int offset) {
    Problem problem = seed.problem;
    Layer &layer = problem.layer;
    const auto [row_count, column_count] = get_register_tile_outputs(*make_tiled_kernel(seed.problem, seed.plan));
    layer.rows.input = get_input_size(layer, layer.rows, 2 * row_count + offset);
    layer.columns.input = get_input_size(layer, layer.columns, column_count + offset);
    if (layer.groups > 1) {
        layer.channels += offset * seed.problem.layer.group_channels();
        layer.filters += offset * seed.problem.layer.group_filters();
        layer.groups += offset;
    } else {
        if (layer.channels > 1) layer.channels += offset * seed.plan.reduction_split;
        if (layer.filters > 1) layer.filters += offset;
    }
    const Plan plan = adapt_plan(problem, seed.plan);
    return {{problem, plan},
            {make_tightest_tolerance_run(layer, plan)},
            fmt::format("{:+} from the register tile", offset)};
}

class TilesOfIsa : public testing::TestWithParam<const char *> {};

TEST_P(TilesOfIsa, EveryCodePathMatchesReference) {
    const Isa &isa = get_isa_by_name(GetParam());
    if (!can_run_isa(isa)) GTEST_SKIP() << "this machine lacks the instruction set";
    std::set<std::string> covered;
    const auto add_coverage = [&](const std::vector<std::string> &paths) {
        const size_t previous_count = covered.size();
        covered.insert(paths.begin(), paths.end());
        return covered.size() > previous_count;
    };
    std::vector<KernelTestCase> test_cases;
    for (const Layer &layer : get_seed_layers()) {
        Problem problem = make_problem(layer, isa);
        problem.cpu.fadd_port_count = 2;  // so that the search offers paired products
        for (const auto &[plan, microseconds] : find_candidates(problem)) {
            const std::unique_ptr<TiledKernel> kernel = make_tiled_kernel(problem, plan);
            const bool is_new_path = add_coverage(get_code_paths(*kernel));
            if ((layer.is_quantized() || !add_coverage(get_transforms(kernel->get_config()))) && !is_new_path) continue;
            const PlannedKernel seed{problem, plan};
            test_cases.push_back(host_supports_isa(isa) ? make_dynamic_size_case(seed) : make_fixed_size_case(seed, 0));
            if (is_new_path)
                for (const int offset : {-1, 1}) test_cases.push_back(make_fixed_size_case(seed, offset));
        }
    }
    EXPECT_THAT(covered, testing::IsSupersetOf(get_required_paths(isa)));
    expect_matches_reference(test_cases);
}

// One instruction set for each vector width.
INSTANTIATE_TEST_SUITE_P(Tiles, TilesOfIsa, testing::Values("x86-64-avx512", "x86-64-avx2", "arm64-dot"));

}  // namespace
}  // namespace convc
