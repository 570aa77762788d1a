// The .npy reader and writer, against files in tests/data that NumPy wrote.
#include "io/npy.h"

#include <gmock/gmock.h>

#include "tests/common/helpers.h"

namespace convc {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Npy, DecodesNumpyFiles) {
    for (const char *name : {"float32.npy", "float64_fortran.npy", "int64.npy", "big_endian.npy", "bfloat16.npy"}) {
        const Array array = decode_npy(read_test_data(name));
        EXPECT_THAT(array.shape, ElementsAre(2, 3, 4)) << name;
        EXPECT_EQ(get_values(array.elements), get_values(make_ramp({24}).elements)) << name;
    }
}

TEST(Npy, PreservesFloat64IntegersThatFloat32WouldRound) {
    std::string bytes = read_test_data("float64_fortran.npy");
    const double odd = (1 << 24) + 1;
    bytes.replace(bytes.size() - sizeof odd, sizeof odd, reinterpret_cast<const char *>(&odd), sizeof odd);
    EXPECT_EQ(decode_npy(bytes).elements.get(23), odd);
}

TEST(Npy, EncodesTheSameBytesAsNumpy) {
    EXPECT_EQ(encode_npy(make_ramp({2, 3, 4})), read_test_data("float32.npy"));
    EXPECT_EQ(encode_npy(make_ramp({2, 3, 4}, ElementType::bf16)), read_test_data("float32.npy"));
    EXPECT_THAT(encode_npy(make_ramp({5}, ElementType::u8)), AllOf(HasSubstr("'|u1'"), HasSubstr("(5,)")));
}

TEST(Npy, RejectsUnsupportedAndTruncatedFiles) {
    EXPECT_THAT(get_error_message([] { decode_npy(read_test_data("complex.npy")); }), HasSubstr("'<c8'"));
    EXPECT_THAT(get_error_message([] { decode_npy("1,2,3\n"); }), HasSubstr("not a .npy"));
    EXPECT_THAT(get_error_message([] { decode_npy(encode_npy({{1 << 30, 1 << 30, 1 << 30}, {}})); }),
                HasSubstr("truncated"));
    const std::string bytes = read_test_data("float32.npy");
    for (size_t size = 6; size < bytes.size(); ++size) {
        EXPECT_THAT(get_error_message([&] { decode_npy(bytes.substr(0, size)); }), HasSubstr("truncated"));
    }
}

}  // namespace
}  // namespace convc
