// The fitted constants of the cost model. The code that uses a constant declares it by name, and the files in
// planner/cost/data/ hold its value for each microarchitecture.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace convc {

/// An object at namespace scope, which registers its name.
class CostConstant {
public:
    explicit CostConstant(std::string_view name);
    size_t get_index() const { return index_; }

private:
    size_t index_;
};

/// The names of all constants, by index.
std::span<const std::string_view> get_cost_constant_names();

struct Calibration {
    std::vector<double> values;  // by index
    double operator[](const CostConstant &constant) const { return values[constant.get_index()]; }
};

}  // namespace convc
