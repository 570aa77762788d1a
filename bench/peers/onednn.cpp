// A C interface to oneDNN convolutions, which onednn.py loads and times through ctypes.
#include <dnnl.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

using dnnl::algorithm;
using dnnl::memory;
using tag = memory::format_tag;

/// The convolution to create. The field order must match the Request class in onednn.py.
struct Request {
    int64_t n, h, w, c, k, groups, out_h, out_w, kernel_h, kernel_w, stride_h, stride_w, dilation_h, dilation_w;
    int64_t top, left, bottom, right, transposed;
    const char *input_type, *weight_type, *output_type, *activation;
    const char *residual;        // The value of the layer key `residual`.
    const char *layout;          // The layout of x and y. With nchw, every run includes the input and output reorders.
    const char *compute_layout;  // The layout that the primitive computes in.
    void *x, *weights, *bias, *scale, *y;
    void *residual_data;  // May alias y.
};

namespace {

using Arguments = std::unordered_map<int, memory>;

memory::desc make_memory_desc(const memory::dims &dims, const std::string &type, tag layout) {
    using enum memory::data_type;
    const std::map<std::string, memory::data_type> types{{"f32", f32}, {"bf16", bf16}, {"u8", u8}, {"i8", s8}};
    return {dims, types.at(type), layout};
}

tag parse_layout(const std::string &name) {
    const std::map<std::string, tag> layouts{
        {"any", tag::any}, {"nhwc", tag::nhwc}, {"nchw", tag::nchw}, {"8c", tag::nChw8c}, {"16c", tag::nChw16c}};
    return layouts.at(name);
}

void append_activation(dnnl::post_ops &epilogue, const std::string &name) {
    struct Eltwise {
        algorithm kind;
        float alpha = 0, beta = 0;
    };
    const std::map<std::string, Eltwise> functions{
        {"relu", {algorithm::eltwise_relu}},        {"relu6", {algorithm::eltwise_clip, 0, 6}},
        {"sigmoid", {algorithm::eltwise_logistic}}, {"tanh", {algorithm::eltwise_tanh}},
        {"silu", {algorithm::eltwise_swish, 1}},    {"hardswish", {algorithm::eltwise_hardswish, 1.0F / 6, 0.5F}},
        {"gelu", {algorithm::eltwise_gelu_erf}}};
    if (name == "none") return;
    const Eltwise &function = functions.at(name);
    epilogue.append_eltwise(function.kind, function.alpha, function.beta);
}

class Convolution {
public:
    explicit Convolution(const Request &r)
        : input_(wrap_array({r.n, r.c, r.h, r.w}, r.input_type, parse_layout(r.layout), r.x)),
          output_(wrap_array({r.n, r.k, r.out_h, r.out_w}, r.output_type, parse_layout(r.layout), r.y)),
          weights_(r.groups > 1 ? wrap_array({r.groups, r.k / r.groups, r.c / r.groups, r.kernel_h, r.kernel_w},
                                             r.weight_type, tag::goihw, r.weights)
                                : wrap_array({r.k, r.c, r.kernel_h, r.kernel_w}, r.weight_type, tag::oihw, r.weights)) {
        arguments_[DNNL_ARG_BIAS] = wrap_array({r.k}, "f32", tag::a, r.bias);
        const dnnl::primitive_desc descriptor = make_primitive_desc(r);
        implementation_ = descriptor.impl_info_str();
        const memory source = arguments_[DNNL_ARG_SRC] = convert_layout(input_, descriptor.src_desc(0));
        const memory result = arguments_[DNNL_ARG_DST] = convert_layout(output_, descriptor.dst_desc(0));
        arguments_[DNNL_ARG_WEIGHTS] = convert_layout(weights_, descriptor.weights_desc(0));
        const bool timed_reorders = parse_layout(r.layout) == tag::nchw;
        if (timed_reorders) append_reorder(input_, source);
        steps_.emplace_back(dnnl::primitive(descriptor), arguments_);
        if (timed_reorders) append_reorder(result, output_);
    }

    bool is_reference_implementation() const { return implementation_.contains("ref"); }

    void run(int repeat_count) {
        for (int i = 0; i < repeat_count; ++i)
            for (const auto &[primitive, arguments] : steps_) primitive.execute(stream_, arguments);
        stream_.wait();
    }

    void read_output() { copy(arguments_.at(DNNL_ARG_DST), output_); }

private:
    memory wrap_array(const memory::dims &dims, const std::string &type, tag layout, void *data) const {
        return {make_memory_desc(dims, type, layout), engine_, data};
    }

    void copy(memory from, memory to) {
        if (from != to) dnnl::reorder(from, to).execute(stream_, from, to);
        stream_.wait();
    }

    memory convert_layout(const memory &from, const memory::desc &required_desc) {
        memory to = from.get_desc() == required_desc ? from : memory(required_desc, engine_);
        copy(from, to);
        return to;
    }

    void append_reorder(const memory &from, const memory &to) {
        if (from != to)
            steps_.emplace_back(dnnl::reorder(from, to), Arguments{{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
    }

    void append_residual(dnnl::post_ops &epilogue, const Request &r) {
        if (r.residual_data == r.y) {
            epilogue.append_sum();
            return;
        }
        const memory::dims dims = output_.get_desc().get_dims();
        const tag layout = parse_layout(r.compute_layout) == tag::any ? tag::nhwc : parse_layout(r.compute_layout);
        const memory::desc residual_desc = make_memory_desc(dims, r.output_type, layout);
        arguments_[DNNL_ARG_ATTR_MULTIPLE_POST_OP(epilogue.len()) | DNNL_ARG_SRC_1] =
            convert_layout(wrap_array(dims, r.output_type, parse_layout(r.layout), r.residual_data), residual_desc);
        epilogue.append_binary(algorithm::binary_add, residual_desc);
    }

    dnnl::primitive_attr make_attributes(const Request &r) {
        dnnl::post_ops epilogue;
        const std::string residual = r.residual;
        if (residual == "true") append_residual(epilogue, r);
        append_activation(epilogue, r.activation);
        if (residual == "after") append_residual(epilogue, r);
        dnnl::primitive_attr attributes;
        attributes.set_post_ops(epilogue);
        if (std::string(r.weight_type) == "i8") {
            attributes.set_scales_mask(DNNL_ARG_WEIGHTS, r.groups > 1 ? 0b11 : 0b1);  // Per output channel.
            arguments_[DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS] = wrap_array({r.k}, "f32", tag::a, r.scale);
        }
        return attributes;
    }

    dnnl::primitive_desc make_primitive_desc(const Request &r) {
        const memory::desc x =
            make_memory_desc(input_.get_desc().get_dims(), r.input_type, parse_layout(r.compute_layout));
        const memory::desc y =
            make_memory_desc(output_.get_desc().get_dims(), r.output_type, parse_layout(r.compute_layout));
        const memory::desc w = make_memory_desc(weights_.get_desc().get_dims(), r.weight_type, tag::any);
        const memory::desc b = make_memory_desc({r.k}, "f32", tag::a);
        const memory::dims stride{r.stride_h, r.stride_w}, dilation{r.dilation_h - 1, r.dilation_w - 1};
        const memory::dims pad_begin{r.top, r.left}, pad_end{r.bottom, r.right};
        const auto inference = dnnl::prop_kind::forward_inference;
        if (r.transposed != 0) {
            return dnnl::deconvolution_forward::primitive_desc(engine_, inference, algorithm::deconvolution_direct, x,
                                                               w, b, y, stride, dilation, pad_begin, pad_end,
                                                               make_attributes(r));
        }
        return dnnl::convolution_forward::primitive_desc(engine_, inference, algorithm::convolution_auto, x, w, b, y,
                                                         stride, dilation, pad_begin, pad_end, make_attributes(r));
    }

    dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
    dnnl::stream stream_{engine_};
    memory input_, output_, weights_;  // The caller's arrays.
    Arguments arguments_;
    std::vector<std::pair<dnnl::primitive, Arguments>> steps_;
    std::string implementation_;
};

}  // namespace

/// Returns null if oneDNN does not implement `request`, or has only its reference implementation for a forced layout.
extern "C" void *onednn_create(const Request *request) {
    try {
        auto conv = std::make_unique<Convolution>(*request);
        return conv->is_reference_implementation() && parse_layout(request->compute_layout) != tag::any
                   ? nullptr
                   : conv.release();
    } catch (const dnnl::error &error) {
        if (error.status != dnnl_unimplemented) throw;
        return nullptr;
    }
}

extern "C" void onednn_run(void *conv, int repeat_count) { static_cast<Convolution *>(conv)->run(repeat_count); }

/// Copies the output into Request::y, reordering it if necessary.
extern "C" void onednn_read(void *conv) { static_cast<Convolution *>(conv)->read_output(); }

extern "C" void onednn_destroy(void *conv) { delete static_cast<Convolution *>(conv); }
