// Checks planned kernels against the reference. Each runs in a child process, so that a crash is reported as a failure
// of its own test case.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "emit/emitter.h"
#include "spec/check.h"
#include "tests/common/ill_conditioned.h"

namespace convc {

struct KernelTestRun {
    std::string label;  // describes the data
    Operands operands;
    double tolerance = error_bound;
    bool output_is_residual = false;  // the two must have equal pitches
    bool forbids_fallback = false;    // checked where the kernel runs natively
};

struct KernelTestCase {
    PlannedKernel kernel;
    std::vector<KernelTestRun> runs;
    std::string origin;  // how to reproduce the case
};

/// A problem for the ISA's generic CPU.
Problem make_problem(const Layer &layer, const Isa &isa, int threads = 1);

bool is_legal(const Problem &problem, const Plan &plan);

/// The ISAs that run on this machine, natively or under qemu.
std::vector<Isa> get_runnable_isas();

/// Small integers with a tolerance of 0 where they make the plan exact, and otherwise random values.
KernelTestRun make_tightest_tolerance_run(const Layer &fixed, const Plan &plan, uint32_t seed = 1);

/// Random values with a few NaNs and infinities in the input, if its type has them.
KernelTestRun make_non_finite_run(const Layer &fixed, uint32_t seed = 1);

KernelTestRun make_ill_conditioned_run(const Layer &fixed, const Distribution &input, const Distribution &weights,
                                       Rng &rng);

/// Adds a test failure, with a `convc verify` command, for each case that is wrong. Native kernels keep Halide's
/// assertions, and have a guard page beside every buffer. Cases that need qemu share programs.
void expect_matches_reference(std::span<const KernelTestCase> test_cases);

}  // namespace convc
