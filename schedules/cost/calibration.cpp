#include "schedules/cost/calibration.h"

namespace convc {
namespace {

std::vector<std::string_view> &get_registry() {
    static std::vector<std::string_view> names;
    return names;
}

}  // namespace

CostConstant::CostConstant(std::string_view name) : index_(get_registry().size()) { get_registry().push_back(name); }

std::span<const std::string_view> get_cost_constant_names() { return get_registry(); }

}  // namespace convc
