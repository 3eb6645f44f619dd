// The simplifications that fusion and shape folding rely on.
#include <doctest/doctest.h>

#include "core/base/error.h"
#include "core/ir/compute.h"

namespace oj {
namespace {

std::vector<Shape> some_shapes() {
  const Dim b = Dim::symbol("b");
  const Dim s = Dim::symbol("s");
  return {{2, 3, 5},    {b, 12, 64},       {b, s, 12, 64},
          {b, 1, s, s}, {3, s + 1, 2 * b}, {b, min(s, 512)}};
}

TEST_CASE("unflatten undoes flatten") {
  for (const Shape& shape : some_shapes()) {
    const Coordinates coordinates = make_coordinates(shape);
    const Dim position = flatten(coordinates, shape);
    INFO(to_string(position));
    CHECK(unflatten(position, shape) == coordinates);
  }
}

TEST_CASE("flatten undoes unflatten") {
  for (const Shape& shape : some_shapes()) {
    const Dim position = Dim::variable(product(shape));
    CHECK(to_string(flatten(unflatten(position, shape), shape)) == to_string(position));
  }
}

TEST_CASE("BERT's head count is constant") {
  const Dim batch = Dim::symbol("batch");
  const Dim length = Dim::symbol("length");
  const Dim joint = broadcast(min(length, 512), length);
  CHECK(floor_div(batch * joint * 768, batch * joint * 64).constant() == 12);
  CHECK(broadcast(joint, length) == joint);
}

TEST_CASE("equal polynomials are equal, and symbols of one name are not") {
  const Dim x = Dim::symbol("x");
  const Dim y = Dim::symbol("x");
  CHECK((x + y) * (x - y) == x * x - y * y);
  CHECK(exact_div(x * x - y * y, x + y) == x - y);
  CHECK_FALSE(exact_div(x * x + 1, x).has_value());
  CHECK(x != y);
}

TEST_CASE("a window without padding is proved to stay inside") {
  const Dim size = Dim::symbol("size", {3, kMaxExtent});
  const Dim index = Dim::variable(floor_div(size - 3, 2) + 1) * 2 + Dim::variable(3);
  CHECK(prove_less_equal(index + 1, size));
  CHECK_FALSE(prove_less_equal(index + 2, size));
}

TEST_CASE("overflow is an error") {
  CHECK_THROWS_AS(Dim(kInt64Max) + 1, Error);
  CHECK_THROWS_AS(Dim::symbol("x") * kMaxExtent * kMaxExtent, Error);
}

}  // namespace
}  // namespace oj
