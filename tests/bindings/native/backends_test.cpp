#include <doctest/doctest.h>
#include <onnxjit.hpp>

namespace {

using namespace onnxjit;
using Names = std::vector<std::string>;

TEST_CASE("the process's settings hold for later sessions") {
  CHECK(list_backends() == Names{"CPU", "INTERPRETER", "OPENCL"});
  CHECK((is_supported_backend("OpenCL") && !is_supported_backend("tpu")));
  set_backend("opencl");
  set_disabled_ops("Mul");
  CHECK_THROWS_AS(set_backend("tpu"), InvalidInput);
  CHECK((get_backend() == "OPENCL" && get_disabled_ops() == "Mul"));
  const ExecutionSession split("arithmetic.onnx", Options().cache(false));
  disable();
  CHECK((!is_enabled() && ExecutionSession("arithmetic.onnx").backend() == "interpreter"));
  enable();
  CHECK(is_enabled());
  reset_settings();
  CHECK((get_backend() == "CPU" && get_disabled_ops().empty()));

  const std::vector<PlacedNode> nodes = split.placement();
  REQUIRE(nodes.size() == 2);
  CHECK(Names{nodes[0].name, nodes[0].device, nodes[1].type, nodes[1].device, nodes[1].reason} ==
        Names{"add", "opencl", "Mul", "cpu", "the operator is disabled"});
  const Value row = Value::tensor<float>({1, 2, 3}, {1, 3});
  const std::vector<Value> outputs = split.run({row, row});
  CHECK((outputs[0].view<const float>()[2] == 6 && outputs[1].view<const float>()[2] == 9));
}

TEST_CASE("describes the machine") {
  const SystemMetadata system = system_metadata();
  CHECK((system.num_hosts == 1 && system.num_cores == ExecutionSession("negate.onnx").threads()));
  REQUIRE(system.devices.size() >= 2);
  CHECK(Names{system.devices[0].backend, system.devices[1].backend} == Names{"CPU", "OPENCL"});
}

TEST_CASE("the C functions for back ends refuse NULL") {
  CHECK(!oj_is_supported_backend(nullptr));
  for (oj_status* status :
       {oj_set_backend(nullptr), oj_get_backend(nullptr), oj_list_backends(nullptr),
        oj_set_disabled_ops(nullptr), oj_system_metadata(nullptr),
        oj_session_placement(nullptr, nullptr, nullptr)}) {
    CHECK_THROWS_AS(check(status), InvalidInput);
  }
}

}  // namespace
