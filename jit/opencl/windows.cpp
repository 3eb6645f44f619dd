// The taps are unrolled, and an item computes four channels of up to two neighbouring pixels. Its
// loads are then vectors, and the two pixels share most of them.
#include "jit/opencl/plans.h"

namespace oj::opencl {
namespace {

constexpr int64_t kMostTaps = 25;
constexpr int kChannels = 4;

/// A Dot over few taps as a plain sum.
std::optional<Expr> unrolled(const Expr& dot) {
  const auto taps = map_to_vector(dot->ranges, [](const Range& range) { return range.variable; });
  const int64_t count = product(extents_of(taps)).constant().value_or(0);
  if (count == 0 || count > kMostTaps || !std::ranges::all_of(dot->ranges, &Range::is_whole))
    return std::nullopt;
  Expr sum = substitute(dot[0], split_position(0, taps));
  for (int64_t tap = 1; tap < count; ++tap)
    sum = sum + substitute(dot[0], split_position(tap, taps));
  return sum;
}

}  // namespace

std::optional<GroupPlan> plan_windows(const Compute& compute, const DeviceTraits& device) {
  const std::optional<Expr> dot = compute.dot();
  if (!dot || (*dot)->ranges.size() < 2 || compute.axes.size() < 2 ||
      find_all(compute.expressions(), Op::Reduce).size() > 1)
    return std::nullopt;
  const Dim& channel = compute.axes.back();
  const Dim& pixel = compute.axes.rbegin()[1];
  const std::optional<Expr> sum = unrolled(*dot);
  if (!sum || !is_multiple(channel.extent(), kChannels)) return std::nullopt;

  const int pixels = is_multiple(pixel.extent(), 2) ? 2 : 1;
  std::vector<Dim> tiles = compute.axes;
  const Dim across = tiles.back() = Dim::variable(floor_div(channel.extent(), kChannels));
  const Dim down = tiles.rbegin()[1] = Dim::variable(floor_div(pixel.extent(), pixels));
  std::vector<Store> stores;
  for (const Store& store : replace_dot(compute, *sum).stores) {
    for (int i = 0; i < pixels * kChannels; ++i) {
      const DimMap<Dim> point{{pixel, down * pixels + i / kChannels},
                              {channel, across * kChannels + i % kChannels}};
      append(stores, Compute{{}, {store}}.rewritten(Substitution(point)).stores);
    }
  }
  const int items = usual_items(device) / 2;
  return GroupPlan{format("direct window, tile {}x{} for each work item", pixels, kChannels),
                   ceil_div(product(extents_of(tiles)), items), items,
                   [=](Writer& out, const std::string& group) {
                     define_for_item(out, group, tiles);
                     out.store(stores);
                   }};
}

}  // namespace oj::opencl
