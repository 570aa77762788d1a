#include "emit/emitter.h"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <map>

#include <fmt/format.h>

#include "emit/c_header.h"
#include "emit/descriptor.h"
#include "emit/toolchain.h"
#include "emit/wrapper_source.h"
#include "spec/layer_text.h"
#include "support/cache.h"
#include "support/error.h"
#include "support/files.h"
#include "support/generated_files.h"
#include "support/hash.h"
#include "support/install_files.h"
#include "support/parallel.h"
#include "support/process.h"
#include "support/text.h"

namespace convc {
namespace {

constexpr size_t max_name_bytes = 200;  // a file name, with prefix and suffix, is limited to 255 bytes

/// The C standard headers, and those that they include in common C libraries.
constexpr std::string_view system_headers =
    "alloca assert complex ctype endian errno features fenv float inttypes limits locale math pthread sched setjmp "
    "signal stdarg stdbool stddef stdint stdio stdlib string strings threads time unistd wchar wctype";

bool is_valid_name(std::string_view text, std::string_view punctuation) {
    return !text.empty() && text.size() <= max_name_bytes && std::ranges::all_of(text, [&](unsigned char character) {
        return (character < 128 && std::isalnum(character)) || punctuation.contains(static_cast<char>(character));
    });
}

bool is_c_identifier(std::string_view text) {
    return is_valid_name(text, "_") && !std::isdigit(static_cast<unsigned char>(text.front()));
}

/// Everything that a kernel's code depends on, except its symbol and the operating system.
std::string format_kernel_key(const PlannedKernel &kernel) {
    const auto &[layer, isa, cpu, threads, cold_weights] = kernel.problem;
    return fmt::format("{}|{} {} {}|{}", to_string(layer), isa.name, cpu.name, threads, to_string(kernel.plan));
}

/// Halide generates unique names from global counters. Compiling in a subprocess makes the object independent of
/// earlier and concurrent compilations.
KernelObject compile_in_subprocess(const PlannedKernel &kernel, const std::string &symbol, OperatingSystem system,
                                   Cache &cache) {
    const auto compile = [&] {
        const KernelObject object = compile_to_object(kernel.problem, kernel.plan, symbol, system);
        return std::string(reinterpret_cast<const char *>(&object.shape), sizeof object.shape) + object.bytes;
    };
    const std::string key = fmt::format("{} {} {}", symbol, static_cast<int>(system), format_kernel_key(kernel));
    const std::string serialized = cache.get(key, [&] { return run_in_child(compile); });
    KernelObject object{{}, serialized.substr(sizeof(KernelInfo))};
    std::memcpy(&object.shape, serialized.data(), sizeof(KernelInfo));
    return object;
}

/// Builds a library's files in a temporary directory.
class LibraryBuilder {
public:
    LibraryBuilder(std::span<const LibraryLayer> layers, const LibraryOptions &options,
                   const std::filesystem::path &directory)
        : layers(layers), options(options), directory(directory),
          toolchain(layers.front().get_problem().isa.arch, options, directory), cache(options.cache) {
        for (const LibraryLayer &layer : layers)
            for (const PlannedKernel &kernel : layer.kernels)
                kernels.try_emplace(get_kernel_symbol(kernel), DistinctKernel{&kernel, {}});
        std::string identity = amalgamate_sources(runtime_core_source, "");
        for (const auto &[symbol, kernel] : kernels) identity += symbol;
        runtime_namespace = "convc_" + compute_digest(identity);
    }

    /// Returns the names of the files, the header last.
    std::vector<std::string> build() {
        compile_kernels_and_runtime();
        std::vector<CompiledLayer> compiled;
        compiled.reserve(layers.size());
        for (const LibraryLayer &layer : layers) compiled.push_back(collect_layer_kernels(layer));
        add_wrappers(compiled);

        toolchain.archive(objects, files.emplace_back("lib" + options.name + ".a"));
        if (options.shared) toolchain.link_shared(objects, files.emplace_back("lib" + options.name + ".so"));
        add_file(options.name + ".h", make_c_header(compiled, options, !toolchain.can_compile()));
        return files;
    }

private:
    struct DistinctKernel {
        const PlannedKernel *planned;
        KernelObject object;
    };

    /// Equal layers of one library get the same symbol, and so share their code.
    std::string get_kernel_symbol(const PlannedKernel &kernel) const {
        return "convc_kernel_" +
               compute_digest(fmt::format("{} {}|{}", options.name, options.prefix, format_kernel_key(kernel)));
    }

    std::string compile_source(const std::string &base_name, std::string_view source) {
        return toolchain.compile(base_name, amalgamate_sources(source, runtime_namespace), cache);
    }

    void compile_kernels_and_runtime() {
        std::vector<std::function<void()>> jobs;
        // The runtime is the first job, so that a missing compiler is reported immediately.
        if (toolchain.can_compile()) {
            objects = {"runtime.o", "common.o"};
            jobs.emplace_back([this] {
                compile_source("runtime", runtime_core_source);
                compile_source("common", runtime_common_source);
            });
        }
        for (auto &entry : kernels) {
            objects.push_back(entry.first + ".o");
            jobs.emplace_back([this, &entry] {
                auto &[symbol, kernel] = entry;
                kernel.object = compile_in_subprocess(*kernel.planned, symbol, options.system, cache);
                write_file(directory / (symbol + ".o"), kernel.object.bytes);
            });
        }
        run_in_parallel(jobs);
    }

    CompiledLayer collect_layer_kernels(const LibraryLayer &layer) const {
        CompiledLayer compiled{layer, options.prefix + layer.name, {}, {}, {}};
        std::string identity = runtime_namespace + compute_digest(layer.weights) + compute_digest(layer.bias);
        for (const PlannedKernel &planned : layer.kernels) {
            const std::string &symbol = compiled.kernel_symbols.emplace_back(get_kernel_symbol(planned));
            const KernelObject &object = kernels.at(symbol).object;
            const std::string code = symbol + compute_digest(object.bytes);
            compiled.kernels.push_back({get_runtime_isa_index(planned.problem.isa),
                                        compute_hash(layer.name + code),
                                        {object.shape, nullptr, nullptr}});
            identity += code;
        }
        compiled.fingerprint = compute_digest(identity).substr(0, 12);
        return compiled;
    }

    void add_wrappers(std::span<const CompiledLayer> compiled) {
        const std::string wrappers = make_wrapper_source(compiled), arrays_file = options.name + "_arrays.bin";
        const ArraysSource arrays = make_arrays_source(compiled, arrays_file, options.system);
        if (!toolchain.can_compile()) {
            if (!arrays.bytes.empty()) add_file(arrays_file, arrays.bytes);
            add_file(options.name + "_runtime.cpp",
                     amalgamate_sources(
                         fmt::format("{}{}{}{}", runtime_core_source, runtime_common_source, wrappers, arrays.text),
                         runtime_namespace));
            return;
        }
        objects.push_back(compile_source("layers", wrappers));
        if (arrays.bytes.empty()) return;
        write_file(directory / arrays_file, arrays.bytes);
        // Not cached: the cache key would not cover the arrays, and assembling them is only a copy.
        objects.push_back(toolchain.compile("arrays", arrays.text));
    }

    void add_file(const std::string &name, std::string_view bytes) {
        write_file(directory / files.emplace_back(name), bytes);
    }

    std::span<const LibraryLayer> layers;
    const LibraryOptions &options;
    std::filesystem::path directory;
    Toolchain toolchain;
    Cache cache;
    std::map<std::string, DistinctKernel> kernels;  // by symbol
    std::string runtime_namespace;
    std::vector<std::string> objects, files;
};

}  // namespace

void require_usable_names(std::span<const std::string> layer_names, const LibraryOptions &options) {
    if (layer_names.empty()) throw_input_error("there is no layer to generate");
    constexpr std::string_view identifier_rule =
        "use at most 200 letters, digits and underscores, and do not start with a digit";
    if (!options.prefix.empty() && !is_c_identifier(options.prefix))
        throw_input_error("the prefix '{}' cannot start a C name: {}", options.prefix, identifier_rule);
    for (const std::string &name : layer_names)
        if (!is_valid_name(name, "_") || !is_c_identifier(options.prefix + name))
            throw_input_error("the layer name '{}' cannot be a C name: {}", name, identifier_rule);
    if (!is_valid_name(options.name, "_-.+") || options.name.starts_with('-') || options.name.starts_with('.'))
        throw_input_error(
            "'{}' cannot name a library: --library takes at most 200 letters, digits and _-.+, and no leading - or .",
            options.name);
    if (std::ranges::count(split(system_headers, ' '), options.name) > 0)
        throw_input_error("{}.h would shadow the system header of that name; choose another --library", options.name);

    // No function or macro suffix is a suffix of another, so generated names collide only if their prefixes do.
    std::map<std::string, std::string> macro_owners = {
        {get_library_macro_prefix(options) + "_MAX", "the library itself"}};
    for (const std::string &name : layer_names) {
        const auto [previous, is_new] =
            macro_owners.try_emplace(to_upper_case(options.prefix + name), "the layer '" + name + "'");
        if (!is_new)
            throw_input_error("the layer '{}' and {} would both define {}_WORKSPACE_BYTES", name, previous->second,
                              previous->first);
    }
}

std::vector<std::filesystem::path> emit_library(std::span<const LibraryLayer> layers, const LibraryOptions &options) {
    std::vector<std::string> names(layers.size());
    std::ranges::transform(layers, names.begin(), &LibraryLayer::name);
    require_usable_names(names, options);
    require_writable_directory(options.directory);
    const std::vector<std::string> previous_names = find_generated_library_files(options.directory, options.name);
    require_replaceable_files(options.directory, {options.name + ".h"}, previous_names);  // before the slow part
    const TemporaryDirectory build_directory;
    return install_files_atomically(build_directory.path(),
                                    LibraryBuilder(layers, options, build_directory.path()).build(), options.directory,
                                    previous_names);
}

}  // namespace convc
