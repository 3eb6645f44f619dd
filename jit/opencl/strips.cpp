#include "jit/opencl/plans.h"

namespace oj::opencl {
namespace {

/// Whether a step reads a local that an earlier step wrote. Those do not outlast a launch.
bool carries_locals(const Strip& strip) {
  ValueSet written;
  for (const Compute& stage : strip.stages) {
    for (const Expr& load : stage.loads()) {
      if (contains(strip.locals, load->source) && !written.contains(load->source)) return true;
    }
    for (const Store& store : stage.stores) written.insert(store.target);
  }
  return false;
}

/// Whether each iteration of the only stage reads back just what it has stored itself.
bool is_scan(const Strip& strip) {
  if (!strip.step || strip.stages.size() > 1 || !strip.locals.empty()) return false;
  const Compute& stage = strip.stages.front();
  const auto is_own = [&](const Expr& load) {
    const auto store = std::ranges::find(stage.stores, load->source, &Store::target);
    return store == stage.stores.end() || load[0].index() == store->offset();
  };
  return !stage.body()->has_reduction && product(extents_of(stage.axes)).variables().empty() &&
         std::ranges::all_of(stage.loads(), is_own);
}

Dim has_steps(const Strip& strip) { return strip.step ? is_less(0, strip.step->extent()) : 1; }

/// With `is_cut`, a launch runs only the steps that its `call` names.
void for_steps(Writer& out, const Strip& strip, bool is_cut, Writer::Body body) {
  if (!strip.step) return body();
  out.repeat(*strip.step, is_cut ? "call.y" : "0",
             is_cut ? "call.z" : out.index(strip.step->extent()), body);
}

GroupPlan plan_scan(const Strip& strip, const DeviceTraits& device) {
  const Compute& stage = strip.stages.front();
  const std::vector<Dim> sequences = concatenated(strip.tasks, stage.axes);
  const int items = usual_items(device) / 2;
  const auto write = [=](Writer& out, const std::string& group) {
    define_for_item(out, group, sequences);
    for_steps(out, strip, /*is_cut=*/true, [&] { out.stage([&] { out.store(stage.stores); }); });
  };
  return {"a work item for each sequence",
          ceil_div(product(extents_of(sequences)), items) * has_steps(strip),
          items,
          write,
          0,
          strip.step->extent()};
}

/// A planned product in a strip is never empty.
void write_stage(Writer& out, const Compute& stage) {
  if (const std::optional<GroupPlan> tiles = plan_product(stage)) {
    const Dim tile = Dim::variable(tiles->groups);
    out.repeat(tile, "0", out.index(tiles->groups), [&] {
      tiles->write(out, out.index(tile));
      out.barrier();
    });
    return;
  }
  if (stage.axes.empty()) {
    out.work_together();
    out.values(stage.expressions());
    // No item may still be reading what this stores.
    out.barrier(/*is_global=*/true);
  }
  out.share_out(stage.axes, [&] { out.store(stage.stores); });
}

}  // namespace

GroupPlan plan_strip(const Strip& strip, const DeviceTraits& device) {
  if (is_scan(strip)) return plan_scan(strip, device);
  const bool is_cut =
      strip.step && strip.step->extent().variables().empty() && !carries_locals(strip);
  GroupPlan plan{
      strip.step ? "a work group for each task, step by step" : "a work group for each task",
      product(extents_of(strip.tasks)) * has_steps(strip), usual_items(device)};
  plan.steps = is_cut ? strip.step->extent() : 0;
  for (const Compute& stage : strip.stages) {
    const std::optional<GroupPlan> tiles = plan_product(stage);
    if (!tiles) continue;
    plan.text = format("attention with an online softmax; {}", tiles->text);
    plan.items = tiles->items;
    plan.local_bytes = std::max(plan.local_bytes, tiles->local_bytes);
  }
  plan.write = [=](Writer& out, const std::string& group) {
    out.define(strip.tasks, group);
    for_steps(out, strip, is_cut, [&] {
      for (const Compute& stage : strip.stages) {
        out.stage([&] { write_stage(out, stage); });
        out.barrier(/*is_global=*/true);
      }
    });
  };
  return plan;
}

}  // namespace oj::opencl
