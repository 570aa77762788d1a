#include "emit/wrapper_source.h"

#include <bit>
#include <set>

#include <fmt/format.h>

#include "emit/embedded_sources.h"
#include "support/text.h"

namespace convc {
namespace {

// Each formatter uses a structured binding, so that a new member is a compile error until it is formatted too.

std::string format_literal(const Axis &axis) {
    const auto &[input, kernel, stride, dilation, padding, before, after, output_padding] = axis;
    return fmt::format("{{{}, {}, {}, {}, convc::Padding({}), {}, {}, {}}}", input, kernel, stride, dilation,
                       static_cast<int>(padding), before, after, output_padding);
}

std::string format_literal(const TensorFormat &format) {
    const auto &[element_bytes, pitches] = format;
    return fmt::format("{{{}, {{{{{}}}}}}}", element_bytes, fmt::join(pitches.of_axis, ", "));
}

std::string format_literal(const LayerShape &shape) {
    const auto &[batch, rows, columns, channels, filters, transposed, layout, input, residual, output] = shape;
    return fmt::format("{{{}, {}, {}, {}, {}, {}, convc::Layout({}), {}, {}, {}}}", batch, format_literal(rows),
                       format_literal(columns), channels, filters, transposed, static_cast<int>(layout),
                       format_literal(input), format_literal(residual), format_literal(output));
}

std::string format_literal(const KernelInfo &shape) {
    const auto &[grid, packed_bytes, workspace_bytes] = shape;
    const auto &[images, rows, columns, slices, origin_offset_rows, origin_offset_columns, flattens_spatial_dims,
                 slices_outermost] = grid;
    return fmt::format("{{{{{}, {}, {}, {}, {}, {}, {}, {}}}, {}, {}}}", images, rows, columns, slices,
                       origin_offset_rows, origin_offset_columns, flattens_spatial_dims, slices_outermost, packed_bytes,
                       workspace_bytes);
}

std::string format_literal(const ReductionInfo &reduction) {
    const auto &[group_count, min_input, max_input, group_stride, filter_stride, channel_stride, row_stride,
                 column_stride] = reduction;
    return fmt::format("{{{}, {}, {}, {}, {}, {}, {}, {}}}", group_count, min_input, max_input, group_stride,
                       filter_stride, channel_stride, row_stride, column_stride);
}

std::string format_literal(const Descriptor &descriptor) {
    const auto &[shape, weight_count, weight_bytes, bias, scale, reduction, threads, kernel_count, kernels] =
        descriptor;
    return fmt::format("{{{}, {}, {}, {}, {}, {}, {}, {}, kernels}}", format_literal(shape), weight_count, weight_bytes,
                       bias, scale, format_literal(reduction), threads, kernel_count);
}

constexpr std::string_view wrapper_preamble = R"(#include <stddef.h>

#include "runtime/linkage.h"
#include "runtime/run.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

template <typename Function>
struct Pointee;
template <typename Function>
struct Pointee<Function *> {
    using Type = Function;
};
using PackFunction = Pointee<convc::PackWeights>::Type;
using ComputeFunction = Pointee<convc::ComputeBlock>::Type;
)";

// The public name is also exported for callers that do not use the header, such as dlsym and other languages.
constexpr std::string_view function_template = R"(
CONVC_EXPORTED {result}{fingerprinted_name}({parameters}) {{
    using namespace {symbol_prefix}_data;
    {body}
}}
CONVC_WEAK_EXPORT {result}{public_name}({parameters}) {{ return {fingerprinted_name}({arguments}); }}
)";

std::string format_layer_source(const CompiledLayer &layer) {
    std::string text = "\n", kernels, isa_names;
    for (size_t i = 0; i < layer.kernels.size(); ++i) {
        const auto &[isa, tag, kernel] = layer.kernels[i];
        const std::string &symbol = layer.kernel_symbols[i];
        text += fmt::format("extern \"C\" PackFunction {0}_pack;\nextern \"C\" ComputeFunction {0}_compute;\n", symbol);
        kernels += fmt::format("    {{{0}, {1}U, {{{2}, {3}_pack, {3}_compute}}}},\n", isa, tag,
                               format_literal(kernel.shape), symbol);
        isa_names += fmt::format("\"{}\", ", layer.source.kernels[i].problem.isa.name);
    }
    text += fmt::format("namespace {}_data {{\n"
                        "constexpr convc::IsaKernel kernels[] = {{\n{}}};\n"
                        "constexpr const char *isa_names[] = {{{}}};\n"
                        "constexpr convc::Descriptor layer = {};\n"
                        "}}\n",
                        layer.symbol_prefix, kernels, isa_names, format_literal(layer.get_descriptor()));
    for (const CFunction &function : layer.get_functions())
        text += fmt::format(function_template, fmt::arg("result", function.result),
                            fmt::arg("symbol_prefix", layer.symbol_prefix),
                            fmt::arg("fingerprinted_name", layer.get_fingerprinted_name(function.suffix)),
                            fmt::arg("public_name", layer.get_public_name(function.suffix)),
                            fmt::arg("parameters", function.format_parameters(true)),
                            fmt::arg("arguments", function.format_parameters(false)), fmt::arg("body", function.body));
    return text;
}

void append_with_includes(std::string_view source, std::set<std::string_view> &included, std::string &text) {
    for (const std::string_view line : split_lines(source)) {
        if (line.starts_with("#include \"")) {
            const std::string_view path = split(line, '"')[1];
            if (included.insert(path).second) append_with_includes(get_embedded_source(path), included, text);
        } else if (line != "#pragma once") {
            text.append(line).push_back('\n');
        }
    }
}

}  // namespace

std::string make_wrapper_source(std::span<const CompiledLayer> layers) {
    std::string text(wrapper_preamble);
    for (const CompiledLayer &layer : layers) text += format_layer_source(layer);
    return text;
}

std::string format_layer_literal(const Layer &layer) {
    const auto &[batch, rows, columns, channels, filters, groups, transposed, border, layout, weight_order, bias,
                 residual, activation, input_type, output_type, weight_type, input_zero_point, output_zero_point,
                 input_pitch, residual_pitch, output_pitch, accuracy] = layer;
    const auto &[kind, slope, low, high] = activation;
    const auto format_enum = [](const char *type, auto value) {
        return fmt::format("convc::{}({})", type, static_cast<int>(value));
    };
    const auto format_float = [](float value) {
        return fmt::format("__builtin_bit_cast(float, {}U)", std::bit_cast<uint32_t>(value));
    };
    const auto format_list = [](const std::vector<int64_t> &values) {
        return fmt::format("{{{}}}", fmt::join(values, ", "));
    };
    return fmt::format("{{{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {{{}, {}, {}, {}}}, "
                       "{}, {}, {}, {}, {}, {}, {}, {}, {}}}",
                       batch, format_literal(rows), format_literal(columns), channels, filters, groups, transposed,
                       format_enum("Border", border), format_enum("Layout", layout),
                       format_enum("WeightOrder", weight_order), bias, format_enum("Residual", residual),
                       format_enum("Activation::Kind", kind), format_float(slope), format_float(low),
                       format_float(high), format_enum("ElementType", input_type),
                       format_enum("ElementType", output_type), format_enum("ElementType", weight_type),
                       input_zero_point, output_zero_point, format_list(input_pitch), format_list(residual_pitch),
                       format_list(output_pitch), format_enum("Accuracy", accuracy));
}

ArraysSource make_arrays_source(std::span<const CompiledLayer> layers, const std::string &file,
                                OperatingSystem system) {
    // {0} is the fingerprinted name, {1} the public name and {2} the size in bytes.
    std::string_view labels =
        ".section .rodata\n.balign 64\n.globl {0}\n.weak {1}\n.type {0}, %object\n.type {1}, %object\n"
        ".size {0}, {2}\n.size {1}, {2}\n{0}:\n{1}:\n";
    if (system == OperatingSystem::macos) labels = ".const\n.balign 64\n.globl _{0}\n_{0}:\n";
    if (system == OperatingSystem::windows) labels = ".section .rdata, \"dr\"\n.balign 64\n.globl {0}\n{0}:\n";

    ArraysSource source;
    size_t total_bytes = 0;
    for (const CompiledLayer &layer : layers)
        for (const CArray &array : layer.get_arrays()) total_bytes += array.bytes.size();
    source.bytes.reserve(total_bytes);
    for (const CompiledLayer &layer : layers) {
        for (const CArray &array : layer.get_arrays()) {
            source.text += fmt::format("\n__asm__(R\"(\n{}.incbin \"{}\", {}, {}\n.text\n)\");\n",
                                       fmt::format(fmt::runtime(labels), layer.get_fingerprinted_name(array.suffix),
                                                   layer.get_public_name(array.suffix), array.bytes.size()),
                                       file, source.bytes.size(), array.bytes.size());
            source.bytes += array.bytes;
        }
    }
    return source;
}

std::string amalgamate_sources(std::string_view source, const std::string &runtime_namespace) {
    std::string text = "// Generated by convc. Do not edit.\n#define convc " + runtime_namespace + "\n";
    std::set<std::string_view> included;
    append_with_includes(source, included, text);
    return text;
}

}  // namespace convc
