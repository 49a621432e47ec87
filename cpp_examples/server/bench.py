"""Compares tokens/s with llama-server's, in interleaved pairs. Both must use one libllama."""

import argparse
import itertools
import json
import os
import socket
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

Body = dict[str, Any]

TASKS = Path(__file__).parent.parent / "support" / "tasks.json"
SLOTS, CONTEXT = 4, 512
PEER_DRAFTS = ["--spec-type", "ngram-simple", "--spec-ngram-simple-size-n", "4"]
PEER_DRAFTS += ["--spec-ngram-simple-size-m", "16"]
# Without this, a second run of a prompt would be drafted from the memory of the first.
FRESH = {"cache_prompt": False, "ignore_eos": True}

opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def call(url: str, body: Body | None = None) -> Any:
    request = urllib.request.Request(url, json.dumps(body).encode() if body else None)
    request.add_header("Content-Type", "application/json")
    with opener.open(request, timeout=600) as response:
        return json.load(response)


@contextmanager
def serving(command: list[str]) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    url, quiet = f"http://127.0.0.1:{port}", subprocess.DEVNULL
    with subprocess.Popen([*command, "--port", str(port)], stdout=quiet, stderr=quiet) as process:
        try:
            while not is_ready(url):
                if process.poll() is not None:
                    sys.exit(f"error: this did not start: {' '.join(command)}")
                time.sleep(0.1)
            yield url
        finally:
            process.terminate()


def is_ready(url: str) -> bool:
    try:
        return bool(call(url + "/health")["status"] == "ok")
    except OSError:
        return False


def copy_task(task: dict[str, str], url: str) -> Body:
    """The task of support/tasks.hpp: the copy is begun, and the old word is banned."""
    text, old, new = task["text"], task["old"], task["new"]
    end = min(i for mark in ".}" if (i := text.find(mark, text.index(old))) >= 0) + 1
    prompt = f'Original:\n{text}\n\nThe same, with "{old}" changed to "{new}":\n'
    banned = [call(url + "/tokenize", {"content": word})["tokens"][0] for word in [old, " " + old]]
    return {
        "prompt": prompt + text[:end].replace(old, new, 1),
        "temperature": 0,
        "logit_bias": [[token, False] for token in banned],
    }


def read_tasks(url: str) -> dict[str, list[Body]]:
    tasks = json.loads(TASKS.read_text(encoding="utf-8"))
    turn = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
    return {
        "prose": [{"prompt": turn.format(text), "seed": 1} for text in tasks["prose"]],
        "copy": [copy_task(task, url) for task in tasks["copy"]],
    }


def tokens_per_second(url: str, bodies: list[Body]) -> float:
    """As the clients see it: with the prompts, and until the last reply has been read."""
    with ThreadPoolExecutor(len(bodies)) as pool:
        start = time.perf_counter()
        replies = list(pool.map(lambda body: call(url + "/completion", body), bodies))
        seconds = time.perf_counter() - start
    for body, reply in zip(bodies, replies, strict=True):
        has_logprobs = bool(reply.get("completion_probabilities"))
        if reply["tokens_predicted"] != body["n_predict"] or has_logprobs != bool(body["n_probs"]):
            sys.exit(f"error: {url} did not do the work that was asked")
    return sum(int(body["n_predict"]) for body in bodies) / seconds


def measure(name: str, urls: list[str], rounds: list[list[Body]]) -> str:
    ours: list[float] = []
    peer: list[float] = []
    for number, bodies in enumerate(rounds):
        sides = [(ours, urls[0]), (peer, urls[1])]
        for speeds, url in sides if number % 2 == 0 else reversed(sides):
            speeds.append(tokens_per_second(url, bodies))
    ratios = [a / b for a, b in zip(ours, peer, strict=True)]
    medians = [statistics.median(values) for values in [ours, peer, ratios]]
    line = "{} {:.1f} {:.1f} {:.2f}".format(name, *medians)
    print(f"{line} (pairs from {min(ratios):.2f} to {max(ratios):.2f})", flush=True)
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["server", "peer", "model"]:
        parser.add_argument(name)
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--threads", default=os.environ.get("LOGITKIT_THREADS", "1"))
    args = parser.parse_args()
    shared = ["--model", args.model, "--parallel", str(SLOTS), "--threads", args.threads]
    ours = [args.server, *shared, "--ctx-size", str(CONTEXT)]
    peer = [args.peer, *shared, "--ctx-size", str(CONTEXT * SLOTS), "--kv-unified"]
    peer += ["--cache-ram", "0"]

    lines = []
    for suffix, commands in [
        ("", [[*ours, "--draft", "off"], peer]),
        ("_draft", [ours, peer + PEER_DRAFTS]),
    ]:
        with ExitStack() as stack:
            urls = [stack.enter_context(serving(command)) for command in commands]
            tasks = read_tasks(urls[0])
            warm_up = FRESH | {"prompt": "one two three " * 9, "n_predict": 24, "n_probs": 0}
            for url in urls:
                tokens_per_second(url, [warm_up])
            for task, n_probs, n_clients in itertools.product(tasks, [0, 20], [1, SLOTS]):
                options = FRESH | {"n_predict": args.tokens, "n_probs": n_probs}
                bodies = itertools.cycle(body | options for body in tasks[task])
                rounds = [list(itertools.islice(bodies, n_clients)) for _ in range(args.pairs)]
                name = f"{task}{'_top20' if n_probs else ''}{suffix}_x{n_clients}"
                lines.append(measure(name, urls, rounds))
    print("\nSpeeds are in tokens/s.\nNAME OURS PEER RATIO", *lines, sep="\n")


if __name__ == "__main__":
    main()
