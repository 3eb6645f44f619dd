#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/base/dim.h"
#include "core/base/tensor.h"

namespace oj {

using Shape = std::vector<Dim>;

Shape to_shape(const Extents& extents);

/// The sizes of `shape`, if all are constant.
std::optional<Extents> constant_extents(const Shape& shape);

Dim product(const Shape& shape);

/// The row-major position of `coordinates` in `shape`, and back.
Dim flatten(const std::vector<Dim>& coordinates, const Shape& shape);
std::vector<Dim> unflatten(const Dim& position, const Shape& shape);

struct Type {
  enum class Kind : uint8_t { Tensor, Unranked, Sequence, Map };

  Kind kind = Kind::Tensor;
  bool optional = false;
  DType dtype = DType::Undefined;
  DType key_dtype = DType::Undefined;  ///< Of a map, or of a sequence's maps.
  Shape shape;                         ///< Of a plain tensor.

  /// What all the tensors inside a sequence or an optional have in common: their rank, and each
  /// size or else -1. Absent if not even the rank is known.
  std::optional<Extents> element_shape;
  bool is_empty = false;  ///< Known to hold no tensor, so `element_shape` says nothing.

  /// In place of `element_shape`, if the rank is one of a few: shapes of which the tensor fits one.
  std::vector<Extents> alternatives;

  static Type tensor(DType dtype, Shape shape) {
    return {.dtype = dtype, .shape = std::move(shape)};
  }

  /// Whether this is a plain tensor of known rank: the only kind that a Compute can touch.
  bool is_tensor() const { return kind == Kind::Tensor && !optional; }

  bool operator==(const Type&) const = default;
};

std::string to_string(const Type& type);

struct Compute;
struct Extension;
class StoredBytes;

/// A value of the graph: written once, and compared by identity.
///
/// Constants belong to no graph. A large one stays in the model's file, and one that is derived
/// from others stays a recipe, until the packer evaluates it, in one pass, into the layout that its
/// kernel reads.
class Value {
 public:
  /// No value, as for an optional input that was left out.
  Value() = default;

  /// A value that exists only at run time.
  explicit Value(Type type, std::string name = {});
  Value(DType dtype, Shape shape) : Value(Type::tensor(dtype, std::move(shape))) {}

  static Value constant(Tensor tensor);

  /// The constant whose elements are `bytes`.
  static Value stored(Type type, std::shared_ptr<const StoredBytes> bytes);

  /// A buffer that may have room to spare along one axis. Its size there is its capacity.
  static Value growing(Type type, Extension extension);

  /// The constant that `recipe` computes from other constants. What it leaves unwritten is zero.
  static Value deferred(Compute recipe);

  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Value&) const = default;

  uint64_t id() const { return node_->id; }
  const std::string& name() const { return node_->name; }
  const Type& type() const { return node_->type; }
  DType dtype() const { return node_->type.dtype; }
  const Shape& shape() const { return node_->type.shape; }
  size_t rank() const { return shape().size(); }

  bool is_constant() const {
    return tensor() != nullptr || recipe() != nullptr || stored() != nullptr;
  }
  const Tensor* tensor() const { return node_->tensor ? &node_->tensor : nullptr; }
  const Compute* recipe() const { return node_->recipe.get(); }
  const std::shared_ptr<const StoredBytes>& stored() const { return node_->stored; }
  const Extension* extension() const { return node_->extension.get(); }

 private:
  struct Node {
    uint64_t id;
    std::string name;
    Type type;
    Tensor tensor;
    std::shared_ptr<const Compute> recipe;
    std::shared_ptr<const StoredBytes> stored;
    std::shared_ptr<const Extension> extension;
  };

  explicit Value(Node node);

  std::shared_ptr<const Node> node_;
};

/// What a growing buffer holds. It is a parameter of the model, such as past keys, or else the
/// result that extends one: then it starts with rows of its `past`, and one Compute stores the
/// rest, up to `end`.
struct Extension {
  size_t axis;
  Dim length;  ///< The rows that are in use.
  Value past;
  Dim kept;           ///< How many rows come from the past.
  size_t output = 0;  ///< Which output of the model it becomes.
  Dim needed{};       ///< The rows after these are filler.
  Dim end{};          ///< With filler, a symbol: `needed` in the past's memory, or else `length`.
};

struct ValueHash {
  size_t operator()(const Value& value) const { return value ? value.id() : 0; }
};
template <class T>
using ValueMap = std::unordered_map<Value, T, ValueHash>;
using ValueSet = std::unordered_set<Value, ValueHash>;

}  // namespace oj
