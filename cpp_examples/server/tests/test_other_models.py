"""What the demo model cannot show, on tiny models with random weights."""

import tempfile
from pathlib import Path

import gguf
import numpy as np
from support import EXACT, Server, ServerTest, measures_memory

WIDTH = 32
LLAMA = {
    **{f"attn_{name}.weight": (WIDTH, WIDTH) for name in ["q", "k", "v", "output"]},
    **{f"ffn_{name}.weight": (WIDTH, WIDTH) for name in ["gate", "up", "down"]},
    "ffn_norm.weight": (WIDTH,),
}
MAMBA = {
    "ssm_in.weight": (4 * WIDTH, WIDTH),
    "ssm_conv1d.weight": (2 * WIDTH, 4),
    "ssm_conv1d.bias": (2 * WIDTH,),
    "ssm_x.weight": (4 + 2 * 16, 2 * WIDTH),
    "ssm_dt.weight": (2 * WIDTH, 4),
    "ssm_dt.bias": (2 * WIDTH,),
    "ssm_a": (2 * WIDTH, 16),
    "ssm_d": (2 * WIDTH,),
    "ssm_out.weight": (WIDTH, 2 * WIDTH),
}


def write_model(path, architecture, tokenizer, n_vocab, suppressed):
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_context_length(4096)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    is_mamba = architecture == "mamba"
    writer.add_feed_forward_length(0 if is_mamba else WIDTH)
    writer.add_head_count(0 if is_mamba else 1)
    if is_mamba:
        writer.add_ssm_conv_kernel(4)
        writer.add_ssm_inner_size(2 * WIDTH)
        writer.add_ssm_state_size(16)
        writer.add_ssm_time_step_rank(4)
        writer.add_chat_template("{{ a template that llama.cpp does not know }}")

    tokens = ["<unk>", "<s>", "</s>", "▁", "a", "b", "ab", "<think>", "think"]
    kinds = [gguf.TokenType.UNKNOWN] + [gguf.TokenType.CONTROL] * 2
    kinds += [gguf.TokenType.NORMAL] * 4 + [gguf.TokenType.USER_DEFINED] * 2
    writer.add_tokenizer_model(tokenizer)
    writer.add_token_list(tokens + [f"<{id}>" for id in range(len(tokens), n_vocab)])
    writer.add_token_types(kinds + [gguf.TokenType.NORMAL] * (n_vocab - len(kinds)))
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    if suppressed:
        writer.add_array("tokenizer.ggml.suppress_tokens", suppressed)
    if tokenizer == "gpt2":
        # Its pattern is matched by std::regex.
        writer.add_tokenizer_pre("deepseek-v3")
        writer.add_token_merges(["a b"])

    shapes = {f"blk.0.{name}": shape for name, shape in (MAMBA if is_mamba else LLAMA).items()}
    shapes |= {"blk.0.attn_norm.weight": (WIDTH,), "output_norm.weight": (WIDTH,)}
    shapes |= {"token_embd.weight": (n_vocab, WIDTH), "output.weight": (n_vocab, WIDTH)}
    random = np.random.default_rng(1)
    for name, shape in shapes.items():
        values = random.normal(0, 0.4, shape).astype(np.float32)
        writer.add_tensor(name, -np.abs(values) if name.endswith("ssm_a") else values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class OtherModels(ServerTest):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))

    def start(self, *flags, architecture="llama", tokenizer="llama", n_vocab=256, suppressed=()):
        path = self.folder / f"{self.id()}.gguf"
        write_model(path, architecture, tokenizer, n_vocab, suppressed)
        return self.enterContext(Server(*EXACT, *flags, model=path))

    def test_a_recurrent_model_says_so_and_does_not_draft(self):
        server = self.start("--draft", "lookup", architecture="mamba")
        self.assertIn("cannot be rolled back", server.errors())
        self.assertFalse(server.call("/props")["drafting"])
        prompt, options = [4, 5] * 8, {"n_predict": 6, "n_probs": 2, "ignore_eos": True}
        first = server.complete(prompt, **options)
        self.assertEqual(first["timings"]["draft_n"], 0)
        # Its state can be continued, but not cut back.
        for later, n_cached in [(prompt + first["tokens"], 21), (prompt, 0)]:
            reused = server.complete(later, **options, n_cmpl=2)
            fresh = server.complete(later, **options, cache_prompt=False)
            self.assertEqual(reused[0]["timings"]["cache_n"], n_cached)
            for choice in reused:
                self.assert_close(*[r["completion_probabilities"] for r in [choice, fresh]])
        chat = {"messages": [{"role": "user", "content": "a"}]}
        self.assert_error(server.fetch("/v1/chat/completions", chat), 400, "messages")

    def test_text_gets_a_bos_that_the_echo_hides_and_ids_do_not(self):
        server = self.start()
        body = {"echo": True, "logprobs": 0, "max_tokens": 0, "prompt": ["ab", [3, 6]]}
        text, ids = server.call("/v1/completions", body)["choices"]
        self.assertEqual((text["text"], text["logprobs"]["text_offset"]), (" ab", [0, 0, 1]))
        self.assertEqual(ids["logprobs"]["tokens"], [" ", "ab"])
        self.assert_error(server.fetch("/completion", {"prompt": "z"}), 400, "prompt")

    def test_a_long_word_does_not_overflow_the_stack(self):
        server = self.start(tokenizer="gpt2")
        self.assertEqual(server.tokenize("ab" * 100_000), [6] * 100_000)

    def test_added_tokens_count_as_special_but_not_inside_each_other(self):
        server = self.start()
        self.assertEqual(server.tokenize("<think>" * 16385), [7] * 16385)
        self.assert_error(server.fetch("/tokenize", {"content": "think" * 32769}), 400, "content")

    def test_the_most_choices(self):
        server = self.start("--parallel", "128", "--ctx-size", "8", "--draft", "lookup")
        replies = server.complete([[10 + i] for i in range(8)], n_cmpl=128, n_predict=2)
        self.assertEqual([reply["index"] for reply in replies], list(range(1024)))

    def test_the_ban_that_leaves_no_token_is_named(self):
        body = {"prompt": [4], "min_tokens": 1, "stop_token_ids": list(range(256)), "bad_words": []}
        self.assert_error(self.start().fetch("/completion", body), 400, "min_tokens")

    def test_tokens_that_the_model_suppresses_are_never_drawn(self):
        server = self.start(suppressed=[id for id in range(256) if id not in (4, 5)])
        reply = server.complete([4], n_predict=20, temperature=5, logit_bias=[[6, 100]])
        self.assertEqual(len(reply["tokens"]), 20)
        self.assertLessEqual(set(reply["tokens"]), {4, 5})

    @measures_memory
    def test_scoring_holds_few_rows(self):
        server = self.start("--ctx-size", "2048", "--parallel", "1", n_vocab=65536)
        before = server.megabytes("VmHWM")
        body = {"prompt": [4] * 2000, "echo": True, "logprobs": 1, "max_tokens": 0}
        logprobs = server.call("/v1/completions", body)["choices"][0]["logprobs"]
        self.assertEqual(len(logprobs["tokens"]), 2000)
        # All the rows would take 500 MB, and a whole batch of them 128.
        self.assertLess(server.megabytes("VmHWM") - before, 64)

    @measures_memory
    def test_a_large_reply_is_not_copied_many_times(self):
        server = self.start(n_vocab=1024)
        before = server.megabytes("VmHWM")
        body = {"prompt": [4] * 250, "echo": True, "logprobs": 1000, "max_tokens": 0, "n": 4}
        status, data = server.fetch("/v1/completions", body)
        self.assertEqual(status, 200)
        self.assertLess(server.megabytes("VmHWM") - before, 3.5 * len(data) / 2**20)

    def test_every_slot_can_be_full(self):
        server = self.start("--ctx-size", "700", "--parallel", "3", "--draft", "lookup")
        prompts = [[10 + i] * (200 * i + 1) for i in range(4)]
        replies = server.complete(prompts, n_predict=-1, ignore_eos=True, n_cmpl=2)
        lengths = [reply["tokens_evaluated"] + reply["tokens_predicted"] for reply in replies]
        self.assertEqual(lengths, [700] * 8)

    def test_the_draft_memory_is_shared_unless_cache_prompt_is_false(self):
        server = self.start(n_vocab=4096)

        def n_accepted(seed, **options):
            # Random text that never repeats itself, but is the same for one seed.
            options |= {"temperature": 50, "top_k": 0, "top_p": 1, "ignore_eos": True}
            reply = server.complete([4], seed=seed, n_predict=200, **options)
            return reply["timings"]["draft_n_accepted"]

        self.assertLess(n_accepted(1, cache_prompt=False), 10)
        self.assertLess(n_accepted(1), 10)
        self.assertGreater(n_accepted(1), 50)
        self.assertLess(n_accepted(1, cache_prompt=False), 10)
