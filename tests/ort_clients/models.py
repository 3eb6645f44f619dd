"""The models of the C++ program in this folder."""

MODELS = {
    "arithmetic": """g (float[rows, 2] a, float[rows, 2] b)
        => (float[rows, 2] sum, float[rows, 2] product) {
        [add] sum = Add(a, b)  product = Mul(a, b)
    }""",
    "biased": "g (float[2] x, float[2] bias = {10, 20}) => (float[2] y) { y = Add(x, bias) }",
    "external": "g (float[2] x) => (float[2] y) <float[2] bias = {0, 0}> { y = Add(x, bias) }",
    "lookup": """g (int64[n] index) => (float[n] y) <float[3] table = {10, 20, 30}> {
        y = Gather(table, index)
    }""",
    "spin": """g (int64 trips) => (float y) <float zero = {0}> {
        y = Loop(trips, "", zero) <body = f (int64 i, bool go, float x) => (bool on, float z) {
            on = Identity(go)  z = Cos(x)
        }>
    }""",
    "text": "g (string[n] x) => (string[n] y) { y = StringConcat(x, x) }",
    "sequence": "g (seq(float[n]) x) => (seq(float[n]) y) { y = SequenceErase(x) }",
    "maps": """g (float[n, 2] x) => (seq(map(string, float)) y) {
        y = ai.onnx.ml.ZipMap<classlabels_strings = ["b", "a"]>(x)
    }""",
    "nibbles": """g (int4[3] x, float[3] f) => (float[3] y, int4[3] q)
        <float one = {1}, int4 zero = {0}> {
        y = DequantizeLinear(x, one)  q = QuantizeLinear(f, one, zero)
    }""",
    "counter": """g (float[1] x) => (float[1] y) {
        calls, unread = org.example.Count(x)  y = Neg(calls)
    }""",
    "decoder": """g (float[1, n, 8] x, float[1, 1, p, 8] past_key, float[1, 1, p, 8] past_value,
        int32[1] last, int32 total)
        => (float[1, n, 8] y, float[1, 1, t, 8] key, float[1, 1, t, 8] value) {
        y, key, value = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1>(
            x, x, x, past_key, past_value, last, total)
    }""",
    "custom": """g (float[n] x) => (float[m] y) {
        [picky] kept = org.example.KeepAbove<limit = 1.5, factors = [2, 5], label = "mine">(x)
        y = Neg(kept)
    }""",
}
