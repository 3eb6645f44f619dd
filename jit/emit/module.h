#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "core/base/memory.h"
#include "core/target/target.h"

namespace oj::emit {

/// A CPU by LLVM's names. Without a triple it is of this machine's architecture, and without either
/// it is this very one.
Target find_target(std::string triple = "", const std::string& cpu = "");

/// The helper functions that some module of a group defines for all.
struct SharedFunctions {
  std::mutex mutex;
  std::set<std::string> names;
};

/// Functions that become one object file. It has an LLVM context of its own, so that each thread
/// can work on a module.
class Module {
 public:
  struct Settings {
    bool is_optimized = true;

    /// Of the modules that will be linked together, if there are several.
    std::shared_ptr<SharedFunctions> shared;
  };

  explicit Module(const Target& target) : Module(target, Settings()) {}
  Module(const Target& target, Settings settings);
  ~Module();

  const Target& target() const { return *target_; }

  /// Whether it falls to this module to define the helper function `name`, which kernels may then
  /// call. It does not if this or a linked module has been told so before.
  bool claim(const std::string& name);
  bool shares_functions() const { return settings_.shared != nullptr; }

  /// Makes later functions for another CPU of the architecture. Those so far become private, and
  /// get their CPU's name and a dot before their own.
  void switch_target(const Target& next);

  /// Each of these optimises the module, and so ends its use.
  Bytes compile();
  std::string assembly();
  std::string llvm_text();

  /// LLVM's side of things, for the files of this layer.
  struct State;
  State& state() const { return *state_; }

 private:
  const Target* target_;
  Settings settings_;
  std::unique_ptr<State> state_;
};

}  // namespace oj::emit
