"""BeamSearch, WhisperBeamSearch, GreedySearch and Sampling, against ONNX Runtime."""

import numpy as np
import onnx
import onnxjit
import pytest

from tests.operators import decoders, support
from tests.operators.decoders import PADDING, VOCABULARY, search_model
from tests.operators.support import (
    BACKENDS,
    assert_same,
    check_fails,
    in_form,
    random,
    run,
)

PROMPTS = np.int32([[0, 0, 5, 7], [4, 9, 2, 6], [8, 0, 1, 0]])
AUDIO = random(3, 5, decoders.WIDTH)
ALL_OUTPUTS = ["sequences", "sequence_scores", "scores"]

BEAM_INPUTS = {
    "input_ids": PROMPTS,
    "max_length": 12,
    "min_length": 1,
    "num_beams": 3,
    "num_return_sequences": 2,
    "length_penalty": 1.0,
    "repetition_penalty": 1.5,
    "vocab_mask": None,
    "prefix_vocab_mask": None,
    "attention_mask": None,
    "decoder_input_ids": None,
    "logits_processor": None,
}
WHISPER_INPUTS = BEAM_INPUTS | {
    "input_ids": AUDIO,
    "cross_qk_layer_head": None,
    "extra_decoding_ids": None,
    "temperature": None,
}
GREEDY_INPUTS = {
    "input_ids": PROMPTS,
    "max_length": 12,
    "min_length": 1,
    "repetition_penalty": 1.5,
    "vocab_mask": None,
    "prefix_vocab_mask": None,
    "attention_mask": None,
}
SAMPLING_INPUTS = GREEDY_INPUTS | {"presence_mask": None, "seed": None}
MASKS = {
    "vocab_mask": np.int32(np.arange(VOCABULARY) % 5 != 1),
    "prefix_vocab_mask": np.int32(random(3, VOCABULARY) > 0),
    "attention_mask": np.int32([[0, 1, 1, 1], [1, 0, 1, 1], [1, 1, 1, 1]]),
}


def as_feed(values):
    kinds = {int: np.int32, float: np.float32}
    return {name: kinds[type(x)]([x]) if type(x) in kinds else x for name, x in values.items()}


def gpt_beams(inputs=None, **attributes):
    feed = as_feed(BEAM_INPUTS | (inputs or {}))
    return search_model("BeamSearch", feed, ALL_OUTPUTS, decoder=decoders.gpt(), **attributes)


def t5_beams(takes_first_step, inputs=None, **decoder):
    return search_model(
        "BeamSearch",
        as_feed(BEAM_INPUTS | (inputs or {})),
        ALL_OUTPUTS,
        encoder=decoders.encoder(takes_first_step=takes_first_step),
        decoder=decoders.decoder(**decoder),
        model_type=1,
        decoder_start_token_id=1,
        no_repeat_ngram_size=2,
    )


def whisper_beams(inputs=None, outputs=ALL_OUTPUTS, vocabulary=VOCABULARY, decoder=None, **more):
    return search_model(
        "WhisperBeamSearch",
        as_feed(WHISPER_INPUTS | (inputs or {})),
        outputs,
        encoder=decoders.encoder(takes_first_step=True, audio=True, vocabulary=vocabulary),
        decoder=decoders.decoder(audio=True, vocabulary=vocabulary, **(decoder or {})),
        decoder_start_token_id=4,
        **more,
    )


def sampling(inputs=None, **attributes):
    feed = as_feed(SAMPLING_INPUTS | (inputs or {}))
    return search_model("Sampling", feed, ["sequences"], decoder=decoders.gpt(), **attributes)


def onnx_runtime(model, feed):
    """Without what it leaves unwritten, which is all that comes after the search's last step."""
    outputs = support.onnx_runtime(model, feed)
    if outputs[0].ndim == 2:
        generated = outputs[0][:, feed["input_ids"].shape[1] :]
        generated[:, np.logical_or.accumulate((generated == PADDING).all(axis=0))] = PADDING
    return outputs


def assert_agrees(actual, expected, where=""):
    """The scores of steps that were not taken are zeros. ONNX Runtime leaves them unwritten."""
    if len(expected) > 2:
        steps = np.flatnonzero(actual[2].any(axis=(1, 2, 3)))[-1] + 1
        expected = [*expected[:2], expected[2].copy(), *expected[3:]]
        expected[2][steps:] = 0
    assert_same(actual, expected, 1e-4, 1e-4, where)


def check_fixed(model, feed, expected):
    """With the options as constants."""
    for backend in BACKENDS:
        assert_agrees(run(*in_form(model, feed, "weights"), backend), expected, backend)


def check_runs(model, feed, changes, backends=BACKENDS):
    """One session with symbolic sizes, on each of the `changes` to `feed`."""
    model = in_form(model, feed, "symbolic")[0]
    feeds = [feed | as_feed(change) for change in changes]
    expected = [onnx_runtime(model, each) for each in feeds]
    for backend in backends:
        with onnxjit.ExecutionSession(model, backend=backend, cache=False) as session:
            for change, each, outputs in zip(changes, feeds, expected, strict=True):
                assert_agrees(session.run(each), outputs, f"{backend} {change}")


def interpret(model, feed, oracle=None):
    """For what differs only in a routine or in the import, which all back ends share."""
    assert_agrees(run(model, feed, "interpreter"), onnx_runtime(*(oracle or (model, feed))))


def test_beam_search_takes_its_options_at_run_time():
    changes = [
        {},
        {"num_beams": 1, "num_return_sequences": 1},
        {"num_beams": 5, "num_return_sequences": 5, "max_length": 20},
        {"max_length": 5},
        {"min_length": 9},
        {"length_penalty": 2.5, "repetition_penalty": 1.0},
        {"length_penalty": -1.0, "repetition_penalty": 0.7},
        {"input_ids": PROMPTS[1:2, :1]},
    ]
    check_runs(*gpt_beams(), changes)


def test_beam_search_with_fixed_sizes_and_every_mask():
    model = gpt_beams(MASKS, init_decoder=decoders.gpt(scale=0.1), no_repeat_ngram_size=2)
    check_fixed(*model, onnx_runtime(*model))


@pytest.mark.parametrize("early_stopping", [0, 1])
def test_each_prompt_stops_when_it_does_in_onnx_runtime(early_stopping):
    generator = np.random.default_rng(1)
    changes = [
        {
            "input_ids": generator.integers(VOCABULARY, size=(4, 3), dtype=np.int32),
            "num_beams": 2,
            "max_length": 24,
            "length_penalty": penalty,
            "repetition_penalty": 3.0,
        }
        for penalty in (0.0, 0.5, 1.0, 1.5, 2.0, 3.0)
    ]
    check_runs(*gpt_beams(early_stopping=early_stopping), changes, ["interpreter"])


def test_an_encoder_and_decoder():
    check_runs(*t5_beams(takes_first_step=False), [{}, {"num_beams": 2, "input_ids": PROMPTS[:1]}])


@pytest.mark.parametrize(
    ("takes_first_step", "inputs", "decoder"),
    [
        (True, {}, {}),
        (True, MASKS, {"extra": "ids states"}),
        (False, MASKS, {"extra": "ids"}),
        (True, {}, {"tokens": "new"}),
    ],
)
def test_each_layout_of_an_encoder_and_decoder(takes_first_step, inputs, decoder):
    interpret(*t5_beams(takes_first_step, inputs, **decoder))


def test_whisper():
    inputs = {"decoder_input_ids": np.int32([[4, 5, 6], [4, 7, 8], [4, 9, 9]]), "temperature": 0.7}
    model = whisper_beams(inputs, decoder={"extra": "states"}, early_stopping=1)
    check_runs(*model, [{}, {"temperature": 1.0, "num_beams": 2}])


@pytest.mark.parametrize("uses_timestamps", [0, 1])
@pytest.mark.parametrize("first_timestamp", [10, 60])
def test_whispers_timestamps(uses_timestamps, first_timestamp):
    names = ["translate", "transcribe", "start_of_lm", "no_timestamps"]
    tokens = {f"{name}_token_id": 5 + i for i, name in enumerate(names)}
    model = whisper_beams(
        {"logits_processor": uses_timestamps},
        vocabulary=70,
        beginning_timestamp_token_id=first_timestamp,
        **tokens,
    )
    interpret(*model)


def test_the_probability_of_no_speech():
    """ONNX Runtime leaves it at zero on a CPU, but the first step's scores have its logarithm."""
    inputs = {"repetition_penalty": 1.0}
    model = whisper_beams(inputs, [*ALL_OUTPUTS, "", "no_speech"], no_speech_token_id=7)
    *expected, _ = onnx_runtime(*model)
    check_fixed(*model, [*expected, np.exp(expected[2][0, :, 0, 7])])


def test_a_decoder_whose_past_and_present_share_a_buffer():
    """ONNX Runtime follows the beams through such a cache only on a GPU."""
    inputs = {"decoder_input_ids": np.int32([[4, 5], [4, 7], [4, 9]])}
    interpret(*whisper_beams(inputs, decoder={"shares_buffer": True}), whisper_beams(inputs))
    interpret(*t5_beams(False, shares_buffer=True), t5_beams(False))


def test_logits_that_are_padded_beyond_the_vocabulary():
    feed = as_feed(GREEDY_INPUTS)
    masked = feed | {"vocab_mask": np.int32(np.arange(VOCABULARY) < 7)}
    interpret(
        *search_model("GreedySearch", feed, ["sequences"], decoder=decoders.gpt(), vocab_size=7),
        search_model("GreedySearch", masked, ["sequences"], decoder=decoders.gpt()),
    )


def test_greedy_search():
    feed = as_feed(GREEDY_INPUTS | MASKS)
    attributes = {"decoder": decoders.gpt(), "no_repeat_ngram_size": 3}
    changes = [
        {},
        {"max_length": 5},
        {"min_length": 10},
        {"max_length": 30, "repetition_penalty": 9.0},
    ]
    check_runs(*search_model("GreedySearch", feed, ["sequences"], **attributes), changes)


def test_sampling_draws_the_same_tokens_for_a_seed():
    model = sampling({"seed": 1, "min_length": 8}, top_p=0.9, temperature=3.0)
    check_runs(*model, [{"seed": seed} for seed in (0, 1, 2, 2**31 - 1)])


@pytest.mark.parametrize(
    "attributes",
    [
        {"top_p": 1.0},
        {"top_p": 0.5, "custom": 1},
        {"top_p": 0.1, "min_tokens_to_keep": 4},
        {"top_p": 0.3, "filter_value": 0.5},
        {"top_p": 0.7, "filter_value": -np.inf, "no_repeat_ngram_size": 2},
        {"min_tokens_to_keep": 1},
    ],
    ids=str,
)
def test_each_option_of_sampling(attributes):
    interpret(*sampling(MASKS | {"min_length": 10}, temperature=4.0, **attributes))


def test_a_presence_penalty_lowers_the_tokens_of_its_mask():
    """On a CPU, ONNX Runtime takes it all from the first token. A vast one is like a ban."""
    allowed = MASKS["vocab_mask"]
    options = {"top_p": 1.0, "temperature": 4.0}
    inputs = {"presence_mask": np.tile(1 - allowed, (3, 1))}
    interpret(
        *sampling(inputs, presence_penalty=1e4, **options),
        sampling({"vocab_mask": allowed}, **options),
    )


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"max_length": 4}, "max_length is 4, but the prompt has 4 tokens already"),
        ({"num_beams": 0}, "num_beams must be at least 1, but is 0"),
        ({"num_return_sequences": 4}, "num_return_sequences is 4, but num_beams only 3"),
        ({"repetition_penalty": 0.0}, "repetition_penalty must be positive"),
        ({"vocab_mask": np.ones(5, np.int32)}, f"input 7 must be {VOCABULARY}, but is 5"),
        ({"input_ids": PROMPTS[:, :0]}, "the input must have at least one token"),
    ],
)
def test_options_that_make_no_sense(inputs, message):
    errors = (onnxjit.InvalidModel, onnxjit.InvalidInput, onnxjit.RunError)
    with pytest.raises(errors, match=message):
        run(*gpt_beams(inputs), "interpreter")


def test_a_decoder_that_does_not_fit_is_refused():
    decoder = decoders.gpt()
    decoder.input[3].type.tensor_type.shape.dim[2].CopyFrom(onnx.TensorShapeProto.Dimension())
    model = search_model("GreedySearch", as_feed(GREEDY_INPUTS), ["y"], decoder=decoder)
    check_fails(*model, "input 'past_0' must declare its heads and their size", forms=["inputs"])
