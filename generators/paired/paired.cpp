#include "generators/paired/paired.h"

#include "generators/common/conversions.h"

namespace convc {
namespace {

using namespace vars;
using Halide::Expr;
using Halide::Func;
using Halide::RDom;

/// The minimum of sum |a_c| |b_c| per channel, for a scaled pixel and filter, that keeps the error under half the
/// bound.
constexpr float min_overlap = 0.05F;

int get_step_count(int channel_count) { return ceil_div(channel_count, paired_role_count); }

/// The factor 1 or -1 of a0 and b0 in a step.
Expr get_sign(const Expr &step) {
    const Expr eighths = Halide::cast<uint32_t>(step) * Expr(0x60000000U);
    return Halide::reinterpret<float>((eighths & Expr(0x80000000U)) | Expr(0x3f800000U));
}

/// The exponent of the power of two that is nearest to the root of `mean_square`.
Expr get_root_exponent(const Expr &mean_square) {
    return (((Halide::reinterpret<int>(mean_square) >> 23) & 0xff) - 126) >> 1;
}

}  // namespace

PairedWeights define_paired_weights(const Func &weights, int channel_count) {
    const int step_count = get_step_count(channel_count);
    const auto b = [&](const Expr &step, const Expr &role) {
        return Halide::cast<double>(weights(role * step_count + step, k, 0, 0, 0) *
                                    select(role == 0, get_sign(step), 1.0F));
    };
    const RDom r(0, step_count, "step");
    Func moments("filter_moments"), scaled("scaled_weights"), values("filter_values");
    moments(k) += Halide::Tuple(b(r, 0) * b(r, 0) + b(r, 1) * b(r, 1) + b(r, 2) * b(r, 2), b(r, 0) * b(r, 1));

    const Expr energy = moments(k)[0], is_zero = energy == 0;
    const Expr exponent = get_root_exponent(Halide::cast<float>(energy / channel_count));
    const Expr inverse = Halide::cast<double>(make_power_of_two(-exponent));
    scaled(k, c) = b(c / paired_role_count, c % paired_role_count) * inverse;
    // The exponent saturates for a very large filter, and the error then follows the filter's energy.
    const Expr scaled_energy = Halide::cast<float>(max(energy * inverse * inverse, channel_count));
    values(k, value_index) = mux(value_index, {select(is_zero, 0.0F, make_power_of_two(exponent)),
                                               Halide::cast<float>(moments(k)[1] * inverse * inverse),
                                               select(is_zero, 0.0F, min_overlap * scaled_energy)});
    return {moments, scaled, values};
}

PairedPixels define_paired_pixels(const Func &input, int channel_count, int vector_width) {
    Func lane_moments("lane_moments"), moments("pixel_moments"), scales("pixel_scales"), scaled("scaled_input");
    const RDom vector(0, ceil_div(get_step_count(channel_count), vector_width), "vector"),
        lanes(0, vector_width, "lanes");
    const Expr step = vector * vector_width + lane;
    const Expr a0 = input(step, 0, x, y, n), a1 = input(step, 1, x, y, n), a2 = input(step, 2, x, y, n);
    // If a vector holds whole periods, its signs are constant.
    const Expr sign = get_sign(vector_width % 8 == 0 ? Expr(lane) : step);
    lane_moments(lane, x, value_index, y, n) +=
        mux(value_index, {add_barrier(a0 * a0 + a1 * a1 + a2 * a2), a0 * a1 * sign});
    moments(x, value_index, y, n) += lane_moments(lanes, x, value_index, y, n);

    const Expr exponent = get_root_exponent(moments(x, 0, y, n) * (1.0F / static_cast<float>(channel_count)));
    const Expr inverse = make_power_of_two(-exponent);
    scales(x, value_index, y, n) =
        mux(value_index, {inverse, make_power_of_two(exponent), add_barrier(moments(x, 1, y, n) * inverse) * inverse});
    scaled(c, value_index, x, y, n) =
        add_barrier(input(c, value_index, x, y, n) * scales(x, 0, y, n)) * select(value_index == 0, get_sign(c), 1.0F);
    return {lane_moments, moments, scales, scaled};
}

PairedCheck define_paired_check(const PairedBlock &block, const PairedPixels &pixels, const Func &weights,
                                const Func &filter_values) {
    constexpr int index_mask = max_paired_pixels - 1, infinity_bits = 0x7f800000;
    Func largest("largest_pixel"), peak("peak");
    const RDom pixel({{0, block.column_count}, {0, block.row_count}}, "pixel");
    const Expr energy_bits = get_magnitude_bits(pixels.moments(pixel.x, 0, pixel.y, n)) & ~index_mask;
    largest(n) = 0;
    largest(n) = max(largest(n), energy_bits | (pixel.x + block.column_count * pixel.y));
    peak(n) = sqrt(Halide::reinterpret<float>(largest(n) | index_mask));
    const Expr index = clamp(largest(n) & index_mask, 0, block.column_count * block.row_count - 1);

    // Any subset of the channels gives a lower bound of the overlap, and a quarter nearly always suffices.
    PairedCheck check{largest,
                      peak,
                      {Func("partial_overlaps"), Func("overlaps")},
                      {Func("is_partial_sufficient"), Func("is_sufficient")}};
    const int step_count = get_step_count(block.channel_count);
    for (size_t round = 0; round < check.overlaps.size(); ++round) {
        Func &overlap = check.overlaps.at(round), &is_sufficient = check.is_sufficient.at(round);
        RDom step(0, round == 0 ? ceil_div(step_count, 4) : step_count, "checked_step");
        if (round > 0) step.where(!check.is_sufficient[0](n));
        Expr step_overlap = 0.0F;
        for (int role = 0; role < paired_role_count; ++role)
            step_overlap += abs(pixels.scaled(step, role, index % block.column_count, index / block.column_count, n) *
                                weights(paired_role_count * step + role, k));
        overlap(k, n) += add_barrier(step_overlap);

        const RDom filter(0, block.filter_count, "filter");
        is_sufficient(n) = largest(n) < infinity_bits;
        is_sufficient(n) = is_sufficient(n) && overlap(filter, n) >= filter_values(filter, int{paired_min_overlap});
    }
    return check;
}

PairedProducts define_paired_products(int channel_count, const PairedPixels &pixels, const Func &weights,
                                      const Func &filter_values, const Func &bias, const Expr &is_safe) {
    const auto input = [&](const Expr &step, const Expr &role) { return pixels.scaled(step, role, x, y, n); };
    const auto weight = [&](const Expr &step, const Expr &role) { return weights(paired_role_count * step + role, k); };
    const int step_count = get_step_count(channel_count);
    RDom paired({{0, 1}, {0, step_count}, {0, 1}, {0, 1}}, "step");
    paired.where(is_safe);
    RDom plain({{0, 1}, {0, step_count}, {0, paired_role_count}, {0, 1}}, "plain_step");
    plain.where(!is_safe);

    const std::vector<Halide::Var> element{p, k, g, x, y, n, b, a};
    Func products("accumulators"), corrections("pixel_corrections"), sums("sums");
    products(element) = 0.0F;
    products(element) =
        add_barrier(products(element) + input(paired.y, 2) * weight(paired.y, 2)) +
        add_barrier(input(paired.y, 0) + weight(paired.y, 1)) * add_barrier(input(paired.y, 1) + weight(paired.y, 0));
    products(element) += input(plain.y, plain.z) * weight(plain.y, plain.z);

    corrections(x, y, n) = select(is_safe, pixels.scales(x, 2, y, n), 0.0F);
    const Expr correction =
        corrections(x, y, n) + filter_values(k, int{paired_correction}) * Halide::cast<float>(is_safe);
    sums(element) = add_barrier(add_barrier(products(element) - add_barrier(correction)) * pixels.scales(x, 1, y, n)) *
                        filter_values(k, int{paired_scale}) +
                    bias(k, g);
    return {{products, {paired, plain}, pixels.scaled, sums}, corrections};
}

}  // namespace convc
