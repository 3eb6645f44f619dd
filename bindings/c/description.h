#pragma once

#include <onnxjit.h>

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/runtime/signature.h"

namespace oj::c {

/// A list of ports as C sees it, and by name. It points into the ports, which must outlive it.
class PortList {
 public:
  explicit PortList(const std::vector<Port>& ports);
  PortList(const PortList&) = delete;
  PortList& operator=(const PortList&) = delete;

  const oj_port* const* data() const { return pointers_.data(); }
  size_t size() const { return pointers_.size(); }
  std::optional<size_t> find(std::string_view name) const;

  /// "'a', 'b'", or "none".
  std::string quoted_names() const;

 private:
  struct Entry {
    std::string type;
    std::vector<int64_t> shape;
    std::vector<const char*> dim_names;
    oj_port port;
  };

  std::deque<Entry> entries_;
  std::vector<const oj_port*> pointers_;
  std::unordered_map<std::string_view, size_t> positions_;
};

/// A model's signature and metadata as C sees them. It points into `model`, which must outlive it.
struct Description {
  explicit Description(const Signature& model);

  PortList inputs;
  PortList outputs;
  PortList overridable;
  std::vector<oj_named_integer> opsets;
  std::vector<oj_named_text> properties;
  std::vector<oj_named_integer> operators;
  oj_signature signature;
  oj_metadata metadata;
};

}  // namespace oj::c
