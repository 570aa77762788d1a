// The names of each enumeration's values in a layer's text. A value's first name is the canonical one, which convc
// prints. Later ones are aliases from other frameworks.
#pragma once

#include <string_view>
#include <vector>

#include "spec/layer.h"

namespace convc {

template <typename Value>
struct Name {
    std::string_view text;
    Value value;
};

template <typename Value>
std::vector<Name<Value>> get_names();

template <>
inline std::vector<Name<bool>> get_names() {
    return {{"false", false}, {"true", true}, {"no", false}, {"yes", true}, {"0", false}, {"1", true}};
}

template <>
inline std::vector<Name<Padding>> get_names() {
    using enum Padding;
    return {{"valid", explicit_pads}, {"same", same}, {"same_lower", same_lower}, {"same_upper", same}};
}

template <>
inline std::vector<Name<Border>> get_names() {
    using enum Border;
    return {{"zero", zero},         {"reflect", reflect}, {"symmetric", symmetric}, {"replicate", replicate},
            {"circular", circular}, {"zeros", zero},      {"edge", replicate},      {"wrap", circular}};
}

template <>
inline std::vector<Name<Layout>> get_names() {
    using enum Layout;
    return {{"nhwc", nhwc}, {"nchw", nchw}, {"channels_last", nhwc}, {"channels_first", nchw}};
}

template <>
inline std::vector<Name<WeightOrder>> get_names() {
    using enum WeightOrder;
    return {{"hwio", hwio}, {"oihw", oihw}, {"ohwi", ohwi}};
}

template <>
inline std::vector<Name<Residual>> get_names() {
    using enum Residual;
    return {{"false", none}, {"true", before_activation}, {"after", after_activation}};
}

template <>
inline std::vector<Name<ElementType>> get_names() {
    using enum ElementType;
    return {{"f32", f32},   {"u8", u8},     {"i8", i8},       {"u16", u16},      {"i16", i16}, {"f16", f16},
            {"bf16", bf16}, {"i32", i32},   {"float32", f32}, {"uint8", u8},     {"int8", i8}, {"uint16", u16},
            {"int16", i16}, {"int32", i32}, {"float16", f16}, {"bfloat16", bf16}};
}

template <>
inline std::vector<Name<Accuracy>> get_names() {
    return {{"standard", Accuracy::standard}, {"direct", Accuracy::direct}};
}

template <>
inline std::vector<Name<Tensor>> get_names() {
    return {{"input", Tensor::input}, {"residual", Tensor::residual}, {"output", Tensor::output}};
}

template <>
inline std::vector<Name<Activation::Kind>> get_names() {
    using enum Activation::Kind;
    return {{"none", none},           {"relu", relu},       {"relu6", relu6}, {"leaky_relu", leaky_relu},
            {"clamp", clamp},         {"sigmoid", sigmoid}, {"tanh", tanh},   {"silu", silu},
            {"hardswish", hardswish}, {"gelu", gelu},       {"linear", none}, {"swish", silu},
            {"hard_swish", hardswish}};
}

template <typename Value>
std::string_view get_name(Value value) {
    for (const Name<Value> &name : get_names<Value>()) {
        if (name.value == value) return name.text;
    }
    return "?";
}

}  // namespace convc
