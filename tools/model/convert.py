"""Converts the demo model to GGUF, fetching it first if need be."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from download import DownloadError, fetch_model
from numpy.typing import NDArray

Tensor = NDArray[np.float32]


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def read_tensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    """Reads bf16 safetensors. The safetensors package would need torch for that type."""
    raw = np.memmap(path, dtype=np.uint8, mode="r")
    body = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    header = json.loads(raw[8:body].tobytes())
    header.pop("__metadata__", None)
    for name, entry in header.items():
        start, end = entry["data_offsets"]
        high_halves = raw[body + start : body + end].view("<u2").astype(np.uint32)
        yield name, (high_halves << 16).view(np.float32).reshape(entry["shape"])


def interleave_rotary(weight: Tensor, n_heads: int) -> Tensor:
    """The checkpoint rotates a head's two halves together; llama.cpp rotates neighbours."""
    halves = weight.reshape(n_heads, 2, -1, weight.shape[1])
    return halves.transpose(0, 2, 1, 3).reshape(weight.shape)


def add_architecture(writer: gguf.GGUFWriter, config: Any) -> None:
    writer.add_name("SmolLM2-135M-Instruct")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def add_tokenizer(writer: gguf.GGUFWriter, source: Path, config: Any) -> None:
    tokenizer = read_json(source / "tokenizer.json")
    ids = tokenizer["model"]["vocab"]
    types = [gguf.TokenType.NORMAL] * len(ids)
    for token in tokenizer["added_tokens"]:
        types[token["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types(types)
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(read_json(source / "tokenizer_config.json")["chat_template"])


def add_tensors(writer: gguf.GGUFWriter, source: Path, config: Any, quantise: bool) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for source_name, tensor in read_tensors(source / "model.safetensors"):
        name = names.get_name(source_name, try_suffixes=(".weight",))
        if name is None:
            raise ValueError(f"llama.cpp has no name for the tensor {source_name}")
        if ".attn_q." in name:
            tensor = interleave_rotary(tensor, config["num_attention_heads"])
        elif ".attn_k." in name:
            tensor = interleave_rotary(tensor, config["num_key_value_heads"])
        if quantise and tensor.ndim == 2:
            q8_0 = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(name, gguf.quants.quantize(tensor, q8_0), raw_dtype=q8_0)
        else:
            writer.add_tensor(name, tensor)


def convert(source: Path, output: Path, quantise: bool) -> None:
    config = read_json(source / "config.json")
    partial = output.with_name(f"{output.name}.{os.getpid()}.part")
    writer = gguf.GGUFWriter(partial, "llama")
    file_types = gguf.LlamaFileType
    writer.add_file_type(file_types.MOSTLY_Q8_0 if quantise else file_types.ALL_F32)
    add_architecture(writer, config)
    add_tokenizer(writer, source, config)
    add_tensors(writer, source, config, quantise)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        partial.replace(output)
    finally:
        partial.unlink(missing_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", choices=["q8_0", "f32"])
    parser.add_argument("source", type=Path, help="folder for the downloaded files")
    parser.add_argument("output", type=Path, help="GGUF file to write")
    args = parser.parse_args()
    try:
        fetch_model(args.source)
    except DownloadError as error:
        sys.exit(f"error: {error}")
    convert(args.source, args.output, quantise=args.weights == "q8_0")


if __name__ == "__main__":
    main()
