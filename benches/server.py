"""Compares tokens/s with llama-server's, in interleaved pairs. Both must use one libllama.

A shared machine's speed drifts by a fifth within seconds, which would hide a difference of 2%. So
both sides of a pair get their requests at once and take short turns, each frozen during the
other's. A side's time is the sum of its own turns.
"""

import argparse
import itertools
import json
import os
import signal
import socket
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

Body = dict[str, Any]

TASKS = Path(__file__).parent.parent / "cpp_examples" / "support" / "tasks.json"
SLOTS, CONTEXT = 4, 512
TURN = 0.01
PEER_DRAFTS = ["--spec-type", "ngram-simple", "--spec-ngram-simple-size-n", "4"]
PEER_DRAFTS += ["--spec-ngram-simple-size-m", "16"]
# Without this, a second run of a prompt would be drafted from the memory of the first.
FRESH = {"cache_prompt": False, "ignore_eos": True}

opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Server(NamedTuple):
    url: str
    process: subprocess.Popen[bytes]


def call(url: str, body: Body | None = None) -> Any:
    request = urllib.request.Request(url, json.dumps(body).encode() if body else None)
    request.add_header("Content-Type", "application/json")
    with opener.open(request, timeout=600) as response:
        return json.load(response)


@contextmanager
def serving(command: list[str]) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    url, quiet = f"http://127.0.0.1:{port}", subprocess.DEVNULL
    with subprocess.Popen([*command, "--port", str(port)], stdout=quiet, stderr=quiet) as process:
        try:
            while not is_ready(url):
                if process.poll() is not None:
                    sys.exit(f"error: this did not start: {' '.join(command)}")
                time.sleep(0.1)
            yield Server(url, process)
        finally:
            process.kill()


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


def complete(url: str, body: Body) -> None:
    reply = call(url + "/completion", body)
    has_logprobs = bool(reply.get("completion_probabilities"))
    if reply["tokens_predicted"] != body["n_predict"] or has_logprobs != bool(body["n_probs"]):
        sys.exit(f"error: {url} did not do the work that was asked")


def run_pair(servers: list[Server], bodies: list[Body], turn: float) -> list[float]:
    """Tokens/s as the clients see it: with the prompts, and until the last reply has been read."""
    seconds = [0.0] * len(servers)
    with ThreadPoolExecutor(len(servers) * len(bodies)) as pool:
        try:
            for server in servers:
                server.process.send_signal(signal.SIGSTOP)
            replies = [[pool.submit(complete, s.url, body) for body in bodies] for s in servers]
            while not all(reply.done() for own in replies for reply in own):
                for side, server in enumerate(servers):
                    if all(reply.done() for reply in replies[side]):
                        # The turn still passes, since our drafter times its own steps.
                        time.sleep(min(turn, TURN))
                        continue
                    start = time.perf_counter()
                    server.process.send_signal(signal.SIGCONT)
                    wait(replies[side], turn)
                    server.process.send_signal(signal.SIGSTOP)
                    seconds[side] += time.perf_counter() - start
        finally:
            for server in servers:
                server.process.send_signal(signal.SIGCONT)
    for reply in itertools.chain(*replies):
        reply.result()
    return [sum(body["n_predict"] for body in bodies) / own for own in seconds]


def measure(name: str, servers: list[Server], rounds: list[list[Body]], turn: float) -> None:
    orders = itertools.cycle([1, -1])
    pairs = [
        run_pair(servers[::order], bodies, turn)[::order]
        for bodies, order in zip(rounds, orders, strict=False)
    ]
    ours, peer = zip(*pairs, strict=True)
    ratios = [a / b for a, b in pairs]
    medians = [statistics.median(values) for values in [ours, peer, ratios]]
    line = "{} {:.1f} {:.1f} {:.3f} {:.2f} {:.2f}"
    print(line.format(name, *medians, min(ratios), max(ratios)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["server", "peer", "model"]:
        parser.add_argument(name)
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--threads", default=os.environ.get("LOGITKIT_THREADS", "2"))
    parser.add_argument("--turn", type=float, default=TURN, help="seconds; 600 gives whole runs")
    args = parser.parse_args()
    shared = ["--model", args.model, "--parallel", str(SLOTS), "--threads", args.threads]
    ours = [args.server, *shared, "--ctx-size", str(CONTEXT)]
    peer = [args.peer, *shared, "--ctx-size", str(CONTEXT * SLOTS), "--kv-unified"]
    peer += ["--cache-ram", "0"]

    print("NAME OURS_TOKENS_A_SECOND PEER_TOKENS_A_SECOND RATIO LEAST_RATIO MOST_RATIO")
    # Without drafts a copy is prose after a longer prompt.
    for suffix, kinds, commands in [
        ("", ["prose"], [[*ours, "--draft", "off"], peer]),
        ("_draft", ["prose", "copy"], [ours, peer + PEER_DRAFTS]),
    ]:
        with ExitStack() as stack:
            servers = [stack.enter_context(serving(command)) for command in commands]
            tasks = read_tasks(servers[0].url)
            warm_up = FRESH | {"prompt": "one two three " * 9, "n_predict": 24, "n_probs": 0}
            run_pair(servers, [warm_up], args.turn)
            for task, n_probs, n_clients in itertools.product(kinds, [0, 20], [1, SLOTS]):
                options = FRESH | {"n_predict": args.tokens, "n_probs": n_probs}
                bodies = itertools.cycle(body | options for body in tasks[task])
                rounds = [list(itertools.islice(bodies, n_clients)) for _ in range(args.pairs)]
                name = f"{task}{'_top20' if n_probs else ''}{suffix}_x{n_clients}"
                measure(name, servers, rounds, args.turn)


if __name__ == "__main__":
    main()
