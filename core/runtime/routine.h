#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/datum.h"

namespace oj {

/// What a routine knows before it runs. Numbers, lists and strings are all tensors.
using Attributes = std::map<std::string, Tensor, std::less<>>;

class CallLog;

struct RoutineContext {
  int threads = 1;  ///< The most that it may give to `parallel_for`.
  CallLog* calls = nullptr;
};

/// Precompiled C++ for irregular work, which every back end shares.
///
/// It may run on several threads at once. An absent input is an empty Datum. It may move from its
/// inputs but never writes to their elements, which may be borrowed: what it returns, the executor
/// copies if need be. Faults are thrown as Run errors, to which the executor adds the node.
using Routine = std::function<std::vector<Datum>(std::span<Datum> inputs, const RoutineContext&)>;

/// One row of a family's table: a routine's name, and how to prepare it once for its attributes.
struct RoutineEntry {
  const char* name;
  Routine (*prepare)(const Attributes& attributes);
};

/// The entry for a function of the inputs alone.
template <auto Function>
constexpr RoutineEntry plain_routine(const char* name) {
  return {name, [](const Attributes&) -> Routine {
            return [](std::span<Datum> inputs, const RoutineContext&) { return Function(inputs); };
          }};
}

/// The type of a tensor, as the shape rule of a custom operator sees it. An absent input has no
/// element type.
///
/// A size below -1 is dynamic, and equal numbers stand for equal sizes. So a rule that copies one
/// from an input to an output says that the two are equal. In an output, -1 is a size that only the
/// run will tell.
struct TensorType {
  DType dtype = DType::Undefined;
  std::optional<Extents> shape;  ///< Absent if only the run will tell the rank.
};

/// A node of a custom operator.
struct CustomNode {
  std::string name;
  int64_t opset = 1;
  std::vector<std::string> inputs;  ///< These two are empty where one is left out.
  std::vector<std::string> outputs;
  std::vector<TensorType> input_types;
  Attributes attributes;

  /// A Program keeps all of it as its routine's attributes.
  Attributes stored() const;
  static CustomNode restore(Attributes stored);
};

/// An operator that a session brings along. Its nodes become calls of its routine, which runs on
/// the host. The executor checks the results against what the shape rule said.
struct CustomOperator {
  std::string name;     ///< "domain.Type". It beats a built-in operator of that name.
  std::string version;  ///< Part of the cache's key: change it whenever `infer` changes.
  std::function<std::vector<TensorType>(const CustomNode&)> infer;
  std::function<Routine(const CustomNode&)> prepare;
};

/// The routine `name`: that of one of `custom`, or else a built-in one.
Routine prepare_routine(std::string_view name, const Attributes& attributes,
                        std::span<const CustomOperator> custom);

}  // namespace oj
