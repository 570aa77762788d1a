// convc._core: the native bindings for compiling, packing and running. The Python package converts arguments to
// contiguous arrays of the layer's types. This file checks their sizes; the planner and the runtime check the rest.
#include <pthread.h>

#include <map>
#include <memory>
#include <mutex>
#include <new>

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "codegen/compile.h"
#include "execution/executor.h"
#include "io/layer_inference.h"
#include "io/npy.h"
#include "planner/planner.h"
#include "spec/layer_text.h"
#include "support/error.h"

namespace nb = nanobind;

namespace convc {
namespace {

/// Serialises JIT compilation. A fork waits for it, because the child would otherwise inherit this mutex and Halide's
/// own in the locked state. The holder must not need the GIL, which the forking thread holds.
std::mutex &get_compile_mutex() {
    static std::mutex mutex;
    return mutex;
}

void register_fork_handlers() {
    const auto unlock = [] { get_compile_mutex().unlock(); };
    if (pthread_atfork([] { get_compile_mutex().lock(); }, unlock, unlock) != 0) throw std::bad_alloc();
}

/// The contiguous memory of a Python object. Requesting no format string is faster, and also works for bfloat16.
class BufferView {
public:
    explicit BufferView(nb::handle object, int flags = PyBUF_SIMPLE) {
        if (!object.is_none() && PyObject_GetBuffer(object.ptr(), &buffer_, flags) != 0) throw nb::python_error();
    }
    BufferView(const BufferView &) = delete;
    BufferView &operator=(const BufferView &) = delete;
    ~BufferView() { PyBuffer_Release(&buffer_); }

    void *data() const { return buffer_.len == 0 ? nullptr : buffer_.buf; }
    void *get_checked_data(int64_t bytes, std::string_view name) const {
        if (buffer_.len != bytes)
            throw_input_error("{} has {} bytes, but the layer takes {}", name, buffer_.len, bytes);
        return data();
    }

private:
    Py_buffer buffer_{};
};

/// Layers with the same thread count share a pool, which lives until the process exits. The GIL guards the map.
const convc_pool *get_shared_pool(int threads) {
    static std::map<int, convc_pool *> pools;
    if (threads > 1 && pools[threads] == nullptr) pools[threads] = convc_pool_create(threads);
    return threads > 1 ? pools[threads] : nullptr;
}

/// The sizes derived from an input shape.
struct Sizes {
    DynamicSizes dynamic_sizes;
    nb::tuple output_shape;
    int64_t input_bytes, output_bytes;
};

struct CompiledKernel : LoadedKernel {
    explicit CompiledKernel(const PlannedKernel &planned)
        : LoadedKernel(planned.problem, jit_compile(planned.problem, planned.plan)), planned(planned) {}

    PlannedKernel planned;
};

struct PackedLayer {
    void run(const Sizes &sizes, nb::handle input, nb::handle residual, nb::handle output) const {
        const bool needs_residual = compiled->planned.problem.layer.has_residual();
        if (needs_residual && residual.is_none()) throw_input_error("the layer adds a residual, but none was given");
        if (!needs_residual && !residual.is_none())
            throw_input_error("a residual needs residual=true or residual=after");
        const BufferView input_view(input), residual_view(residual), output_view(output, PyBUF_WRITABLE);
        const nb::gil_scoped_release released;
        thread_local std::vector<std::byte> workspace;
        workspace.resize(std::max<size_t>(workspace.size(), get_workspace_bytes(compiled->get_descriptor())));
        require_ok(run_layer(compiled->get_descriptor(), input_view.get_checked_data(sizes.input_bytes, "the input"),
                             residual_view.get_checked_data(needs_residual ? sizes.output_bytes : 0, "the residual"),
                             weights.get(), output_view.get_checked_data(sizes.output_bytes, "the output"),
                             workspace.data(), &sizes.dynamic_sizes, pool));
    }

    std::shared_ptr<const CompiledKernel> compiled;
    std::shared_ptr<std::byte[]> weights;
    const convc_pool *pool;
};

class PythonKernel {
public:
    PythonKernel(std::string_view layer_text, int threads, const std::vector<std::string> &record_files,
                 const std::string &plan, bool cold_weights) {
        if (threads < 1 || threads > max_threads)
            throw_input_error("threads is {}, but must be 1 to {}", threads, max_threads);
        Layer layer = parse_layer(layer_text);
        // Pitch keys are ignored, because the Python package passes contiguous arrays.
        layer.input_pitch = layer.residual_pitch = layer.output_pitch = {};
        const auto warn = [](const std::string &message) {
            if (PyErr_WarnEx(PyExc_UserWarning, message.c_str(), 2) != 0) throw nb::python_error();
        };
        const Planner planner({.threads = threads,
                               .cold_weights = cold_weights,
                               .record_files = {record_files.begin(), record_files.end()},
                               .plan = plan},
                              warn);
        const PlannedKernel planned = planner.select_plan(layer, planner.get_isas().back()).kernel;

        const nb::gil_scoped_release released;
        const std::scoped_lock lock(get_compile_mutex());
        compiled_ = std::make_shared<const CompiledKernel>(planned);
    }

    const Layer &get_layer() const { return compiled_->planned.problem.layer; }
    std::string format_plan() const { return to_string(compiled_->planned.plan); }

    Sizes compute_sizes(const Shape &input_shape) const {
        const Layer static_layer =
            run_with_error_context("input", [&] { return bind_input_shape(get_layer(), input_shape); });
        const auto count_bytes = [&](Tensor tensor) {
            return compute_span(static_layer.layout, static_layer.extents(tensor), static_layer.strides(tensor)) *
                   get_element_bytes(static_layer.type(tensor));
        };
        const auto [a, b, c, d] = to_memory_order(static_layer.layout, static_layer.extents(Tensor::output)).of_axis;
        return {get_dynamic_sizes(static_layer), nb::make_tuple(a, b, c, d), count_bytes(Tensor::input),
                count_bytes(Tensor::output)};
    }

    PackedLayer pack(nb::handle weights, nb::handle bias, nb::handle scale) const {
        const Descriptor &descriptor = compiled_->get_descriptor();
        PackedLayer packed{compiled_, std::make_shared_for_overwrite<std::byte[]>(get_packed_bytes(descriptor)),
                           get_shared_pool(descriptor.threads)};
        const BufferView weights_view(weights), bias_view(bias), scale_view(scale);
        const int64_t per_filter_bytes = int64_t{4} * get_layer().filters;
        const nb::gil_scoped_release released;
        pack_or_throw(
            descriptor, weights_view.get_checked_data(descriptor.weight_count * descriptor.weight_bytes, "weights"),
            bias_view.get_checked_data(get_layer().bias ? per_filter_bytes : 0, "bias"),
            scale_view.data() ? scale_view.get_checked_data(per_filter_bytes, "scale") : nullptr, packed.weights.get());
        return packed;
    }

private:
    std::shared_ptr<const CompiledKernel> compiled_;
};

/// Takes the contents of .npy files, which are empty if absent. Returns the completed layer text and the arrays to
/// pack.
nb::tuple infer_layer(std::string_view layer_text, const nb::bytes &weights, const nb::bytes &bias,
                      const nb::bytes &scale) {
    const auto to_view = [](const nb::bytes &bytes) { return std::string_view(bytes.c_str(), bytes.size()); };
    const auto to_bytes = [](const Buffer &buffer) { return nb::bytes(buffer.data(), buffer.size_in_bytes()); };
    const Operands operands = load_parameters(layer_text, to_view(weights), to_view(bias), to_view(scale));
    return nb::make_tuple(to_string(operands.layer), to_bytes(operands.weights), to_bytes(operands.bias),
                          to_bytes(operands.scale));
}

void translate_input_error(const std::exception_ptr &thrown, void * /*payload*/) {
    try {
        std::rethrow_exception(thrown);
    } catch (const InputError &error) {
        PyErr_SetString(PyExc_ValueError, error.what());
    }
}

void define_module(nb::module_ &module) {
    nb::register_exception_translator(translate_input_error);
    module.attr("__version__") = CONVC_VERSION;
    module.def("infer_layer", infer_layer);
    module.def("get_alignment_offset", [](nb::handle array) {
        return -reinterpret_cast<uintptr_t>(BufferView(array).data()) % cache_line_bytes;
    });
    nb::class_<Sizes>(module, "Sizes")
        .def_ro("output_shape", &Sizes::output_shape)
        .def_ro("output_bytes", &Sizes::output_bytes);
    nb::class_<PackedLayer>(module, "PackedLayer")
        .def("run", &PackedLayer::run, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
    nb::class_<PythonKernel>(module, "Kernel")
        .def(nb::init<std::string_view, int, const std::vector<std::string> &, const std::string &, bool>())
        .def_prop_ro("plan", &PythonKernel::format_plan)
        .def_prop_ro("input_type", [](const PythonKernel &kernel) { return to_string(kernel.get_layer().input_type); })
        .def_prop_ro("output_type",
                     [](const PythonKernel &kernel) { return to_string(kernel.get_layer().output_type); })
        .def("compute_sizes", &PythonKernel::compute_sizes)
        .def("pack", &PythonKernel::pack);
}

}  // namespace
}  // namespace convc

NB_MODULE(_core, module) {
    convc::register_fork_handlers();
    convc::define_module(module);
}
