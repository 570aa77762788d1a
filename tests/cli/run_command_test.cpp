// `convc run`.
#include <cmath>
#include <cstdio>

#include "io/image_io.h"
#include "io/npy.h"
#include "tests/cli/command_test_fixture.h"

namespace convc {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class RunCommand : public CommandTest {
protected:
    void save_array(const std::string &name, const Array &array) const {
        write_file(get_path(name), encode_npy(array));
    }

    Array run_on_ramps(const Shape &input, const Shape &weights, Arguments arguments) const {
        save_array("x.npy", make_ramp(input));
        save_array("w.npy", make_ramp(weights));
        arguments.insert(arguments.begin(),
                         {"run", "--input", "x.npy", "--weights", "w.npy", "--output", "y.npy", "--check"});
        EXPECT_THAT(expect_success(arguments), HasSubstr("largest error"));
        return decode_npy(read_file(get_path("y.npy")));
    }
};

TEST_F(RunCommand, ComputesKnownSumsOfRamps) {
    EXPECT_THAT(get_values(run_on_ramps({1, 3, 3, 1}, {3, 3, 1, 1}, {"padding=VALID"}).elements), ElementsAre(204));
    for (const char *target : {"host", "arm64"}) {
        const Array output = run_on_ramps({1, 5, 5, 3}, {3, 3, 3, 1}, {"stride=2", "--target", target});
        EXPECT_THAT(output.shape, ElementsAre(1, 2, 2, 1));
        EXPECT_THAT(get_values(output.elements), ElementsAre(9279, 11385, 19809, 21915)) << target;
    }
}

TEST_F(RunCommand, AcceptsDynamicSizesAndPitches) {
    const Array output =
        run_on_ramps({5, 5, 3}, {3, 3, 3}, {"input=?x?x?x3 stride=2 input_pitch=?x4 output_pitch=?x2"});
    EXPECT_THAT(output.shape, ElementsAre(2, 2, 1));
    EXPECT_THAT(get_values(output.elements), ElementsAre(9279, 11385, 19809, 21915));
}

TEST_F(RunCommand, FiltersAnImage) {
    write_file(get_path("in.png"), encode_png(make_array({1, 3, 2}, {10, 0, 20, 200, 40, 250}, ElementType::u8)));
    save_array("sum.npy", make_array({1, 2}, {1, 1}));
    expect_success({"run", "--input", "in.png", "--weights", "sum.npy", "--output", "out.png"});
    EXPECT_THAT(get_values(decode_png(read_file(get_path("out.png"))).elements), ElementsAre(30, 200, 60, 255));
}

TEST_F(RunCommand, NeverOverwritesItsInputs) {
    for (const char *name : {"x.npy", "w.npy", "r.npy"}) save_array(name, make_ramp({1, 1}));
    save_array("b.npy", make_ramp({1}));
    write_file(get_path("db.npy"), "");
    std::filesystem::create_symlink("w.npy", get_path("symbolic.npy"));
    std::filesystem::create_hard_link(get_path("w.npy"), get_path("hard.npy"));
    for (const char *output : {"x.npy", "./w.npy", "b.npy", "r.npy", "db.npy", "symbolic.npy", "hard.npy"}) {
        expect_file_protected(output,
                              {"run", "--input", "x.npy", "--weights", "w.npy", "--bias", "b.npy", "--residual",
                               "r.npy", "--db", "db.npy", "--output", output},
                              "would overwrite the input file");
    }
}

TEST_F(RunCommand, CheckPrintsTheErrorAndTheBoundOfOneOutput) {
    // Filter 0 is exact and has a bound near 1e6. Filter 1 has rounding errors and a bound below 1e-2.
    Array input = make_ramp({1, 4, 4, 64}), weights = make_ramp({1, 1, 64, 2});
    for (int index = 0; index < input.elements.count(); ++index) input.elements.set(index, std::sin(index));
    for (int index = 0; index < weights.elements.count(); ++index)
        weights.elements.set(index, index == 0 ? 0x1p36 : index % 2 * std::cos(index));
    save_array("x.npy", input);
    save_array("w.npy", weights);
    const std::string out = expect_success({"run", "--input", "x.npy", "--weights", "w.npy", "-o", "y.npy", "--check"});
    const auto parse_number_after = [&](const std::string &label) {
        return std::stod(out.substr(out.find(label) + label.size()));
    };
    const double error = parse_number_after("largest error "), bound = parse_number_after(", bound ");
    EXPECT_GT(error, 0);
    EXPECT_LT(error, bound);
    EXPECT_LT(bound, 1e-2);
}

}  // namespace
}  // namespace convc
