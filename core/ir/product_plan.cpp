#include "core/ir/product_plan.h"

#include "core/base/format.h"
#include "core/base/util.h"

namespace oj {
namespace {

using enum ProductPlan::Algorithm;

std::string algorithm_text(const ProductPlan& plan) {
  switch (plan.algorithm) {
    case Gemv: return "GEMV";
    case Window: return "direct window";
    case Gemm: return "GEMM";
    case Direct: return "direct convolution";
    case WeightOnly: return "GEMV or GEMM";
    case BlockwiseInteger: return "blockwise integer GEMM";
    default:
      return format("Winograd F({0}x{0}, 3x3){1}", plan.winograd_size,
                    plan.winograd_block > 0 ? format(" by {} tiles", plan.winograd_block) : "");
  }
}

std::string group_text(const ProductPlan& plan) {
  const WorkGroup& group = plan.group;
  if (plan.algorithm == Gemv) return format(", split-K {} ways", group.items / plan.panel_width);
  return format(", {}x{} tiles in a group{}{}{}", group.down, group.across,
                group.deep() > 1 ? format(", split-K {} ways", group.deep()) : "",
                group.is_staged ? ", operands in local memory" : "",
                group.is_emulated ? ", emulated" : "");
}

}  // namespace

uint64_t ProductPlan::hash() const {
  uint64_t hash = micro_kernel - micro_kernels().data();
  const auto add = [&](auto... fields) {
    ((hash = mix(hash, static_cast<uint64_t>(fields))), ...);
  };
  add(algorithm, left, right, sum, weight_bits, weight_block, winograd_size, winograd_block);
  add(tile.rows, tile.vectors, panel_width, block_tiles, depth_step, passes, skips_padding);
  add(scaled_depth, group.items, group.down, group.across, group.is_staged, group.is_emulated);
  return hash;
}

std::string to_string(const ProductPlan& plan) {
  std::string text = algorithm_text(plan);
  if (plan.weight_bits > 0)
    text += format(" on {}-bit weights in blocks of {}", plan.weight_bits, plan.weight_block);
  text += format(", micro-kernel {} ({} x {} -> {})", plan.micro_kernel->name, plan.left,
                 plan.right, plan.sum);
  if (plan.scaled_depth > 0) text += format(", scaled every {} terms", plan.scaled_depth);
  if (plan.panel_width > 0) text += format(", tile {}x{}", plan.tile.rows, plan.panel_width);
  if (plan.skips_padding) text += ", skipping padded taps";
  if (plan.group.items > 0) return text + group_text(plan);
  if (plan.block_tiles == 0) return text;
  text += format(", blocking {} rows x {}", plan.block_tiles * plan.tile.rows,
                 plan.depth_step > 0 ? format("depth {}", plan.depth_step) : "whole depth");
  return plan.passes > 1 ? format("{} in {} passes", text, plan.passes) : text;
}

}  // namespace oj
