#include "emit/c_interface.h"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "emit/descriptor.h"
#include "spec/layer_text.h"
#include "support/text.h"

namespace convc {
namespace {

std::string get_c_type(ElementType type) {
    switch (type) {
    case ElementType::f32: return "float";
    case ElementType::u8: return "uint8_t";
    case ElementType::i8: return "int8_t";
    case ElementType::i16: return "int16_t";
    case ElementType::i32: return "int32_t";
    case ElementType::u16:
    case ElementType::f16:
    case ElementType::bf16: break;
    }
    return "uint16_t";
}

CParameter make_const_pointer_parameter(ElementType type, const char *name) {
    return {"const " + get_c_type(type) + " *", name};
}

std::vector<CParameter> make_size_parameters(const Layer &layer, const DynamicSizes &sizes = {}) {
    std::vector<CParameter> parameters;
    if (layer.batch == dynamic_size) parameters.push_back({"int ", "batch", "batch", sizes.batch});
    if (layer.rows.input == dynamic_size) parameters.push_back({"int ", "height", "height", sizes.height});
    if (layer.columns.input == dynamic_size) parameters.push_back({"int ", "width", "width", sizes.width});
    return parameters;
}

/// One parameter per dynamic size or pitch, in the order of the run function's signature.
std::vector<CParameter> make_dynamic_parameters(const Layer &layer, const DynamicSizes &sizes) {
    const auto axes =
        layer.layout == Layout::nhwc ? std::array{"image", "row", "pixel"} : std::array{"image", "channel", "row"};
    std::vector<CParameter> parameters = make_size_parameters(layer, sizes);
    for (const Tensor tensor : all_tensors) {
        const int tensor_index = static_cast<int>(tensor);
        for (size_t axis = 0; axis < axes.size(); ++axis)
            if (layer.pitches(tensor).of_axis[axis] == dynamic_size)
                parameters.push_back({"ptrdiff_t ", fmt::format("{}_{}_pitch", to_string(tensor), axes[axis]),
                                      fmt::format("pitches[{}][{}]", tensor_index, axis),
                                      sizes.pitches[tensor_index][axis]});
    }
    return parameters;
}

CFunction make_pack_function(const Layer &layer) {
    const bool has_scale = layer.is_quantized();
    std::vector<CParameter> parameters = {make_const_pointer_parameter(layer.weight_type, "weights"),
                                          make_const_pointer_parameter(layer.bias_type(), "bias")};
    if (has_scale) parameters.push_back(make_const_pointer_parameter(ElementType::f32, "scale"));
    parameters.push_back({"void *", "packed"});
    return {
        fmt::format("Packs the weights for this CPU. Call it once, before the run function.{}\n"
                    "   Afterwards the other arguments may be freed. packed must not be copied, moved or saved.",
                    layer.bias ? "" : " The layer has no bias: pass NULL."),
        "int ", "pack", parameters,
        fmt::format("return convc::pack_layer(layer, weights, bias, {}, packed);", has_scale ? "scale" : "nullptr")};
}

CFunction make_run_function(const Layer &layer, const DynamicSizes &values = {}) {
    const bool residual = layer.has_residual();
    std::vector<CParameter> parameters = {make_const_pointer_parameter(layer.input_type, "input")};
    if (residual) parameters.push_back(make_const_pointer_parameter(layer.type(Tensor::residual), "residual"));
    parameters.insert(
        parameters.end(),
        {{"const void *", "packed"}, {get_c_type(layer.output_type) + " *", "output"}, {"void *", "workspace"}});
    std::string sizes;
    for (const CParameter &parameter : make_dynamic_parameters(layer, values)) {
        parameters.push_back(parameter);
        sizes += fmt::format("sizes.{} = {};\n    ", parameter.field, parameter.name);
    }
    parameters.push_back({"const convc_pool *", "pool"});
    return {fmt::format("Computes the layer. Concurrent calls may share packed, but each needs its own workspace.\n"
                        "   If pool is NULL, only the calling thread is used.{}",
                        residual ? " output may equal residual." : ""),
            "int ", "run", parameters,
            fmt::format("{}return convc::run_layer(layer, input, {}, packed, output, workspace, {}, pool);",
                        sizes.empty() ? "" : "convc::DynamicSizes sizes = {};\n    " + sizes,
                        residual ? "residual" : "nullptr", sizes.empty() ? "nullptr" : "&sizes")};
}

CFunction make_output_size_function(const std::string &size, const char *axis) {
    return {fmt::format("The output's {0}, or 0 if the input's {0} is too small or too large.", size),
            "int ",
            "output_" + size,
            {{"int ", size}},
            fmt::format("return convc::compute_output_size(layer.shape, layer.shape.{}, {});", axis, size)};
}

}  // namespace

std::string CFunction::format_parameters(bool includes_types) const {
    std::vector<std::string> items(parameters.size());
    std::ranges::transform(parameters, items.begin(), [&](const CParameter &parameter) {
        return (includes_types ? parameter.type : "") + parameter.name;
    });
    return items.empty() && includes_types ? "void" : fmt::to_string(fmt::join(items, ", "));
}

Descriptor CompiledLayer::get_descriptor() const { return make_descriptor(source.get_problem(), kernels); }

std::vector<CFunction> CompiledLayer::get_functions() const {
    const Layer &layer = source.get_problem().layer;
    std::vector<CFunction> result = {make_pack_function(layer), make_run_function(layer)};
    if (layer.rows.input == dynamic_size) result.push_back(make_output_size_function("height", "rows"));
    if (layer.columns.input == dynamic_size) result.push_back(make_output_size_function("width", "columns"));
    if (const std::vector<CParameter> sizes = make_size_parameters(layer); !sizes.empty())
        result.push_back({"The workspace size in bytes for an input of these sizes.", "size_t ", "workspace_bytes",
                          sizes, "return convc::get_workspace_bytes(layer);"});
    result.push_back(
        {"The name of the instruction set selected for this CPU, or NULL if it supports none in the library.",
         "const char *",
         "level",
         {},
         "const convc::IsaKernel *selected = convc::select_kernel(layer);\n"
         "    return selected ? isa_names[selected - layer.kernels] : nullptr;"});
    return result;
}

std::vector<CArray> CompiledLayer::get_arrays() const {
    std::vector<CArray> result;
    const auto add_array = [&](ElementType type, const char *suffix, const std::string &bytes) {
        if (!bytes.empty()) result.push_back({get_c_type(type), suffix, bytes.size() / get_element_bytes(type), bytes});
    };
    add_array(source.get_problem().layer.weight_type, "weights", source.weights);
    add_array(source.get_problem().layer.bias_type(), "bias", source.bias);
    return result;
}

std::string make_untyped_wrappers(const std::string &symbol_prefix, const Layer &layer, const DynamicSizes &sizes) {
    const auto format_call = [&](const CFunction &function) {
        std::vector<std::string> arguments(function.parameters.size());
        std::ranges::transform(function.parameters, arguments.begin(), [](const CParameter &parameter) {
            return parameter.field.empty() ? fmt::format("({}){}", parameter.type, parameter.name)
                                           : std::to_string(parameter.value);
        });
        return fmt::format("return {}_{}({});", symbol_prefix, function.suffix, fmt::join(arguments, ", "));
    };
    return fmt::format(
        "static int {0}_pack_untyped(const void *weights, const void *bias, const void *scale, void *packed) {{\n"
        "    (void)scale;\n    {1}\n}}\n"
        "static int {0}_run_untyped(const void *input, const void *residual, const void *packed, void *output,\n"
        "                           void *workspace, const convc_pool *pool) {{\n"
        "    (void)residual;\n    {2}\n}}\n",
        symbol_prefix, format_call(make_pack_function(layer)), format_call(make_run_function(layer, sizes)));
}

std::string to_upper_case(std::string text) {
    for (char &character : text) character = static_cast<char>(std::toupper(static_cast<unsigned char>(character)));
    return text;
}

std::string get_library_macro_prefix(const LibraryOptions &options) {
    std::string name = replace_non_alphanumerics(options.name);
    if (options.prefix != name + "_") name = options.prefix + name;
    return to_upper_case(std::isdigit(static_cast<unsigned char>(name.front())) ? "lib" + name : name);
}

}  // namespace convc
