#pragma once

#include <onnxjit.hpp>

#include <array>
#include <forward_list>
#include <memory_resource>
#include <optional>
#include <string>
#include <vector>

#include "bindings/python/native/support.h"

namespace onnxjit::python {

/// The memory of one call. It starts on the stack, so that a small call stays away from malloc.
class Scratch : public std::pmr::monotonic_buffer_resource {
 public:
  Scratch() : monotonic_buffer_resource(&stack_, sizeof stack_) {}

 private:
  std::array<std::byte, 1024> stack_;
};

/// Names as C takes them.
class Names {
 public:
  void add(const char* lasting) { pointers_.push_back(lasting); }
  void add(py::handle name) { add(detail::c_string(copies_.emplace_front(encode(name)))); }

  /// Never null, which would mean that there are no names.
  const char* const* data() const { return pointers_.empty() ? &kNoName : pointers_.data(); }
  size_t size() const { return pointers_.size(); }

 private:
  static constexpr const char* kNoName = nullptr;

  std::vector<const char*> pointers_;
  std::forward_list<std::string> copies_;
};

/// Values as C takes them, with the Python objects whose memory they borrow.
class Values {
 public:
  explicit Values(Scratch& scratch) : held_(&scratch), handles_(&scratch) {}

  void add(Value&& value, py::handle source) {
    held_.emplace_back(std::move(value), py::reinterpret_borrow<py::object>(source));
    handles_.push_back(held_.back().first.get());
    elements_ += held_.back().first.size();
  }
  void add_null() { handles_.push_back(nullptr); }

  const oj_value* const* data() const { return handles_.data(); }
  size_t size() const { return handles_.size(); }
  size_t elements() const { return elements_; }

 private:
  std::pmr::vector<std::pair<Value, py::object>> held_;
  std::pmr::vector<const oj_value*> handles_;
  size_t elements_ = 0;
};

/// The inputs of one run.
struct Feed {
  Values values;
  std::optional<Names> names;
};

/// Turns what a caller gives into the inputs of a session, or of a run with a state.
class Feeder {
 public:
  /// The ports must outlive it.
  Feeder(Ports inputs, Ports overridable);

  /// `inputs` is a dict, a list, or the only input.
  void collect(py::handle inputs, Feed& feed) const;

 private:
  bool collect_in_order(py::handle inputs, Feed& feed) const;
  void collect_by_position(Span<PyObject* const> inputs, Feed& feed) const;
  void collect_by_name(const py::dict& inputs, Feed& feed) const;
  void add(py::handle input, size_t position, Feed& feed) const;

  size_t input_count_;
  std::vector<const oj_port*> ports_;  ///< The inputs, and then the overridable ones.
  std::vector<py::object> names_;
  py::list records_;
  py::dict positions_;
  py::object prepare_;
  py::object mapping_class_;
};

}  // namespace onnxjit::python
