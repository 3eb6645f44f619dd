#include "core/runtime/appends.h"

#include <cstring>

namespace oj {
namespace {

// A full buffer grows by half, and by at least this.
constexpr int64_t kLeastSpare = 32;

/// The room of each append, or none at all if one has none.
std::vector<Room*> find_rooms(const Signature& signature, std::span<Room> rooms) {
  std::vector<Room*> found;
  for (const Append& append : signature.appends) {
    const auto room = std::ranges::find(rooms, append.input, &Room::input);
    if (room == rooms.end() || room->output != append.output) return {};
    found.push_back(&*room);
  }
  return found;
}

}  // namespace

Tensor copy_corner(const Tensor& buffer, const Extents& shape) {
  Tensor dense = Tensor::uninitialized(buffer.dtype(), shape);
  if (dense.size() == 0) return dense;
  const auto axis = std::ranges::mismatch(shape, buffer.shape()).in1;
  const int64_t runs = element_count({shape.begin(), axis});
  const int64_t bytes = dense.bytes() / runs;
  for (int64_t run = 0; run < runs; ++run) {
    std::memcpy(dense.data() + run * bytes, buffer.data() + run * (buffer.bytes() / runs),
                static_cast<size_t>(bytes));
  }
  return dense;
}

std::vector<Datum> run_appending(const Signature& signature, std::span<const Datum> inputs,
                                 const RunOptions& options, ProgramRunner run) {
  std::vector<Datum> parameters(inputs.begin(), inputs.end());
  const std::vector<Room*> rooms = find_rooms(signature, options.rooms);
  for (Room& room : options.rooms) {
    // Another variant of the model made this buffer.
    if (!room.buffer || contains(rooms, &room)) continue;
    parameters[room.input] = copy_corner(room.buffer, inputs[room.input].tensor.shape());
  }
  if (signature.appends.empty()) return run(parameters, options);

  std::vector<Tensor> offers(rooms.empty() ? 0 : signature.outputs.size());
  int64_t spare = 0;
  for (size_t i = 0; i < signature.appends.size(); ++i) {
    const Append& append = signature.appends[i];
    Tensor buffer = parameters[append.input].tensor;
    if (!rooms.empty()) {
      spare = std::max({spare, kLeastSpare, buffer.shape()[append.axis] / 2});
      buffer = offers[append.output] = rooms[i]->buffer ? rooms[i]->buffer : buffer.clone();
    }
    parameters.emplace_back(std::move(buffer));
  }
  parameters.emplace_back(Tensor::borrow(DType::U8, {spare, 0}, nullptr));
  RunOptions offering = options;
  offering.offers = offers;

  std::vector<Datum> outputs = run(parameters, offering);
  const Tensor lengths = std::move(outputs.back().tensor);
  outputs.pop_back();
  for (size_t i = 0; i < rooms.size(); ++i) {
    Tensor& output = outputs[rooms[i]->output].tensor;
    Extents shape = output.shape();
    shape[signature.appends[i].axis] = lengths.data<int64_t>()[i];
    rooms[i]->grown = output;
    output = Tensor(output.dtype(), std::move(shape), output.storage());
  }
  return outputs;
}

}  // namespace oj
