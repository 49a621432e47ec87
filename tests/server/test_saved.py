"""Saved draft memories: the program that makes one from text, and the server's flags."""

import os
import random
import resource
import signal
import subprocess
import tempfile
from pathlib import Path

from support import Server
from test_scopes import n_accepted
from tiny_models import BYTES, TinyModelTest

TEXT = "Où est le café?\n“Là” € ab\n\n  ab ab\n" * 300
SINGLE = ("--single-user", "--save-draft-memory")


class WithFiles(TinyModelTest):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.model = self.write(added=BYTES, n_vocab=4096)

    def file(self, name, data):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)
        return path

    def corpus(self, *words, model=None, **options):
        command = [os.environ["LOGITKIT_CORPUS"], model or self.model, *words]
        return subprocess.run(command, capture_output=True, check=False, timeout=60, **options)

    def memory_of(self, *inputs, name="made", **options):
        output = self.folder / name
        done = self.corpus(output, *inputs, **options)
        self.assertEqual(done.returncode, 0, done.stderr)
        data = output.read_bytes()
        output.unlink()
        return data

    def unsound_files(self):
        text = self.file("text", TEXT.encode())
        sound = self.memory_of(text)
        other = self.memory_of(text, model=self.write(added=BYTES, n_vocab=4095))
        return [
            (sound[:-1], "cut short"),
            (b"", "cut short"),
            (sound[:-1] + bytes([sound[-1] ^ 1]), "damaged"),
            (sound[:8] + b"\xff" + sound[9:], "newer"),
            (other, "another vocabulary"),
            (b"My diary", "not a saved draft memory"),
        ]

    def assert_refused(self, done, *causes):
        self.assertIn(done.returncode, [1, 2])
        for cause in causes:
            self.assertIn(str(cause), done.stderr.decode())


class Corpus(WithFiles):
    def test_text_counts_the_same_however_it_was_saved(self):
        clean = self.memory_of(self.file("clean", TEXT.encode()))
        for data in [
            TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
            TEXT.replace("\n", "\r").encode("cp1252"),
            ("\ufeff" + TEXT.replace("\n", "\r\n")).encode("utf-16-le"),
            ("\ufeff" + TEXT).encode("utf-16-be"),
        ]:
            self.assertEqual(self.memory_of(self.file("other", data)), clean)
        self.assertEqual(self.memory_of("/dev/stdin", input=TEXT.encode()), clean)
        wide = "\ufeff" + "𝄞語é" * 30_000
        made = [self.memory_of(self.file("wide", wide.encode(e))) for e in ["utf-8", "utf-16-le"]]
        self.assertEqual(*made)

        for name, data in [("a/text", TEXT.encode()), ("empty", b""), ("image", b"ab\0ab")]:
            (self.folder / "in").mkdir(exist_ok=True)
            self.file(f"in/{name}", data)
        self.file("in/.hidden", b"ab")
        self.file("in/.git/text", b"ab")
        (self.folder / "in/loop").symlink_to(".")
        self.assertEqual(self.memory_of(self.folder / "in"), clean)

    def test_it_shows_progress_and_what_it_made_of_odd_files(self):
        odd = [self.file("bytes", random.Random(1).randbytes(9999).replace(b"\0", b""))]
        odd += [self.file("image", b"\0"), self.file("text", TEXT.encode())]
        errors = self.corpus(self.folder / "out", *odd).stderr.decode()
        for part in ["bytes: bytes that are not UTF-8", "image: left out", "#" * 50 + "] 100%"]:
            self.assertIn(part, errors)
        self.assertGreater(errors.count("%"), 3)

    def test_the_names_of_control_tokens_stay_text(self):
        done = self.corpus(self.folder / "out", self.file("text", b"</s><s>"))
        self.assertIn(b": 7 new tokens", done.stdout)

    def test_a_long_word_does_not_overflow_the_stack(self):
        text, model = self.file("text", b"ab" * 100_000), self.write(tokenizer="gpt2")
        self.assertIn(b": 100000 new", self.corpus(self.folder / "out", text, model=model).stdout)

    def test_it_adds_to_a_memory_or_starts_from_one(self):
        text, old, new = self.file("text", b"abab"), self.folder / "old", self.folder / "new"
        self.assertIn(b"2 in all", self.corpus(old, text, umask=0).stdout)
        self.assertEqual(old.stat().st_mode & 0o777, 0o600)
        self.assertIn(b"4 in all", self.corpus(old, text).stdout)
        self.assertIn(b"6 in all", self.corpus(new, text, "--from", old).stdout)
        self.assert_refused(self.corpus(new, text, f"--from={old}"), "needs a new file")
        noise = self.file("noise", random.Random(1).randbytes(9999).hex().encode())
        self.assertLessEqual(len(self.memory_of(noise, "--max-bytes", "5000")), 5000)
        self.assertGreater(len(self.memory_of(noise)), 5000)

    def test_a_failure_changes_no_file(self):
        unsound, text, out = self.unsound_files(), self.folder / "text", self.folder / "out"
        for data, cause in unsound:
            bad = self.file("bad", data)
            self.assert_refused(self.corpus(bad, text), bad, cause)
            self.assert_refused(self.corpus(out, text, "--from", bad), bad, cause)
            self.assertEqual(bad.read_bytes(), data)
        self.assert_refused(self.corpus(out, text, self.folder / "lost"), "lost", "no such file")
        self.assert_refused(self.corpus(out, self.file("bad", b"")), "no text")
        self.assert_refused(self.corpus(out, text, "--max-bytes", "1e6"), "1e6")
        self.assert_refused(self.corpus(out, text, model=text), "tokenizer")
        self.assert_refused(self.corpus(out), "usage")
        self.assertEqual(sorted(os.listdir(self.folder)), ["bad", "text"])

        def fill_the_disk():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        sound = self.memory_of(text)
        done = self.corpus(self.file("out", sound), text, preexec_fn=fill_the_disk)
        self.assert_refused(done, "cannot write it")
        self.assertEqual((out.read_bytes(), len(os.listdir(self.folder))), (sound, 3))


class InTheServer(WithFiles):
    def serve(self, *flags):
        return self.enterContext(Server(*flags, model=self.model))

    def refusal(self, *flags, model=None):
        command = [os.environ["LOGITKIT_SERVER"], "--port", "0", "-m", model or self.model, *flags]
        command += ["--threads", "1", "--logits", "rows"]
        return subprocess.run(command, capture_output=True, check=False, timeout=60)

    def teach(self, server, **options):
        for _ in range(4):
            n_accepted(server, **options)

    def knows(self, server, **options):
        count = n_accepted(server, **options)
        self.assertTrue(count < 10 or count > 50, count)
        return count > 50

    def test_a_loaded_memory_serves_every_scope_and_gets_nothing_from_them(self):
        saved = self.folder / "saved"
        with self.serve(*SINGLE, saved) as server:
            self.teach(server)
        before = saved.read_bytes()
        with self.serve("--draft-memory", saved) as server:
            for scope in [{}, {"cache_salt": "a"}, {"cache_salt": "a", "cache_prompt": False}]:
                self.assertTrue(self.knows(server, **scope))
                self.teach(server, seed=2, **scope)
            for scope in [{}, {"cache_salt": "b"}]:
                self.assertFalse(self.knows(server, seed=2, **scope))
        self.assertEqual((saved.read_bytes(), os.listdir(self.folder)), (before, ["saved"]))

    def test_only_the_single_users_own_scope_is_saved_and_gets_it_back(self):
        saved, link = self.folder / "saved", self.folder / "link"
        others = [{"cache_salt": "a"}, {"prompt_cache_key": "a"}, {"cache_prompt": False}]
        with self.serve("--draft-memory", f"{self.folder}/./saved", *SINGLE, saved) as server:
            self.assertIn("starts empty", server.errors())
            self.assertEqual(os.listdir(self.folder), [])
            self.teach(server)
            for scope in others:
                self.teach(server, seed=2, **scope)
            # More scopes than the server keeps.
            for salt in range(1100):
                server.complete([4], n_predict=0, cache_salt=str(salt))
        self.assertEqual(saved.stat().st_mode & 0o777, 0o600)
        link.symlink_to(saved)
        for flags in [(*SINGLE, link), ("--draft-memory", link, *SINGLE, saved)]:
            with self.serve(*flags) as server:
                for scope in others:
                    self.assertFalse(self.knows(server, **scope))
                self.assertTrue(self.knows(server))
                self.assertEqual(self.knows(server, seed=2), "--draft-memory" in flags)
                self.teach(server, seed=2)
        self.assertTrue(link.is_symlink())

    def test_each_run_adds_to_the_last_and_leaves_the_corpus_alone(self):
        corpus, saved = self.folder / "corpus", self.folder / "saved"
        with self.serve(*SINGLE, corpus) as server:
            self.teach(server)
        before = corpus.read_bytes()
        for seed in [2, 3, 4]:
            with self.serve("--draft-memory", corpus, *SINGLE, saved) as server:
                for earlier in range(1, seed):
                    self.assertTrue(self.knows(server, seed=earlier))
                    self.assertEqual(self.knows(server, seed=earlier, cache_salt="a"), earlier == 1)
                self.teach(server, seed=seed)
        self.assertEqual(corpus.read_bytes(), before)

    def test_it_drafts_from_a_memory_of_text(self):
        text = random.Random(1).randbytes(100).hex().replace("a", "x").replace("b", "y")
        memory = self.file("memory", self.memory_of(*[self.file("text", text.encode())] * 4))
        body = {"prompt": [4], "grammar": f'root ::= "{text}"', "n_predict": 200}
        servers = [self.serve(), self.serve("--draft-memory", memory)]
        cold, warm = (server.complete(**body)["timings"]["draft_n_accepted"] for server in servers)
        self.assertGreater(warm, cold + 50)

    def test_an_unsound_file_is_refused_and_left(self):
        for data, cause in self.unsound_files():
            bad = self.file("bad", data)
            for flags in [("--draft-memory", bad), (*SINGLE, bad)]:
                self.assert_refused(self.refusal(*flags), bad, cause)
            self.assertEqual(bad.read_bytes(), data)
        self.assertEqual(sorted(os.listdir(self.folder)), ["bad", "text"])

    def test_what_cannot_work_is_refused_at_the_start(self):
        new, pipe = self.folder / "new", self.folder / "pipe"
        os.mkfifo(pipe)
        for flags, cause in [
            (("--draft-memory", new), "No such file"),
            (("--draft-memory", new, *SINGLE, self.folder / "other"), "No such file"),
            ((*SINGLE, new / "saved"), "cannot write in its folder"),
            ((*SINGLE, self.folder), "not a file"),
            ((*SINGLE, pipe), "not a file"),
            (("--save-draft-memory", new, "--api-key", "a,b"), "--single-user"),
            ((*SINGLE, new, "--draft", "lookup"), "--draft adaptive"),
        ]:
            self.assert_refused(self.refusal(*flags), cause)
        mamba = self.write(architecture="mamba")
        self.assert_refused(self.refusal(*SINGLE, new, model=mamba), "rolled back")
        self.assertEqual(os.listdir(self.folder), ["pipe"])

    def test_a_file_that_came_meanwhile_is_not_replaced(self):
        saved = self.folder / "saved"
        server = self.serve(*SINGLE, saved)
        self.teach(server)
        saved.write_text("My diary")
        server.process.terminate()
        self.assertEqual(server.process.wait(30), 1)
        aside = server.errors().split("memory is in ")[1].strip()
        server.kill()
        self.assertEqual(saved.read_text(), "My diary")
        self.assertTrue(self.knows(self.serve("--draft-memory", aside)))
