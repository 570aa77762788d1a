// Test helpers that plan layers, and link and run C programs against generated libraries.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "emit/emitter.h"
#include "spec/layer_text.h"

namespace convc {

using Strings = std::vector<std::string>;

/// Selects the default plan for each instruction set of `targets` that a library would contain.
LibraryLayer make_planned_layer(const std::string &name, const Layer &layer, const std::string &targets = "host",
                                int threads = 1);

std::vector<Plan> find_best_of_each_algorithm(const Problem &problem);

/// The next older instruction set of the same architecture, or null.
const Isa *get_previous_isa(const Isa &isa);

/// Whether `isa` generates the same code for the layer as the previous instruction set.
bool duplicates_previous_isa(const Isa &isa, const Layer &layer);

/// Values for qemu's -cpu option.
inline const std::string core_without_dot_products = "cortex-a53", core_with_dot_products = "neoverse-n1";

/// Replaces hyphens, which GoogleTest does not allow in names.
std::string make_test_name(std::string_view text);

/// The path of a file in tests/programs.
std::string get_test_program_path(const std::string &name);

/// Builds `main` in `directory` as strict C99, with the documented link flags.
void link_c_program(const std::filesystem::path &directory, const Strings &files,
                    std::string_view arch = get_host_cpu().arch);

/// Runs `main` and returns its output. If `emulated_cpu` is not empty, it runs under qemu.
std::string run_main(const std::filesystem::path &directory, std::string_view arch = get_host_cpu().arch,
                     const std::string &emulated_cpu = "");

}  // namespace convc
