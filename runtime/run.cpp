#include "runtime/run.h"

#include "runtime/fp_environment.h"
#include "runtime/isa_detection.h"
#include "runtime/weight_checks.h"

namespace convc {
namespace {

/// Precedes the kernel's packed weights.
struct alignas(cache_line_bytes) PackedHeader {
    uint64_t tag;
    const PackedHeader *address;  // detects a copied buffer, which may be misaligned or packed for another CPU
    bool is_static_shape;         // if true, `call` holds the precomputed shape of every call
    CallShape call;
};

PackedHeader *get_header(const void *packed) { return reinterpret_cast<PackedHeader *>(align_to_cache_line(packed)); }

int64_t get_packed_bytes(const KernelInfo &info) {
    return cache_line_bytes - 1 + static_cast<int64_t>(sizeof(PackedHeader)) + info.packed_bytes;
}

/// Whether the output, or the part of the workspace in use, overlaps another buffer.
bool buffers_overlap(const CallShape &call, const BlockArguments &arguments, int64_t packed_size, const void *workspace,
                     int64_t workspace_size) {
    const auto overlaps_tensor = [](const void *buffer, int64_t bytes, const void *tensor,
                                    const StridedRegion &region) {
        return ranges_overlap(buffer, bytes, tensor, region.get_byte_extent());
    };
    if (arguments.residual) {
        if (regions_overlap(arguments.output, call.output, arguments.residual, call.residual) &&
            !is_same_region(arguments.output, call.output, arguments.residual, call.residual))
            return true;
        if (overlaps_tensor(workspace, workspace_size, arguments.residual, call.residual)) return true;
    }
    return regions_overlap(arguments.output, call.output, arguments.input, call.input) ||
           overlaps_tensor(arguments.packed, packed_size, arguments.output, call.output) ||
           overlaps_tensor(workspace, workspace_size, arguments.input, call.input) ||
           overlaps_tensor(workspace, workspace_size, arguments.output, call.output) ||
           ranges_overlap(workspace, workspace_size, arguments.packed, packed_size);
}

}  // namespace

int64_t get_packed_bytes(const Descriptor &layer) {
    int64_t max_bytes = 0;
    for (int i = 0; i < layer.kernel_count; ++i)
        if (const int64_t bytes = get_packed_bytes(layer.kernels[i].kernel.shape); bytes > max_bytes) max_bytes = bytes;
    return max_bytes;
}

int64_t get_workspace_bytes(const Descriptor &layer) {
    int64_t max_bytes = 0;
    for (int i = 0; i < layer.kernel_count; ++i)
        if (const int64_t bytes = get_workspace_bytes(layer.kernels[i].kernel.shape, layer.threads); bytes > max_bytes)
            max_bytes = bytes;
    return max_bytes;
}

const IsaKernel *select_kernel(const Descriptor &layer) {
    for (int i = layer.kernel_count - 1; i >= 0; --i)
        if (cpu_supports_isa(layer.kernels[i].isa)) return &layer.kernels[i];
    return nullptr;
}

int pack_layer(const Descriptor &layer, const void *weights, const void *bias, const void *scale, void *packed) {
    if (!weights || !packed || (layer.bias && !bias) || (layer.scale && !scale)) return CONVC_NULL_POINTER;
    const IsaKernel *selected = select_kernel(layer);
    if (!selected) return CONVC_UNSUPPORTED_CPU;

    const int64_t size = get_packed_bytes(selected->kernel.shape), per_filter_bytes = int64_t{4} * layer.shape.filters;
    if (ranges_overlap(packed, size, weights, layer.weight_count * layer.weight_bytes) ||
        (layer.bias && ranges_overlap(packed, size, bias, per_filter_bytes)) ||
        (layer.scale && ranges_overlap(packed, size, scale, per_filter_bytes)))
        return CONVC_OVERLAP;

    // Invalidate the buffer first, so that it does not keep its previous weights after a failure.
    PackedHeader *header = get_header(packed);
    header->address = nullptr;
    if (!are_parameters_finite(layer, weights, bias, scale) || find_sum_overflow(layer, weights, bias).filter >= 0)
        return CONVC_BAD_WEIGHTS;

    header->is_static_shape = is_static_shape(layer.shape);
    if (header->is_static_shape && !resolve_call_shape(layer.shape, {}, selected->kernel.shape.grid, header->call))
        return CONVC_BAD_SIZE;
    const ScopedFpEnvironment fp_environment;
    selected->kernel.pack(weights, bias, scale, header + 1);
    header->tag = selected->tag;
    header->address = header;
    return CONVC_OK;
}

int run_layer(const Descriptor &layer, const void *input, const void *residual, const void *packed, void *output,
              void *workspace, const DynamicSizes *sizes, const convc_pool *pool) {
    const IsaKernel *selected = select_kernel(layer);
    if (!selected) return CONVC_UNSUPPORTED_CPU;
    const Kernel &kernel = selected->kernel;
    // An empty tensor often has a null pointer, so this precedes the pointer checks.
    if (layer.shape.batch == dynamic_size && sizes && sizes->batch == 0) return CONVC_OK;

    const bool has_residual = layer.shape.residual.element_bytes != 0;
    if (!input || !packed || !output || !workspace || (has_residual && !residual) || (pool && !pool->parallel_for))
        return CONVC_NULL_POINTER;
    const PackedHeader *header = get_header(packed);
    if (header->tag != selected->tag || header->address != header) return CONVC_BAD_PACKED;

    CallShape dynamic_call;
    if (!header->is_static_shape &&
        !(sizes && resolve_call_shape(layer.shape, *sizes, kernel.shape.grid, dynamic_call)))
        return CONVC_BAD_SIZE;
    const CallShape &call = header->is_static_shape ? header->call : dynamic_call;

    const int pool_thread_count = pool && pool->threads > 1 ? pool->threads : 1;
    const int worker_count = pool_thread_count < layer.threads ? pool_thread_count : layer.threads;
    const BlockArguments arguments{input, has_residual ? residual : nullptr, header + 1, output, call.sizes};
    if (buffers_overlap(call, arguments, kernel.shape.packed_bytes, workspace,
                        get_workspace_bytes(kernel.shape, worker_count)))
        return CONVC_OVERLAP;
    run_tiles(kernel, call.loops, arguments, workspace, pool, worker_count);
    return CONVC_OK;
}

}  // namespace convc
