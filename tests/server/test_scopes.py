"""What one client leaves in the server tells another nothing, and changes no result."""

import random

from support import ENDLESS, ServerTest, measures_memory
from tiny_models import TinyModelTest

PROMPT = [71, 72, 73, 74]
# Random text that never repeats itself, but is the same for one seed.
RANDOM = {"temperature": 50, "top_k": 0, "top_p": 1, "ignore_eos": True, "n_predict": 200}


def n_cached(server, prompt=PROMPT, **options):
    return server.complete(prompt, **options)["timings"]["cache_n"]


def n_accepted(server, **options):
    return server.complete([4], **{"seed": 1} | RANDOM | options)["timings"]["draft_n_accepted"]


class Scopes(TinyModelTest):
    def check_apart(self, server, scopes):
        """Each starts cold, whatever came before it, and is warm the second time."""
        for scope in scopes:
            with self.subTest(scope):
                self.assertEqual([n_cached(server, **scope) for _ in range(2)], [0, 3])
                self.assertLess(n_accepted(server, **scope), 10)
                self.assertGreater(n_accepted(server, **scope), 50)

    def check_cold(self, server, **options):
        for _ in range(2):
            self.assertEqual(n_cached(server, **options), 0)
            self.assertLess(n_accepted(server, **options), 10)

    def test_salts(self):
        server = self.start(n_vocab=4096)
        self.assertIn("--single-user", server.greeting)
        a = {"cache_salt": "a"}
        self.check_apart(server, [a, {"cache_salt": "ab"}, a | {"prompt_cache_key": "b"}])
        for options in [{}, {"cache_salt": ""}, {"prompt_cache_key": "a"}, {"key": "a"}]:
            self.check_cold(server, **options)
        self.check_cold(server, **a, cache_prompt=False)
        self.assertEqual(n_cached(server, [71, 72, 99, 99], **a), 2)
        reply = server.call("/next_bytes", {"prompt": PROMPT} | a)
        self.assertEqual(reply["timings"]["cache_n"], 3)

    def test_keys(self):
        server = self.start("--api-key", "a,b", n_vocab=4096)
        narrowing = [{}, {"cache_salt": "a"}, {"prompt_cache_key": "a"}]
        self.check_apart(server, [{"key": key} | more for key in "ab" for more in narrowing])

    def test_a_single_user(self):
        server = self.start("--single-user", "--api-key", "a,b", n_vocab=4096)
        self.assertIn("--single-user: all clients share", server.greeting)
        self.check_cold(server, key="a", cache_prompt=False)
        self.check_apart(server, [{"key": "a"}, {"key": "a", "cache_salt": "a"}])
        self.assertEqual(n_cached(server, key="b"), 3)

    def test_a_request_that_is_running_shares_only_within_its_scope(self):
        server = self.start("--ctx-size", "65536", "--draft", "off")
        for scope, n_shared in [({}, 0), ({"cache_salt": "a"}, 3)]:
            body = ENDLESS | {"prompt": PROMPT, "stream": True} | scope
            with server.send("/completion", body).getresponse():
                self.assertEqual(n_cached(server), 0)
                self.assertEqual(n_cached(server, cache_salt=f"other {n_shared}"), 0)
                self.assertEqual(n_cached(server, **scope), n_shared)

    def test_choices_share_their_own_prompt(self):
        for n_slots in "14":
            server = self.start("--parallel", n_slots)
            for n_predict in [1, 20]:
                choices = server.complete(PROMPT, n_cmpl=9, n_predict=n_predict, n_probs=1)
                self.assertEqual(
                    [choice["timings"]["cache_n"] for choice in choices], [0] + [3] * 8
                )
                self.assert_same_logprobs(*[choices[i]["completion_probabilities"] for i in [0, 8]])

    def test_one_slot_keeps_several_conversations(self):
        server = self.start("--parallel", "1")
        counts = [n_cached(server, cache_salt=salt) for salt in "abcabc"]
        self.assertEqual(counts, [0, 0, 0, 3, 3, 3])

    @measures_memory
    def test_all_scopes_share_one_budget(self):
        server = self.start()
        before = server.megabytes("VmRSS")
        for salt in range(1500):
            server.complete([4] * 400, n_predict=3, cache_salt=str(salt))
        # Without one, the draft memories alone would take 400 MB.
        self.assertLess(server.megabytes("VmRSS") - before, 100)


class OnTheDemoModel(ServerTest):
    flags = ("--ctx-size", "1024", "--draft", "off")

    def test_guesses_at_a_secret_all_look_the_same(self):
        for own in [{}, {"cache_salt": "A"}]:
            self.server.complete("My door code is 7391", **own)
            for guess in ["1111", "7111", "7311", "7391"]:
                for other in [{}, {"cache_salt": f"B {own} {guess}"}]:
                    body = {"prompt": f"My door code is {guess}", "max_tokens": 1} | other
                    usage = self.server.call("/v1/completions", body)["usage"]
                    self.assertEqual(usage["prompt_tokens_details"]["cached_tokens"], 0)

    def test_leftovers_change_no_result(self):
        rng = random.Random(1)
        long = "The ferry leaves the north pier at seven each morning. " * 7 + "My favourite"
        cases = [("My favourite", ""), ("My favourite", "a"), (long, "a")]
        results = {case: set() for case in cases}
        for length in [3, 280, 20, 280, 3]:
            for prompt, salt in cases:
                reply = self.server.complete(prompt, n_predict=3, n_probs=1, cache_salt=salt)
                results[prompt, salt].add(str(reply["completion_probabilities"]))
            others = [[rng.randrange(100, 9000) for _ in range(n)] for n in [length, 5]]
            self.server.complete(others, n_predict=3, cache_salt=rng.choice("ab"))
        self.assertEqual([len(values) for values in results.values()], [1, 1, 1])
