"""llama.cpp's routes and shapes, and that each option has its effect."""

import math

from support import CAPITAL, CYCLE, ENDLESS, EOS, ServerTest

PARIS = 7042
TODAY, CLASSIC = {"id", "token", "bytes", "logprob", "top_logprobs"}, {"content", "probs"}
OPEN = {"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0, "seed": 1}


class Native(ServerTest):
    def entry(self, prompt=CAPITAL, **options):
        return self.server.complete(prompt, **options)["completion_probabilities"][-1]

    def kept(self, prompt=CAPITAL, **options):
        entry = self.entry(prompt, n_probs=200, post_sampling_probs=True, **OPEN | options)
        return {top["id"]: top["prob"] for top in entry["top_probs"]}

    def test_shapes(self):
        both = self.entry(n_probs=3)
        self.assertEqual(both.keys(), TODAY | CLASSIC)
        for new, old in zip(both["top_logprobs"], both["probs"], strict=True):
            self.assert_close(old, {"tok_str": new["token"], "prob": math.exp(new["logprob"])})
        self.assertEqual(self.entry(n_probs=3, probs_format="current").keys(), TODAY)
        self.assertEqual(self.entry(n_probs=3, probs_format="classic").keys(), CLASSIC)
        self.assertNotIn("completion_probabilities", self.server.complete(n_probs=0))
        reply = self.server.call("/completions", {"prompt": ["a", [5, " b"]], "n_predict": 0})
        self.assertEqual([(r["index"], r["tokens_evaluated"]) for r in reply], [(0, 1), (1, 2)])

    def test_llama_options_on_v1_completions(self):
        body = {"prompt": CAPITAL, "max_tokens": 1, "n_probs": 5, "top_k": 2}
        reply = self.server.call("/v1/completions", body | {"post_sampling_probs": True})
        entry = reply["choices"][0]["logprobs"]["content"][0]
        self.assert_close([sum(top["prob"] for top in entry["top_probs"])], [1.0])
        self.assertEqual((len(entry["probs"]), reply["timings"]["predicted_n"]), (2, 1))

    def test_filters(self):
        self.assertEqual(len(self.kept()), 200)
        self.assertEqual(len(self.kept(top_k=7)), 7)
        for options in [
            {"top_p": 0.6},
            {"min_p": 0.1},
            {"typical_p": 0.3},
            {"top_n_sigma": 0.5},
            {"mirostat": 1, "mirostat_tau": 1},
            {"mirostat": 2, "mirostat_tau": 2},
            {"adaptive_top_k": True, "adaptive_top_k_max": 9},
            {"adaptive_top_p": True, "adaptive_top_p_threshold": 100},
        ]:
            with self.subTest(options):
                self.assertLess(len(self.kept(**options)), 20)
        self.assertNotIn(PARIS, self.kept(xtc_probability=1, xtc_threshold=0.01))
        self.assertEqual(self.kept(allowed_token_ids=[9, 99]).keys(), {9, 99})

    def test_temperatures(self):
        for options in [
            {"temperature": 0.1},
            {"dynatemp_range": 0.9, "dynatemp_exponent": 5},
            {"schedule": "cosine", "schedule_warmup": 5},
        ]:
            with self.subTest(options):
                self.assertGreater(self.kept(**options)[PARIS], 0.85)

    def test_samplers_orders_and_switches_off(self):
        hot = {"temperature": 5, "min_p": 0.2}
        self.assertLess(len(self.kept(**hot)), 10)
        for order in [["temperature", "min_p"], "tm"]:
            self.assertGreater(len(self.kept(**hot, samplers=order)), 50)
        self.assertEqual(len(self.kept(top_k=1, samplers=["min_p"])), 200)

    def test_penalties(self):
        green = self.server.tokenize(" green")
        self.assertEqual(self.server.complete(CYCLE)["tokens"], green)
        for options in [
            {"repeat_penalty": 9},
            {"repetition_penalty": 9},
            {"presence_penalty": 30},
            {"frequency_penalty": 10},
            {"dry_multiplier": 30},
            {"no_repeat_ngram_size": 2},
            {"bad_words": ["green"]},
        ]:
            with self.subTest(options):
                self.assertNotEqual(self.server.complete(CYCLE, **options)["tokens"], green)
        for options in [
            {"repeat_penalty": 9, "repeat_last_n": 1},
            {"dry_multiplier": 30, "dry_sequence_breakers": ["red"]},
        ]:
            with self.subTest(options):
                self.assertEqual(self.server.complete(CYCLE, **options)["tokens"], green)

    def test_bias_leaves_logprobs_raw(self):
        [cat] = self.server.tokenize(" cat")
        listed = self.entry(logprob_token_ids=[cat])["top_logprobs"]
        self.assertEqual([top["id"] for top in listed], [cat])
        for bias in [{str(cat): 100}, [[cat, 100]], {" cat": 100}, [[" cat", 100]]]:
            entry = self.entry(n_probs=1, logit_bias=bias)
            self.assertEqual((entry["id"], entry["top_logprobs"][0]["id"]), (cat, PARIS))
            self.assert_close(entry["logprob"], listed[0]["logprob"], 0.3)
        self.assertNotIn(PARIS, self.kept(logit_bias=[[PARIS, False]]))

    def test_stops(self):
        def ending(**options):
            reply = self.server.complete(n_predict=3, **options)
            return reply["content"], reply["stop_type"], reply["tokens_predicted"]

        self.assertEqual(ending(stop=["is."]), (" Par", "word", 2))
        self.assertEqual(ending(stop="is.", include_stop_str_in_output=True)[0], " Paris.")
        self.assertEqual(ending(stop_token_ids=[PARIS]), ("", "eos", 1))
        eager = {"logit_bias": [[EOS, 100]]}
        self.assertEqual(ending(**eager, min_tokens=1), (" Paris", "eos", 2))
        self.assertNotIn(EOS, self.server.complete(**eager, ignore_eos=True)["tokens"])
        body = eager | {"prompt": "a", "ignore_eos": True, "max_tokens": 2}
        reply = self.server.call("/v1/completions", body | {"skip_special_tokens": False})
        self.assertEqual(reply["choices"][0]["text"], "<|im_end|>" * 2)

    def test_a_character_in_several_tokens(self):
        ids = self.server.tokenize("𓀀")
        # Each is drawn once, in order.
        bias = [[token, 400 - 100 * place] for place, token in enumerate(ids)]
        self.assertEqual(len(set(ids)), 3)
        options = {"logit_bias": bias[:2], "presence_penalty": 350, "n_predict": 2, "n_probs": 1}
        events = self.server.complete(**options, stream=True)
        self.assertEqual([event["content"] for event in events], ["", "\ufffd", ""])
        spelled = [event["completion_probabilities"][0]["bytes"] for event in events[:2]]
        self.assertEqual(spelled, [[0xF0], [0x93]])

    def test_the_prompt_cache(self):
        def n_cached(prompt, **options):
            return self.server.complete(prompt, **options)["timings"]["cache_n"]

        self.assertEqual(n_cached([71, 72, 73, 74]), 0)
        self.assertEqual(n_cached([71, 72, 73, 74]), 3)
        self.assertEqual(n_cached([71, 72, 99, 99]), 2)
        self.assertEqual(n_cached([71, 72, 99, 99], cache_prompt=False), 0)
        choices = self.server.complete([81, 82, 83], cache_prompt=False, n_cmpl=2)
        self.assertEqual([choice["timings"]["cache_n"] for choice in choices], [0, 2])
        self.assertEqual(n_cached([81, 82, 83]), 0)
        private = ENDLESS | {"prompt": [91, 92, 93], "cache_prompt": False, "stream": True}
        with self.server.send("/completion", private).getresponse():
            self.assertEqual(n_cached([91, 92, 93]), 0)

    def test_tokenizer_routes(self):
        text = 'a "b"\0\n<i>😊<|im_end|>'
        ids = self.server.tokenize(text)
        self.assertEqual(ids[-1], EOS)
        call = self.server.call
        self.assertEqual(
            call("/tokenize", {"prompt": text, "add_special_tokens": False})["tokens"], ids
        )
        self.assertEqual(call("/detokenize", {"tokens": ids}), {"content": text, "prompt": text})
        self.assertNotIn(
            EOS, call("/tokenize", {"content": text, "parse_special": False})["tokens"]
        )
        pieces = call("/tokenize", {"content": "a𓀀", "with_pieces": True})["tokens"]
        self.assertEqual([token["piece"] for token in pieces[:2]], ["a", [0xF0]])
        chat = call("/tokenize", {"messages": [{"role": "user", "content": "hi"}]})["tokens"]
        self.assertIn("user\nhi<|im_end|>", call("/detokenize", {"tokens": chat})["content"])
        self.assertEqual(call("/tokenizer_info")["eos_token"], "<|im_end|>")
        props = call("/props")
        self.assertEqual((props["total_slots"], props["drafting"]), (4, True))
        self.assertEqual(props["default_generation_settings"]["n_ctx"], 512)

    def test_options_that_ask_for_nothing_are_accepted(self):
        off = {"grammar": "", "tools": [], "min_keep": 0, "id_slot": -1, "seed": -1, "stop": None}
        off |= {"response_format": {"type": "text"}, "top_k": 40.0, "user": "me", "max_tokens": 1}
        self.assertEqual(self.server.complete(**off)["content"], " Paris")
