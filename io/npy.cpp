#include "io/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>

#include <fmt/format.h>

#include "support/error.h"
#include "support/key_values.h"
#include "support/text.h"

namespace convc {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t max_rank = 32;

template <typename Element>
double load_as_double(const char *address) {
    Element element;
    std::memcpy(&element, address, sizeof element);
    return static_cast<double>(element);
}

struct Dtype {
    std::string_view code;  // a kind, then the size in bytes
    ElementType type;
    double (*widen)(const char *) = nullptr;  // null if the stored elements have the representation of `type`
    size_t size() const { return code[1] - '0'; }
};

constexpr auto dtypes = std::to_array<Dtype>({
    {"f4", ElementType::f32},
    {"f2", ElementType::f16},
    {"u1", ElementType::u8},
    {"i1", ElementType::i8},
    {"u2", ElementType::u16},
    {"i2", ElementType::i16},
    {"i4", ElementType::i32},
    {"V2", ElementType::bf16},
    {"b1", ElementType::u8},
    {"f8", ElementType::i32, load_as_double<double>},
    {"i8", ElementType::i32, load_as_double<int64_t>},
    {"u4", ElementType::i32, load_as_double<uint32_t>},
    {"u8", ElementType::i32, load_as_double<uint64_t>},
});

/// Removes `count` bytes from the front and returns them.
std::string_view consume_bytes(std::string_view &bytes, size_t count) {
    if (bytes.size() < count) throw_input_error("the file is truncated");
    const std::string_view prefix = bytes.substr(0, count);
    bytes.remove_prefix(count);
    return prefix;
}

std::string_view consume_header(std::string_view &bytes) {
    if (bytes.starts_with("PK")) throw_input_error("this is an archive (.npz or .pt); save one array with numpy.save");
    if (!bytes.starts_with(magic)) throw_input_error("this is not a .npy file");
    const char version = consume_bytes(bytes, magic.size() + 2)[magic.size()];
    if (version < 1 || version > 3) throw_input_error("version {} of the .npy format is unknown", int{version});
    const char *length = consume_bytes(bytes, version == 1 ? 2 : 4).data();
    return consume_bytes(
        bytes, static_cast<size_t>(version == 1 ? load_as_double<uint16_t>(length) : load_as_double<uint32_t>(length)));
}

/// The value of a key in the header, which is a Python dictionary, up to the first of the `terminators`.
std::string_view find_header_value(std::string_view header, std::string_view key, std::string_view terminators) {
    const size_t colon = header.find(':', header.find(key));
    if (colon == std::string_view::npos) throw_input_error("the header has no {}", key);
    const std::string_view rest = header.substr(colon + 1);
    return trim(rest.substr(0, rest.find_first_of(terminators)), " '\"(,");
}

Shape read_shape(std::string_view header) {
    const std::string_view text = find_header_value(header, "shape", ")");
    if (text.empty()) return {};
    if (std::ranges::count(text, ',') >= static_cast<int64_t>(max_rank))
        throw_input_error("the array has more than {} axes", max_rank);
    Shape shape;
    for (const std::string_view size : split(text, ',')) shape.push_back(read_integer<int64_t>(size));
    if (std::ranges::min(shape) < 1) throw_input_error("the array is empty: its shape is {}", to_string(shape));
    return shape;
}

Buffer read_elements(std::string_view bytes, const Dtype &dtype) {
    const auto count = static_cast<int64_t>(bytes.size() / dtype.size());
    if (dtype.widen == nullptr) {
        Buffer elements(dtype.type, count);
        std::memcpy(elements.data(), bytes.data(), bytes.size());
        return elements;
    }
    const auto get_value = [&](int64_t index) { return dtype.widen(&bytes[index * dtype.size()]); };
    ElementType type = dtype.type;
    for (int64_t index = 0; index < count && type != ElementType::f32; ++index) {
        if (round_to(type, get_value(index)) != get_value(index)) type = ElementType::f32;
    }
    Buffer elements(type, count);
    for (int64_t index = 0; index < count; ++index) elements.set(index, get_value(index));
    return elements;
}

std::string swap_byte_order(std::string_view bytes, size_t element_size) {
    std::string swapped(bytes);
    for (size_t offset = 0; offset < swapped.size(); offset += element_size)
        std::reverse(&swapped[offset], &swapped[offset] + element_size);
    return swapped;
}

Array convert_from_fortran_order(Array array) {
    std::ranges::reverse(array.shape);
    std::vector<int> reversed(array.shape.size());
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    return transpose_array(array, reversed);
}

}  // namespace

Array decode_npy(std::string_view bytes) {
    const std::string_view header = consume_header(bytes), description = find_header_value(header, "descr", ",}");
    const auto *const dtype = std::ranges::find(dtypes, trim(description, "<>|="), &Dtype::code);
    if (dtype == dtypes.end())
        throw_input_error("elements of type {} are not real numbers; save them as float32",
                          quote_for_message(description));
    const Shape shape = read_shape(header);
    const int64_t count = std::ranges::fold_left(shape, int64_t{1}, saturating_multiply);
    bytes = consume_bytes(bytes, count * dtype->size());
    Array array{shape, description.starts_with('>') ? read_elements(swap_byte_order(bytes, dtype->size()), *dtype)
                                                    : read_elements(bytes, *dtype)};
    if (find_header_value(header, "fortran_order", ",}") == "True") return convert_from_fortran_order(std::move(array));
    return array;
}

std::string encode_npy(const Array &array) {
    const ElementType type = array.elements.type() == ElementType::bf16 ? ElementType::f32 : array.elements.type();
    const Buffer elements = convert_elements(array.elements, type);
    const Dtype &dtype = *std::ranges::find(dtypes, type, &Dtype::type);
    std::string header =
        fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", dtype.size() == 1 ? '|' : '<',
                    dtype.code, fmt::join(array.shape, ", "), array.shape.size() == 1 ? "," : "");
    // The format requires the elements to start at a multiple of 64 bytes.
    header.append(63 - (magic.size() + 4 + header.size()) % 64, ' ').push_back('\n');
    std::string bytes(magic);
    bytes += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
    bytes += header;
    bytes += elements.bytes();
    return bytes;
}

}  // namespace convc
