"""Tiny models with random weights, for what the demo model cannot show."""

import tempfile
from pathlib import Path

import gguf
import numpy as np
from support import Server, ServerTest

CONTROL, USER_DEFINED = gguf.TokenType.CONTROL, gguf.TokenType.USER_DEFINED
WIDTH = 32
VECTOR, SQUARE = (WIDTH,), (WIDTH, WIDTH)
ATTENTION = {"feed_forward_length": WIDTH, "attention.head_count": 1}
QKV = {f"attn_{name}.weight": SQUARE for name in ["q", "k", "v", "output"]}
FEED_FORWARD = {f"ffn_{name}.weight": SQUARE for name in ["gate", "up", "down"]}
LLAMA = QKV | FEED_FORWARD | {"ffn_norm.weight": VECTOR}
GEMMA_NORMS = ["attn_q_norm", "attn_k_norm", "post_attention_norm", "post_ffw_norm"]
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
QK_NORMS = {f"attn_{name}_norm.weight": VECTOR for name in "qk"}
SHORT_CONVOLUTION = {
    "shortconv.conv.weight": (WIDTH, 3),
    "shortconv.in_proj.weight": (3 * WIDTH, WIDTH),
    "shortconv.out_proj.weight": SQUARE,
    "ffn_norm.weight": VECTOR,
}
QWEN = FEED_FORWARD | {"post_attention_norm.weight": VECTOR}
GATED_ATTENTION = QKV | QK_NORMS | {"attn_q.weight": (2 * WIDTH, WIDTH)}
DELTA_NET = {
    "attn_qkv.weight": (3 * WIDTH, WIDTH),
    "attn_gate.weight": SQUARE,
    "ssm_conv1d.weight": (3 * WIDTH, 4),
    "ssm_dt.bias": (2,),
    "ssm_a": (2,),
    **{f"ssm_{name}.weight": (2, WIDTH) for name in ["alpha", "beta"]},
    "ssm_norm.weight": (16,),
    "ssm_out.weight": SQUARE,
}
MAMBA_2 = {
    "ssm_in.weight": (3 * WIDTH + 2, WIDTH),
    "ssm_conv1d.weight": (2 * WIDTH, 4),
    "ssm_conv1d.bias": (2 * WIDTH,),
    "ssm_dt.bias": (2,),
    **dict.fromkeys(["ssm_a", "ssm_d"], (2, 1)),
    "ssm_norm.weight": (1, WIDTH),
    "ssm_out.weight": SQUARE,
}
TWO_HEADS = {"conv_kernel": 4, "inner_size": WIDTH, "state_size": 16, "time_step_rank": 2}
TWO_HEADS = {f"ssm.{name}": value for name, value in TWO_HEADS.items()}
SECOND_ATTENDS = ATTENTION | {"attention.head_count_kv": [0, 1]}
DEEPSEEK = {
    **{f"attn_{name}.weight": SQUARE for name in ["q_a", "q_b", "kv"]},
    **{f"attn_output_{name}.weight": SQUARE for name in "ab"},
    **{f"attn_{name}_norm.weight": VECTOR for name in ["q_a", "kv_a"]},
    **{f"ffn_{name}_exps.weight": (2, *SQUARE) for name in ["gate", "up", "down"]},
    **{f"ffn_{name}_shexp.weight": SQUARE for name in ["gate", "up", "down"]},
    **{f"hc_{name}_fn.weight": (24, 4 * WIDTH) for name in ["attn", "ffn"]},
    **{f"hc_{name}_base.weight": (24,) for name in ["attn", "ffn"]},
    **{f"hc_{name}_scale.weight": (3,) for name in ["attn", "ffn"]},
    "attn_sinks.weight": (1,),
    "ffn_gate_inp.weight": (2, WIDTH),
    "ffn_norm.weight": VECTOR,
    "exp_probs_b.bias": (2,),
}


def compressor(owner, ratio, width):
    size = 2 * width if ratio == 4 else width
    shapes = {"kv": (size, WIDTH), "gate": (size, WIDTH), "ape": (ratio, size), "norm": (width,)}
    return {f"{owner}_compressor_{name}.weight": shape for name, shape in shapes.items()}


INDEXER = compressor("indexer", 4, 64)
INDEXER |= {"indexer.proj.weight": (1, WIDTH), "indexer.attn_q_b.weight": (64, WIDTH)}
# For each architecture: its settings, each layer's tensors, and any other tensors.
ARCHITECTURES = {
    "llama": (ATTENTION, [LLAMA], {}),
    "gemma3": (
        ATTENTION | {"attention.sliding_window": 16},
        [LLAMA | {f"{name}.weight": VECTOR for name in GEMMA_NORMS}],
        {},
    ),
    "mamba": (
        {
            "feed_forward_length": 0,
            "attention.head_count": 0,
            "ssm.conv_kernel": 4,
            "ssm.inner_size": 2 * WIDTH,
            "ssm.state_size": 16,
            "ssm.time_step_rank": 4,
        },
        [MAMBA],
        {},
    ),
    "lfm2": (
        SECOND_ATTENDS | {"shortconv.l_cache": 3},
        [SHORT_CONVOLUTION | FEED_FORWARD, LLAMA | QK_NORMS],
        {},
    ),
    "qwen35": (
        ATTENTION
        | TWO_HEADS
        | {"ssm.group_count": 2, "full_attention_interval": 2}
        | {"rope.dimension_sections": [6, 5, 5, 0]},
        [QWEN | DELTA_NET, QWEN | GATED_ATTENTION],
        {},
    ),
    "nemotron_h": (
        SECOND_ATTENDS
        | TWO_HEADS
        | {"ssm.group_count": 1, "feed_forward_length": 0, "attention.layer_norm_epsilon": 1e-5},
        [MAMBA_2, QKV],
        {},
    ),
    "deepseek4": (
        {
            "attention.head_count": 1,
            "attention.q_lora_rank": WIDTH,
            "attention.sliding_window": 16,
            "attention.indexer.head_count": 1,
            "attention.indexer.key_length": 64,
            "attention.indexer.top_k": 4,
            "attention.output_group_count": 1,
            "attention.output_lora_rank": WIDTH,
            "attention.compress_rope_freq_base": 1e4,
            "attention.compress_ratios": [4, 128],
            "rope.dimension_count": 16,
            "expert_count": 2,
            "expert_used_count": 1,
            "expert_shared_count": 1,
            "expert_feed_forward_length": WIDTH,
            "expert_weights_scale": 1.0,
            "expert_weights_norm": True,
            "expert_gating_func": 4,
            "swiglu_clamp_exp": 10.0,
            "hyper_connection.count": 4,
            "hyper_connection.sinkhorn_iterations": 2,
            "hyper_connection.epsilon": 1e-6,
            "hash_layer_count": 0,
        },
        [
            DEEPSEEK | compressor("attn", 4, WIDTH) | INDEXER,
            DEEPSEEK | compressor("attn", 128, WIDTH),
        ],
        {
            "output_hc_fn.weight": (4, 4 * WIDTH),
            "output_hc_base.weight": (4,),
            "output_hc_scale.weight": (1,),
        },
    ),
}
# Random tokens that no rounding of the logits can change, each with the model's own logprob.
STEADY = {"allowed_token_ids": [4, 5, 6], "logit_bias": [[5, 1000], [6, 2000]], "temperature": 1e6}
STEADY |= {"top_p": 1, "min_p": 0, "seed": 1, "n_probs": 1, "probs_format": "current"}
# With these, SentencePiece can encode any text.
BYTES = {f"<0x{byte:02X}>": gguf.TokenType.BYTE for byte in range(256)}


def write_model(path, architecture="llama", tokenizer="llama", n_vocab=256, added=None, keys=None):
    """`added` has more tokens, with their types, and `keys` more metadata."""
    settings, layers, others = ARCHITECTURES[architecture]
    writer = gguf.GGUFWriter(path, architecture)
    settings = settings | {
        "context_length": 4096,
        "embedding_length": WIDTH,
        "block_count": len(layers),
    }
    settings["attention.layer_norm_rms_epsilon"] = 1e-5
    add = {int: writer.add_uint32, float: writer.add_float32, bool: writer.add_bool}
    add |= {str: writer.add_string, list: writer.add_array}
    named = {f"{architecture}.{name}": value for name, value in settings.items()}
    for key, value in (named | (keys or {})).items():
        add[type(value)](key, value)

    tokens = {"<unk>": gguf.TokenType.UNKNOWN, "<s>": CONTROL, "</s>": CONTROL}
    tokens |= dict.fromkeys(["▁", "a", "b", "ab"], gguf.TokenType.NORMAL)
    tokens |= dict.fromkeys(["<think>", "think"], USER_DEFINED) | (added or {})
    tokens |= {f"<{id}>": gguf.TokenType.NORMAL for id in range(len(tokens), n_vocab)}
    writer.add_tokenizer_model(tokenizer)
    writer.add_token_list(list(tokens))
    writer.add_token_types(list(tokens.values()))
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    if tokenizer == "gpt2":
        # Its pattern is matched by std::regex.
        writer.add_tokenizer_pre("deepseek-v3")
        writer.add_token_merges(["a b"])

    shapes = others | {
        f"{'token_embd' if architecture == 'lfm2' else 'output'}_norm.weight": VECTOR
    }
    for i, layer in enumerate(layers):
        shapes |= {f"blk.{i}.{name}": layer[name] for name in layer}
        shapes[f"blk.{i}.attn_norm.weight"] = VECTOR
    shapes |= dict.fromkeys(["token_embd.weight", "output.weight"], (len(tokens), WIDTH))
    random = np.random.default_rng(1)
    for name, shape in shapes.items():
        values = random.normal(0, 0.4, shape).astype(np.float32)
        writer.add_tensor(name, -np.abs(values) if name.endswith("ssm_a") else values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class TinyModelTest(ServerTest):
    """Each test starts servers of its own."""

    @classmethod
    def setUpClass(cls):
        pass

    def write(self, **model):
        path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "tiny.gguf"
        write_model(path, **model)
        return path

    def assert_same_logprobs(self, ours, theirs):
        chosen = [[[e["id"], e["logprob"]] for e in entries] for entries in [ours, theirs]]
        self.assert_close(*chosen, 1e-3)

    def start(self, *flags, **model):
        return self.enterContext(Server(*flags, model=self.write(**model)))
