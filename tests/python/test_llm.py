"""pteron.llm, pteron-chat and the C example, on the tiny model of writers.language_models."""

import io

import numpy as np
import pytest
import tokenizers

import pteron
from command import BUILD, DEMO_MODEL, execute
from pteron.llm import Chat, LanguageModel, Sampler
from pteron.llm.__main__ import main
from writers import language_models
from writers.language_models import CONTEXT, STOP, VOCABULARY, logits_after
from writers.running import assert_close, floats

PROMPT = [int(token) for token in np.random.default_rng(1).integers(3, VOCABULARY, 40)]
FILES = {
    "dynamic": lambda: language_models.executorch(16),
    "static": lambda: language_models.executorch(1),
    "tflite": language_models.litert,
}


def written(folder, kind="dynamic"):
    (folder / kind).write_bytes(FILES[kind]())
    return folder / kind


@pytest.fixture(params=FILES)
def model(request, tmp_path):
    return LanguageModel(written(tmp_path, request.param), threads=1)


def greedy(tokens, count):
    tokens = list(tokens)
    for _ in range(count):
        tokens.append(int(logits_after(tokens).argmax()))
    return tokens[-count:]


@pytest.mark.parametrize("cuts", [[40], [1, 2, 40], [3, 22, 39, 40]])
def test_a_prompt_gives_the_same_logits_however_it_is_cut(model, cuts):
    for start, end in zip([0, *cuts], cuts):
        assert_close(model.feed(PROMPT[start:end]), logits_after(PROMPT[:end]))
    assert model.tokens == tuple(PROMPT)


def test_the_context_can_be_filled_exactly(model):
    tokens = (PROMPT * 3)[:CONTEXT]
    model.feed(tokens[:-3])
    assert_close(model.feed(tokens[-3:]), logits_after(tokens))
    model.rewind(CONTEXT - 3)
    assert len(list(model.generate(PROMPT[:1]))) == 2


def test_generation_is_greedy_and_stops(model):
    want = greedy(PROMPT, 6)
    assert list(model.generate(PROMPT, max_tokens=6)) == want
    assert (model.speed.prompt_tokens, model.speed.new_tokens) == (40, 6)
    assert model.speed.prefill > 0 and model.speed.decode > 0
    model.rewind()
    assert list(model.generate(PROMPT, stop_tokens=[want[3]])) == want[: want.index(want[3])]


def test_a_cache_is_updated_in_place(model):
    model.feed([5])
    method = "decode" if model.session.state()[0].name == "kv_cache_0" else None
    steps = [step.op for step in model.session.steps(method)]
    assert "scatter" in steps and "attention" in steps and "copy" not in steps


@pytest.mark.parametrize(
    ("tokens", "message"),
    [
        ([5, VOCABULARY], f"token {VOCABULARY}, want 0 to {VOCABULARY - 1}"),
        ([-1], "token -1"),
        ([], "no tokens"),
        ([5] * CONTEXT, f"{CONTEXT + 4} tokens, and the model's context holds {CONTEXT}"),
    ],
)
def test_bad_tokens_state_the_limit_and_change_nothing(model, tokens, message):
    model.feed(PROMPT[:4])
    with pytest.raises(pteron.Error, match=message):
        model.generate(tokens)
    assert_close(model.feed(PROMPT[4:6]), logits_after(PROMPT[:6]))


def test_the_library_itself_states_the_limits(tmp_path):
    session = pteron.load(written(tmp_path)).session(threads=1)
    session.run(np.array([PROMPT[:4]]), np.array([0]))
    with pytest.raises(pteron.Error, match=f"is {CONTEXT - 1}, wanted 0 to {CONTEXT - 2}"):
        session.run(np.array([[5, 6]]), np.array([CONTEXT - 1]))
    with pytest.raises(pteron.Error, match=f"{VOCABULARY}.*{VOCABULARY - 1}"):
        session.run(np.array([[VOCABULARY]]), np.array([0]))
    (logits,) = session.run(np.array([PROMPT[4:6]]), np.array([4]))
    assert_close(logits[0], logits_after(PROMPT[:6]))


def test_state_is_saved_restored_and_rolled_back(model):
    model.feed(PROMPT[:10])
    snapshot = model.save()
    model.rewind(3)
    assert_close(model.feed(PROMPT[20:30]), logits_after(PROMPT[:3] + PROMPT[20:30]))
    model.restore(snapshot)
    assert_close(model.feed(PROMPT[10:12]), logits_after(PROMPT[:12]))
    with pytest.raises(pteron.Error, match="another model's"):
        model.restore(type(snapshot)((), {}))


def test_other_models_are_refused():
    with pytest.raises(pteron.Error, match="export it with a KV cache"):
        LanguageModel(DEMO_MODEL)


def test_a_carry_must_name_an_input_and_an_output(tmp_path):
    path = written(tmp_path, "tflite")
    carried = pteron.load(path, carry={"kv_cache_0": "kv_cache_0"})
    assert [info.name for info in carried.outputs("decode")] == ["logits"]
    with pytest.raises(pteron.Error, match="no method has an output 'cache' to carry"):
        pteron.load(path, carry={"kv_cache_0": "cache"})
    with pytest.raises(pteron.Error, match="'mask' is declared with two types"):
        pteron.load(path, carry={"mask": "kv_cache_0"}).session().prepare("decode")


def test_sampling_follows_temperature_and_top_p():
    logits = np.log([0.05, 0.5, 0.15, 0.3])

    def shares(**options):
        sampler = Sampler(seed=1, **options)
        return np.bincount([sampler(logits) for _ in range(4000)], minlength=4) / 4000

    assert_close(shares(temperature=1), np.exp(logits), 0.02)
    assert_close(shares(temperature=0.5), np.exp(2 * logits) / np.exp(2 * logits).sum(), 0.02)
    nucleus = shares(temperature=1, top_p=0.75)
    assert_close(nucleus, [0, 0.625, 0, 0.375], 0.02)
    assert nucleus[0] == nucleus[2] == 0


def test_a_seed_repeats_its_draws():
    def draws(seed):
        sampler = Sampler(1, 0.9, seed)
        return [sampler(floats(100)) for _ in range(20)]

    assert draws(7) == draws(7) != draws(8)


# ---- Text ----

BRACKETS = """{% for m in messages %}
    {% if m.role == 'system' %}
        {{- raise_exception('no system role') }}
    {% elif m.role == 'user' %}
[Q] {{ m.content | trim }}
    {% else %}
{{ m.content }}
    {% endif %}
{% endfor %}"""


@pytest.fixture
def folder(tmp_path):
    return language_models.tokenizer(tmp_path)


def text_of(folder, tokens):
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    return tokenizer.decode(list(tokens), skip_special_tokens=False)


def chat_in(folder, **options):
    return Chat(LanguageModel(written(folder), threads=1), folder, **options)


def test_the_template_comes_from_the_configuration(folder):
    chat = chat_in(folder, system="Hush")
    list(chat.reply("né", max_tokens=0))
    want = "<s>system\nHush</s><s>user\nné</s><s>assistant\n"
    assert text_of(folder, chat.model.tokens) == want
    assert chat.model.tokens.count(STOP) == 2


def test_a_template_file_comes_first(folder):
    (folder / "chat_template.jinja").write_text(BRACKETS)
    chat = chat_in(folder)
    list(chat.reply("  Why? ", max_tokens=0))
    assert text_of(folder, chat.model.tokens) == "[Q] Why?\n"
    with pytest.raises(pteron.Error, match="no system role"):
        chat_in(folder, system="Hush").reply("Why?")


def test_an_answer_streams_in_whole_characters(folder):
    chat = chat_in(folder)
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    script = iter([*tokenizer.encode("a€b").ids, STOP])
    assert list(chat.reply("Hi", sampler=lambda _: next(script))) == ["a", "€", "b"]
    assert chat.messages[-1] == {"role": "assistant", "content": "a€b"}


def test_a_later_turn_reads_only_what_is_new(folder):
    chat = chat_in(folder)
    list(chat.reply("One", max_tokens=0))
    first = len(chat.model.tokens)
    list(chat.reply("Two", max_tokens=0))
    assert chat.model.speed.prompt_tokens == len(chat.model.tokens) - first
    chat.undo()
    assert [message["content"] for message in chat.messages] == ["One", ""]


def test_a_message_past_the_context_leaves_the_conversation_usable(folder):
    chat, fresh = chat_in(folder), chat_in(folder)
    with pytest.raises(pteron.Error, match=f"context holds {CONTEXT}"):
        chat.reply("x" * CONTEXT)
    assert list(chat.reply("Hi", max_tokens=5)) == list(fresh.reply("Hi", max_tokens=5))
    assert (chat.messages, chat.model.tokens) == (fresh.messages, fresh.model.tokens)


def test_the_command_converses(folder, capsys, monkeypatch):
    command = [str(written(folder)), str(folder), "--max-tokens=4", "--threads=1"]
    assert main([*command[:2], "Hi", *command[2:]]) == 0
    once = capsys.readouterr()
    assert "wrote 4 at" in once.err
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{'x' * CONTEXT}\nHi\n/undo\nHi\n/reset\nHi\n"))
    assert main(command) == 0
    thrice = capsys.readouterr()
    assert thrice.out == 3 * once.out and f"context holds {CONTEXT}" in thrice.err


def test_the_command_names_a_missing_tokenizer(tmp_path, capsys):
    assert main([str(written(tmp_path)), str(tmp_path), "Hi"]) == 1
    assert "tokenizer.json" in capsys.readouterr().err


def test_the_c_example_generates(tmp_path):
    done = execute(BUILD / "examples" / "generate", written(tmp_path), "5", *map(str, PROMPT[:7]))
    assert [int(line) for line in done.stdout.split()] == greedy(PROMPT[:7], 5)
