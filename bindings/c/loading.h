#pragma once

#include <algorithm>

#include "bindings/c/boundary.h"
#include "bindings/c/handles.h"

// A model and its options, as the functions that load one take them. Options may be null.

namespace oj::c {

inline GivenWeights given_in(const oj_options* options) {
  return options ? options->given : GivenWeights();
}

inline ModelLocation in_file(const char* path, const oj_options* options) {
  if (*required(path, "path") == '\0') invalid_model("the model's path is empty");
  return {.path = path, .given = given_in(options)};
}

inline ModelLocation in_memory(const void* bytes, size_t size, const oj_options* options) {
  const auto text = required(static_cast<const char*>(bytes), size, "bytes");
  return {.bytes = {text.data(), text.size()}, .given = given_in(options)};
}

/// Calls `work` with the options of a load, under their conditions for stopping it.
template <class Work>
auto loading(const oj_options* options, const Work& work) {
  const StopConditions stop = options ? options->stop.conditions() : StopConditions();
  Cancellation cancellation("the load", stop);
  cancellation.check();
  Options chosen = options ? options->options : Options::defaults();
  if (std::ranges::count(chosen.custom_operators, "", &CustomOperator::version) > 0)
    chosen.set("cache", "false");
  return work(std::move(chosen));
}

}  // namespace oj::c
