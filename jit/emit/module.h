#pragma once

#include <memory>
#include <string>

#include "core/base/memory.h"
#include "core/target/target.h"

namespace oj::emit {

/// A CPU by LLVM's names. Without a triple it is of this machine's architecture, and without either
/// it is this very one.
Target find_target(std::string triple = "", const std::string& cpu = "");

/// Functions that become one object file. It has an LLVM context of its own, so that each thread
/// can work on a module.
class Module {
 public:
  explicit Module(const Target& target);
  ~Module();

  const Target& target() const { return *target_; }
  bool has_function(const std::string& name) const;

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
  std::unique_ptr<State> state_;
};

}  // namespace oj::emit
