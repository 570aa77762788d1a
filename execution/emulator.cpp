// The buffers are passed as files to a generated C program, which maps them and calls a generated library.
#include "execution/emulator.h"

#include <algorithm>

#include <fmt/format.h>

#include "emit/c_interface.h"
#include "emit/toolchain.h"
#include "spec/layer_text.h"
#include "support/error.h"
#include "support/files.h"
#include "support/parallel.h"
#include "support/process.h"

namespace convc {
namespace {

// The program's argument is the index of a run. It prints the selected instruction set, or an error status.
constexpr std::string_view program_template = R"(#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "emulated.h"

{functions}
static const struct {{
    __typeof__(run0_pack_untyped) *pack;
    __typeof__(run0_run_untyped) *run;
    __typeof__(run0_level) *get_isa_name;
    size_t packed_bytes;
    int threads;
}} runs[] = {{{rows}}};

/* Writes to the mapping update the file. Returns NULL for an empty file. */
static void *map_file(int run_index, const char *buffer) {{
    char path[64];
    snprintf(path, sizeof path, "%d.%s", run_index, buffer);
    const int file = open(path, O_RDWR);
    const off_t size = lseek(file, 0, SEEK_END);
    void *bytes = size == 0 ? NULL : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (bytes == MAP_FAILED) perror(path), exit(1);
    return bytes;
}}

static void *allocate_poisoned(size_t size) {{ return memset(malloc(size), 0xff, size); }}

int main(int argc, char **argv) {{
    const int index = atoi(argv[argc - 1]);
    void *packed = allocate_poisoned(runs[index].packed_bytes);
    void *workspace = allocate_poisoned(EMULATED_MAX_WORKSPACE_BYTES);
    int status =
        runs[index].pack(map_file(index, "weights"), map_file(index, "bias"), map_file(index, "scale"), packed);
    if (status == CONVC_OK)
        status = runs[index].run(map_file(index, "input"), map_file(index, "residual"), packed,
                                 map_file(index, "output"), workspace, convc_pool_create(runs[index].threads));
    if (status != CONVC_OK) printf("status: %s", convc_status_text(status));
    else printf("isa: %s", runs[index].get_isa_name());
    return 0;
}}
)";

void build_program(std::span<const EmulatedRun> runs, const std::filesystem::path &directory) {
    std::vector<LibraryLayer> layers;
    std::string functions, rows;
    for (size_t run_index = 0; run_index < runs.size(); ++run_index) {
        layers.push_back({fmt::format("run{}", run_index), runs[run_index].layer.kernels});
        functions +=
            make_untyped_wrappers(layers.back().name, layers.back().get_problem().layer, runs[run_index].sizes);
        rows += fmt::format(
            "{{run{0}_pack_untyped, run{0}_run_untyped, run{0}_level, RUN{0}_PACKED_BYTES, RUN{0}_THREADS}},\n",
            run_index);
    }
    const LibraryOptions options{directory, "emulated"};
    emit_library(layers, options);
    write_file(directory / "main.c",
               fmt::format(program_template, fmt::arg("functions", functions), fmt::arg("rows", rows)));
    Toolchain(layers.front().get_problem().isa.arch, options, directory)
        .link_static_program({"-x", "c", "main.c", "-x", "none", "libemulated.a"}, "main");
}

/// Each run is a separate process, so that a crash can be attributed to its layer. Returns the instruction set's name.
std::string run_in_qemu(const EmulatedRun &run, size_t run_index, const std::filesystem::path &directory) {
    const auto get_path = [&](const char *buffer) { return directory / fmt::format("{}.{}", run_index, buffer); };
    const std::pair<const char *, std::span<const std::byte>> buffers[] = {
        {"weights", run.weights}, {"bias", run.bias},         {"scale", run.scale},
        {"input", run.input},     {"residual", run.residual}, {"output", run.output}};
    for (const auto &[name, bytes] : buffers)
        write_file(get_path(name), {reinterpret_cast<const char *>(bytes.data()), bytes.size()});

    const Problem &problem = run.layer.get_problem();
    std::string output_text;
    try {
        output_text = run_program(
            {"qemu-" + get_gnu_arch_name(problem.isa.arch), "-cpu", run.cpu, "main", std::to_string(run_index)},
            directory);
    } catch (const InputError &) {
        throw;
    } catch (const std::runtime_error &error) {
        throw std::runtime_error(fmt::format("{}: {}", to_string(problem.layer), error.what()));
    }
    constexpr std::string_view status_prefix = "status: ";
    if (const size_t position = output_text.find(status_prefix); position != std::string::npos)
        throw InputError(output_text.substr(position + status_prefix.size()));
    std::ranges::copy(read_file(get_path("output")), reinterpret_cast<char *>(run.output.data()));
    return output_text.substr(output_text.rfind(' ') + 1);
}

}  // namespace

std::vector<std::string> run_emulated(std::span<const EmulatedRun> runs) {
    if (runs.empty()) return {};
    const TemporaryDirectory directory;
    build_program(runs, directory.path());
    std::vector<std::string> isas(runs.size());
    std::vector<std::function<void()>> jobs(runs.size());
    for (size_t run_index = 0; run_index < runs.size(); ++run_index)
        jobs[run_index] = [&, run_index] {
            isas[run_index] = run_in_qemu(runs[run_index], run_index, directory.path());
        };
    run_in_parallel(jobs);
    return isas;
}

}  // namespace convc
