#include "planner/plan_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>
#include <vector>

#include "planner/algorithms.h"
#include "support/key_values.h"

namespace convc {
namespace {

constexpr int max_value = 1 << 24;

/// How the value of one key is formatted from a plan, and parsed into one.
struct Key {
    std::string_view name;
    std::function<std::string(const Plan &)> format;
    std::function<void(std::string_view, Plan &)> parse;
};

/// `get_field(plan, index)` is a reference to one of the key's `count` integers.
Key make_integer_key(std::string_view name, size_t count, const std::function<int &(Plan &, size_t)> &get_field) {
    const auto format = [=](Plan plan) {
        std::string text;
        for (size_t index = 0; index < count; ++index)
            text += fmt::format("{}{}", index == 0 ? "" : "x", get_field(plan, index));
        return text;
    };
    const auto parse = [=](std::string_view value, Plan &plan) {
        const std::vector<std::string_view> items = split_list(value);
        if (items.size() != count) throw_input_error("expected {} integer(s), but found {}", count, items.size());
        for (size_t index = 0; index < count; ++index) {
            const int item = get_field(plan, index) = read_integer<int>(items[index]);
            if (item < 1 || item > max_value) throw_input_error("{} is outside the range 1 to {}", item, max_value);
        }
    };
    return {name, format, parse};
}

Key make_integer_key(std::string_view name, const std::vector<int Plan::*> &fields) {
    return make_integer_key(name, fields.size(),
                            [fields](Plan &plan, size_t index) -> int & { return plan.*fields[index]; });
}

size_t parse_choice(std::string_view value, const std::vector<std::string_view> &names) {
    const auto name = std::ranges::find(names, value);
    if (name == names.end()) throw_input_error("unknown value; {}", suggest_nearest_name(value, names));
    return name - names.begin();
}

const std::vector<std::string_view> booleans{"false", "true"};

template <class Value>
Key make_choice_key(std::string_view name, Value Plan::*field, const std::vector<std::string_view> &names = booleans) {
    return {name, [=](const Plan &plan) { return std::string(names[static_cast<size_t>(plan.*field)]); },
            [=](std::string_view value, Plan &plan) { plan.*field = static_cast<Value>(parse_choice(value, names)); }};
}

/// In the order of printing.
std::vector<Key> get_variant_keys(const Algorithm &algorithm) {
    std::vector<Key> keys{make_choice_key("lanes", &Plan::vector_dim, {"filters", "groups", "pixels", "channels"})};
    size_t first = 0;
    for (const auto [key, value_count] : algorithm.parameter_keys) {
        keys.push_back(make_integer_key(key, value_count, [first](Plan &plan, size_t index) -> int & {
            return plan.parameters.at(first + index);
        }));
        first += value_count;
    }
    keys.push_back(make_integer_key("depth", {&Plan::reduction_split}));
    keys.push_back(make_integer_key("dot", {&Plan::dot}));
    return keys;
}

const std::vector<Key> &get_schedule_keys() {
    static const std::vector<Key> keys{
        make_integer_key("registers", {&Plan::register_rows, &Plan::register_columns, &Plan::register_filters}),
        make_integer_key("block", {&Plan::block_images, &Plan::block_rows, &Plan::block_columns}),
        make_integer_key("slice", {&Plan::slice}),
        make_integer_key("finish", {&Plan::epilogue_width}),
        make_choice_key("input", &Plan::skips_input_packing, {"staged", "in_place"}),
        make_choice_key("flat", &Plan::uses_im2col),
        make_choice_key("slide", &Plan::unrolls_window),
        make_choice_key("inner", &Plan::inner_loop, {"pixels", "filters"}),
        make_choice_key("outer", &Plan::slices_outermost, {"pixels", "filters"}),
        make_choice_key("prefetch", &Plan::prefetched_tensors, {"none", "input", "all"}),
        make_choice_key("stream", &Plan::prefetches_weights),
    };
    return keys;
}

std::string format_keys(const Plan &plan, const std::vector<Key> &keys) {
    std::string text;
    for (const Key &key : keys)
        if (const std::string value = key.format(plan); key.name == "lanes" || value != key.format(Plan{}))
            text += fmt::format(" {}={}", key.name, value);
    return text;
}

bool has_selector(const Algorithm &algorithm) { return algorithm.name != algorithm.keyword; }

const Algorithm &select_algorithm(std::string_view keyword, const std::vector<KeyValue> &pairs) {
    for (const Algorithm *algorithm : get_all_algorithms()) {
        const auto selects = [&](const KeyValue &pair) { return pair.key == algorithm->name && pair.value == "true"; };
        if (algorithm->keyword == keyword && has_selector(*algorithm) && std::ranges::any_of(pairs, selects))
            return *algorithm;
    }
    const Algorithm &algorithm = get_algorithm_by_name(keyword);
    if (has_selector(algorithm))
        throw_input_error("write this algorithm as '{} {}=true'", algorithm.keyword, algorithm.name);
    return algorithm;
}

/// A key that selects an algorithm, or that belongs to another one, is valid only where it has no effect.
void check_foreign_key(const KeyValue &pair, const Algorithm &selected) {
    for (const Algorithm *algorithm : get_all_algorithms()) {
        bool is_set = has_selector(*algorithm) && pair.key == algorithm->name;
        const std::vector<Key> keys = get_variant_keys(*algorithm);
        if (is_set) {
            is_set = parse_choice(pair.value, booleans) != 0;
        } else if (const auto key = std::ranges::find(keys, pair.key, &Key::name); key != keys.end()) {
            Plan plan;
            key->parse(pair.value, plan);
            is_set = plan != Plan{};
        } else {
            continue;
        }
        if (is_set && algorithm != &selected)
            throw_input_error("{} has no {}; it belongs to {}", selected.name, pair.key, algorithm->keyword);
        return;
    }
    throw_input_error("unknown key");
}

}  // namespace

std::string format_variant(const Plan &plan) {
    const Algorithm &algorithm = get_algorithm_by_name(plan.algorithm);
    return fmt::format("{}{}{}", algorithm.keyword, format_keys(plan, get_variant_keys(algorithm)),
                       has_selector(algorithm) ? fmt::format(" {}=true", algorithm.name) : "");
}

std::string to_string(const Plan &plan) { return format_variant(plan) + format_keys(plan, get_schedule_keys()); }

Plan parse_plan(std::string_view text) {
    text = trim(text);
    const std::string_view keyword = text.substr(0, text.find_first_of(whitespace));
    if (keyword.empty() || keyword.contains('='))
        throw_input_error("a plan starts with its algorithm, as in the lines of `convc explain --plans`");
    const std::vector<KeyValue> pairs = split_key_values(text.substr(keyword.size()));
    const Algorithm &algorithm = select_algorithm(keyword, pairs);
    std::vector<Key> keys = get_variant_keys(algorithm);
    keys.append_range(get_schedule_keys());

    Plan plan{.algorithm = std::string(algorithm.name)};
    std::set<std::string_view> parsed_keys;
    for (const KeyValue &pair : pairs) {
        if (!parsed_keys.insert(pair.key).second)
            throw_input_error("the plan has the key {} twice", quote_for_message(pair.key));
        run_with_error_context("the plan's " + quote_for_message(pair.key + "=" + pair.value), [&] {
            const auto key = std::ranges::find(keys, pair.key, &Key::name);
            key != keys.end() ? key->parse(pair.value, plan) : check_foreign_key(pair, algorithm);
        });
    }
    return plan;
}

}  // namespace convc
