// A client on onnxruntime-node.
const ort = require("onnxruntime-node");

async function main(model, runs) {
  const session = await ort.InferenceSession.create(model);
  const row = (element) => new ort.Tensor("int64", BigInt64Array.from({ length: 16 }, element), [1, 16]);
  const inputs = {
    input_ids: row((_, i) => BigInt(2000 + i)),
    attention_mask: row(() => 1n),
    token_type_ids: row(() => 0n),
  };
  const times = [];
  let outputs;
  for (let i = 0; i < runs; i++) {
    const start = performance.now();
    outputs = await session.run(inputs);
    times.push((performance.now() - start) / 1000);
  }
  times.sort((a, b) => a - b);
  console.log(times[runs >> 1], ...outputs.last_hidden_state.data.slice(0, 8));
}

main(process.argv[2], Number(process.argv[3]));
