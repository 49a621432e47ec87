"""Models with a recurrent state draft, and their replies stay the same.

STEADY's tokens do not depend on the model, so a wrong state shows in their logprobs.
"""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

from support import wait_until
from tiny_models import STEADY, TinyModelTest

HYBRIDS = ["lfm2", "qwen35", "nemotron_h", "deepseek4"]
PLAIN = {"speculative.n_max": 0, "cache_prompt": False}
PROMPT = [4 + i * i % 7 % 3 for i in range(40)]


class Hybrid(TinyModelTest):
    def servers(self, *flags):
        for architecture in HYBRIDS:
            server = self.start("--draft", "lookup", *flags, architecture=architecture)
            yield architecture, server
            server.stop()

    def assert_same(self, reply, plain):
        self.assertEqual(plain["timings"]["draft_n"], 0)
        self.assertEqual(reply["tokens"], plain["tokens"])
        self.assert_same_logprobs(*[r["completion_probabilities"] for r in [reply, plain]])

    def assert_drafted(self, *replies):
        n_accepted, n_drafted = (
            sum(reply["timings"][name] for reply in replies)
            for name in ["draft_n_accepted", "draft_n"]
        )
        self.assertTrue(0 < n_accepted < n_drafted, (n_accepted, n_drafted))

    def compare(self, server, prompt=PROMPT, **options):
        reply = server.complete(prompt, **options)
        self.assert_same(reply, server.complete(prompt, **options | PLAIN))
        return reply

    def test_drafts_change_no_token(self):
        for architecture, server in self.servers():
            with self.subTest(architecture):
                self.assertTrue(server.call("/props")["drafting"])
                self.assert_drafted(self.compare(server, n_predict=150, **STEADY))
                own = {"allowed_token_ids": [4, 5, 6], "n_probs": 1, "probs_format": "current"}
                self.assert_drafted(self.compare(server, n_predict=150, **own))

    def test_a_draft_is_no_longer_than_can_be_taken_back(self):
        for most in [1, 15]:
            flags = ["--draft", "lookup", "--max-rollback", str(most), "--logits", "summaries"]
            server = self.start(*flags, architecture="qwen35")
            long = STEADY | {"n_predict": 60, "speculative.n_max": 30}
            self.assert_drafted(self.compare(server, **long))
            reply = server.complete([6] + [4] * 40 + [6], **long | {"allowed_token_ids": [4]})
            self.assertEqual(reply["drafted"][: most + 2], [False] + [True] * most + [False])

    def test_slots_with_unequal_drafts_keep_their_own_states(self):
        """Requests start and end at odd times, so their states lie in any order."""
        requests = [
            STEADY
            | {"prompt": PROMPT[i:], "seed": i, "n_predict": 20 + 17 * i % 50}
            | {"speculative.n_max": i % 5}
            for i in range(12)
        ]
        for architecture, server in self.servers("--parallel", "5"):
            with self.subTest(architecture), ThreadPoolExecutor(7) as pool:
                jobs = [pool.submit(server.complete, **request) for request in requests]
                replies = [job.result() for job in jobs]
                self.assert_drafted(*replies)
                for reply, request in zip(replies, requests, strict=True):
                    self.assert_same(reply, server.complete(**request | PLAIN))

    def test_choices_are_paused_and_others_are_cancelled(self):
        many = STEADY | {"n_predict": 120, "n_cmpl": 5}
        for architecture, server in self.servers("--parallel", "3", "--single-user"):
            with self.subTest(architecture), ThreadPoolExecutor(1) as pool:
                job = pool.submit(server.complete, PROMPT, **many)
                while not job.done():
                    body = STEADY | {"prompt": PROMPT[3:], "stream": True}
                    with server.send("/completion", body).getresponse() as response:
                        response.read(2000)
                self.assert_drafted(*job.result())
                wait_until(lambda server=server: server.busy_slots() == 0)
                plains = server.complete(PROMPT, **many | PLAIN)
                for reply, plain in zip(job.result(), plains, strict=True):
                    self.assert_same(reply, plain)

    def test_a_reply_that_stops_inside_a_draft_is_reused(self):
        # Its drafts run on past the stop. Another scope moves the state to the host's memory.
        forced = {"grammar": 'root ::= "ab"+', "allowed_token_ids": [4, 5], "n_predict": 20}
        prompt = [6] + [4, 5] * 20 + [6]
        for architecture, server in self.servers():
            for salt, n_others in [("a", 0), ("b", 1)]:
                with self.subTest((architecture, salt)):
                    first = server.complete(prompt, stop=["aba"], cache_salt=salt, **forced)
                    self.assert_drafted(first)
                    for _ in range(n_others):
                        server.complete(PROMPT, cache_salt="other")
                    longer = prompt + first["tokens"] + [6]
                    reply = self.compare(server, longer, n_predict=9, cache_salt=salt, **STEADY)
                    self.assertEqual(reply["timings"]["cache_n"], len(longer) - 2)

    def test_banned_strings_go_back_within_a_draft_and_past_it(self):
        for architecture, server in self.servers():
            with self.subTest(architecture):
                banned = {"banned_strings": ["bb", "abababa"], "n_predict": 80}
                reply = server.complete(PROMPT, **banned, **STEADY)
                self.assert_drafted(reply)
                body = {"prompt": PROMPT + reply["tokens"], "echo": True, "logprobs": 0}
                [scored] = server.call("/v1/completions", body | {"max_tokens": 0})["choices"]
                self.assert_same_logprobs(
                    reply["completion_probabilities"], scored["logprobs"]["content"][len(PROMPT) :]
                )

    def run_on(self, architecture, variable):
        return subprocess.run(
            [os.environ[variable], self.write(architecture=architecture)],
            capture_output=True,
            text=True,
            check=True,
            env=os.environ | {"LOGITKIT_THREADS": "1"},
        )

    def test_the_longest_draft_follows_the_context(self):
        expected = {"llama": [20] * 4, "mamba": [0] * 4} | {key: [7, 7, 0, 2] for key in HYBRIDS}
        for architecture, lengths in expected.items():
            with self.subTest(architecture):
                words = self.run_on(architecture, "LOGITKIT_WRITE_MAX_DRAFTS").stdout.split()
                self.assertEqual(words[::2], ["alone", "unified", "apart", "small_ubatch"])
                self.assertEqual(list(map(int, words[1::2])), lengths)

    def test_the_examples_loop(self):
        for architecture in [*HYBRIDS, "mamba"]:
            with self.subTest(architecture):
                done = self.run_on(architecture, "LOGITKIT_WRITE_REPLIES")
                replies = [json.loads(line) for line in done.stdout.splitlines()]
                self.assertNotEqual(replies[0], replies[1])
                self.assertEqual("drafting is off" in done.stderr, architecture == "mamba")
                for plain, drafted in zip(replies[:2], replies[2:], strict=True):
                    self.assertEqual(len(plain["entries"]), 80)
                    self.assert_same_logprobs(drafted["entries"], plain["entries"])
                    if architecture == "mamba":
                        self.assertEqual(drafted["timings"]["draft_n"], 0)
                    else:
                        self.assert_drafted(drafted)
