"""What the demo model cannot show, on tiny models with random weights."""

from support import measures_memory
from tiny_models import STEADY, TinyModelTest

SHOWN = {"n_predict": 6, "n_probs": 2, "ignore_eos": True}
PROMPT = [10 + i * i % 200 for i in range(150)]


class OtherModels(TinyModelTest):
    def check_reuse(self, server):
        """A model that forgets goes on from a reply's end, or from just before its prompt's."""
        first = server.complete(PROMPT, **SHOWN)
        longer = PROMPT + first["tokens"]
        for later, n_cached in [(longer, 155), (PROMPT, 146), (PROMPT[:100], 0), (longer, 155)]:
            reused = server.complete(later, **SHOWN, n_cmpl=3)
            fresh = server.complete(later, **SHOWN, cache_prompt=False)
            self.assertEqual(reused[0]["timings"]["cache_n"], n_cached)
            for choice in reused:
                self.assert_close(*[r["completion_probabilities"] for r in [choice, fresh]], 1e-3)
            self.assertGreaterEqual(reused[2]["timings"]["cache_n"], len(later) - 4)

    def test_a_model_that_cannot_go_back_says_so_and_does_not_draft(self):
        off = ["--max-rollback", "0"]
        for architecture, flags in [("mamba", []), ("deepseek4", off), ("qwen35", off)]:
            with self.subTest(architecture):
                flags = [*flags, "--draft", "lookup", "--single-user"]
                server = self.start(*flags, architecture=architecture)
                self.assertIn("cannot be rolled back", server.errors())
                self.assertFalse(server.call("/props")["drafting"])
                self.assertEqual(server.complete([4, 5] * 8, **SHOWN)["timings"]["draft_n"], 0)
                self.check_reuse(server)

    def test_a_hybrid_model_reuses_as_it_does_without_drafts(self):
        self.check_reuse(self.start("--draft", "lookup", "--single-user", architecture="qwen35"))

    def test_a_sliding_window_drafts_and_reuses(self):
        flags = ["--draft", "lookup", "--single-user", "--ctx-size", "2048"]
        server = self.start(*flags, architecture="gemma3")
        self.check_reuse(server)
        # Far more tokens than the window has cells for.
        long = STEADY | {"n_predict": 1000, "n_cmpl": 4}
        plains = server.complete(PROMPT * 6, **long, **{"speculative.n_max": 0})
        for reply, plain in zip(server.complete(PROMPT * 6, **long), plains, strict=True):
            self.assertTrue(0 < reply["timings"]["draft_n_accepted"] < reply["timings"]["draft_n"])
            self.assert_same_logprobs(*[r["completion_probabilities"] for r in [reply, plain]])

    def test_a_window_that_is_just_full_is_not_cut_back(self):
        server = self.start("--single-user", architecture="gemma3")
        for first, length, n_cached in [(10, 15, 13), (30, 16, 12)]:
            prompt = list(range(first, first + length))
            server.complete(prompt)
            self.assertEqual(server.complete([*prompt[:13], 4])["timings"]["cache_n"], n_cached)

    @measures_memory
    def test_a_sliding_window_takes_the_memory_of_its_window(self):
        sizes = [
            self.start("--ctx-size", "262144", architecture=architecture).megabytes("VmRSS")
            for architecture in ["llama", "gemma3"]
        ]
        # The one layer's keys and values take 256 MB.
        self.assertGreater(sizes[0] - sizes[1], 200)

    def test_the_models_sampling_settings_are_defaults(self):
        given = {"temp": 0.5, "top_k": 3, "penalty_last_n": 7, "sequence": "temperature;top_k"}
        server = self.start(keys={f"general.sampling.{key}": given[key] for key in given})
        shown = server.call("/props")["default_generation_settings"]["params"]
        expected = {"temperature": 0.5, "top_k": 3, "repeat_last_n": 7, "top_p": 1}
        self.assertEqual({name: shown[name] for name in expected}, expected)

        def n_kept(path, **options):
            body = {"prompt": [4], "max_tokens": 1, "n_probs": 9, "post_sampling_probs": True}
            reply = server.call(path, body | options)
            entries = reply.get("completion_probabilities")
            return len((entries or reply["choices"][0]["logprobs"]["content"])[0]["top_probs"])

        for path in ["/completion", "/v1/completions"]:
            self.assertEqual([n_kept(path), n_kept(path, top_k=5)], [3, 5])

    def test_sampling_settings_that_make_no_sense_are_left_out(self):
        server = self.start(keys={"general.sampling.penalty_repeat": 0.0})
        self.assertIn("repeat_penalty is 0", server.errors())
        self.assertEqual(server.complete([4])["generation_settings"]["repeat_penalty"], 1)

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
        suppressed = [id for id in range(256) if id not in (4, 5)]
        server = self.start(keys={"tokenizer.ggml.suppress_tokens": suppressed})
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
